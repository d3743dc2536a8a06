import { closeSync, constants, fstatSync, ftruncateSync, openSync, readSync } from 'node:fs';
import type { Log } from '../text/log.ts';
import { printable, shortened } from '../text/printable.ts';
import { openFileOf } from './proc.ts';
import { unwritable } from './replace-file.ts';

/** The file is emptied once it is larger, and no more than this is copied at a time. */
const MAX_OUTPUT_BYTES = 256 * 1024;
const FLOOD_GAP_MS = 100;
const MAX_LINE_LENGTH = 4000;
/** Of one copy. The last lines are kept. */
const MAX_LINES = 2000;
/** An error from long before an exit did not cause it. */
const RECENT_ERROR_MS = 10_000;

/**
 * IMEX writes to a file, which we copy to the log. A pipe would block it or end it when we are slow or gone, and so
 * would the log itself when nobody reads that.
 */
export class ImexOutput {
  /** How far the file has been copied. */
  offset: number;
  readonly #path: string;
  readonly #log: Log;
  #file: number | undefined;
  #adoptedPid: number | undefined;
  #lastError: { line: string; at: number } | undefined;

  constructor(path: string, offset: number, log: Log) {
    this.#path = path;
    this.offset = offset;
    this.#log = log;
  }

  /** Follows the file that an adopted IMEX has open, which may have been deleted and would then grow unseen. */
  adopt(pid: number): void {
    this.#adoptedPid = pid;
  }

  /** Where a new IMEX is to write. */
  destination(): number | 'ignore' {
    this.copy(true);
    this.#lastError = undefined;
    try {
      const file = openSync(this.#path, 'a+', 0o640);
      if (this.#file !== undefined) closeSync(this.#file);
      this.offset = fstatSync(file).size;
      return (this.#file = file);
    } catch (error) {
      this.#log.warn(
        'IMEXOutputLost',
        `${unwritable(this.#path, error).message}, so nvidia-imex's output is discarded`,
      );
      return 'ignore';
    }
  }

  /** Logs the whole lines that are new, or with `all` the last one too. Returns how soon to do it again. */
  copy(all = false): number {
    try {
      this.#file ??= openSync((this.#adoptedPid && openFileOf(this.#adoptedPid, this.#path)) || this.#path, 'r+');
      const { size } = fstatSync(this.#file);
      if (size < this.offset) this.offset = 0;
      if (size === this.offset) return Infinity;
      const skipped = Math.max(size - this.offset - MAX_OUTPUT_BYTES, 0);
      const fresh = readPart(this.#file, this.offset + skipped, size);
      const emptied = size > MAX_OUTPUT_BYTES;
      const end = all || emptied ? fresh.length : fresh.lastIndexOf('\n') + 1;
      this.offset += skipped + end;
      if (skipped > 0) this.#warnOfLoss(`${skipped} bytes`);
      const lines = linesOf(fresh.subarray(0, end));
      const dropped = lines.splice(0, Math.max(lines.length - MAX_LINES, 0)).length;
      if (dropped > 0) this.#warnOfLoss(`${dropped} lines`);
      for (const line of lines) this.#log.info('IMEXOutput', line);
      const line = errorAmong([this.lastError() ?? '', ...lines]);
      if (line && lines.includes(line)) this.#lastError = { line, at: performance.now() };
      if (!emptied) return Infinity;
      ftruncateSync(this.#file);
      this.offset = 0;
      return FLOOD_GAP_MS;
    } catch {
      // No IMEX has written yet, or the disk refuses; the next turn tries again.
      return Infinity;
    }
  }

  #warnOfLoss(amount: string): void {
    this.#log.warn('IMEXOutputLost', `nvidia-imex writes faster than it is logged: ${amount} are left out`);
  }

  lastError(): string | undefined {
    return this.#lastError && performance.now() - this.#lastError.at < RECENT_ERROR_MS
      ? this.#lastError.line
      : undefined;
  }
}

/** The last error in a log file of IMEX's own, if it has been written to just now. */
export function lastErrorIn(path: string | undefined): string | undefined {
  let file: number | undefined;
  try {
    file = openSync(path ?? '', constants.O_RDONLY | constants.O_NONBLOCK);
    const { size, mtimeMs } = fstatSync(file);
    if (Date.now() - mtimeMs > RECENT_ERROR_MS) return undefined;
    return errorAmong(linesOf(readPart(file, Math.max(size - MAX_LINE_LENGTH, 0), size)).slice(-5));
  } catch {
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** Without the time and the thread, so that the same cause reads the same each time. */
export function quotedError(line: string): string {
  const isStamp = (field: string): boolean => /^\[tid \d|\d:\d\d:\d\d/.test(field);
  const bare = line.replace(/\[[^[\]]{0,60}\] */g, (field) => (isStamp(field) ? '' : field));
  return `"${printable(shortened(bare.trim(), 300))}"`;
}

function readPart(file: number, from: number, to: number): Buffer {
  const buffer = Buffer.alloc(to - from);
  return buffer.subarray(0, readSync(file, buffer, 0, buffer.length, from));
}

function linesOf(bytes: Buffer): string[] {
  return bytes
    .toString()
    .split(/\r?\n/)
    .filter(Boolean)
    .map((line) => shortened(line, MAX_LINE_LENGTH));
}

/** Every healthy start prints warnings with the word "failed", so a line that gives itself a lower level is no error. */
const LOWER_LEVEL = /^(WARN|INFO|DEBUG)|\[(WARN|WARNING|INFO|DEBUG)\]/;

/** A line with one of the GPU driver's error codes names the cause, and later errors only follow from it. */
function errorAmong(lines: string[]): string | undefined {
  const isError = (line: string): boolean => /error|fatal|fail/i.test(line) && !LOWER_LEVEL.test(line);
  return lines.findLast((line) => line.includes('NV_ERR_')) ?? lines.findLast(isError);
}
