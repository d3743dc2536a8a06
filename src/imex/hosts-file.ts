import { closeSync, constants, ftruncateSync, openSync, statSync, writeSync } from 'node:fs';
import { MIB } from '../text/limits.ts';
import { readBytesSync } from '../text/read-file.ts';
import type { AddressMap } from './core/layout.ts';
import { withSlotLines } from './core/names.ts';
import { unwritable } from './replace-file.ts';

/** Large sites list all their machines, at about 50 bytes each. */
const MAX_HOSTS_BYTES = 8 * MIB;
const REWRITE_MS = 200;
const LOOK_AGAIN_MS = 5;

export class HostsFile {
  readonly path: string;
  readonly #original: (() => string) | undefined;
  /** What it held when it was last found or made right. */
  #right: string | undefined;

  /** With an `original`, all lines but ours are taken from the text that it gives. */
  constructor(path: string, original?: () => string) {
    this.path = path;
    this.#original = original;
  }

  /** Gives it one line for each name; with no names, takes ours out. Returns whether it had to be written. */
  ensure(names: readonly string[], addresses: AddressMap): boolean {
    this.#right = undefined;
    try {
      const before = readHosts(this.path);
      const after = withSlotLines(this.#original?.() ?? before, names, addresses);
      if (after !== before) overwrite(this.path, before, after);
      this.#right = after;
      return after !== before;
    } catch (error) {
      throw unwritable(this.path, error);
    }
  }

  /** Whether it has changed since `ensure`. It is read, as a bind mount gives no event for a write by another path. */
  touched(): boolean {
    try {
      return this.#right !== undefined && readAsIs(this.path) !== this.#right;
    } catch {
      return true;
    }
  }
}

/** As latin1, so that other people's lines keep their bytes whatever their encoding. */
function readAsIs(path: string): string {
  return readBytesSync(path, MAX_HOSTS_BYTES).toString('latin1');
}

/** A file that has only just become empty is being rewritten, and writing to it now would destroy those lines. */
export function readHosts(path: string): string {
  for (let waited = 0; ; waited += LOOK_AGAIN_MS) {
    if (!statSync(path, { throwIfNoEntry: false })) return '';
    const text = readAsIs(path);
    if (text !== '' || waited >= REWRITE_MS || Date.now() - statSync(path).mtimeMs > REWRITE_MS) return text;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOOK_AGAIN_MS);
  }
}

/**
 * In a pod the file is a bind mount, which cannot be renamed over. Truncating it first would show resolvers an empty
 * file, so it is overwritten in one call, padded with blank lines to its old length, and cut afterwards.
 */
function overwrite(path: string, before: string, after: string): void {
  const file = openSync(path, constants.O_WRONLY | constants.O_CREAT, 0o644);
  const writeAt = (text: string, position: number): void => {
    const bytes = Buffer.from(text, 'latin1');
    for (let done = 0; done < bytes.length;) done += writeSync(file, bytes, done, bytes.length - done, position + done);
  };
  try {
    // Growing it first makes a full disk fail before any line has been touched.
    try {
      writeAt('\n'.repeat(Math.max(after.length - before.length, 0)), before.length);
    } catch (error) {
      ftruncateSync(file, before.length);
      throw error;
    }
    writeAt(after.padEnd(before.length, '\n'), 0);
    ftruncateSync(file, after.length);
  } finally {
    closeSync(file);
  }
}
