import { setTimeout as sleep } from 'node:timers/promises';
import type { Gate } from '../../domain/core/gate.ts';
import type { KubeClient } from '../../kube/client.ts';
import { freshLists, refuseIfDenied, unlessAborted, type Look, type Reading } from '../../domain/lists.ts';
import { WatchedLists } from '../../domain/watched-lists.ts';

/** How long the last look may run past the timeout. */
const LAST_LOOK_MS = 5000;
const RECHECK_PAUSE_MS = 1000;

export interface GateLooks {
  /** Reads what decides. */
  deciding: Look<Gate>;
  /** Also reads what only explains. */
  explaining: Look<Gate>;
}

export function passes(seen: Reading<Gate> | undefined): boolean {
  return seen !== undefined && seen.value.open && seen.failures.length === 0;
}

/**
 * Resolves to the look that passed, or to the last one. Watches only say when to look: they run apart from each
 * other, and one can be dead for a minute unnoticed, so the gate passes on fresh lists alone.
 */
export async function followGate(
  client: KubeClient,
  looks: GateLooks,
  timeoutMs: number,
  onClosed: (seen: Reading<Gate>) => void,
): Promise<Reading<Gate> | undefined> {
  if (timeoutMs === 0) {
    const only = await looks.explaining(freshLists(client));
    refuseIfDenied(only.failures);
    return only;
  }
  const afresh = (look: Look<Gate>, signal: AbortSignal): Promise<Reading<Gate> | undefined> =>
    unlessAborted(look(freshLists(client, signal)), signal);
  const deadline = AbortSignal.timeout(timeoutMs);
  const watched = new WatchedLists(client);
  let last: Reading<Gate> | undefined;
  try {
    last = await watched.next(looks.deciding, deadline);
    if (!last || passes(last)) return last;
    refuseIfDenied(last.failures);
    for (let seen: Reading<Gate> | undefined = last; seen; seen = await watched.next(looks.deciding, deadline)) {
      last = seen;
      if (seen.value.open) {
        last = (await afresh(looks.deciding, deadline)) ?? seen;
        if (last !== seen && passes(last)) return last;
        watched.relist();
      }
      if (!deadline.aborted) onClosed(last);
      if (seen.value.open) await sleep(RECHECK_PAUSE_MS, undefined, { signal: deadline }).catch(() => {});
    }
  } finally {
    watched.stop();
  }
  const final = await afresh(looks.explaining, AbortSignal.timeout(LAST_LOOK_MS));
  if (final?.failures.length === 0) return final;
  const failures = final?.failures ?? [{ what: 'the cluster', code: 0, message: 'no answer in time', stale: true }];
  // What was last known is worth more than nothing, as long as it is called old.
  const known = last.failures.every(({ stale }) => stale);
  return { ...last, failures: failures.map((failure) => ({ ...failure, stale: known })) };
}
