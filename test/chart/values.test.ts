// What each value makes of the daemon's pod, and the objects beside it, on a real API server.
import assert from 'node:assert/strict';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE, SERVICE_ACCOUNT } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import {
  containerOf,
  daemonSet,
  STATIC_LABEL,
  staticDaemonSet,
  STOCK_IMAGE,
  variablesOf,
} from '../cluster/deploy/driver-objects.ts';
import { CHECKOUT, documented, IMAGE, shell, WITH_POLICIES } from '../cluster/deploy/operator-shell.ts';
import {
  accountOf,
  admit,
  createDaemonSet,
  DAEMON_SETS,
  serveKinds,
  startDaemons,
  untilImage,
  withGates,
} from './driver.ts';
import { objectsIn, openHelm, RELEASE } from './helm.ts';

const ODD_TEXT = `a'b"c\\d $(POD_IP) {{ .x }} <é>`;
const VALUES = {
  imagePullSecrets: [{ name: 'ours' }, { name: 'shared' }],
  settings: {
    DEAD_MEMBER_TIMEOUT: 0,
    LOG_VERBOSITY: 5,
    IMEX_SET: `NOTE=${ODD_TEXT}, IMEX_CLIENT_CERT_AUTH=/etc/imex-tls/tls.crt`,
  },
  resources: { requests: { cpu: 0.1, memory: '128Mi' }, limits: { memory: '1Gi' } },
  priorityClassName: 'system-node-critical',
  mtls: { secretName: 'imex' },
  prePull: { nodeSelector: { rack: 'gb200' } },
  monitoring: { labels: { release: 'prometheus' }, runbookUrl: 'https://wiki.example.com/imex' },
  networkPolicy: { enabled: true, httpFrom: [{ podSelector: { matchLabels: { app: 'prometheus' } } }] },
};
const TLS = { 'tls.key': 'key', 'tls.crt': 'certificate', 'ca.crt': 'authority' };
const SECRETS = `/api/v1/namespaces/${DRIVER_NAMESPACE}/secrets`;
let cluster, plane, helm;

const installed = async (kind) =>
  JSON.parse(
    await plane.kubectl([
      'get',
      kind,
      '-n',
      DRIVER_NAMESPACE,
      '-l',
      `app.kubernetes.io/instance=${RELEASE}`,
      '-o',
      'json',
    ]),
  ).items;

before(async () => {
  helm = await openHelm(4);
  cluster = await startCluster({ apiServerFlags: WITH_POLICIES });
  plane = cluster.plane;
  await serveKinds(plane, 'monitoring.coreos.com', 'v1', ['PodMonitor', 'PrometheusRule']);
  await serveKinds(plane, 'resource.nvidia.com', 'v1beta1', ['ComputeDomainDaemonSet'], 'Cluster');
  await plane.request('POST', SECRETS, { metadata: { name: 'imex' }, stringData: TLS });
  const { stdout } = await helm.apply(plane, VALUES);
  assert.match(stdout, /Static daemons take their image from spec.image/);
  await untilImage(plane, IMAGE);
});
after(() => cluster?.stop());

test('the pod gets the values beside what the driver gave it, and its probes still run check', async () => {
  const stock = daemonSet('full');
  Object.assign(stock.spec.template.spec, {
    imagePullSecrets: [{ name: 'shared' }, { name: 'drivers' }],
    volumes: [{ name: 'scratch', emptyDir: {} }],
  });
  containerOf(stock).volumeMounts = [{ name: 'scratch', mountPath: '/scratch' }];
  const admitted = await admit(plane, stock);
  const pod = admitted.spec.template.spec;
  const container = containerOf(admitted);

  assert.deepEqual(admitted.spec.updateStrategy, { type: 'OnDelete' });
  assert.deepEqual(pod.imagePullSecrets, [{ name: 'ours' }, { name: 'shared' }, { name: 'drivers' }]);
  assert.equal(pod.priorityClassName, 'system-node-critical');
  assert.deepEqual(container.resources, {
    claims: [{ name: 'compute-domain-daemon' }],
    requests: { cpu: '100m', memory: '128Mi' },
    limits: { memory: '1Gi' },
  });
  assert.deepEqual(pod.volumes, [
    { name: 'scratch', emptyDir: {} },
    { name: 'imex-tls', secret: { secretName: 'imex', defaultMode: 0o400 } },
  ]);
  assert.deepEqual(
    container.volumeMounts.map(({ name }) => name),
    ['scratch', 'imex-tls'],
  );
  assert.deepEqual(
    container.env.map(({ name }) => name),
    ['POD_IP', 'DEAD_MEMBER_TIMEOUT', 'IMEX_SET', 'LOG_VERBOSITY'],
  );
  const { DEAD_MEMBER_TIMEOUT, LOG_VERBOSITY, IMEX_SET } = variablesOf(admitted);
  assert.deepEqual([DEAD_MEMBER_TIMEOUT, LOG_VERBOSITY], ['0', '5']);
  assert.ok(IMEX_SET.includes(`,NOTE=${ODD_TEXT.replace('$', () => '$$')},`), IMEX_SET);
  for (const probe of ['startupProbe', 'readinessProbe', 'livenessProbe']) {
    assert.deepEqual(container[probe].exec, containerOf(stock)[probe].exec);
  }
});

test("IMEX starts with the mounted Secret's files, and loads them again when they change", async () => {
  const domain = await cluster.createDomain();
  const admitted = await createDaemonSet(domain);
  const mount = mkdtempSync(join(plane.folder, 'secret-'));
  for (const [name, text] of Object.entries(TLS)) writeFileSync(join(mount, name), text);
  const env = variablesOf(admitted);
  env.IMEX_SET = env.IMEX_SET.replaceAll(containerOf(admitted).volumeMounts[0].mountPath, mount);
  const [pod] = await startDaemons(domain, admitted, ['node-a'], { env });
  await pod.untilEntry('Ready');
  const { tls } = pod.imex.view();
  assert.ok(tls);
  writeFileSync(join(mount, 'ca.crt'), 'another authority');
  await until(() => pod.imex.view().tls !== tls, 'IMEX to load the new authority');
  assert.equal(pod.imex.starts(), 1);
});

test("the account follows the driver's gates, as the daemon reads them", async () => {
  const modes = [
    ['', 'clique'],
    ['ComputeDomainCliques=true,IMEXDaemonsWithDNSNames=true,MPSSupport=false,', 'clique'],
    ['NoComputeDomainCliques=false,', 'clique'],
    ['ComputeDomainCliques=false,ComputeDomainCliques=true', 'clique'],
    ['ComputeDomainCliques=false,', 'status'],
    ['A=true, ComputeDomainCliques = False,B=true,', 'status'],
    ['ComputeDomainCliques=true,ComputeDomainCliques=0', 'status'],
  ];
  for (const [gates, mode] of modes) {
    assert.equal(
      accountOf(await admit(plane, withGates(daemonSet('next'), gates))),
      `compute-domain-daemon-${mode}`,
      gates,
    );
  }
});

test('a DaemonSet outside the namespace of the accounts is left alone', async () => {
  const other = await plane.request('POST', '/apis/apps/v1/namespaces/default/daemonsets?dryRun=All', daemonSet('x'));
  assert.deepEqual([containerOf(other).image, accountOf(other)], [STOCK_IMAGE, SERVICE_ACCOUNT]);
});

test('static daemons get the account, the settings and the Secret for as long as spec.image is ours', async () => {
  const owner = '/apis/resource.nvidia.com/v1beta1/computedomaindaemonsets';
  await plane.request('POST', owner, {
    apiVersion: 'resource.nvidia.com/v1beta1',
    kind: 'ComputeDomainDaemonSet',
    metadata: { name: 'default' },
  });
  let stored = await plane.request('POST', DAEMON_SETS, staticDaemonSet('static', STOCK_IMAGE));
  const path = `${DAEMON_SETS}/${stored.metadata.name}`;
  const stock = stored.spec.template;
  // As the controller does: it puts its own template in place, then notes the generation that resulted.
  async function setImage(image) {
    stored.spec.template = staticDaemonSet('static', image).spec.template;
    const updated = await plane.request('PUT', path, stored);
    updated.metadata.annotations.applied = String(updated.metadata.generation);
    stored = await plane.request('PUT', path, updated);
    assert.equal(stored.metadata.generation, updated.metadata.generation);
    return stored.spec.template.spec;
  }
  assert.equal(accountOf(stored), SERVICE_ACCOUNT);

  await shell(plane, documented('patch computedomaindaemonset'));
  const { spec } = await plane.request('GET', `${owner}/default`);
  for (const image of [spec.image, `${spec.image}-next`]) {
    const { containers, volumes, priorityClassName, imagePullSecrets } = await setImage(image);
    assert.deepEqual([containers[0].image, accountOf(stored)], [image, 'compute-domain-daemon-clique']);
    assert.deepEqual([variablesOf(stored).DEAD_MEMBER_TIMEOUT, volumes.length], ['0', 1]);
    assert.deepEqual(
      [priorityClassName, imagePullSecrets, containers[0].resources.limits],
      [undefined, undefined, undefined],
    );
  }
  assert.deepEqual(await setImage(STOCK_IMAGE), stock.spec);
});

test("static daemons form their clique under the chart's account", async () => {
  const domain = await cluster.createDomain({ isStatic: true });
  const admitted = await admit(plane, staticDaemonSet(domain.uid, IMAGE));
  await startDaemons(domain, admitted, ['static-a', 'static-b'], { env: {} });
  await domain.untilReady(2);
  assert.equal(accountOf(admitted), 'compute-domain-daemon-clique');
  assert.deepEqual(
    plane.auditedRequests().filter(({ code }) => code === 403),
    [],
  );
});

test('the pre-pull pod has the image and its secrets, and passes the restricted level', async () => {
  const [{ spec }] = await installed('daemonsets');
  const pod = spec.template.spec;
  assert.deepEqual(
    [pod.containers[0].image, pod.imagePullSecrets, pod.nodeSelector],
    [IMAGE, VALUES.imagePullSecrets, { rack: 'gb200' }],
  );

  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await plane.request('POST', '/api/v1/namespaces', { metadata: { name: 'strict', labels } });
  const create = (securityContext) =>
    plane.request('POST', '/api/v1/namespaces/strict/pods?dryRun=All', {
      metadata: { name: 'pull' },
      spec: { ...pod, securityContext },
    });
  await assert.rejects(create({}), /violates PodSecurity/);
  for (const runAsUser of [pod.securityContext.runAsUser, 1_000_650_000])
    await create({ ...pod.securityContext, runAsUser });
});

test('the monitoring objects are those of deploy/monitoring, with the labels and the address of the runbook', async () => {
  const built = await plane.kubectl(['kustomize', join(CHECKOUT, 'deploy/monitoring')]);
  const content = ({ kind, metadata, spec, data }) => ({ kind, name: metadata.name, spec, data });
  const objects = await installed('podmonitors,prometheusrules,configmaps');
  const relinked = JSON.stringify(objectsIn(built)).replaceAll(
    '"runbook_url":"docs/runbook.md',
    `"runbook_url":"${VALUES.monitoring.runbookUrl}`,
  );
  assert.match(relinked, /wiki\.example\.com\/imex#/);
  assert.deepEqual(new Set(objects.map(content)), new Set(JSON.parse(relinked).map(content)));
  for (const { kind, metadata } of objects) {
    const [name, value] = kind === 'ConfigMap' ? ['grafana_dashboard', '1'] : ['release', 'prometheus'];
    assert.equal(metadata.labels[name], value);
  }
});

test('each kind of daemon admits its own kind, and on the HTTP port those who are named, or nobody', async () => {
  const rules = async (policies) => (await policies).map(({ spec }) => [spec.podSelector, ...spec.ingress]);
  const expected = (...more) =>
    [DOMAIN_LABEL, STATIC_LABEL].map((key) => {
      const podSelector = { matchExpressions: [{ key, operator: 'Exists' }] };
      return [podSelector, { from: [{ podSelector }] }, ...more];
    });
  const http = { from: VALUES.networkPolicy.httpFrom, ports: [{ protocol: 'TCP', port: 8080 }] };
  assert.deepEqual(await rules(installed('networkpolicies')), expected(http));
  const closed = await helm.render({ networkPolicy: { enabled: true, httpFrom: [] } });
  assert.deepEqual(await rules(closed.filter(({ kind }) => kind === 'NetworkPolicy')), expected());
});

test('a name that the cluster does not have is refused before it reaches a domain', async () => {
  await plane.request('POST', SECRETS, { metadata: { name: 'no-ca' }, stringData: { ...TLS, 'ca.crt': undefined } });
  const mistakes = [
    [{ priorityClassName: 'urgent' }, [], /priorityClassName is "urgent".*create it first/],
    [{ mtls: { secretName: 'absent' } }, [], /mtls.secretName is "absent".*tls.crt/],
    [{ mtls: { secretName: 'no-ca' } }, [], /mtls.secretName is "no-ca".*Secret with ca.crt/],
    [{}, ['--namespace=default'], new RegExp(`not in "default": add --namespace ${DRIVER_NAMESPACE}`)],
  ];
  for (const [values, flags, stderr] of mistakes) await assert.rejects(helm.apply(plane, values, ...flags), { stderr });
});

test('a driver from before the cliques gets its mode, and that account, from the settings', async () => {
  await helm.apply(plane, { settings: { FEATURE_GATES: 'ComputeDomainCliques=false' } });
  const old = () => admit(plane, withGates(daemonSet('old'), 'IMEXDaemonsWithDNSNames=true,'));
  await until(async () => accountOf(await old()) === 'compute-domain-daemon-status', 'the account of that mode');
  assert.equal(variablesOf(await old()).FEATURE_GATES, 'ComputeDomainCliques=false');
});
