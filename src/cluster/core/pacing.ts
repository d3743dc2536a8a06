import { apiBackoff, backoff, type BackoffRange } from '../../timing.ts';
import type { WriteOutcome } from './list-write.ts';

/** How long the watch gets to bring the copy that explains an outcome. */
const COPY_PATIENCE_MS = 1000;

/** A state that keeps changing may cut the backoff after errors short only a few times. */
const HURRIES = { free: 3, firstMs: 1000, longestMs: 8000, forgetMs: 30_000 };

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

export interface RepeatRule extends BackoffRange {
  /** So many in a row cost no wait. */
  free: number;
  /** A calm this long ends the row. */
  forgetMs: number;
}

/** Something that may happen now and then, and is answered ever more slowly if it keeps happening. */
export class Repeats {
  count = 0;
  /** When the answer to the last one may go. */
  nextAt = -Infinity;
  calmSince = -Infinity;
  readonly #rule: RepeatRule;

  constructor(rule: RepeatRule) {
    this.#rule = rule;
  }

  note(now: number): void {
    this.count = now - this.calmSince > this.#rule.forgetMs ? 1 : this.count + 1;
    this.nextAt = now + backoff(this.count - this.#rule.free, this.#rule);
    this.calmSince = now;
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
  readonly #hurries = new Repeats(HURRIES);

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
  hurry(now: number): void {
    if (this.#retryAt <= now) return;
    this.#hurries.note(now);
    this.#retryAt = Math.min(this.#retryAt, this.#hurries.nextAt);
  }

  endBackoff(): void {
    this.#retryAt = -Infinity;
  }

  #backOff(trouble: string | undefined, retryAfterMs: number, now: number): void {
    this.trouble = trouble;
    this.#failures += 1;
    this.#retryAt = now + apiBackoff(this.#failures, this.#chance(), retryAfterMs);
  }
}
