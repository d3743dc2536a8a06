/**
 * Control characters, line separators, halves of surrogate pairs, and the invisible characters that hide or reorder
 * text. The two joiners are let through, because ordinary words of some scripts need them.
 */
const UNPRINTABLE = /(?!\u200c|\u200d)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/** Makes text from outside safe for one line of a log, a file or a terminal. Each escape is also valid in JSON. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => character.split('').map(escapeOf).join(''));
}

function escapeOf(codeUnit: string): string {
  return codeUnit === '\n' ? '\\n' : `\\u${codeUnit.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

export function shortened(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit - 3).replace(/[\ud800-\udbff]$/, '')}...` : text;
}

/** A value from outside, as an error message shows it. */
export function quoted(value: string): string {
  return printable(JSON.stringify(shortened(value, 200)));
}

export function messageOf(error: unknown): string {
  // A connection to a name with several addresses fails with an empty message and one error for each.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first few names, and how many more there are. */
export function someOf(names: readonly string[], limit = 3): string {
  const shown = names.slice(0, limit).join(', ');
  return names.length > limit ? `${shown} and ${names.length - limit} more` : shown;
}
