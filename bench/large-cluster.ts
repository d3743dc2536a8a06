import { execa } from 'execa';
import { CLIQUES, domainsIn, PODS } from '../sim/cluster/objects.ts';
import { DAEMON } from '../sim/cluster/pod.ts';
import { startControlPlane, type ControlPlane } from '../sim/control-plane/control-plane.ts';
import { CLIQUE_LABEL, DOMAIN_LABEL, DRIVER_NAMESPACE } from '../sim/control-plane/driver.ts';
import { REPORT_ANNOTATION, type PodReport } from '../src/cluster/core/pod-report.ts';
import { repeat, seconds, show } from './figures.ts';
import { RACK } from './formation.ts';

const NODES = 5000;
const TEAMS = 20;
const POD_BYTES = 8000;
const WRITERS = 8;
const NVIDIA_API = 'resource.nvidia.com/v1beta1';
const SETS = `/apis/apps/v1/namespaces/${DRIVER_NAMESPACE}/daemonsets`;
/** Makes a Node process print its peak resident memory, in KiB, as it ends. */
const PRINT_PEAK = `--import=data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))`;

interface Created {
  metadata: { uid: string; name: string };
}

/**
 * Times the commands on a cluster whose nodes each have four pods: the driver's, a daemon, a workload and a stranger.
 * It has a control plane of its own, so that no other benchmark's cache has to follow these objects.
 */
export async function largeCluster(): Promise<void> {
  // No node controller runs here to lift the taint that this plugin puts on each new node.
  const plane = await startControlPlane({ apiServerFlags: ['--disable-admission-plugins=TaintNodesByCondition'] });
  try {
    await populate(plane);
    for (const words of [
      ['status', '-A'],
      ['status', '-A', '-o', 'json'],
      ['wait', '--daemonset', 'plugin', '-n', DRIVER_NAMESPACE],
    ]) {
      const env = { PATH: process.env.PATH, KUBECONFIG: plane.kubeconfig, NODE_OPTIONS: PRINT_PEAK };
      const runs = await repeat(3, () => execa(DAEMON, words, { env, extendEnv: false }));
      if (!runs.every(({ stdout }) => /is Connected|is ready/.test(stdout) && !stdout.includes('Unknown'))) {
        throw new Error(`${words.join(' ')} did not see a healthy cluster:\n${runs[0]?.stdout.slice(0, 2000)}`);
      }
      const peakMiB = Math.max(...runs.map(({ stderr }) => Number(/\d+$/.exec(stderr)))) / 1024;
      const took = seconds(runs.map(({ durationMs }) => durationMs / 1000));
      show(words.slice(0, 4).join(' ').replace(' plugin -n', ''), `${took}; at most ${Math.round(peakMiB)} MiB`);
    }
  } finally {
    await plane.stop();
  }
}

async function populate(plane: ControlPlane): Promise<void> {
  for (let team = 0; team < TEAMS; team += 1) {
    await plane.request('POST', '/api/v1/namespaces', { metadata: { name: `team-${team}` } });
  }
  const labels = { app: 'plugin' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'plugin', image: 'plugin:1' }] } };
  const { metadata } = await plane.request<Created>('POST', SETS, {
    metadata: { name: 'plugin' },
    spec: { selector: { matchLabels: labels }, template },
  });
  await plane.request('PATCH', `${SETS}/plugin/status`, {
    status: { observedGeneration: 1, desiredNumberScheduled: NODES, updatedNumberScheduled: NODES },
  });
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'plugin', uid: metadata.uid }];
  const racks = Array.from({ length: Math.ceil(NODES / RACK) }).keys();
  const writer = async (): Promise<void> => {
    for (const rack of racks) await populateRack(plane, rack, { labels, ownerReferences });
  };
  await Promise.all(Array.from({ length: WRITERS }, writer));
}

/** A rack runs one job, whose domain is Connected. */
async function populateRack(plane: ControlPlane, rack: number, pluginMetadata: object): Promise<void> {
  const [name, namespace, clique] = [`job-${rack}`, `team-${rack % TEAMS}`, `rack-${rack}.0`];
  const members = Array.from({ length: Math.min(RACK, NODES - rack * RACK) }, (_, at) => ({
    node: `rack-${rack}-node-${at}`,
    address: `127.${100 + (rack >> 8)}.${rack % 256}.${at + 1}`,
  }));
  const { metadata } = await plane.request<Created>('POST', domainsIn(namespace), {
    apiVersion: NVIDIA_API,
    kind: 'ComputeDomain',
    metadata: { name },
    spec: { numNodes: members.length, channel: { resourceClaimTemplate: { name } } },
  });
  const labels = { [DOMAIN_LABEL]: metadata.uid, [CLIQUE_LABEL]: clique };
  await plane.request('POST', CLIQUES, {
    apiVersion: NVIDIA_API,
    kind: 'ComputeDomainClique',
    metadata: { name: `${metadata.uid}.${clique}`, labels },
    daemons: members.map(({ node, address }, index) => ({
      nodeName: node,
      ipAddress: address,
      cliqueID: clique,
      index,
      status: 'Ready',
    })),
  });

  const since = new Date().toISOString();
  const history = ['Joining', 'IMEXStarting', 'IMEXReady'].map((reason) => ({ at: since, reason, message: reason }));
  for (const { node, address } of members) {
    const report: PodReport = {
      reason: 'IMEXReady',
      message: 'IMEX is ready',
      since,
      version: '0.2.0',
      imexVersion: '580.95.05',
      imexRestarts: 0,
      history,
      unconnected: [],
      connected: members.filter((peer) => peer.node !== node),
    };
    const status = { phase: 'Running', podIP: address, conditions: [{ type: 'Ready', status: 'True' }] };
    await plane.request('POST', '/api/v1/nodes', { metadata: { name: node } });
    for (const pod of [
      podOn(node, 'plugin', pluginMetadata),
      podOn(node, 'daemon', { labels, annotations: { [REPORT_ANNOTATION]: JSON.stringify(report) } }),
    ]) {
      const created = await plane.request<Created>('POST', PODS, pod);
      await plane.request('PUT', `${PODS}/${created.metadata.name}/status`, { ...created, status });
    }
    const claims = { resourceClaims: [{ name: 'channel', resourceClaimTemplateName: name }] };
    await plane.request('POST', `/api/v1/namespaces/${namespace}/pods`, podOn(node, 'job', {}, claims));
    await plane.request('POST', `/api/v1/namespaces/${namespace}/pods`, podOn(node, 'stranger', {}));
  }
}

/** Variables fill it up, since many small objects cost more to parse than one long text. */
function podOn(node: string, kind: string, metadata: object, spec: object = {}): object {
  // With its line in the managed fields, a variable takes about this much.
  const count = Math.ceil((POD_BYTES - 1000 - JSON.stringify(metadata).length) / 200);
  const env = Array.from({ length: count }, (_, at) => ({ name: `VARIABLE_${at}`, value: node.padEnd(100, 'x') }));
  const containers = [{ name: kind, image: `${kind}:1`, env }];
  return { metadata: { name: `${kind}-${node}`, ...metadata }, spec: { nodeName: node, containers, ...spec } };
}
