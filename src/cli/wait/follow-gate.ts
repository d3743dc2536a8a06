import { setTimeout as sleep } from 'node:timers/promises';
import type { Gate } from './gate.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ClusterReader, readOnce, type Look } from '../cluster/cluster-reader.ts';
import type { Sighting } from '../cluster/sighting.ts';
import { refuseIfDenied } from '../cluster/connect.ts';

/** How long the last look may run past the timeout. */
const LAST_LOOK_MS = 5000;
const RECHECK_PAUSE_MS = 1000;

export interface GateLooks {
  /** Reads what decides. */
  deciding: Look<Sighting<Gate>>;
  /** Also reads what only explains. */
  explaining: Look<Sighting<Gate>>;
}

export function passes(seen: Sighting<Gate> | undefined): boolean {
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
  onClosed: (seen: Sighting<Gate>) => void,
): Promise<Sighting<Gate> | undefined> {
  if (timeoutMs === 0) {
    const only = await readOnce(client, looks.explaining);
    refuseIfDenied(only?.failures ?? []);
    return only;
  }
  const deadline = AbortSignal.timeout(timeoutMs);
  const reader = new ClusterReader(client, 'follow');
  let last: Sighting<Gate> | undefined;
  try {
    last = await reader.next(looks.deciding, deadline);
    if (!last || passes(last)) return last;
    refuseIfDenied(last.failures);
    for (let seen: Sighting<Gate> | undefined = last; seen; seen = await reader.next(looks.deciding, deadline)) {
      last = seen;
      if (seen.value.open) {
        last = (await readOnce(client, looks.deciding, deadline)) ?? seen;
        if (last !== seen && passes(last)) return last;
        reader.relist();
      }
      if (!deadline.aborted) onClosed(last);
      if (seen.value.open) await sleep(RECHECK_PAUSE_MS, undefined, { signal: deadline }).catch(() => {});
    }
  } finally {
    reader.stop();
  }
  const final = await readOnce(client, looks.explaining, AbortSignal.timeout(LAST_LOOK_MS));
  if (final?.failures.length === 0) return final;
  const failures = final?.failures ?? [{ what: 'the cluster', code: 0, message: 'no answer in time', stale: true }];
  // What was last known is worth more than nothing, as long as it is called old.
  const known = last.failures.every(({ stale }) => stale);
  return { ...last, failures: failures.map((failure) => ({ ...failure, stale: known })) };
}
