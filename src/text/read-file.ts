import { closeSync, constants, fstatSync, openSync, readSync, type Stats } from 'node:fs';
import { open } from 'node:fs/promises';
import { InputError } from './input-error.ts';
import { formatSize, LimitError } from './limits.ts';
import { quoted } from './printable.ts';

// Without O_NONBLOCK, opening a named pipe waits for a writer. Without O_NOCTTY, a terminal would become ours.
const FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY;
const SMALLEST_CHUNK_BYTES = 2048;

/**
 * Reads a regular file of UTF-8 text, without its byte-order mark. Throws an `InputError` that names the file if it is
 * of another kind, is larger than `maxBytes`, or is not UTF-8. Errors of the system, such as ENOENT, keep their `code`.
 */
export function readTextFileSync(path: string, maxBytes: number): string {
  return decode(path, readBytesSync(path, maxBytes));
}

/** Like `readTextFileSync`, for a file on a mount that may hang. */
export async function readTextFile(path: string, maxBytes: number): Promise<string> {
  const file = await open(path, FLAGS);
  try {
    requireRegular(path, await file.stat());
    const bytes = Buffer.concat(await file.createReadStream({ end: maxBytes, autoClose: false }).toArray());
    requireWithin(path, bytes.length, maxBytes);
    return decode(path, bytes);
  } finally {
    await file.close();
  }
}

/** Like `readTextFileSync`, for a file whose bytes must stay as they are. */
export function readBytesSync(path: string, maxBytes: number): Buffer {
  const descriptor = openSync(path, FLAGS);
  try {
    const stats = fstatSync(descriptor);
    requireRegular(path, stats);
    requireWithin(path, stats.size, maxBytes);
    // The size that `fstat` gives is only a guess: a file can grow, and those in /proc claim to be empty.
    const chunks: Buffer[] = [];
    let total = 0;
    for (;;) {
      const chunk = Buffer.allocUnsafe(Math.max(stats.size - total, SMALLEST_CHUNK_BYTES));
      const count = readSync(descriptor, chunk);
      if (count === 0) return Buffer.concat(chunks);
      total += count;
      requireWithin(path, total, maxBytes);
      chunks.push(chunk.subarray(0, count));
    }
  } finally {
    closeSync(descriptor);
  }
}

function requireRegular(path: string, stats: Stats): void {
  if (stats.isFile()) return;
  const kind = stats.isDirectory() ? 'a folder' : 'a pipe, a socket or a device';
  throw new InputError(`${quoted(path)} is ${kind}: give the path of a regular file`);
}

function requireWithin(path: string, size: number, maxBytes: number): void {
  if (size <= maxBytes) return;
  throw new LimitError(`${quoted(path)} is larger than the limit of ${formatSize(maxBytes)}: is it the right file?`);
}

function decode(path: string, bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${quoted(path)} is not UTF-8 text (it may be UTF-16 or Latin-1): save it as UTF-8`);
  }
}
