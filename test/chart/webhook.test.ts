// What only the webhook can get wrong, on a cluster with default feature gates. The chart is rendered with no cluster
// and then applied, as Argo CD does it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { after, before, test } from 'node:test';
import { startControlPlane } from '../../sim/control-plane/control-plane.ts';
import { DRIVER_NAMESPACE, SERVICE_ACCOUNT } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { containerOf, daemonSet, STOCK_IMAGE } from '../cluster/deploy/driver-objects.ts';
import { APPS, IMAGE } from '../cluster/deploy/operator-shell.ts';
import { admit, DAEMON_SETS, untilImage } from './driver.ts';
import { openHelm } from './helm.ts';
import { WebhookService } from './webhook.ts';

const NAME = `compute-domain-daemon-${DRIVER_NAMESPACE}`;
const CONFIGURATION = `/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/${NAME}`;
const webhook = new WebhookService();
let plane, helm;

const render = (values = {}) => helm.render(values, '--kube-version=1.32.0', '--no-hooks');
const send = (items, ...command) =>
  plane.kubectl([...command, '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
const trusted = async () => atob((await plane.request('GET', CONFIGURATION)).webhooks[0].clientConfig.caBundle ?? '');

before(async () => {
  helm = await openHelm(4);
  plane = await startControlPlane({ apiServerFlags: [webhook.apiServerFlag] });
  await send(await render(), 'apply');
});
after(() => Promise.all([webhook.stop(), plane?.stop()]));

async function assertOnlyNewDomainsWait() {
  await until(() => assert.rejects(admit(plane), /failed calling webhook/).then(() => true), 'a refusal');
  await admit(plane, daemonSet('other', { app: 'other' }));
}

test('until a replica serves, new domains wait, and no other DaemonSet does', assertOnlyNewDomainsWait);

test('two replicas that start together are both trusted', async () => {
  const replicas = await Promise.all([webhook.startReplica(plane), webhook.startReplica(plane)]);
  assert.equal((await trusted()).match(/BEGIN/g).length, 2);
  await untilImage(plane, IMAGE);
  await webhook.replicas.at(-1).program.kill();
  await untilImage(plane, IMAGE);
  assert.equal(replicas.filter(({ program }) => program.exit).length, 1);
});

test('the chart renders the same each time, and applying it again leaves the certificates', async () => {
  const [objects, bundle] = [await render(), await trusted()];
  assert.deepEqual(await render(), objects);
  for (const flags of [[], ['--server-side', '--force-conflicts']]) {
    await send(objects, 'apply', ...flags);
    assert.equal(await trusted(), bundle);
  }
  assert.equal(containerOf(await admit(plane)).image, IMAGE);
});

test('a configuration that is replaced whole gets the certificate again', async () => {
  await send(
    (await render()).filter(({ kind }) => kind === 'MutatingWebhookConfiguration'),
    'replace',
  );
  await until(async () => (await trusted()).match(/BEGIN/g)?.length === 1, 'the certificate of the living replica');
  await untilImage(plane, IMAGE);
});

test('the webhook may change nothing else of its configuration', async () => {
  const account = `--as=system:serviceaccount:${DRIVER_NAMESPACE}:compute-domain-daemon-webhook`;
  const edits = [
    { op: 'replace', path: '/webhooks/0/rules/0/resources', value: ['secrets'] },
    { op: 'replace', path: '/webhooks/0/failurePolicy', value: 'Ignore' },
    { op: 'replace', path: '/webhooks/0/clientConfig/service/name', value: 'other' },
    { op: 'remove', path: '/webhooks/1/matchConditions' },
    { op: 'remove', path: '/webhooks/1' },
  ];
  for (const edit of edits) {
    const command = [
      'patch',
      'mutatingwebhookconfiguration',
      NAME,
      account,
      '--type=json',
      '-p',
      JSON.stringify([edit]),
    ];
    await assert.rejects(plane.kubectl(command), /only its certificates/);
  }
});

test('a request that is no review gets a quick refusal, and the replica goes on', async () => {
  const { port } = webhook.replicas.find(({ program }) => !program.exit);
  const tls = { ca: await trusted(), servername: `compute-domain-daemon-webhook.${DRIVER_NAMESPACE}.svc` };
  async function post(body, length = body.length) {
    const outgoing = request({
      host: '127.0.0.1',
      port,
      method: 'POST',
      headers: { 'content-length': length },
      ...tls,
    });
    outgoing.write(body);
    const [response] = await once(outgoing, 'response');
    return `${response.statusCode} ${await text(response).finally(() => outgoing.destroy())}`;
  }
  assert.match(await post('{', 2 ** 30), /^400 .*at most 1 MiB/);
  assert.match(await post('['.repeat(5000)), /^400 .*nested deeper/);
  assert.match(await post('junk'), /^400 .*not valid JSON/);
  assert.match(await post('null'), /^400 .*no request/);
  for (const object of [{}, 7, { spec: { template: { spec: { containers: [null] } } } }]) {
    assert.match(await post(JSON.stringify({ request: { uid: 'u', object } })), /^200 .*"allowed":false/);
  }
  assert.equal(containerOf(await admit(plane)).image, IMAGE);
});

test("without its description it refuses the DaemonSet, and does not let the driver's daemon through", async () => {
  await plane.kubectl(['delete', 'configmap', '-n', DRIVER_NAMESPACE, 'compute-domain-daemon-changes']);
  await assert.rejects(admit(plane), /denied the request.*compute-domain-daemon-changes/);
});

test('when all replicas are dead, the driver can still delete an old domain', async () => {
  await send(await render(), 'apply');
  const object = daemonSet('old');
  object.metadata.finalizers = ['resource.nvidia.com/computeDomain'];
  const path = `${DAEMON_SETS}/${(await plane.request('POST', DAEMON_SETS, object)).metadata.name}`;
  await webhook.stop();
  await assertOnlyNewDomainsWait();
  await plane.request('DELETE', path);
  await plane.request('PATCH', path, { metadata: { finalizers: null } });
  await assert.rejects(plane.request('GET', path), { status: 404 });
});

test("with policy.enabled=false it changes no DaemonSet, and the driver's account gets the rights to report", async () => {
  await send(await render(), 'delete');
  await helm.apply(plane, { policy: { enabled: false } });
  await untilImage(plane, STOCK_IMAGE);
  const account = `--as=system:serviceaccount:${DRIVER_NAMESPACE}:${SERVICE_ACCOUNT}`;
  await until(() => plane.kubectl(['auth', 'can-i', 'create', 'events', '-n', DRIVER_NAMESPACE, account]), 'the role');
  const { items } = await plane.request('GET', `${APPS}/daemonsets`);
  assert.deepEqual(
    items.map(({ metadata }) => metadata.name),
    ['compute-domain-daemon-pre-pull'],
  );
});
