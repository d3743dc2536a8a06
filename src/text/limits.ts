import { InputError } from './input-error.ts';

export const KIB = 1024;
export const MIB = 1024 * KIB;

/** Kubernetes objects nest about 15 deep. Code that recurses, as `JSON.stringify` does, fails at a few thousand. */
const MAX_JSON_DEPTH = 64;

export interface JsonLimits {
  /** In characters. */
  maxLength: number;
  maxDepth?: number;
  /** For long texts: `{},` is three bytes of text, and about sixty of memory once it is parsed. */
  maxValues?: number;
}

export function formatSize(bytes: number): string {
  if (bytes >= MIB && bytes % MIB === 0) return `${bytes / MIB} MiB`;
  return bytes >= KIB && bytes % KIB === 0 ? `${bytes / KIB} KiB` : `${bytes} bytes`;
}

/**
 * `JSON.parse` for text from outside. Throws an `InputError` that begins with `what`, such as "the reply". The error
 * never quotes the text, which may hold a secret.
 */
export function parseJson(text: string, what: string, limits: JsonLimits): unknown {
  const excess = excessOf(text, limits);
  if (excess) throw new InputError(`${what} ${excess}`);
  try {
    return JSON.parse(text);
  } catch {
    throw new InputError(`${what} is not valid JSON`);
  }
}

/** Like `parseJson`, for text that is skipped when it is bad. */
export function parseJsonOrUndefined(text: string | undefined, limits: JsonLimits): unknown {
  try {
    return parseJson(text ?? '', 'the text', limits);
  } catch {
    return undefined;
  }
}

/** Finds the limit that the text is past, in one pass and before any memory is spent on its values. */
function excessOf(text: string, limits: JsonLimits): string | undefined {
  const { maxLength, maxDepth = MAX_JSON_DEPTH, maxValues = Infinity } = limits;
  if (text.length > maxLength) return `is larger than the limit of ${formatSize(maxLength)}`;
  let depth = 0;
  let values = 0;
  for (let at = 0; at < text.length; at += 1) {
    switch (text[at]) {
      case '"':
        at = closingQuote(text, at);
        break;
      case '{':
      case '[':
        depth += 1;
        values += 1;
        if (depth > maxDepth) return `is nested deeper than the limit of ${maxDepth} levels`;
        break;
      case '}':
      case ']':
        depth -= 1;
        break;
      case ',':
        values += 1;
    }
  }
  return values > maxValues ? `holds more than the limit of ${maxValues} values` : undefined;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === '\\') backslashes += 1;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
