import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Domain } from '../cluster/domain.ts';
import type { Entry } from '../cluster/objects.ts';
import type { Pod } from '../cluster/pod.ts';
import { until } from '../until.ts';
import { EMPTY_SLOT } from './invariants.ts';

/** For each name of the nodes file, all the addresses that the hosts file gives it, so that a duplicate shows. */
export function slotAddresses(pod: Pod): string[] {
  const lines = readFileSync(pod.hostsFile, 'utf8')
    .split('\n')
    .map((line) => line.split(/\s+/));
  const names = readFileSync(join(pod.configDir, 'nodes.cfg'), 'utf8').trimEnd().split('\n');
  return names.map((name) =>
    lines.flatMap(([address, ...aliases]) => (aliases.includes(name) ? [address] : [])).join(),
  );
}

/** The first thing in which the list, a hosts file or an IMEX differs from a healthy clique of these pods. */
export function disagreement(
  pods: readonly Pod[],
  entries: readonly Entry[],
  slots: number,
  dead: readonly Pod[] = [],
): string | undefined {
  const mayStay = ({ status }: Entry): readonly Pod[] => (status === 'Ready' ? pods : [...pods, ...dead]);
  const stranger = entries.find((entry) => !mayStay(entry).some(({ nodeName }) => nodeName === entry.nodeName));
  if (stranger) return `${stranger.nodeName} is still listed as ${stranger.status}`;
  const wanted = Array.from(
    { length: slots },
    (_, at) => entries.find(({ index }) => index === at)?.ipAddress ?? EMPTY_SLOT,
  );
  for (const pod of pods) {
    const entry = entries.find(({ nodeName }) => nodeName === pod.nodeName);
    if (entry?.status !== 'Ready' || entry.ipAddress !== pod.address) {
      return `the entry of ${pod.nodeName} is ${JSON.stringify(entry)}`;
    }
  }
  for (const pod of pods) {
    const hosts = slotAddresses(pod);
    if (hosts.join(' ') !== wanted.join(' ')) return `the hosts file of ${pod.nodeName} has ${hosts.join(' ')}`;
    const pids = pod.imex.pids();
    const view = pod.imex.journal('serving', 'reload').findLast(({ pid }) => pid === pids[0]);
    if (pids.length !== 1 || !view || !('index' in view)) return `${pod.nodeName} has no single IMEX that serves`;
    // IMEX is not told of a removal, so what it takes an empty slot to be does not count.
    const stale = wanted.some((address, at) => address !== EMPTY_SLOT && view.addresses[at] !== address);
    if (stale || wanted[view.index] !== pod.address) {
      return `the IMEX of ${pod.nodeName} has index ${view.index} and knows ${view.addresses.join(' ')}`;
    }
  }
  return undefined;
}

/**
 * Waits until exactly these pods are listed, all Ready, and every hosts file and IMEX says what the list says.
 * The entries of `dead` pods may stay, as NotReady.
 */
export async function untilAgreed(
  domain: Domain,
  pods: readonly Pod[],
  timeoutMs?: number,
  dead?: readonly Pod[],
): Promise<void> {
  const agreed = async (): Promise<true> => {
    const difference = disagreement(pods, await domain.entries(), domain.maxNodes, dead);
    if (difference) throw new Error(difference);
    return true;
  };
  await until(agreed, 'the list, the hosts files and every IMEX to agree', { timeoutMs, intervalMs: 200 });
}
