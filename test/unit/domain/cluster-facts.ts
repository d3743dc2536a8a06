// Healthy facts, for a test to spoil in one way.
import { REPORT_ANNOTATION } from '../../../src/cluster/core/pod-report.ts';
import { SUSPICION_ANNOTATION } from '../../../src/cluster/core/suspicion.ts';

export const NOW = Date.parse('2020-06-01T00:00:00Z');
export const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();

export const entry = (node, more = {}) => ({
  node,
  address: '127.0.0.9',
  clique: 'x',
  index: undefined,
  ready: true,
  ...more,
});

export const report = (reason, more = {}) => ({
  reason,
  message: '',
  since: '2020-01-02T03:04:05Z',
  unconnected: [],
  ...more,
});

/** A current daemon's report. `links` maps each peer to IMEX's word for the connection. */
export const vouching = (links, more = {}) => {
  const peers = Object.entries(links).map(([node, status]) => ({ node, status, address: '127.0.0.9' }));
  return report('IMEXReady', {
    version: '0.2.0',
    imexRestarts: 0,
    connected: peers.filter(({ status }) => status === 'CONNECTED'),
    unconnected: peers.filter(({ status }) => status !== 'CONNECTED'),
    ...more,
  });
};

/** With `dead: false` it is only suspected. */
export const pod = (node, { report: written, dead, ...more } = {}) => ({
  namespace: 'driver',
  name: `pod-${node}`,
  node,
  scheduled: true,
  addresses: ['127.0.0.9'],
  clique: 'x',
  image: 'daemon:1',
  createdAt: '2020-01-01T00:00:00Z',
  startedAt: null,
  restarts: 0,
  terminating: false,
  ready: dead === undefined,
  readySince: null,
  obstacle: undefined,
  annotations: {
    ...(written && { [REPORT_ANNOTATION]: JSON.stringify(written) }),
    ...(dead !== undefined && {
      [SUSPICION_ANNOTATION]: JSON.stringify({ id: '1', by: 'a', unreadySince: more.readySince ?? '', dead }),
    }),
  },
  ...more,
});

export const workload = (node, more = {}) => ({
  namespace: 'default',
  name: `rank-${node}`,
  node,
  createdAt: ago(3600),
  terminating: false,
  ended: false,
  started: false,
  nodeLost: false,
  ...more,
});

/** The facts about a job that has these pods. */
export const job = (pods, size) => ({
  job: { name: 'Job training', pods, size },
  workloads: pods.filter(({ ended }) => !ended),
});

/** A recorded fault that the node has found in itself a minute ago, and that lasts. */
export const fault = (node, reason, more = {}) => ({
  reason,
  node,
  culprit: node,
  peers: [],
  message: `${reason} on ${node}`,
  domain: 'default/job',
  since: ago(60),
  lastSeen: ago(60),
  ended: null,
  count: 1,
  ...more,
});

export const domain = (more = {}) => ({
  namespace: 'default',
  name: 'job',
  uid: 'uid',
  createdAt: '2020-01-01T00:00:00Z',
  deleting: false,
  numNodes: 0,
  controllerStatus: 'Ready',
  statusEntries: [],
  cliqueEntries: undefined,
  pods: undefined,
  whyNoPods: more.pods ? undefined : 'you may not list pods',
  workloads: undefined,
  faults: [],
  seenAt: NOW,
  ...more,
});

/** A clique in which all vouch for all, but for the links `from to` in `broken`. `spoil` has more for a node's pod. */
export function rack(clique, nodes, { broken = [], spoil = {} } = {}) {
  const linksOf = (from) =>
    Object.fromEntries(
      nodes
        .filter((to) => to !== from)
        .map((to) => [to, broken.includes(`${from} ${to}`) ? 'RECOVERING' : 'CONNECTED']),
    );
  return {
    cliqueEntries: nodes.map((name, index) => entry(name, { clique, index })),
    pods: nodes.map((name) => pod(name, { clique, report: vouching(linksOf(name)), ...spoil[name] })),
  };
}

/** Makes the gate hold one node of a rack. */
export function held(parts, name, hold = { peers: [], culprit: null, message: '' }) {
  parts.cliqueEntries.find(({ node }) => node === name).ready = false;
  const { annotations } = parts.pods.find(({ node }) => node === name);
  const written = { ...JSON.parse(annotations[REPORT_ANNOTATION]), reason: 'WaitingForMesh', message: 'no mesh', hold };
  annotations[REPORT_ANNOTATION] = JSON.stringify(written);
  return parts;
}

/** The links of a node that has lost all its peers, and they it. */
export const cutOff = (name, nodes) => nodes.flatMap((peer) => [`${name} ${peer}`, `${peer} ${name}`]);

export const node = (name, more = {}) => ({ name, labels: {}, cordoned: false, taints: [], ready: 'True', ...more });
