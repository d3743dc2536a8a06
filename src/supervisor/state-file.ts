import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { NodeView } from './core/node-view.ts';
import { stateLines } from './core/probes.ts';
import { STATE_LIFETIME_MS, STATE_RENEWAL_MS } from '../timing.ts';
import { Troubles, type Log } from '../text/log.ts';
import { messageOf } from '../text/printable.ts';
import { replaceFile } from '../imex/replace-file.ts';
import { runtimeFiles } from './runtime-files.ts';

/** The clock that the launcher can read with no program but the shell. */
export function uptimeSeconds(): number {
  return Math.floor(Number.parseFloat(readFileSync('/proc/uptime', 'latin1')));
}

/** The file from which the launcher answers `check`. It begins with the time at which it goes out of date. */
export class StateFile {
  readonly #path: string;
  readonly #troubles: Troubles;
  #last: { text: string; at: number; error: string | undefined } | undefined;

  constructor(runtimeDir: string, log: Log) {
    this.#troubles = new Troubles(log, 'FilesUnwritable');
    this.#path = runtimeFiles(runtimeDir).state;
  }

  /** Why it could not be written the last time, if it could not. */
  get error(): string | undefined {
    return this.#last?.error;
  }

  /** Writes it if it has changed or is getting old. */
  renew(view: NodeView, now: number): void {
    const text = stateLines(view);
    if (this.#last?.text === text && now - this.#last.at < STATE_RENEWAL_MS) return;
    this.#last = { text, at: now, error: this.#write(text) };
    this.#troubles.set([this.error && `${this.error}, so check has to ask the supervisor, which is slower`]);
  }

  remove(): void {
    try {
      rmSync(this.#path, { force: true });
    } catch {
      // It says ShuttingDown, and expires by itself.
    }
  }

  #write(text: string): string | undefined {
    const content = (): string => `${uptimeSeconds() + STATE_LIFETIME_MS / 1000} ${text}`;
    try {
      replaceFile(this.#path, content());
      return undefined;
    } catch (error) {
      try {
        // A full disk has no room for a second file, but the first can be overwritten. Only three lines of it are read.
        writeFileSync(this.#path, content(), { flag: 'r+' });
        return undefined;
      } catch {
        return messageOf(error);
      }
    }
  }
}
