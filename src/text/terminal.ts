import { printable } from './printable.ts';

/** Every line that `wait` and `status` print goes through here, because most hold text from the cluster. */
export function printLines(stream: NodeJS.WritableStream, lines: readonly string[]): void {
  stream.write(lines.map((line) => `${printable(line)}\n`).join(''));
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
