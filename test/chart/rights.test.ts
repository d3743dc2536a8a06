// What the chart's accounts and its readers may do, and that the API server refuses them all else.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { execa } from 'execa';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { CLIQUES, PODS } from '../../sim/cluster/objects.ts';
import { Api } from '../../sim/control-plane/api.ts';
import { CLIQUE_LABEL, DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { STATIC_LABEL } from '../cluster/deploy/driver-objects.ts';
import { CHECKOUT, IMAGE } from '../cluster/deploy/operator-shell.ts';
import { giveClaim, putClaimInPodSpecs } from '../cluster/reports/claims.ts';
import { createDaemonSet, kubeconfigOf, startDaemons, tokenOf, tokenOnNode, untilImage } from './driver.ts';
import { openHelm } from './helm.ts';
import { WebhookService } from './webhook.ts';

const VALUES = { readers: { namespaces: ['team-a', 'team-b'] } };
const clients: Api[] = [];
const webhook = new WebhookService();
let cluster, plane, helm;

function clientWith(token) {
  clients.push(new Api(plane.server, readFileSync(plane.caFile, 'utf8'), token));
  return clients.at(-1);
}

const clientOf = async (account, namespace?) => clientWith(await tokenOf(plane, account, namespace));

/** By the API server's own account of them, without those that every user has. */
async function rightsOf(client, namespace) {
  const path = '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews';
  const { status } = await client.request('POST', path, { spec: { namespace } });
  assert.equal(status.incomplete, false);
  const rights = status.resourceRules.flatMap(({ resources, verbs }) =>
    resources.map((resource) => `${resource}: ${verbs.join(' ')}`),
  );
  return [...new Set(rights)].filter((right) => !right.startsWith('selfsubject')).sort();
}

const createPod = (name, labels, path = PODS) =>
  plane.request('POST', path, { metadata: { name, labels }, spec: { containers: [{ name: 'main', image: 'main' }] } });

before(async () => {
  helm = await openHelm(3);
  cluster = await startCluster({ apiServerFlags: [webhook.apiServerFlag] });
  plane = cluster.plane;
  for (const name of ['team-a', 'team-b', 'team-c']) {
    await plane.request('POST', '/api/v1/namespaces', { metadata: { name } });
    await plane.request('POST', `/api/v1/namespaces/${name}/serviceaccounts`, { metadata: { name: 'default' } });
  }
  await helm.apply(plane, VALUES);
  await webhook.startReplica(plane);
  await untilImage(plane, IMAGE);
});
after(async () => {
  for (const client of clients) client.close();
  await Promise.all([webhook.stop(), cluster?.stop()]);
});

describe('a daemon', () => {
  const EVERYWHERE = ['computedomains: get', 'events: create patch', 'nodes: patch'];
  const OF_CLAIMS = [
    'resourceclaims/driver: associated-node:patch associated-node:update',
    'resourceclaims/status: patch',
    'resourceclaims: list watch',
  ];
  const CLIQUE = ['computedomaincliques: get list watch create patch', 'pods: get list watch patch'];
  const STATUS = ['computedomains/status: patch', 'computedomains: list watch'];
  let daemon;
  before(async () => (daemon = await clientOf('compute-domain-daemon-clique')));

  test('has these rights, and no others', async () => {
    assert.deepEqual(await rightsOf(daemon, DRIVER_NAMESPACE), [...CLIQUE, ...OF_CLAIMS, ...EVERYWHERE].sort());
    assert.deepEqual(await rightsOf(daemon, 'team-a'), EVERYWHERE);
    const ofStatus = await clientOf('compute-domain-daemon-status');
    assert.deepEqual(
      await rightsOf(ofStatus, DRIVER_NAMESPACE),
      [...STATUS, CLIQUE[1], ...OF_CLAIMS, ...EVERYWHERE].sort(),
    );
    assert.deepEqual(await rightsOf(ofStatus, 'team-a'), [...STATUS, ...EVERYWHERE].sort());

    await createPod('tenant', {}, '/api/v1/namespaces/team-a/pods');
    const refused = [
      ['PATCH', '/api/v1/namespaces/team-a/pods/tenant', {}],
      ['GET', '/api/v1/pods'],
      ['GET', `/api/v1/namespaces/${DRIVER_NAMESPACE}/secrets`],
      ['DELETE', CLIQUES],
      ['DELETE', PODS],
    ];
    for (const client of [daemon, ofStatus]) {
      for (const request of refused) await assert.rejects(client.request(...request), { status: 403 });
    }
  });

  test('may annotate a daemon pod and give it its clique label, and change no more of any pod', async () => {
    const patch = (name, body) => daemon.request('PATCH', `${PODS}/${name}?dryRun=All`, body);
    await createPod('plugin', { app: 'plugin' });
    const note = { metadata: { annotations: { note: 'yes' } } };
    const isRefused = () => assert.rejects(patch('plugin', note), /daemon pods only/).then(() => true);
    await until(isRefused, 'the policy to be in force');
    await assert.rejects(patch('plugin', { metadata: { labels: { [DOMAIN_LABEL]: 'x' } } }), /daemon pods only/);

    for (const [name, label] of Object.entries({ domain: DOMAIN_LABEL, static: STATIC_LABEL })) {
      await createPod(name, { [label]: 'uid' });
      await patch(name, note);
      await patch(name, { metadata: { labels: { [CLIQUE_LABEL]: '' } } });
      const beyond = [
        [{ op: 'replace', path: '/spec/containers/0/image', value: 'other' }],
        { spec: { activeDeadlineSeconds: 1 } },
        { metadata: { labels: { [label]: null } } },
        { metadata: { labels: { [label]: 'other' } } },
        { metadata: { labels: { app: 'plugin' } } },
        { metadata: { finalizers: ['example.com/hold'] } },
        { metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: 'gone', uid: 'gone' }] } },
      ];
      for (const body of beyond) await assert.rejects(patch(name, body), /only a pod's annotations/);
    }
  });

  test('may write the history of its own Node, and nothing else of any Node', async () => {
    const FAULTS = 'compute-domain-daemon/faults';
    for (const name of ['own', 'other']) {
      const metadata = { name, labels: { rack: 'r1' }, annotations: { note: 'kept' } };
      await plane.request('POST', '/api/v1/nodes', { metadata });
    }
    const onOwn = clientWith(await tokenOnNode(plane, 'compute-domain-daemon-clique', 'own'));
    const patch = (node, body, client = onOwn) => client.request('PATCH', `/api/v1/nodes/${node}`, body);
    const history = (text) => ({ metadata: { annotations: { [FAULTS]: text } } });

    for (const text of ['[]', '[{}]', null]) {
      assert.equal((await patch('own', history(text))).metadata.annotations[FAULTS], text ?? undefined);
    }
    for (const body of [history('[]'), {}]) await assert.rejects(patch('other', body), /only the Node that it runs on/);
    // This token is bound to no pod.
    await assert.rejects(patch('own', history('[]'), daemon), /only the Node that it runs on/);
    await assert.rejects(patch('own', history('x'.repeat(16_385))), /at most 16384 characters/);
    const beyond = [
      { spec: { unschedulable: true } },
      { spec: { taints: [{ key: 'bad', effect: 'NoExecute' }] } },
      { metadata: { labels: { rack: 'r2' } } },
      { metadata: { labels: null } },
      { metadata: { annotations: { note: null } } },
      { metadata: { annotations: { another: 'yes' } } },
      { metadata: { finalizers: ['example.com/hold'] } },
      { metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name: 'gone', uid: 'gone' }] } },
    ];
    for (const body of beyond) await assert.rejects(patch('own', body), /only the annotation/);
    await assert.rejects(patch('own/status', { status: { phase: 'Terminated' } }), { status: 403 });
    await assert.rejects(onOwn.request('GET', '/api/v1/nodes/other'), { status: 403 });
  });

  test("may write its Events about a tenant's domain, and no other Event there", async () => {
    const events = '/api/v1/namespaces/team-a/events';
    const event = (name, kind, component = 'compute-domain-daemon') => ({
      metadata: { name },
      involvedObject: { kind, name: 'job', namespace: 'team-a' },
      source: { component },
    });
    await daemon.request('POST', events, event('ours', 'ComputeDomain'));
    await daemon.request('PATCH', `${events}/ours`, { count: 2 });
    await assert.rejects(daemon.request('POST', events, event('pod', 'Pod')), /only about a ComputeDomain/);
    await plane.request('POST', events, event('theirs', 'ComputeDomain', 'controller'));
    const takeOver = { source: { component: 'compute-domain-daemon' } };
    await assert.rejects(daemon.request('PATCH', `${events}/theirs`, takeOver), /only the Events of daemons/);
  });

  test('reports its device and emits Events with no request refused', async () => {
    const began = Date.now();
    putClaimInPodSpecs(plane);
    const domain = await cluster.createDomain();
    const [pod] = await startDaemons(domain, await createDaemonSet(domain), ['node-a']);
    await (await giveClaim(plane, pod)).allocate();
    await pod.untilEntry('Ready');
    pod.imex.signal('SIGSTOP');
    const since = () => plane.auditedRequests().filter(({ at }) => at > began);
    for (const written of ['events', 'resourceclaims/status']) {
      await until(
        () => since().some(({ resource, code }) => resource === written && code < 300),
        `a write of ${written}`,
      );
    }
    await pod.delete();
    assert.deepEqual(await domain.entries(), []);
    assert.deepEqual(
      since().filter(({ code }) => code === 403),
      [],
    );
  });

  test('loses the optional rights that the values take away', async () => {
    await helm.apply(plane, { ...VALUES, claimStatus: false, events: false, nodeHistory: false });
    const expected = [...CLIQUE, EVERYWHERE[0]].sort().join();
    await until(async () => (await rightsOf(daemon, DRIVER_NAMESPACE)).join() === expected, expected);
  });
});

describe('a tenant', () => {
  test('that is listed may read its own domains and the daemons, and nothing else', async () => {
    for (const [own, other] of [
      ['team-a', 'team-b'],
      ['team-b', 'team-a'],
    ]) {
      const reader = await clientOf('default', own);
      const ofJobs = 'computedomains events jobs mpijobs pods pytorchjobs replicasets resourceclaims statefulsets';
      assert.deepEqual(
        await rightsOf(reader, own),
        ofJobs.split(' ').map((resource) => `${resource}: list watch`),
      );
      assert.deepEqual(await rightsOf(reader, DRIVER_NAMESPACE), [
        'computedomaincliques: list watch',
        'daemonsets: list watch',
        'pods: list watch',
      ]);
      assert.deepEqual(await rightsOf(reader, other), []);
    }
    assert.deepEqual(await rightsOf(await clientOf('default', 'team-c'), DRIVER_NAMESPACE), []);
  });

  test("has the example's job held until its peers are connected", async () => {
    await plane.kubectl(['apply', '-n', 'team-a', '-f', join(CHECKOUT, 'deploy/examples/gated-job.yaml')]);
    const { template } = (await plane.request('GET', '/apis/batch/v1/namespaces/team-a/jobs/gated-job')).spec;
    // The simulation makes its own domains, so one of those takes the example's place.
    const example = '/apis/resource.nvidia.com/v1beta1/namespaces/team-a/computedomains/gated-job';
    const { spec } = await plane.request('GET', example);
    await plane.request('DELETE', example);
    const domain = await cluster.createDomain({ name: 'gated-job', namespace: 'team-a' });
    await plane.request('PATCH', domain.path, { spec });

    const nodes = ['node-b', 'node-c'];
    for (const nodeName of nodes) {
      const pod = { metadata: { name: `on-${nodeName}` }, spec: { ...template.spec, nodeName } };
      await plane.request('POST', '/api/v1/namespaces/team-a/pods', pod);
    }
    const env = { KUBECONFIG: await kubeconfigOf(plane, 'default', 'team-a') };
    const [program, ...args] = template.spec.initContainers[0].command.map((word) =>
      word.replace('$(POD_NAME)', 'on-node-b'),
    );
    const gate = (...more) =>
      execa(join(CHECKOUT, 'bin', program), [...args, ...more], { env, reject: false, all: true });

    const imex = { connections: { 0: 'VERSION_MISMATCH', 1: 'VERSION_MISMATCH' } };
    const daemons = await startDaemons(domain, await createDaemonSet(domain), nodes, { imex });
    await until(async () => {
      const { exitCode, all } = await gate('--timeout=1s');
      return exitCode === 1 && /node-b.*node-c/.test(all) && /VERSION_MISMATCH/.test(all);
    }, 'the gate to name the broken pair');

    const waiting = gate('--timeout=90s');
    for (const daemon of daemons) daemon.imex.steer({ connections: undefined });
    const { exitCode, all } = await waiting;
    assert.equal(exitCode, 0, all);
  });
});
