import { apiBackoff, backoff } from '../timing.ts';
import type { WriteOutcome } from './list-write.ts';

/** How long the watch gets to bring the copy that explains an outcome. */
const COPY_PATIENCE_MS = 1000;

const RETURN_DELAY = { firstMs: 500, longestMs: 8000 };
const FORGET_LOSSES_MS = 60_000;
/** Longer than any daemon delays its return. */
export const RETURN_GRACE_MS = 15_000;

/** The time of one turn. It remembers the earliest time that was asked about and has not come yet. */
export class Clock {
  readonly now: number;
  wakeAt = Infinity;

  constructor(now: number) {
    this.now = now;
  }

  reached(time: number): boolean {
    if (time > this.now) this.wakeAt = Math.min(this.wakeAt, time);
    return time <= this.now;
  }
}

/** Remembers when this daemon's entry was taken away, as by a controller that prunes or wipes the list. */
export class EntryLosses {
  /** Each loss in a row makes the return slower, so that a fight with another writer stays cheap. */
  returnAt = -Infinity;
  #count = 0;
  #lostAt = -Infinity;

  note(now: number): void {
    if (now - this.#lostAt > FORGET_LOSSES_MS) this.#count = 0;
    this.returnAt = now + backoff(this.#count, RETURN_DELAY);
    this.#count += 1;
    this.#lostAt = now;
  }
}

/** Decides when the next write may go: one at a time, never twice from one copy, and with backoff after errors. */
export class WritePacing {
  inFlight = false;
  /** Why the last write did not succeed, if that is worth telling. */
  trouble: string | undefined;
  readonly #chance: () => number;
  #basis = '';
  /** The last write has changed the list, shown that it has changed, or may have done either. */
  #awaited: { until: number; outcome: WriteOutcome } | undefined;
  #failures = 0;
  #retryAt = -Infinity;

  constructor(chance: () => number) {
    this.#chance = chance;
  }

  get awaitsCopy(): boolean {
    return this.#awaited !== undefined;
  }

  get permittedAt(): number {
    const answered = this.#awaited !== undefined && this.#awaited.outcome.kind !== 'failed';
    return this.inFlight || answered ? Infinity : this.#retryAt;
  }

  /** Takes in the current copy's version. True, once, when a newer one is overdue, so the watch may be dead. */
  isCopyOverdue(version: string, clock: Clock): boolean {
    if (version !== this.#basis) this.#awaited = undefined;
    if (!this.#awaited || !clock.reached(this.#awaited.until)) return false;
    const { outcome } = this.#awaited;
    this.#awaited = undefined;
    if (outcome.kind !== 'failed')
      this.#backOff(outcome.kind === 'refused' ? outcome.message : undefined, 0, clock.now);
    return true;
  }

  begin(version: string): void {
    this.inFlight = true;
    this.#basis = version;
  }

  settle(outcome: WriteOutcome, now: number): void {
    this.inFlight = false;
    const awaited = { until: now + COPY_PATIENCE_MS, outcome };
    switch (outcome.kind) {
      case 'forbidden':
        return this.#backOff(outcome.message, 0, now);
      case 'throttled':
        return this.#backOff(outcome.message, outcome.retryAfterMs, now);
      case 'failed':
        // A server that asks us to wait must not be sent a list instead.
        if (outcome.retryAfterMs <= 0) this.#awaited ??= awaited;
        return this.#backOff(outcome.message, outcome.retryAfterMs, now);
      case 'applied':
        this.#failures = 0;
        this.trouble = undefined;
        this.#awaited = awaited;
        return;
      case 'refused':
        this.#awaited = awaited;
    }
  }

  /** There is something new to write, which does not wait behind the backoff of something old. */
  hurry(): void {
    this.#retryAt = -Infinity;
  }

  #backOff(trouble: string | undefined, retryAfterMs: number, now: number): void {
    this.trouble = trouble;
    this.#failures += 1;
    this.#retryAt = now + apiBackoff(this.#failures, this.#chance(), retryAfterMs);
  }
}
