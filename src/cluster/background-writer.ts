import { apiBackoff } from '../timing.ts';
import { asApiError, type ApiError } from '../kube/client.ts';

const LONGEST_HOLD_MS = 30_000;
const LAST_HOLD_MS = 8000;

/** A request beside those to the member list. It is asked for in each turn for as long as it is needed. */
export interface BackgroundWrite {
  /** Writes about one subject go one at a time. */
  subject: 'label' | 'annotations' | 'arrivals' | 'events' | 'claim';
  /** It waits for this time, which may move on, but for 30 s at most. */
  heldUntil?: number;
  /** After the last write about the subject. */
  gapMs: number;
  /** After a refusal, in place of the usual backoff. */
  refusedPauseMs?: number;
  send(): Promise<void>;
  failed(error: ApiError): void;
}

interface Subject {
  dueSince?: number | undefined;
  inFlight?: boolean;
  failures: number;
  last?: { endedAt: number; error: ApiError | undefined; chance: number };
}

/** Whether asking again soon would get the same answer. */
export function isRefusal({ code }: ApiError): boolean {
  return code >= 400 && code < 500 && ![401, 408, 409, 410, 429].includes(code);
}

/** Decides when each background write may go. It has no loop of its own: the end of a write wakes the daemon's. */
export class BackgroundWriter {
  /** Nothing is in flight or waiting. */
  idle = true;
  readonly #subjects = new Map<string, Subject>();
  readonly #wake: () => void;
  #finishingSince = Infinity;

  constructor(wake: () => void) {
    this.#wake = wake;
  }

  /** Begins the writes that may go now, and returns when the next one may. */
  begin(wanted: readonly (BackgroundWrite | undefined)[], now: number): number {
    const writes = wanted.filter((write) => write !== undefined);
    for (const [name, subject] of this.#subjects) {
      if (!writes.some((write) => write.subject === name)) subject.dueSince = undefined;
    }
    let wakeAt = Infinity;
    for (const write of writes) {
      const subject = this.#subjects.get(write.subject) ?? { failures: 0 };
      this.#subjects.set(write.subject, subject);
      if (subject.inFlight) continue;
      const at = this.#permittedAt(write, subject, now);
      if (at <= now) void this.#send(write, subject);
      else wakeAt = Math.min(wakeAt, at);
    }
    this.idle = wakeAt === Infinity && ![...this.#subjects.values()].some(({ inFlight }) => inFlight);
    return wakeAt;
  }

  /** For shutdown. From now on writes are held only briefly, and a subject is given up at its first failure. */
  finish(now: number): void {
    this.#finishingSince = now;
  }

  #permittedAt(
    { heldUntil = -Infinity, gapMs, refusedPauseMs }: BackgroundWrite,
    subject: Subject,
    now: number,
  ): number {
    const { endedAt = -Infinity, error, chance = 0 } = subject.last ?? {};
    const refused = error && isRefusal(error) && refusedPauseMs !== undefined;
    if (this.#finishingSince < Infinity) {
      const hopeless = refused || (error && endedAt >= this.#finishingSince);
      return hopeless ? Infinity : Math.min(heldUntil, this.#finishingSince + LAST_HOLD_MS);
    }
    const backoffMs = error ? apiBackoff(subject.failures, chance, error.retryAfterMs) : 0;
    // Spread out, so that the daemons of a domain do not ask again together.
    const restedAt = endedAt + (refused ? refusedPauseMs * (1 + chance / 2) : gapMs + backoffMs);
    subject.dueSince ??= now;
    return Math.max(restedAt, Math.min(heldUntil, subject.dueSince + LONGEST_HOLD_MS));
  }

  async #send(write: BackgroundWrite, subject: Subject): Promise<void> {
    subject.inFlight = true;
    subject.dueSince = undefined;
    const error = await write.send().then(() => undefined, asApiError);
    subject.inFlight = false;
    subject.failures = error ? subject.failures + 1 : 0;
    subject.last = { endedAt: performance.now(), error, chance: Math.random() };
    if (error) write.failed(error);
    this.#wake();
  }
}
