// Prints figures and judges none. `npm run bench -- NAME...` runs some of them.
import { availableParallelism, cpus, totalmem } from 'node:os';
import { startCluster, type Cluster } from '../sim/cluster/cluster.ts';
import { commands, fleet } from './fleet.ts';
import { formation, release, staggered } from './formation.ts';
import { largeCluster, manyDomains } from './large-cluster.ts';
import { bareNode, faults, idle, start } from './one-node.ts';
import { soak } from './soak.ts';

const BENCHMARKS: Record<string, (cluster: Cluster) => Promise<void>> = {
  start,
  faults,
  idle,
  rack: (cluster) => formation(cluster, 'clique', 1),
  async staggered(cluster) {
    for (const longestGapMs of [500, 1000, 2000]) await staggered(cluster, longestGapMs);
  },
  release,
  'four-racks': (cluster) => formation(cluster, 'status-names', 4),
  async fleet(cluster) {
    await fleet(cluster, 'clique', 3);
    await commands(await fleet(cluster, 'clique', 28));
  },
  async 'shared-status'(cluster) {
    for (const racks of [1, 2, 4, 8]) await fleet(cluster, 'status', racks);
  },
  'large-cluster': largeCluster,
  'many-domains': () => manyDomains(),
  soak,
};

const known = Object.keys(BENCHMARKS);
const chosen = process.argv.length > 2 ? process.argv.slice(2) : known;
const unknown = chosen.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark ${JSON.stringify(unknown)}: choose among ${known.join(', ')}`);
  process.exit(2);
}

console.log(
  `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
const cluster = await startCluster();
try {
  for (const name of chosen) {
    console.log(name);
    await bareNode();
    await BENCHMARKS[name]?.(cluster);
    await cluster.deleteDomains();
  }
} finally {
  await cluster.stop();
}
