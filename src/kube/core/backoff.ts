import { backoff } from '../../timing.ts';

const PAUSE = { firstMs: 200, longestMs: 5000 };

/** The pause after failed requests. `chance` is in [0, 1), and keeps many clients from retrying at the same moment. */
export function apiBackoff(failures: number, chance: number, retryAfterMs = 0): number {
  const ceiling = backoff(failures, PAUSE);
  return Math.max(ceiling * (0.5 + chance / 2), retryAfterMs * (1 + chance / 2));
}
