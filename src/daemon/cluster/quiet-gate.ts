import { setTimeout as sleep } from 'node:timers/promises';

const QUIET_MS = 3000;
const LONGEST_HOLD_MS = 30_000;

/** Holds optional writes back while the member list is changing, so that they never compete with a join. */
export class QuietGate {
  #changedAt = performance.now();

  noteChange(): void {
    this.#changedAt = performance.now();
  }

  /** Resolves once the list has been quiet for 3 s, after 30 s if it never is, or when `signal` is aborted. */
  async pass(signal: AbortSignal): Promise<void> {
    const limit = performance.now() + LONGEST_HOLD_MS;
    while (!signal.aborted) {
      const remaining = Math.min(this.#changedAt + QUIET_MS, limit) - performance.now();
      if (remaining <= 0) return;
      await sleep(remaining, undefined, { signal }).catch(() => {});
    }
  }
}
