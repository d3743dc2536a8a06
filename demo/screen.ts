import { styleText } from 'node:util';

type Style = 'bold' | 'dim' | 'green' | 'red' | 'cyan';

const terminal = process.stdout.isTTY && process.env.TERM !== 'dumb';
let liveLines: string[] = [];

export function paint(style: Style, text: string): string {
  return terminal && process.stdout.hasColors() ? styleText(style, text) : text;
}

function draw(permanent: string, live: string[]): void {
  const erase = liveLines.length > 0 ? `\r\x1b[${liveLines.length}A\x1b[J` : '';
  // With wrapping off, each line takes one row however narrow the terminal is, so the erasing is exact.
  const redraw = live.length > 0 ? `\x1b[?7l${live.join('\n')}\n\x1b[?7h` : '';
  process.stdout.write(erase + permanent + redraw);
  liveLines = live;
}

/** Prints a line for good, above the live block. */
export function say(line = ''): void {
  draw(`${line}\n`, liveLines);
}

/** Replaces the block at the bottom of a terminal. A pipe never gets it. */
export function showLive(lines: string[]): void {
  if (terminal && lines.join() !== liveLines.join()) draw('', lines);
}
