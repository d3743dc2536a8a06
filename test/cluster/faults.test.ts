// The scenarios mostly wait, so they share one control plane and run side by side, the slowest first. This one process
// serves their proxies, which is what limits their number.
import { after, before, describe, it } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { apiFaults } from './faults/api.ts';
import { childFaults } from './faults/child.ts';
import { deadNodeFaults } from './faults/dead-nodes.ts';
import { entryFaults } from './faults/entries.ts';
import { fileFaults } from './faults/files.ts';
import { gateFaults } from './faults/gate.ts';
import { identityFaults } from './faults/identity.ts';
import { shutdownFaults } from './faults/shutdown.ts';
import { play } from './faults/stage.ts';
import { supervisorFaults } from './faults/supervisor.ts';
import { watchFaults } from './faults/watches.ts';

const groups = [
  deadNodeFaults,
  watchFaults,
  gateFaults,
  shutdownFaults,
  apiFaults,
  entryFaults,
  childFaults,
  supervisorFaults,
  fileFaults,
  identityFaults,
];

describe('faults', { concurrency: Number(process.env.FAULTS_AT_ONCE ?? 8) }, () => {
  let cluster;
  before(async () => (cluster = await startCluster()));
  after(() => cluster?.stop());
  for (const [name, scenario] of groups.flatMap(Object.entries)) it(name, () => play(cluster, scenario));
});
