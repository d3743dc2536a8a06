// Healthy facts, for a test to spoil in one way.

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

export const pod = (node, { report: written, ...more } = {}) => ({
  namespace: 'driver',
  name: `pod-${node}`,
  node,
  addresses: ['127.0.0.9'],
  clique: 'x',
  image: 'daemon:1',
  createdAt: '2020-01-01T00:00:00Z',
  terminating: false,
  ready: true,
  readySince: null,
  obstacle: undefined,
  annotations: written ? { 'compute-domain-daemon/report': JSON.stringify(written) } : {},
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
  ...more,
});

export const node = (name, more = {}) => ({ name, labels: {}, cordoned: false, taints: [], ready: 'True', ...more });
