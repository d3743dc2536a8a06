import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../sim/cluster/cluster.ts';
import { until } from '../sim/until.ts';
import { SMALL_HEAP_AFTER_MS } from '../src/supervisor/heap.ts';
import { show } from './figures.ts';
import { startOne } from './one-node.ts';
import { usageOf } from './usage.ts';

const CHANGES = 10_000;
const CHANGES_PER_SCRAPE = 10;
const CHANGES_PER_SAMPLE = 1000;

/** Gives a peer a new address again and again. Each change is awaited, so the daemon can merge none. */
export async function soak(cluster: Cluster): Promise<void> {
  const { domain, pod } = await startOne(cluster);
  await sleep(SMALL_HEAP_AFTER_MS);
  const patch = (path: string, op: string, value: unknown): Promise<unknown> =>
    cluster.plane.request('PATCH', domain.cliquePath(), [{ op, path, value }]);
  await patch('/daemons/-', 'add', { nodeName: 'peer', ipAddress: '127.9.0.1', cliqueID: domain.clique, index: 1 });

  for (let change = 1; change <= CHANGES; change += 1) {
    const address = `127.8.${Math.floor(change / 250)}.${(change % 250) + 1}`;
    await patch('/daemons/1/ipAddress', 'replace', address);
    await until(() => readFileSync(pod.hostsFile, 'utf8').includes(`${address}\t`), 'the hosts file', {
      intervalMs: 1,
    });
    if (change % CHANGES_PER_SCRAPE === 0 && (await pod.get('/metrics')).status !== 200)
      throw new Error('a scrape failed');
    if (change % CHANGES_PER_SAMPLE !== 0) continue;
    const { residentMiB, openFiles } = usageOf(pod.pid);
    show(
      `${change} changes, ${change / CHANGES_PER_SCRAPE} scrapes`,
      `${residentMiB.toFixed(1)} MiB, ${openFiles} open files`,
    );
  }
  show('IMEX', `started ${pod.imex.starts()} time(s), signalled ${pod.imex.signals()} times`);
}
