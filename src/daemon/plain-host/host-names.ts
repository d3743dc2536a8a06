import { execFile } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { peerAddress } from '../../core/model/address.ts';
import type { Log } from '../../text/log.ts';
import { messageOf, quoted } from '../../text/printable.ts';

const REFRESH_MS = 30_000;
const RETRY_MS = 4000;
/** How long a new list waits for its names, so that it can take effect in one piece. */
const PATIENCE_MS = 3000;
const MOST_AT_ONCE = 32;

interface Progress {
  /** Infinity while a look-up is in flight. */
  dueAt: number;
  awaitedUntil: number;
  failed: boolean;
}

/** Keeps the last good answer for each host name in use. Nothing ever waits for a look-up. */
export class HostNames {
  readonly answers = new Map<string, readonly string[]>();
  readonly #progress = new Map<string, Progress>();
  readonly #stopped = new AbortController();
  readonly #lookUp: LookUp;
  readonly #log: Log;
  readonly #onEnded: () => void;
  #inFlight = 0;

  constructor(lookUp: LookUp, log: Log, onEnded: () => void) {
    this.#lookUp = lookUp;
    this.#log = log;
    this.#onEnded = onEnded;
    setMaxListeners(2 * MOST_AT_ONCE, this.#stopped.signal);
  }

  /** Forgets all other names, and starts the look-ups that are due. Returns whether a new answer is worth waiting for. */
  follow(names: ReadonlySet<string>, now: number): boolean {
    for (const known of [this.#progress, this.answers]) {
      for (const name of known.keys()) if (!names.has(name)) known.delete(name);
    }
    let awaited = false;
    for (const name of names) {
      const progress = this.#progress.get(name) ?? { dueAt: now, awaitedUntil: now + PATIENCE_MS, failed: false };
      this.#progress.set(name, progress);
      if (progress.dueAt <= now && this.#inFlight < MOST_AT_ONCE) void this.#ask(name, progress, now);
      awaited ||= progress.awaitedUntil > now;
    }
    return awaited;
  }

  /** Makes every name due, and its answer worth waiting for. */
  expire(now: number): void {
    for (const progress of this.#progress.values()) {
      if (progress.dueAt !== Infinity) Object.assign(progress, { dueAt: now, awaitedUntil: now + PATIENCE_MS });
    }
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #ask(name: string, progress: Progress, now: number): Promise<void> {
    progress.dueAt = Infinity;
    this.#inFlight++;
    try {
      this.answers.set(name, await this.#lookUp(name, this.#stopped.signal));
      progress.failed = false;
    } catch (error) {
      if (this.#stopped.signal.aborted) return;
      const kept = this.answers.has(name) ? '; it keeps its last address' : '';
      if (!progress.failed) this.#log.warn('LookUpFailed', `${quoted(name)}: ${messageOf(error)}${kept}`);
      progress.failed = true;
    }
    this.#inFlight--;
    progress.dueAt = now + (this.answers.has(name) ? REFRESH_MS : RETRY_MS);
    progress.awaitedUntil = -Infinity;
    this.#onEnded();
  }
}

/** Long enough for the resolver to give up on two name servers and ask a third. */
const DEADLINE_MS = 20_000;
const NOT_FOUND = 2;

/** Gives at least one canonical address, or rejects with the reason. */
export type LookUp = (name: string, signal: AbortSignal) => Promise<string[]>;

/**
 * Asks the system's resolver, in a process that can be killed. Node's own `dns.lookup` cannot be cancelled: two that
 * hang hold up all others, and one holds up the exit.
 */
export const lookUpName: LookUp = (name, signal) =>
  new Promise((resolve, reject) => {
    execFile('getent', ['ahosts', name], { timeout: DEADLINE_MS, killSignal: 'SIGKILL', signal }, (error, output) => {
      const addresses = output.split('\n').flatMap((line) => peerAddress(line.split(/\s/, 1)[0] ?? '') ?? []);
      if (!error && addresses.length > 0) resolve([...new Set(addresses)]);
      else if (!error || error.code === NOT_FOUND) reject(new Error('the resolver has no address for it'));
      else if (error.killed) reject(new Error(`no answer within ${DEADLINE_MS / 1000} s`));
      else reject(new Error(`getent failed with ${error.code ?? error.signal}`));
    });
  });
