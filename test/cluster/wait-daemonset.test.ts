import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startControlPlane } from '../../sim/control-plane/control-plane.ts';
import { endCommands, findings, json, start } from './operator/command.ts';
import { startRelay } from './operator/relay.ts';
import { restrictedUser } from './operator/written-domain.ts';

const DRIVER = 'gpu.example.com';
const SET = '/apis/apps/v1/namespaces/default/daemonsets';
const PODS = '/api/v1/namespaces/default/pods';
const WAIT = ['wait', '--daemonset', 'plugin', '--driver', DRIVER];
const USABLE = Array.from({ length: 500 }, (_, at) => `node-${String(at).padStart(3, '0')}`);
const LAST = USABLE.at(-1);
const labels = { app: 'plugin' };
const containers = [{ name: 'plugin', image: 'plugin:1' }];

let plane;
let owner;
before(async () => {
  // No node controller runs here to lift the taint that this plugin puts on each new node.
  const apiServerFlags = [
    '--disable-admission-plugins=TaintNodesByCondition',
    '--runtime-config=resource.k8s.io/v1beta1=true',
  ];
  plane = await startControlPlane({ apiServerFlags });
});
after(async () => {
  endCommands();
  await plane?.stop();
});

async function each(names, write) {
  const queue = names.values();
  const writer = async () => {
    for (const name of queue) await write(name);
  };
  await Promise.all(Array.from({ length: 8 }, writer));
}

const addNode = (name, spec = {}, nodeLabels = { gpu: 'yes' }) =>
  plane.request('POST', '/api/v1/nodes', { metadata: { name, labels: nodeLabels }, spec });
const addPod = (node, name = `plugin-${node}`, ownerReferences = [owner]) =>
  plane.request('POST', PODS, { metadata: { name, labels, ownerReferences }, spec: { nodeName: node, containers } });
const readyPod = (node, name = `plugin-${node}`) =>
  plane.request('PATCH', `${PODS}/${name}/status`, {
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  });
const addSlice = (nodeName, driver = DRIVER) =>
  plane.request('POST', '/apis/resource.k8s.io/v1/resourceslices', {
    metadata: { generateName: `${nodeName}-` },
    spec: { driver, nodeName, pool: { name: nodeName, generation: 1, resourceSliceCount: 1 } },
  });
const report = (observedGeneration, desiredNumberScheduled, updatedNumberScheduled = desiredNumberScheduled) =>
  plane.request('PATCH', `${SET}/plugin/status`, {
    status: { observedGeneration, desiredNumberScheduled, updatedNumberScheduled },
  });
const look = (code, args = WAIT, kubeconfig = plane.kubeconfig) => json(kubeconfig, [...args, '--timeout', '0'], code);
const missing = async (args) => findings((await look(1, args)).missing);

test('wait does not pass at any stage of a rollout to 500 nodes, and passes at its end', async (t) => {
  const wait = start(plane.kubeconfig, WAIT);
  const stage = (name, body) =>
    t.test(name, async () => {
      await body();
      assert.equal(wait.code, undefined, wait.describe());
    });

  await stage('no DaemonSet', () => wait.prints('stderr', /the DaemonSet does not exist/));

  await stage('zero of zero', async () => {
    const nodeSelectorTerms = [{ matchExpressions: [{ key: 'retired', operator: 'DoesNotExist' }] }];
    const spec = {
      containers,
      nodeSelector: { gpu: 'yes' },
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
      tolerations: [{ key: 'gpu', operator: 'Exists' }],
    };
    const { metadata } = await plane.request('POST', SET, {
      metadata: { name: 'plugin' },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    owner = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'plugin', uid: metadata.uid, controller: true };
    await report(1, 0);
    const result = await look(1);
    assert.deepEqual(result.expected, { count: 1, source: 'minimum' });
    assert.deepEqual(findings(result.missing), ['- TooFewNodes', '- TooFewDesired']);
  });

  await stage('one of one, while the controller has yet to see the other nodes', async () => {
    await each(USABLE.slice(0, -1), (name) => addNode(name, { taints: [{ key: 'gpu', effect: 'NoSchedule' }] }));
    await addNode(LAST, { taints: [{ key: 'node.kubernetes.io/unreachable', effect: 'NoSchedule' }] });
    await addNode('cordoned', { unschedulable: true });
    await addNode('tainted', { taints: [{ key: 'broken', effect: 'NoSchedule' }] });
    await addNode('retired', {}, { gpu: 'yes', retired: '' });
    await addNode('no-gpu', {}, {});
    await addPod(USABLE[0]);
    await readyPod(USABLE[0]);
    await addSlice(USABLE[0]);
    await report(1, 1);
    const result = await look(1);
    assert.deepEqual([result.expected, result.readyNodes], [{ count: 500, source: 'usable nodes' }, 1]);
    assert.deepEqual(findings(result.missing).slice(0, 2), ['- TooFewDesired', 'node-001 NoPod']);
    assert.deepEqual(findings(result.excluded), ['cordoned Cordoned', 'tainted Tainted']);
  });

  const rest = USABLE.slice(1, -1);
  await stage('pods that are not Ready', async () => {
    await each(rest, addPod);
    await report(1, 501);
    assert.deepEqual(await missing(), [...rest.map((node) => `${node} Pending`), `${LAST} NodeNotReady`]);
  });

  await stage('Ready pods with no slices', async () => {
    await each(rest, readyPod);
    assert.deepEqual(await missing(), [...rest.map((node) => `${node} NoResourceSlice`), `${LAST} NodeNotReady`]);
  });

  await stage('one node is unreachable, and nothing elsewhere makes up for it', async () => {
    await each(rest, addSlice);
    await each(['cordoned', 'tainted', 'retired', 'no-gpu', 'deleted'], async (node) => {
      await addPod(node);
      await readyPod(node);
      await addSlice(node);
    });
    await addSlice(USABLE[0]);
    await addPod(LAST, 'stranger', []);
    await readyPod(LAST, 'stranger');
    await wait.prints(
      'stderr',
      /499 nodes Ready, 500 expected \(the number of usable nodes\).*node-499 \(NodeNotReady/,
    );
    const { stdout } = await start(plane.kubeconfig, [...WAIT, '--timeout', '0']).exits(1);
    assert.match(stdout, /node-499 +NodeNotReady +the node has the taint node.kubernetes.io\/unreachable; no pod/);
    assert.deepEqual((await look(0, [...WAIT, '--nodes', '499'])).expected, { count: 499, source: '--nodes' });
  });

  await stage("the last node has only another driver's slice", async () => {
    await plane.request('PATCH', `/api/v1/nodes/${LAST}`, { spec: { taints: null } });
    await addPod(LAST);
    await readyPod(LAST);
    await addSlice(LAST, 'net.example.com');
    assert.deepEqual(await missing(), [`${LAST} NoResourceSlice`]);
    await look(0, ['wait', '--daemonset', 'plugin']);
  });

  await stage('a new generation that the controller has not seen', async () => {
    await plane.request('PATCH', `${SET}/plugin`, [
      { op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'plugin:2' },
    ]);
    await addSlice(LAST);
    assert.deepEqual(await missing(), ['- NotObserved']);
  });

  await stage('every pod is Ready, and half are old', async () => {
    await report(2, 501, 250);
    await wait.prints('stderr', /500 nodes Ready.*250 of 501 pods up to date/);
  });

  await stage('the last old pod is on its way out', async () => {
    await plane.request('DELETE', `${PODS}/plugin-${LAST}`);
    await report(2, 501);
    assert.deepEqual(await missing(), [`${LAST} Terminating`]);
  });

  await addPod(LAST, 'replacement');
  await readyPod(LAST, 'replacement');
  assert.equal(
    (await wait.exits(0)).stdout.split('\n')[0],
    'DaemonSet default/plugin is ready: 500 nodes Ready, 500 expected (the number of usable nodes)',
  );

  await t.test('a second page that cannot be read holds the wait, and an older slice API does not', async () => {
    const relay = await startRelay(plane);
    t.after(relay.stop);
    relay.rule = (url) => (/nodes\?.*continue=/.test(url) ? 500 : undefined);
    assert.deepEqual(findings((await look(1, WAIT, relay.kubeconfig)).missing), ['- Unreadable']);
    relay.rule = (url) => (url.startsWith('/apis/resource.k8s.io/v1/') ? 404 : undefined);
    assert.equal((await look(0, WAIT, relay.kubeconfig)).readyNodes, 500);
  });

  await t.test('the documented permissions are enough, and a missing one is named', async () => {
    const user = await restrictedUser(plane, 'waiter', [
      ['daemonsets', 'default'],
      ['pods', 'default'],
      ['nodes', ''],
    ]);
    await start(user, ['wait', '--daemonset', 'plugin']).exits(0);
    assert.match((await start(user, WAIT).exits(2)).stderr, /cannot read resourceslices: HTTP 403/);
  });
});
