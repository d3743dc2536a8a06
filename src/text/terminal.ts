import { printable } from './printable.ts';

const COLOUR_CODES = { red: 31, green: 32, yellow: 33 };
/** A large result is made and written in parts, so that its text is never in memory whole. */
const LINES_PER_WRITE = 1000;
/** A longer cell sticks out of its column, or else every row would be padded to its length. */
const MAX_COLUMN_WIDTH = 320;

export type Colour = keyof typeof COLOUR_CODES;

/** Colour stays apart from the text, so that the text can be escaped whole. */
export type Line = string | { text: string; colour: Colour | undefined };

/** Every line that the commands print goes through here, because most hold text from the cluster. */
export function printLines(stream: NodeJS.WritableStream & { isTTY?: boolean }, lines: Iterable<Line>): void {
  const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const render = (line: Line): string => {
    if (typeof line === 'string') return `${printable(line)}\n`;
    const text = printable(line.text);
    return coloured && line.colour ? `\u001b[${COLOUR_CODES[line.colour]}m${text}\u001b[39m\n` : `${text}\n`;
  };
  const part: string[] = [];
  for (const line of lines) {
    if (part.push(render(line)) === LINES_PER_WRITE) stream.write(part.splice(0).join(''));
  }
  if (part.length > 0) stream.write(part.join(''));
}

/**
 * Indented JSON, made one item of each top-level list at a time. What `printable` escapes inside a JSON string is still
 * the same string to a parser.
 */
export function* jsonLines(result: object): Generator<string> {
  const linesOf = (value: unknown, indent: string, head: string, last: boolean): string[] =>
    `${head}${JSON.stringify(value, undefined, 2)}${last ? '' : ','}`.split('\n').map((line) => indent + line);
  const fields = Object.entries(result).filter(([, value]) => value !== undefined);
  yield '{';
  for (const [at, [key, value]] of fields.entries()) {
    const [head, last] = [`${JSON.stringify(key)}: `, at === fields.length - 1];
    if (Array.isArray(value) && value.length > 0) {
      yield `  ${head}[`;
      for (const [nth, item] of value.entries()) yield* linesOf(item, '    ', '', nth === value.length - 1);
      yield last ? '  ]' : '  ],';
    } else yield* linesOf(value, '  ', head, last);
  }
  yield '}';
}

/** One line for each row, with the columns aligned. */
export function table(rows: readonly (readonly string[])[], indent = ''): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [at, { length }] of row.entries()) {
      if (length <= MAX_COLUMN_WIDTH) widths[at] = Math.max(widths[at] ?? 0, length);
    }
  }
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
