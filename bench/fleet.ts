import { fork } from 'node:child_process';
import { once } from 'node:events';
import { execa } from 'execa';
import type { Cluster } from '../sim/cluster/cluster.ts';
import type { Domain } from '../sim/cluster/domain.ts';
import { PODS, type PodObject } from '../sim/cluster/objects.ts';
import { podManifest } from '../sim/cluster/pod-spec.ts';
import { DAEMON } from '../sim/cluster/pod.ts';
import { DRIVER_NAMESPACE } from '../sim/control-plane/driver.ts';
import { claimAddress } from '../sim/host/claims.ts';
import { until } from '../sim/until.ts';
import { REPORT_ANNOTATION } from '../src/cluster/core/pod-report.ts';
import { repeat, seconds, show, timed } from './figures.ts';
import type { FleetCost, FleetMember, FleetOrder } from './fleet-members.ts';
import { RACK } from './formation.ts';
import { readyEntries } from './watched.ts';

async function createMember(domain: Domain, node: string, clique: string): Promise<FleetMember> {
  const { name, uid } = (await domain.plane.request<PodObject>('POST', PODS, podManifest(domain, node))).metadata;
  const address = await claimAddress();
  await domain.plane.request('PATCH', `${PODS}/${name}/status`, { status: { phase: 'Running', podIP: address } });
  const identity = { uid: domain.uid, name: domain.name, namespace: domain.namespace, clique };
  return { domain: identity, pod: { name, uid, namespace: DRIVER_NAMESPACE }, node, address };
}

/** Starts `racks` cliques of members at one moment. The cost is counted until each has annotated its pod. */
export async function fleet(cluster: Cluster, store: FleetOrder['store'], racks: number): Promise<Domain> {
  await cluster.deleteDomains();
  const domain = await cluster.createDomain({
    mode: store === 'clique' ? 'clique' : 'status-names',
    controller: false,
  });
  const members: FleetMember[] = [];
  for (let rack = 0; rack < racks; rack += 1) {
    const nodes = Array.from({ length: RACK }, (_, at) => `rack-${rack}-node-${at}`);
    members.push(...(await Promise.all(nodes.map((node) => createMember(domain, node, `rack-${rack}.0`)))));
  }

  const worker = fork(new URL('fleet-members.ts', import.meta.url));
  const ask = async (message: FleetOrder | string): Promise<FleetCost> => {
    worker.send(message);
    return (await once(worker, 'message', { signal: AbortSignal.timeout(120_000) }))[0];
  };
  try {
    await ask({ kubeconfig: (await cluster.plane.credentials()).kubeconfig, store, slots: RACK, members });
    const { length } = members;
    const took = await timed(
      () => ask('start'),
      () => readyEntries(domain) === length,
      `${length} Ready entries`,
    );
    const annotated = (): boolean =>
      members.every(({ pod }) => cluster.caches.pods.get(pod.uid ?? '')?.metadata.annotations?.[REPORT_ANNOTATION]);
    await until(annotated, 'every pod to be annotated', { timeoutMs: 300_000 });
    const { requests, refused, watchedBytes } = await ask('cost');
    const each = `${(requests / length).toFixed(1)} requests, ${(refused / length).toFixed(2)} refused writes, ${Math.round(watchedBytes / length / 1024)} KiB watched`;
    show(`${length} members, all Ready`, `${seconds([took])}; for each member ${each}`);
  } finally {
    worker.kill();
  }
  return domain;
}

/** Times the operator's commands on a domain whose entries are all Ready. */
export async function commands(domain: Domain): Promise<void> {
  const { plane, caches, name } = domain;
  const status = { conditions: [{ type: 'Ready', status: 'True' }] };
  for (const { metadata } of caches.pods.all())
    await plane.request('PATCH', `${PODS}/${metadata.name}/status`, { status });
  const nodes = String(readyEntries(domain));
  for (const words of [
    ['wait', name, '--nodes', nodes],
    ['status', name],
  ]) {
    const run = (): Promise<unknown> =>
      execa(DAEMON, [...words, '--kubeconfig', plane.kubeconfig, '-n', domain.namespace], {
        extendEnv: false,
        env: { PATH: process.env.PATH },
      });
    show(`${words[0]}, ${nodes} members`, seconds(await repeat(7, () => timed(run, () => true, 'the command'))));
  }
}
