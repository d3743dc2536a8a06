const FIRST_MS = 200;
const LONGEST_MS = 5000;

/** How long to wait after API errors in a row. `chance` is in [0, 1) and keeps daemons out of lockstep. */
export function apiBackoff(failures: number, chance: number, retryAfterMs = 0): number {
  const ceiling = Math.min(LONGEST_MS, FIRST_MS * 2 ** (failures - 1));
  return Math.max(ceiling * (0.5 + chance / 2), retryAfterMs * (1 + chance / 2));
}
