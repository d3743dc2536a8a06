import type { Notice } from './notices.ts';

const BURST = 10;
const REFILL_MS = 30_000;
const MOST_SERIES = 64;

/** One Event object: a notice and its repeats. Times are on the wall clock. */
export interface Series extends Notice {
  /** Unique in this process, and the end of the object's name. */
  id: number;
  count: number;
  /** The count that the server has. */
  written: number;
  firstAt: number;
  lastAt: number;
}

/** Counts repeats, and allows ten writes at once and then one every 30 s. */
export class EventQueue {
  /** In the order of their last occurrence. */
  readonly #series = new Map<string, Series>();
  #lastId = 0;
  /** When the whole burst is allowed again, on the steady clock. */
  #refilledAt = -Infinity;

  add(notice: Notice, time: number): void {
    const key = `${notice.reason} ${notice.message}`;
    const series = this.#series.get(key) ?? this.#open(notice, time);
    series.count += 1;
    series.lastAt = time;
    this.#series.delete(key);
    this.#series.set(key, series);
    if (this.#series.size <= MOST_SERIES) return;
    const all = [...this.#series];
    const [oldest] = all.find(([, { count, written }]) => count === written) ?? all[0] ?? [key];
    this.#series.delete(oldest);
  }

  get unwritten(): Series[] {
    return [...this.#series.values()].filter(({ count, written }) => count > written);
  }

  /** The series to write now, if the rate allows one. */
  next(now: number): Series | undefined {
    return this.#refilledAt - now <= (BURST - 1) * REFILL_MS ? this.unwritten[0] : undefined;
  }

  wrote(series: Series, count: number, now: number): void {
    series.written = count;
    this.#refilledAt = Math.max(this.#refilledAt, now) + REFILL_MS;
  }

  clear(): void {
    this.#series.clear();
  }

  #open(notice: Notice, time: number): Series {
    this.#lastId = Math.max(this.#lastId + 1, time);
    return { ...notice, id: this.#lastId, count: 0, written: 0, firstAt: time, lastAt: time };
  }
}
