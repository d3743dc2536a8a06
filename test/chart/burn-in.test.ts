// The command of `helm test`, under the chart's account, with real daemons. test:kubelet runs `helm test` itself.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { execa } from 'execa';
import manifest from '../../package.json' with { type: 'json' };
import { startCluster } from '../../sim/cluster/cluster.ts';
import { Domain } from '../../sim/cluster/domain.ts';
import { domainsIn, PODS } from '../../sim/cluster/objects.ts';
import { DAEMON } from '../../sim/cluster/pod.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { kubeconfigOf } from './driver.ts';
import { openHelm } from './helm.ts';

const DOMAINS = domainsIn(DRIVER_NAMESPACE);
const NODES = {
  'a-1': { clique: 'a', labels: { [DOMAIN_LABEL]: 'another' } },
  'a-2': { clique: 'a' },
  'b-1': { clique: 'b', cordoned: true },
  'b-2': { clique: 'b' },
  'b-3': { clique: 'b' },
  'c-1': { clique: 'c', ready: 'Unknown' },
};
let cluster, plane, helm, env;

before(async () => {
  helm = await openHelm(4);
  cluster = await startCluster();
  plane = cluster.plane;
  for (const [name, { clique, labels, cordoned, ready = 'True' }] of Object.entries(NODES)) {
    const metadata = { name, labels: { 'nvidia.com/gpu.present': 'true', 'nvidia.com/gpu.clique': clique, ...labels } };
    const status = { conditions: [{ type: 'Ready', status: ready }] };
    await plane.request('POST', '/api/v1/nodes', { metadata, spec: { unschedulable: cordoned }, status });
  }
  await helm.apply(plane);
  env = { KUBECONFIG: await kubeconfigOf(plane, 'compute-domain-daemon-test', DRIVER_NAMESPACE) };
});
after(() => cluster?.stop());

async function startTest(values = {}) {
  const { spec } = (await helm.render({ test: values })).find(({ kind }) => kind === 'Pod');
  return { running: execa(DAEMON, spec.containers[0].command.slice(1), { env, reject: false, all: true }) };
}

async function workloads() {
  return (await plane.request('GET', PODS)).items.filter(({ spec }) => spec.containers[0].name === 'sleep');
}

/** Does what the scheduler and the driver would: binds the pods, and starts a daemon beside each. */
async function serve(t, count, optionsFor = () => ({})) {
  const pods = await until(() => workloads().then((all) => all.length === count && all), 'the pods of the burn-in');
  const [object] = (await plane.request('GET', DOMAINS)).items;
  const domain = new Domain(plane, cluster.caches, object, { peer: 50_000, command: 50_005, http: 8080 }, {});
  t.after(() => domain.delete());
  for (const { metadata, spec } of pods) {
    const [term] = spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
    const [node] = term.matchFields[0].values;
    await plane.request('POST', `${PODS}/${metadata.name}/binding`, { metadata, target: { name: node } });
    await domain.addPod(node, optionsFor(node));
  }
  const start = ({ metadata }) =>
    plane.request('PATCH', `${PODS}/${metadata.name}/status`, { status: { phase: 'Running' } });
  return { domain, startPods: () => Promise.all(pods.map(start)) };
}

/** With no kubelet, a pod that has a node stays Terminating. */
async function assertCleanedUp() {
  assert.deepEqual((await plane.request('GET', DOMAINS)).items, []);
  for (const { metadata } of await workloads()) {
    assert.ok(metadata.deletionTimestamp, metadata.name);
    await plane.request('DELETE', `${PODS}/${metadata.name}?gracePeriodSeconds=0`);
  }
}

test('by default it takes two idle nodes of one clique, passes once they are connected, and cleans up', async (t) => {
  const { running } = await startTest();
  const { domain, startPods } = await serve(t, 2);
  await domain.untilReady(2);
  await startPods();
  const { exitCode, all } = await running;
  assert.equal(exitCode, 0, all);
  for (const node of ['b-2', 'b-3']) {
    assert.match(
      all,
      new RegExp(`^${node} +\\d+m?s +1/1 +\\d+\\.\\d+\\S* +${manifest.version} +${domain.clique}$`, 'm'),
    );
  }
  assert.match(all, /Passed: 2 nodes are Connected/);
  await assertCleanedUp();
  assert.deepEqual(
    plane.auditedRequests().filter(({ code, pod }) => code === 403 && !pod),
    [],
  );
});

test('a selector takes cordoned nodes too; when it is stopped, it names a tray that does not connect', async (t) => {
  const { running } = await startTest({ selector: 'nvidia.com/gpu.clique=b' });
  const { domain } = await serve(t, 3, (node) => (node === 'b-1' ? { start: false } : {}));
  await domain.untilReady(2);
  const began = Date.now();
  const looks = () =>
    plane.auditedRequests().filter(({ at, pod, resource }) => at > began && !pod && resource === 'computedomains');
  await until(() => looks().length >= 2, 'the burn-in to look again');
  running.kill('SIGTERM');
  const { exitCode, all } = await running;
  assert.equal(exitCode, 1, all);
  assert.match(all, /^b-1 +- +- +- +- +-$/m);
  assert.match(all, /Failed:\n {2}b-1 has no entry/);
  await assertCleanedUp();
});

test('it fails after its timeout where the driver does nothing', async () => {
  const { exitCode, all } = await (await startTest({ timeout: '5s' })).running;
  assert.equal(exitCode, 1, all);
  assert.match(all, /Failed:/);
  await assertCleanedUp();
});

test('it makes nothing on nodes that are busy, down or absent', async () => {
  const cases = [
    ['nvidia.com/gpu.clique=a', /a-1 is in use by another domain/],
    ['nvidia.com/gpu.clique=c', /c-1 is not Ready/],
    ['rack=none', /no node matches/],
  ];
  for (const [selector, message] of cases) {
    const { exitCode, all } = await (await startTest({ selector })).running;
    assert.equal(exitCode, 1, all);
    assert.match(all, message);
    assert.deepEqual(await workloads(), []);
  }
});
