import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../text/printable.ts';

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

/** Returns whether the file had to be written. */
export function ensureFile(path: string, content: string): boolean {
  try {
    if (readFileSync(path, 'utf8') === content) return false;
  } catch {
    // Writing it either mends that or says what is wrong.
  }
  replaceFile(path, content);
  return true;
}
