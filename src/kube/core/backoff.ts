const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 5000;

/** The pause after failed requests. `chance` is in [0, 1), and keeps many clients from retrying at the same moment. */
export function apiBackoff(failures: number, chance: number, retryAfterMs = 0): number {
  const ceiling = failures > 0 ? Math.min(FIRST_PAUSE_MS * 2 ** (failures - 1), LONGEST_PAUSE_MS) : 0;
  return Math.max(ceiling * (0.5 + chance / 2), retryAfterMs * (1 + chance / 2));
}
