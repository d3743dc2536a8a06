import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RECOVERY_FILE } from '../records.ts';
import type { Config } from './config.ts';
import { steering } from './control.ts';

const { SIM_IMEX_RECOVERY_FILE, SIM_IMEX_DIR } = process.env;
const file = SIM_IMEX_RECOVERY_FILE || (SIM_IMEX_DIR && join(SIM_IMEX_DIR, RECOVERY_FILE));

interface Saved {
  names: string[];
  importers: number[];
}

/** The peers that have imported this node's memory. After an unclean end, the next IMEX waits for them. */
export class Recovery {
  readonly #names: string[];
  #awaited: number[] = [];
  #importers: number[] = [];

  constructor(names: string[], config: Config) {
    this.#names = names;
    if (!file || !existsSync(file)) return;
    const saved = JSON.parse(readFileSync(file, 'utf8')) as Saved;
    if (saved.names.join() === names.join() && config.IMEX_WAIT_FOR_QUORUM !== 'NONE') this.#awaited = saved.importers;
    else this.#save();
  }

  get waiting(): boolean {
    return this.#awaited.length > 0;
  }

  note(connected: number[]): void {
    const before = this.#owed().join();
    const importing = steering().importers ?? [];
    this.#awaited = this.#awaited.filter((index) => !connected.includes(index));
    this.#importers = importing.filter((index) => connected.includes(index) || this.#importers.includes(index));
    if (this.#owed().join() !== before) this.#save();
  }

  /** A clean end releases the imports. It does not release the wait, which a restart is known not to cure. */
  discard(): void {
    if (this.#importers.length === 0) return;
    this.#importers = [];
    this.#save();
  }

  #owed(): number[] {
    return [...this.#awaited, ...this.#importers];
  }

  #save(): void {
    if (!file) return;
    const saved: Saved = { names: this.#names, importers: this.#owed() };
    if (saved.importers.length === 0) return rmSync(file, { force: true });
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(`${file}.new`, JSON.stringify(saved));
    renameSync(`${file}.new`, file);
  }
}
