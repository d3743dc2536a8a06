import { InputError } from './input-error.ts';

export const KIB = 1024;
export const MIB = 1024 * KIB;

/** Kubernetes objects nest about 15 deep. Code that recurses, as `JSON.stringify` does, fails at a few thousand. */
const MAX_JSON_DEPTH = 64;
const BYTES_PER_VALUE = 16;
const BYTES_PER_OBJECT = 48;

export interface JsonLimits {
  /** In characters. */
  maxLength: number;
  maxDepth?: number;
  /** For long texts: `{},` is three bytes of text, and about sixty of memory once it is parsed. */
  maxValues?: number;
  /** Puts a note in place of what is nested too deep, and keeps the rest. */
  cutDeepValues?: boolean;
}

/** An input is past a limit. The message names both. */
export class LimitError extends InputError {}

export function formatSize(bytes: number): string {
  if (bytes >= MIB && bytes % MIB === 0) return `${bytes / MIB} MiB`;
  return bytes >= KIB && bytes % KIB === 0 ? `${bytes / KIB} KiB` : `${bytes} bytes`;
}

/**
 * `JSON.parse` for text from outside. Throws an `InputError` that begins with `what`, such as "the reply". The error
 * never quotes the text, which may hold a secret.
 */
export function parseJson(text: string, what: string, limits: JsonLimits): unknown {
  const { maxLength, maxDepth = MAX_JSON_DEPTH, maxValues = Infinity, cutDeepValues } = limits;
  if (text.length > maxLength) throw new LimitError(`${what} is larger than the limit of ${formatSize(maxLength)}`);
  const { depth, values } = measure(text);
  if (values > maxValues) throw new LimitError(`${what} holds more than the limit of ${maxValues} values`);
  const tooDeep = `nested deeper than the limit of ${maxDepth} levels`;
  if (depth > maxDepth && !cutDeepValues) throw new LimitError(`${what} is ${tooDeep}`);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new InputError(`${what} is not valid JSON`);
  }
  return depth > maxDepth ? cutBelow(maxDepth, value, `(left out: ${tooDeep})`) : value;
}

/** Like `parseJson`, for text that is skipped when it is bad. */
export function parseJsonOrUndefined(text: string | undefined, limits: JsonLimits): unknown {
  try {
    return parseJson(text ?? '', 'the text', limits);
  } catch {
    return undefined;
  }
}

/**
 * Roughly the bytes of memory that a parsed value takes. It stops counting past `limit`, so it also ends on YAML whose
 * aliases form a cycle, or repeat one value a billion times.
 */
export function memoryOf(value: unknown, limit: number): number {
  const waiting = [value];
  let bytes = 0;
  while (waiting.length > 0 && bytes <= limit) {
    const next = waiting.pop();
    // V8 takes two bytes for each character of a string that is not all Latin-1.
    if (typeof next === 'string') bytes += BYTES_PER_VALUE + next.length * (/[\u0100-\uffff]/.test(next) ? 2 : 1);
    if (typeof next !== 'object' || next === null) continue;
    bytes += BYTES_PER_OBJECT;
    const isList = Symbol.iterator in next;
    for (const inner of isList ? (next as Iterable<unknown>) : Object.values(next)) {
      bytes += BYTES_PER_VALUE;
      waiting.push(inner);
    }
    // Objects of one shape share their keys, but the long keys of a map are its own.
    if (!isList) for (const key of Object.keys(next)) bytes += Math.max(key.length - BYTES_PER_VALUE, 0);
  }
  return bytes;
}

function cutBelow(levels: number, value: unknown, note: string): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (levels === 0) return note;
  const fields = value as Record<string, unknown>;
  for (const key of Object.keys(fields)) fields[key] = cutBelow(levels - 1, fields[key], note);
  return value;
}

/** In one pass over the text, before any memory is spent on its values. */
function measure(text: string): { depth: number; values: number } {
  let deepest = 0;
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
        deepest = Math.max(deepest, depth);
        break;
      case '}':
      case ']':
        depth -= 1;
        break;
      case ',':
        values += 1;
    }
  }
  return { depth: deepest, values };
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === '\\') backslashes += 1;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
