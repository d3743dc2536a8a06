import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readIfPresent } from '../host/program.ts';
import { until } from '../until.ts';
import { sharedInstallation } from './install.ts';
import { JOURNAL_FILE, LINKS_FILE, STEERING_FILE, STEERING_SIGNAL } from './records.ts';
import type { JournalEntry, LinkChange, Steering, View } from './records.ts';

/** IMEX's five seconds, and room for the margin that a daemon adds to them. */
const HELD_SIGNAL_MS = 6000;

/** A test's handle on the simulated IMEX of one node, across all the processes that a daemon starts there. */
export class SimulatedImex {
  /** Add this to the daemon's environment, which it passes on. IMEX also reads HOSTS_FILE from there. */
  readonly env: Record<string, string>;
  readonly #folder: string;
  #steering: Steering = {};

  constructor(folder: string, address: string, steering: Steering = {}) {
    const { bin } = sharedInstallation();
    this.#folder = folder;
    this.env = {
      PATH: `${bin}:${dirname(process.execPath)}:${process.env.PATH}`,
      SIM_IMEX_DIR: folder,
      SIM_IMEX_ADDRESS: address,
    };
    mkdirSync(folder, { recursive: true });
    this.steer(steering);
  }

  /** Changes the given fields and keeps the others. `undefined` takes one back. */
  steer(change: Steering): void {
    this.#steering = { ...this.#steering, ...change };
    const file = join(this.#folder, STEERING_FILE);
    writeFileSync(`${file}.new`, JSON.stringify(this.#steering));
    renameSync(`${file}.new`, file);
    for (const pid of this.pids()) {
      try {
        process.kill(pid, STEERING_SIGNAL);
      } catch {
        // It has read the file already, and was told to exit.
      }
    }
  }

  /** Until the returned function is called, it has no contact with this peer. Other cuts stay as they are. */
  cut(address: string): () => void {
    this.steer({ cut: [...(this.#steering.cut ?? []), address] });
    return () => this.steer({ cut: this.#steering.cut?.filter((other) => other !== address) });
  }

  /** What it saw, oldest first: all of it, or the given kinds of event. */
  journal(...events: JournalEntry['event'][]): JournalEntry[] {
    const entries = this.#read<JournalEntry>(JOURNAL_FILE);
    return events.length > 0 ? entries.filter(({ event }) => events.includes(event)) : entries;
  }

  /** Each change in the true state of its connections, oldest first. The steering's `connections` is not in it. */
  linkChanges(): LinkChange[] {
    return this.#read(LINKS_FILE);
  }

  /** The true state of the newest process's connection to the peer of an index. */
  link(index: number): string {
    const pid = this.journal('start').at(-1)?.pid;
    const last = this.linkChanges().findLast((change) => change.pid === pid && change.index === index);
    return last?.state ?? 'NEVER_CONNECTED';
  }

  /** How many processes have been started. */
  starts(): number {
    return this.journal('start').length;
  }

  /** How many times SIGUSR1 has arrived, to whatever effect. */
  signals(): number {
    return this.journal('reload', 'dropped', 'killed-early').length;
  }

  /** The identity and the addresses that it last learned. */
  view(): View | undefined {
    return this.journal('serving', 'reload').at(-1) as View | undefined;
  }

  /** The processes that are alive. More than one is a fault of the supervisor. */
  pids(): number[] {
    return this.journal('start')
      .map(({ pid }) => pid)
      .filter((pid) => this.#isOurs(pid));
  }

  pid(): number | undefined {
    return this.pids().at(-1);
  }

  signal(signal: NodeJS.Signals): void {
    const pid = this.pid();
    if (!pid) throw new Error(`Cannot send ${signal}: no IMEX runs at ${this.env.SIM_IMEX_ADDRESS}`);
    process.kill(pid, signal);
  }

  /**
   * Waits until the daemon has twice queried IMEX at a time when it had no reason to hold a signal back.
   * A signal or restart that earlier changes called for has happened by then.
   */
  async untilSettled(): Promise<void> {
    const began = Date.now();
    const queriedTwice = (): boolean => {
      const free = Math.max(began, ...this.journal('reload').map(({ at }) => at + HELD_SIGNAL_MS));
      return this.journal('query').filter(({ at }) => at > free).length >= 2;
    };
    await until(queriedTwice, `two more queries of the IMEX at ${this.env.SIM_IMEX_ADDRESS}`);
  }

  describe(): string {
    const entries = this.journal().filter(({ event }) => !event.endsWith('query'));
    const lines = entries.slice(-10).map((entry) => {
      const detail =
        'addresses' in entry
          ? `index ${entry.index}: ${entry.addresses.map(String).join(' ')}`
          : 'reason' in entry
            ? entry.reason
            : '';
      return `${new Date(entry.at).toISOString()} imex[${entry.pid}] ${entry.event} ${detail}`.trimEnd();
    });
    const newest = this.linkChanges().filter(({ pid }) => pid === entries.at(-1)?.pid);
    const links = Object.fromEntries(newest.map(({ index, state }) => [index, state]));
    return [`IMEX steering: ${JSON.stringify(this.#steering)}; links: ${JSON.stringify(links)}`, ...lines].join('\n');
  }

  #read<T>(file: string): T[] {
    const lines = readIfPresent(join(this.#folder, file)).split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line) as T);
  }

  /** The number of a process that has ended may belong to a stranger by now. */
  #isOurs(pid: number): boolean {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0').includes(`SIM_IMEX_DIR=${this.#folder}`);
    } catch {
      return false;
    }
  }
}
