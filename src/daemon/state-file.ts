import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { Health } from '../core/model/health.ts';
import { STATE_LIFETIME_MS, STATE_RENEWAL_MS } from '../core/timing.ts';
import { messageOf, printable, shortened } from '../text/printable.ts';
import { replaceFile } from './replace-file.ts';
import { runtimeFiles } from './runtime-files.ts';

/** So that the line always fits in the disk block that the file already has. */
const LONGEST_MESSAGE = 1000;

/** The clock that the launcher can read with no program but the shell. */
export function uptimeSeconds(): number {
  return Math.floor(Number.parseFloat(readFileSync('/proc/uptime', 'latin1')));
}

/** The line that `check` reads: `<deadline> <pass|fail> <reason>: <message>`. */
export class StateFile {
  readonly #path: string;
  #last: { verdict: string; at: number; error: string | undefined } | undefined;

  constructor(runtimeDir: string) {
    this.#path = runtimeFiles(runtimeDir).state;
  }

  /** Writes it if it has changed or is getting old. Returns why it cannot be written, if it cannot. */
  renew({ serving, reason, message }: Health, now: number): string | undefined {
    const verdict = `${serving ? 'pass' : 'fail'} ${reason}: ${shortened(printable(message), LONGEST_MESSAGE)}`;
    if (this.#last?.verdict !== verdict || now - this.#last.at >= STATE_RENEWAL_MS) {
      this.#last = {
        verdict,
        at: now,
        error: this.#write(`${uptimeSeconds() + STATE_LIFETIME_MS / 1000} ${verdict}\n`),
      };
    }
    return this.#last.error;
  }

  remove(): void {
    try {
      rmSync(this.#path, { force: true });
    } catch {
      // It says ShuttingDown, and expires by itself.
    }
  }

  #write(line: string): string | undefined {
    try {
      replaceFile(this.#path, line);
      return undefined;
    } catch (error) {
      try {
        // A full disk has no room for a second file, but the first can be overwritten. Only its first line is read.
        writeFileSync(this.#path, line, { flag: 'r+' });
        return undefined;
      } catch {
        return messageOf(error);
      }
    }
  }
}
