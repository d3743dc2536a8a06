import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { PODS } from '../../sim/cluster/objects.ts';
import { CATALOGUE } from '../../src/settings/catalogue.ts';
import { until } from '../../sim/until.ts';
import { containerOf, daemonSet, staticDaemonSet, STOCK_IMAGE, variablesOf } from './deploy/driver-objects.ts';
import { APPS, documented, IMAGE, shell, WITH_POLICIES } from './deploy/operator-shell.ts';

const DAEMON_SETS = `${APPS}/daemonsets`;
let cluster, plane, existing;

const create = (object) => plane.request('POST', DAEMON_SETS, object);
const nextImage = async () =>
  containerOf(await plane.request('POST', `${DAEMON_SETS}?dryRun=All`, daemonSet('next'))).image;

before(async () => {
  cluster = await startCluster({ apiServerFlags: WITH_POLICIES });
  plane = cluster.plane;
  existing = await create(daemonSet('existing'));
  await shell(plane, documented('admission-policy.yaml | kubectl apply'));
  await until(async () => (await nextImage()) === IMAGE, 'the policy to be in force');
});
after(() => cluster?.stop());

test('a new daemon DaemonSet gets the image, the settings and OnDelete, and its probes still run check', async () => {
  const expected = JSON.parse(JSON.stringify(existing).replaceAll('existing', 'new'));
  const container = containerOf(expected);
  expected.spec.updateStrategy = { type: 'OnDelete' };
  container.image = IMAGE;
  container.env.push({ name: 'PEER_NAMES', value: 'scoped' }, { name: 'DEAD_MEMBER_TIMEOUT', value: '60s' });
  container.startupProbe.initialDelaySeconds = 2;
  assert.deepEqual((await create(daemonSet('new'))).spec, expected.spec);
});

test('the daemon knows those settings, and runs under them', async () => {
  const env = variablesOf(await create(daemonSet('running')));
  const known = Object.values(CATALOGUE).map(({ variable }) => variable);
  assert.deepEqual(
    Object.keys(env).filter((name) => !known.includes(name)),
    [],
  );
  const domain = await cluster.createDomain();
  await (await domain.addPod('node-a', { env })).untilEntry('Ready');
});

test("it copes with a sidecar in front, a missing probe, and a setting of the driver's that it replaces", async () => {
  const object = daemonSet('odd');
  delete containerOf(object).startupProbe;
  containerOf(object).env.push({ name: 'PEER_NAMES', value: 'plain' });
  object.spec.template.spec.containers.unshift({ name: 'sidecar', image: STOCK_IMAGE });

  const [sidecar, daemon] = (await create(object)).spec.template.spec.containers;
  assert.deepEqual([sidecar.image, sidecar.env], [STOCK_IMAGE, undefined]);
  assert.deepEqual([daemon.image, daemon.startupProbe], [IMAGE, undefined]);
  assert.deepEqual(
    daemon.env.filter(({ name }) => name === 'PEER_NAMES'),
    [{ name: 'PEER_NAMES', value: 'scoped' }],
  );
});

test('static daemons keep the image of their spec, and get the settings if it is of our repository', async () => {
  const repository = IMAGE.replace(/:[^:]+$/, '');
  const images = [
    [IMAGE, '60s'],
    [`${repository}:next`, '60s'],
    [`${repository}@sha256:${'a'.repeat(64)}`, '60s'],
    [`${repository}-go:1.2.3`, undefined],
    ['localhost:5000/driver', undefined],
    [STOCK_IMAGE, undefined],
  ];
  for (const [image, timeout] of images) {
    const admitted = await plane.request('POST', `${DAEMON_SETS}?dryRun=All`, staticDaemonSet('static', image));
    assert.deepEqual([containerOf(admitted).image, variablesOf(admitted).DEAD_MEMBER_TIMEOUT], [image, timeout]);
  }
});

test('an existing DaemonSet is left alone when it is updated, and so are the pods that it makes', async () => {
  const path = `${DAEMON_SETS}/${existing.metadata.name}`;
  const updated = await plane.request('PATCH', path, { metadata: { annotations: { touched: 'yes' } } });
  assert.deepEqual(updated.spec, existing.spec);

  const edit = [{ op: 'add', path: '/spec/template/spec/containers/0/image', value: 'driver:next' }];
  assert.equal(containerOf(await plane.request('PATCH', `${path}?dryRun=All`, edit)).image, 'driver:next');

  const { metadata, spec } = existing.spec.template;
  const pod = await plane.request('POST', PODS, { metadata: { ...metadata, name: 'of-existing' }, spec });
  assert.deepEqual(pod.spec.containers, spec.containers);
});

test('a DaemonSet without the label, the account or the container is left alone', async () => {
  const others = [
    daemonSet('label', { app: 'other' }),
    daemonSet('account'),
    daemonSet('no-account'),
    daemonSet('container'),
  ];
  others[1].spec.template.spec.serviceAccountName = 'other';
  delete others[2].spec.template.spec.serviceAccountName;
  others[3].spec.template.spec.containers[0].name = 'other';
  for (const other of others) {
    const { spec } = await create(other);
    const [{ name }] = other.spec.template.spec.containers;
    assert.deepEqual(spec.template.spec.containers, [{ ...containerOf(existing), name }]);
    assert.equal(spec.updateStrategy.type, 'RollingUpdate');
  }
});

test('once the policy is deleted, new DaemonSets are stock again and the changed ones stay', async () => {
  const kept = await create(daemonSet('kept'));
  await shell(plane, 'kubectl delete -f deploy/admission-policy.yaml');
  await until(async () => (await nextImage()) === STOCK_IMAGE, 'the policy to be out of force');
  assert.equal(containerOf(await plane.request('GET', `${DAEMON_SETS}/${kept.metadata.name}`)).image, IMAGE);
});
