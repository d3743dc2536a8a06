import { quoted } from '../../text/printable.ts';

const REFRESH_MS = 30_000;
const RETRY_MS = 4000;
/** If one of three answers is wrong, the other two agree. So two earlier answers are kept to compare with. */
const MOST_UNCONFIRMED = 2;
/** How long a new list waits for its names, so that it can take effect in one piece. */
const WAIT_FOR_NAMES_MS = 3000;
export const MOST_LOOK_UPS_AT_ONCE = 32;

/** At least one canonical address, or the reason why there is none. */
export type LookUpResult = { addresses: readonly string[] } | { failure: string };

/** Where the look-ups of one name stand. */
interface Progress {
  /** Infinity while a look-up is in flight. */
  dueAt: number;
  /** Until then, a new list waits for this name's answer. */
  awaitedUntil: number;
  failure?: string;
  /** The latest answers, for as long as none agrees with another. */
  unconfirmed?: (readonly string[])[];
}

/**
 * Keeps the last good answer for each host name in use, and says when each is to be looked up. An answer counts if it
 * shares an address with the good one or with one just before it, so that a single wrong one changes nothing.
 */
export class HostNames {
  readonly answers: Map<string, readonly string[]>;
  readonly #progress = new Map<string, Progress>();
  #inFlight = 0;

  constructor(known: Iterable<[string, readonly string[]]> = []) {
    this.answers = new Map(known);
  }

  /** Forgets all other names. Returns those to look up now; `answered` must follow for each. */
  follow(names: ReadonlySet<string>, now: number): string[] {
    for (const known of [this.#progress, this.answers]) {
      for (const name of known.keys()) if (!names.has(name)) known.delete(name);
    }
    const due: string[] = [];
    for (const name of names) {
      const progress = this.#progress.get(name) ?? { dueAt: now, awaitedUntil: now + WAIT_FOR_NAMES_MS };
      this.#progress.set(name, progress);
      if (progress.dueAt > now || this.#inFlight >= MOST_LOOK_UPS_AT_ONCE) continue;
      progress.dueAt = Infinity;
      this.#inFlight++;
      due.push(name);
    }
    return due;
  }

  answered(name: string, result: LookUpResult, now: number): void {
    this.#inFlight--;
    const progress = this.#progress.get(name);
    if (!progress) return;
    const { unconfirmed = [], awaitedUntil } = progress;
    const askAgainIn = (gapMs: number, more?: Partial<Progress>): void =>
      void this.#progress.set(name, { dueAt: now + gapMs, awaitedUntil: -Infinity, ...more });
    if ('failure' in result)
      return askAgainIn(this.answers.has(name) ? REFRESH_MS : RETRY_MS, { ...result, unconfirmed });

    const { addresses } = result;
    if ([...(this.answers.get(name) ?? []), ...unconfirmed.flat()].some((one) => addresses.includes(one))) {
      this.answers.set(name, addresses);
      return askAgainIn(REFRESH_MS);
    }
    const latest = [...unconfirmed, addresses].slice(-MOST_UNCONFIRMED);
    if (unconfirmed.length < MOST_UNCONFIRMED) return askAgainIn(0, { unconfirmed: latest, awaitedUntil });
    askAgainIn(RETRY_MS, { unconfirmed: latest, failure: 'each look-up gives another address' });
  }

  /** Whether a new answer is worth waiting for. */
  isAwaiting(now: number): boolean {
    return [...this.#progress.values()].some(({ awaitedUntil }) => awaitedUntil > now);
  }

  /** Makes every name due, and its answer worth waiting for. */
  expire(now: number): void {
    for (const progress of this.#progress.values()) {
      if (progress.dueAt !== Infinity) Object.assign(progress, { dueAt: now, awaitedUntil: now + WAIT_FOR_NAMES_MS });
    }
  }

  /** One sentence for each name whose last look-up failed. */
  failures(): string[] {
    return [...this.#progress].flatMap(([name, { failure }]) =>
      failure ? `${quoted(name)}: ${failure}${this.answers.has(name) ? '; it keeps its last address' : ''}` : [],
    );
  }
}
