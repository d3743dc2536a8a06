import { printable } from './printable.ts';

const COLOUR_CODES = { red: 31, green: 32, yellow: 33 };
/** A large result is written in parts, so that it is never in memory twice. */
const LINES_PER_WRITE = 1000;

export type Colour = keyof typeof COLOUR_CODES;

/** Colour stays apart from the text, so that the text can be escaped whole. */
export type Line = string | { text: string; colour: Colour | undefined };

/** Every line that the commands print goes through here, because most hold text from the cluster. */
export function printLines(stream: NodeJS.WritableStream & { isTTY?: boolean }, lines: readonly Line[]): void {
  const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const render = (line: Line): string => {
    if (typeof line === 'string') return `${printable(line)}\n`;
    const text = printable(line.text);
    return coloured && line.colour ? `\u001b[${COLOUR_CODES[line.colour]}m${text}\u001b[39m\n` : `${text}\n`;
  };
  for (let at = 0; at < lines.length; at += LINES_PER_WRITE) {
    stream.write(
      lines
        .slice(at, at + LINES_PER_WRITE)
        .map(render)
        .join(''),
    );
  }
}

/** What `printable` escapes inside a JSON string is still the same string to a parser. */
export function jsonLines(value: unknown, layout: 'indented' | 'one line' = 'indented'): string[] {
  return JSON.stringify(value, undefined, layout === 'indented' ? 2 : 0).split('\n');
}

/** One line for each row, with the columns aligned. */
export function table(rows: readonly (readonly string[])[], indent = ''): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, cell.length)));
  return cells.map((row) => (indent + row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join('  ')).trimEnd());
}

/** Breaks text at spaces. What does not fit `mostLines` is cut from the middle, since an error's cause is at its end. */
export function wrapped(text: string, width: number, indent: string, mostLines: number): string[] {
  const room = Math.max(width - indent.length, 20);
  const safe = printable(text);
  const lines = safe.match(new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S{1,${room}}`, 'gu')) ?? [];
  const kept = lines.length > mostLines ? [...lines.slice(0, mostLines - 1), `...${safe.slice(3 - room)}`] : lines;
  return kept.map((line) => indent + line.trimEnd());
}
