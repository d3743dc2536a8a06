import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { DRIVER_NAMESPACE, SERVICE_ACCOUNT } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { containerOf, daemonSet, staticDaemonSet, STOCK_IMAGE } from '../cluster/deploy/driver-objects.ts';
import { documented, IMAGE, WITH_POLICIES } from '../cluster/deploy/operator-shell.ts';
import { accountOf, admit, DAEMON_SETS, runUpdateJob, untilImage } from './driver.ts';
import { openHelm } from './helm.ts';
import { laggingEtcd } from './lagging-etcd.ts';
import { WebhookService } from './webhook.ts';

const OURS = [IMAGE, 'compute-domain-daemon-clique'];
const STOCK = [STOCK_IMAGE, SERVICE_ACCOUNT];
const etcd = laggingEtcd('computedomains');
const webhook = new WebhookService();
let cluster, plane, helm;

const createDomain = (namespace) => cluster.createDomain({ namespace, controller: false });
const addFinalizer = (domain, query = '') =>
  plane.request('PATCH', domain.path + query, { metadata: { finalizers: ['resource.nvidia.com/computeDomain'] } });

async function daemonsOf(domain) {
  const admitted = await admit(plane, daemonSet(domain.uid));
  return [containerOf(admitted).image, accountOf(admitted)];
}

/** As the driver's controller does: first the finalizer, again and again if need be, and then the DaemonSet. */
async function reconcile(domain) {
  await until(() => addFinalizer(domain), `the finalizer of ${domain.name} to be accepted`);
  return daemonsOf(domain);
}

before(async () => {
  helm = await openHelm(4);
  cluster = await startCluster({ apiServerFlags: [...WITH_POLICIES, webhook.apiServerFlag], etcdThrough: etcd.listen });
  plane = cluster.plane;
  const first = await createDomain('team-b');
  await helm.shell(plane, documented('canary.namespaces={'));
  await until(async () => (await daemonsOf(first))[0] === IMAGE, 'the canary to be in force');
  await until(async () => (await addFinalizer(first, '?dryRun=All')).metadata.annotations, 'its gate to be in force');
});
after(() => Promise.all([webhook.stop(), cluster?.stop()]));

async function assertOnlyListedAreChanged() {
  const expected = [
    ['team-a', OURS],
    ['team-a', OURS],
    ['team-b', OURS],
    [DRIVER_NAMESPACE, OURS],
    ['team-c', STOCK],
    ['default', STOCK],
  ];
  for (const [namespace, daemons] of expected) {
    assert.deepEqual(await reconcile(await createDomain(namespace)), daemons, namespace);
  }
  // Static daemons serve every namespace, so their spec.image alone decides.
  assert.equal(accountOf(await admit(plane, staticDaemonSet('static', IMAGE))), OURS[1]);
}

test(
  "the policy changes the domains of the listed namespaces and of the release's, and no others",
  assertOnlyListedAreChanged,
);

test('so does the update of existing domains', async () => {
  const paths = [];
  for (const namespace of ['team-a', 'team-c']) {
    const { uid } = await createDomain(namespace);
    const { metadata } = await plane.request('POST', DAEMON_SETS, daemonSet(uid));
    paths.push(`${DAEMON_SETS}/${metadata.name}`);
    await plane.request('PATCH', paths.at(-1), [{ op: 'replace', path: '/spec', value: daemonSet(uid).spec }]);
  }
  await runUpdateJob(plane);
  const images = await Promise.all(paths.map(async (path) => containerOf(await plane.request('GET', path)).image));
  assert.deepEqual(images, [IMAGE, STOCK_IMAGE]);
});

test("while the API server's cache lacks a canary domain, its controller waits, and nobody else does", async () => {
  const old = await createDomain('team-a');
  await reconcile(old);
  const release = etcd.hold();
  let canary;
  try {
    canary = await createDomain('team-a');
    assert.deepEqual(await daemonsOf(canary), STOCK, 'the cache does lag');
    await until(
      () => assert.rejects(addFinalizer(canary, '?dryRun=All'), /cache does not have this domain yet/).then(() => true),
      'the finalizer to be refused',
    );
    // A copy of another domain's manifest brings that one's mark.
    await plane.request('PATCH', canary.path, { metadata: { annotations: (await old.object()).metadata.annotations } });
    await assert.rejects(addFinalizer(canary), /cache does not have this domain yet/);

    assert.deepEqual(await reconcile(await createDomain('team-c')), STOCK);
    await plane.request('PATCH', old.path, { metadata: { finalizers: null } });
  } finally {
    release();
  }
  assert.deepEqual(await reconcile(canary), OURS);
});

test('once the list is emptied, every new domain gets the image, and none is held back', async () => {
  await helm.shell(plane, documented('canary.namespaces=[]'));
  await untilImage(plane, IMAGE);
  assert.deepEqual(await reconcile(await createDomain('team-c')), OURS);
  const release = etcd.hold();
  try {
    assert.deepEqual(await reconcile(await createDomain('team-a')), OURS);
  } finally {
    release();
  }
});

test("the webhook chooses the same domains, also while the API server's cache lags", async () => {
  await helm.apply(plane, { webhook: { always: true }, canary: { namespaces: ['team-a', 'team-b'] } });
  await webhook.startReplica(plane);
  await untilImage(plane, STOCK_IMAGE);
  await assertOnlyListedAreChanged();
  const release = etcd.hold();
  try {
    assert.deepEqual(await reconcile(await createDomain('team-a')), OURS);
  } finally {
    release();
  }
});
