import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../sim/cluster/cluster.ts';
import type { Domain } from '../sim/cluster/domain.ts';
import type { Mode } from '../sim/cluster/objects.ts';
import { SIGNAL_WINDOW_MS } from '../src/timing.ts';
import { median, repeat, seconds, show, timed } from './figures.ts';
import { readyEntries } from './watched.ts';

export const RACK = 18;

/** Starts racks of whole daemons, each with its IMEX, at one moment. */
export async function formation(cluster: Cluster, mode: Mode, racks: number): Promise<void> {
  const count = racks * RACK;
  const runs = await repeat(3, async () => {
    await cluster.deleteDomains();
    const domain = await cluster.createDomain({ mode });
    for (let node = 0; node < count; node += 1) {
      await domain.addPod(`node-${node}`, { clique: `rack-${node % racks}.0`, start: false, keeper: true });
    }
    const startAll = (): void => domain.pods.forEach((pod) => pod.start());
    const took = await timed(startAll, () => readyEntries(domain) === count, `${count} Ready entries`);
    const meshed =
      took +
      (await timed(
        () => {},
        () => allKnown(domain),
        'every IMEX to know every peer',
      ));
    const names = new Set<string | undefined>(domain.pods.map(({ name }) => name));
    const writes = cluster.plane
      .auditedRequests()
      .filter(({ pod, verb }) => names.has(pod) && /create|patch/.test(verb));
    return {
      took,
      meshed,
      writes: writes.length,
      refused: writes.filter(({ code }) => code === 409 || code === 422).length,
    };
  });
  show(`${count} daemons, all Ready`, seconds(runs.map(({ took }) => took)));
  show('all peers known', seconds(runs.map(({ meshed }) => meshed)));
  show(
    'writes',
    `${median(runs.map(({ writes }) => writes))}, ${median(runs.map(({ refused }) => refused))} of them refused`,
  );
}

const ARRIVALS = 8;

/** Daemons start one after another, at gaps of up to `longestGapMs`. Their pods are there from the first. */
export async function staggered(cluster: Cluster, longestGapMs: number): Promise<void> {
  const samples = await repeat(5, async () => {
    await cluster.deleteDomains();
    const domain = await cluster.createDomain({ controller: false });
    for (let node = 0; node < ARRIVALS; node += 1) await domain.addPod(`node-${node}`, { start: false, keeper: true });
    for (const pod of domain.pods.slice(1)) {
      pod.start();
      await sleep(Math.random() * longestGapMs);
    }
    return timed(
      () => domain.pods[0]?.start(),
      () => allKnown(domain),
      'every IMEX to know every peer',
    );
  });
  show(`gaps up to ${longestGapMs / 1000} s, last start to mesh`, seconds(samples));
}

/** The job's other nodes have been released, and are past IMEX's window for signals, when its last pod is made. */
export async function release(cluster: Cluster): Promise<void> {
  const samples = await repeat(5, async () => {
    await cluster.deleteDomains();
    const domain = await cluster.createDomain({ controller: false });
    const nodes = Array.from({ length: ARRIVALS - 1 }, (_, node) => `node-${node}`);
    await domain.addPods(nodes, { keeper: true });
    await domain.untilReady(nodes.length);
    await sleep(SIGNAL_WINDOW_MS);
    const last = await domain.addPod('last', { start: false, keeper: true });
    return timed(
      () => last.start(),
      () => readyEntries(domain) === ARRIVALS,
      'the last node to be released',
    );
  });
  show(`the last pod of ${ARRIVALS}, start to release`, seconds(samples));
}

function allKnown({ pods }: Domain): boolean {
  return pods.every(({ imex, clique }) => {
    const known = imex.view()?.addresses ?? [];
    return pods.every((peer) => peer.clique !== clique || known.includes(peer.address));
  });
}
