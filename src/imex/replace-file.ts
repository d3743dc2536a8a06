import { mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../text/printable.ts';
import { readBytesSync } from '../text/read-file.ts';

const SHORTAGES = ['EMFILE', 'ENFILE', 'ENOMEM', 'EAGAIN'];

/** Whether we have run out of descriptors, memory or processes, which says nothing about a file. */
export function isShortage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return SHORTAGES.includes((error as NodeJS.ErrnoException).code ?? '') || isShortage(error.cause);
}

/** An error whose message names the path and the cause, and stays the same from one attempt to the next. */
export function unwritable(path: string, error: unknown): Error {
  return new Error(`${path} cannot be written (${messageOf(error).replace(/, \w+( '.*)?$/s, '')})`, { cause: error });
}

/** A reader sees the old content or the new, never a part. The draft has a fixed name, so a crash leaves at most one. */
export function replaceFile(path: string, content: string): void {
  const draft = `${path}.new`;
  const writeDraft = (): void => writeFileSync(draft, content, { mode: 0o644, flag: 'wx' });
  try {
    try {
      writeDraft();
    } catch {
      mkdirSync(dirname(path), { recursive: true });
      rmSync(draft, { force: true });
      writeDraft();
    }
    renameSync(draft, path);
  } catch (error) {
    throw unwritable(path, error);
  }
}

/** Throws if it cannot be read. */
export function fileHolds(path: string, content: string): boolean {
  const wanted = Buffer.from(content);
  return statSync(path).size === wanted.length && readBytesSync(path, wanted.length).equals(wanted);
}

/** Returns whether the file had to be written. */
export function ensureFile(path: string, content: string): boolean {
  try {
    if (fileHolds(path, content)) return false;
  } catch {
    // Writing it either mends that or says what is wrong.
  }
  replaceFile(path, content);
  return true;
}
