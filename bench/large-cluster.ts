import { execa } from 'execa';
import { CLIQUES, domainsIn, PODS } from '../sim/cluster/objects.ts';
import { DAEMON } from '../sim/cluster/pod.ts';
import { startControlPlane, type ControlPlane } from '../sim/control-plane/control-plane.ts';
import { CLIQUE_LABEL, DOMAIN_LABEL, DRIVER_NAMESPACE } from '../sim/control-plane/driver.ts';
import { DAEMONSET_LABEL } from '../src/cluster/core/entry.ts';
import { REPORT_ANNOTATION, type PodReport } from '../src/cluster/core/pod-report.ts';
import { repeat, seconds, show } from './figures.ts';
import { RACK } from './formation.ts';

const NODES = 5000;
const TEAMS = 20;
const POD_BYTES = 8000;
const WRITERS = 8;
const NVIDIA_API = 'resource.nvidia.com/v1beta1';
const SETS = `/apis/apps/v1/namespaces/${DRIVER_NAMESPACE}/daemonsets`;
/** Makes a Node process print its CPU time, in microseconds, and its peak resident memory, in KiB, as it ends. */
const PRINT_USAGE =
  "--import=data:text/javascript,process.on('exit',(code,u=process.resourceUsage())=>console.error(u.userCPUTime+u.systemCPUTime,u.maxRSS))";
const STATUS_COMMANDS = [
  ['status', '-A'],
  ['status', '-A', '-o', 'json'],
];

interface Created {
  metadata: { uid: string; name: string };
}

interface Tray {
  node: string;
  address: string;
}

/** Measures the commands on 5,000 nodes, each with four pods: the driver's, a daemon, a workload and a stranger. */
export function largeCluster(): Promise<void> {
  return withControlPlane(async (plane) => {
    const pluginMetadata = await addPlugin(plane);
    await inParallel(0, Math.ceil(NODES / RACK), async (rack) => {
      const trays = traysFrom(rack * RACK, Math.min(RACK, NODES - rack * RACK));
      await addDaemons(plane, { [DOMAIN_LABEL]: await addJob(plane, rack, trays) }, trays);
      for (const tray of trays) {
        await plane.request('POST', '/api/v1/nodes', { metadata: { name: tray.node } });
        await addRunningPod(plane, podOn(tray.node, 'plugin', pluginMetadata), tray);
        await plane.request('POST', podsOfTeam(rack), podOn(tray.node, 'stranger', {}));
      }
    });
    for (const words of STATUS_COMMANDS) await measure(plane, words.join(' '), words);
    await measure(plane, 'wait --daemonset', ['wait', '--daemonset', 'plugin', '-n', DRIVER_NAMESPACE]);
  });
}

/** Measures `status -A` on 500 and on 5,000 domains of two nodes each, with daemons of their own and with static ones. */
export async function manyDomains(sizes = [500, 5000]): Promise<void> {
  for (const daemons of ['own', 'static']) {
    await withControlPlane(async (plane) => {
      for (const [at, size] of sizes.entries()) {
        await inParallel(sizes[at - 1] ?? 0, size, async (job) => {
          const trays = traysFrom(2 * job, 2);
          const uid = await addJob(plane, job, trays);
          if (daemons === 'own') await addDaemons(plane, { [DOMAIN_LABEL]: uid }, trays);
          else if ((2 * job) % RACK === 0)
            await addDaemons(plane, { [DAEMONSET_LABEL]: 'all' }, traysFrom(2 * job, RACK));
        });
        for (const words of STATUS_COMMANDS) await measure(plane, `${size}, ${daemons}: ${words.join(' ')}`, words);
      }
    });
  }
}

/** A control plane of its own, so that no other benchmark's cache has to follow these objects. */
async function withControlPlane(work: (plane: ControlPlane) => Promise<void>): Promise<void> {
  // No node controller runs here to lift the taint that this plugin puts on each new node.
  const plane = await startControlPlane({ apiServerFlags: ['--disable-admission-plugins=TaintNodesByCondition'] });
  try {
    for (let team = 0; team < TEAMS; team += 1) {
      await plane.request('POST', '/api/v1/namespaces', { metadata: { name: `team-${team}` } });
    }
    await work(plane);
  } finally {
    await plane.stop();
  }
}

async function measure(plane: ControlPlane, name: string, words: string[]): Promise<void> {
  const env = { PATH: process.env.PATH, KUBECONFIG: plane.kubeconfig, NODE_OPTIONS: PRINT_USAGE };
  const runs = await repeat(3, () => execa(DAEMON, words, { env, extendEnv: false }));
  if (!runs.every(({ stdout }) => /is Connected|is ready/.test(stdout) && !/Unknown|NotReady/.test(stdout))) {
    throw new Error(`${words.join(' ')} did not see a healthy cluster:\n${runs[0]?.stdout.slice(0, 2000)}`);
  }
  const usages = runs.map(({ stderr }) => (/(\d+) (\d+)$/.exec(stderr) ?? []).map(Number));
  const cpu = seconds(usages.map(([, microseconds = NaN]) => microseconds / 1e6));
  const peakMiB = Math.round(Math.max(...usages.map(([, , peakKiB = NaN]) => peakKiB)) / 1024);
  const took = seconds(runs.map(({ durationMs }) => durationMs / 1000));
  show(name, `${took}; CPU ${cpu}; at most ${peakMiB} MiB`);
}

async function inParallel(from: number, to: number, write: (at: number) => Promise<void>): Promise<void> {
  let next = from;
  const writer = async (): Promise<void> => {
    while (next < to) await write(next++);
  };
  await Promise.all(Array.from({ length: WRITERS }, writer));
}

function traysFrom(first: number, count: number): Tray[] {
  return Array.from({ length: count }, (_, at) => ({
    node: `node-${first + at}`,
    address: `127.100.${(first + at) >> 7}.${((first + at) % 128) + 1}`,
  }));
}

function podsOfTeam(job: number): string {
  return `/api/v1/namespaces/team-${job % TEAMS}/pods`;
}

/** Resolves to the metadata of the DaemonSet's pods. */
async function addPlugin(plane: ControlPlane): Promise<object> {
  const labels = { app: 'plugin' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'plugin', image: 'plugin:1' }] } };
  const { metadata } = await plane.request<Created>('POST', SETS, {
    metadata: { name: 'plugin' },
    spec: { selector: { matchLabels: labels }, template },
  });
  await plane.request('PATCH', `${SETS}/plugin/status`, {
    status: { observedGeneration: 1, desiredNumberScheduled: NODES, updatedNumberScheduled: NODES },
  });
  return { labels, ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'plugin', uid: metadata.uid }] };
}

/** A domain and its workload pods. Resolves to the domain's UID. */
async function addJob(plane: ControlPlane, job: number, trays: readonly Tray[]): Promise<string> {
  const name = `job-${job}`;
  const { metadata } = await plane.request<Created>('POST', domainsIn(`team-${job % TEAMS}`), {
    apiVersion: NVIDIA_API,
    kind: 'ComputeDomain',
    metadata: { name },
    spec: { numNodes: trays.length, channel: { resourceClaimTemplate: { name } } },
  });
  const claims = { resourceClaims: [{ name: 'channel', resourceClaimTemplateName: name }] };
  for (const { node } of trays) await plane.request('POST', podsOfTeam(job), podOn(node, 'job', {}, claims));
  return metadata.uid;
}

/** A clique whose daemons are all Ready and connected. */
async function addDaemons(plane: ControlPlane, owner: Record<string, string>, trays: Tray[]): Promise<void> {
  const clique = `rack-of-${trays[0]?.node}`;
  const labels = { ...owner, [CLIQUE_LABEL]: clique };
  await plane.request('POST', CLIQUES, {
    apiVersion: NVIDIA_API,
    kind: 'ComputeDomainClique',
    metadata: { name: clique, labels },
    daemons: trays.map(({ node, address }, index) => ({
      nodeName: node,
      ipAddress: address,
      cliqueID: clique,
      index,
      status: 'Ready',
    })),
  });
  const since = new Date().toISOString();
  const history = ['Joining', 'IMEXStarting', 'IMEXReady'].map((reason) => ({ at: since, reason, message: reason }));
  for (const tray of trays) {
    const report: PodReport = {
      reason: 'IMEXReady',
      message: 'IMEX is ready',
      since,
      version: '0.3.0',
      imexVersion: '580.95.05',
      imexRestarts: 0,
      history,
      unconnected: [],
      connected: trays.filter((peer) => peer !== tray),
    };
    const annotations = { [REPORT_ANNOTATION]: JSON.stringify(report) };
    await addRunningPod(plane, podOn(tray.node, 'compute-domain-daemon', { labels, annotations }), tray);
  }
}

async function addRunningPod(plane: ControlPlane, pod: object, { address }: Tray): Promise<void> {
  const created = await plane.request<Created>('POST', PODS, pod);
  const status = { phase: 'Running', podIP: address, conditions: [{ type: 'Ready', status: 'True' }] };
  await plane.request('PUT', `${PODS}/${created.metadata.name}/status`, { ...created, status });
}

/** Variables fill it up, since many small objects cost more to parse than one long text. */
function podOn(node: string, kind: string, metadata: object, spec: object = {}): object {
  // With its line in the managed fields, a variable takes about this much.
  const count = Math.ceil((POD_BYTES - 1000 - JSON.stringify(metadata).length) / 200);
  const env = Array.from({ length: count }, (_, at) => ({ name: `VARIABLE_${at}`, value: node.padEnd(100, 'x') }));
  const containers = [{ name: kind, image: `${kind}:1`, env }];
  return { metadata: { name: `${kind}-${node}`, ...metadata }, spec: { nodeName: node, containers, ...spec } };
}
