// Daemons under the chart's values, and the objects beside the daemon's pod, on a real API server.
import assert from 'node:assert/strict';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import {
  containerOf,
  daemonSet,
  STATIC_LABEL,
  staticDaemonSet,
  variablesOf,
} from '../cluster/deploy/driver-objects.ts';
import { documented, IMAGE, projectFile, shell, WITH_POLICIES } from '../cluster/deploy/operator-shell.ts';
import { accountOf, admit, createDaemonSet, serveKinds, startDaemons, untilImage } from './driver.ts';
import { openHelm, RELEASE } from './helm.ts';

const VALUES = {
  imagePullSecrets: [{ name: 'ours' }, { name: 'shared' }],
  settings: { IMEX_SET: 'IMEX_CLIENT_CERT_AUTH=/etc/imex-tls/tls.crt' },
  resources: { limits: { memory: '200Mi' } },
  mtls: { secretName: 'imex' },
  prePull: { nodeSelector: { rack: 'gb200' } },
  monitoring: { labels: { release: 'prometheus' }, runbookUrl: 'https://wiki.example.com/imex' },
  networkPolicy: { httpFrom: [{ podSelector: { matchLabels: { app: 'prometheus' } } }] },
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

test("static daemons form their clique under the chart's account", async () => {
  const domain = await cluster.createDomain({ isStatic: true });
  const owners = '/apis/resource.nvidia.com/v1beta1/computedomaindaemonsets';
  const owner = {
    apiVersion: 'resource.nvidia.com/v1beta1',
    kind: 'ComputeDomainDaemonSet',
    metadata: { name: 'default' },
  };
  await plane.request('POST', owners, owner);
  await shell(plane, documented('patch computedomaindaemonset'));
  const { spec } = await plane.request('GET', `${owners}/default`);
  const admitted = await admit(plane, staticDaemonSet(domain.uid, spec.image));
  await startDaemons(domain, admitted, ['static-a', 'static-b'], { env: {} });
  await domain.untilReady(2);
  assert.equal(accountOf(admitted), 'compute-domain-daemon-clique');
  assert.deepEqual(
    plane.auditedRequests().filter(({ code }) => code === 403),
    [],
  );
});

test("one pod on each GPU node holds the image, and one the daemon's requests until a daemon is wanted", async () => {
  const [prePull, room] = (await installed('daemonsets')).map(({ spec }) => spec.template.spec);
  for (const pod of [prePull, room]) {
    assert.deepEqual(
      [pod.containers[0].image, pod.imagePullSecrets, pod.nodeSelector],
      [IMAGE, VALUES.imagePullSecrets, { rack: 'gb200' }],
    );
  }
  const daemons = await admit(plane, daemonSet('next'));
  assert.deepEqual(containerOf(daemons).resources.requests, { cpu: '50m', memory: '200Mi' });
  assert.deepEqual(room.containers[0].resources.requests, containerOf(daemons).resources.requests);
  assert.equal(room.priorityClassName, daemons.spec.template.spec.priorityClassName);
  assert.deepEqual(room.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms, [
    { matchExpressions: [{ key: DOMAIN_LABEL, operator: 'DoesNotExist' }] },
  ]);
  assert.equal(prePull.affinity, undefined);
});

test("each of the chart's own pods passes the restricted level of Pod Security", async () => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await plane.request('POST', '/api/v1/namespaces', { metadata: { name: 'strict', labels } });
  const create = (spec) =>
    plane.request('POST', '/api/v1/namespaces/strict/pods?dryRun=All', { metadata: { name: 'next' }, spec });
  const objects = await helm.render({}, '--kube-version=1.32.0');
  const pods = objects.flatMap(({ kind, spec }) => (kind === 'Pod' ? spec : (spec?.template?.spec ?? [])));
  assert.equal(pods.length, 5);
  for (const pod of pods) await create(pod);
  await assert.rejects(create({ ...pods[0], securityContext: {} }), /violates PodSecurity/);
});

test('each alert links to the runbook if that has a web address, and otherwise to its page in Prometheus', async () => {
  const assertLinks = (objects, linkOf) => {
    const { groups } = objects.find(({ kind }) => kind === 'PrometheusRule').spec;
    const alerts = groups.flatMap(({ rules }) => rules).filter(({ alert }) => alert);
    assert.ok(alerts.length > 0);
    for (const { alert, annotations } of alerts) assert.equal(annotations.runbook_url, linkOf(alert));
  };
  assertLinks(await installed('prometheusrules'), (alert) => `${VALUES.monitoring.runbookUrl}#${alert.toLowerCase()}`);
  for (const monitoring of [{}, { runbookUrl: 'docs/runbook.md' }]) {
    const objects = await helm.render({ monitoring }, '--api-versions=monitoring.coreos.com/v1');
    assertLinks(objects, (alert) => `{{ $externalURL }}/alerts?search=${alert}`);
  }
});

test('Prometheus and Grafana find their objects by the labels', async () => {
  const labels = async (kind) => (await installed(kind)).map(({ metadata }) => metadata.labels);
  assert.deepEqual(
    (await labels('podmonitors,prometheusrules')).map(({ release }) => release),
    ['prometheus', 'prometheus'],
  );
  const [dashboard] = (await installed('configmaps')).filter(({ metadata }) => metadata.labels.grafana_dashboard);
  assert.deepEqual(Object.values(dashboard.data), [projectFile('deploy/monitoring/dashboard.json')]);
});

test('each kind of daemon admits its own kind, and on the HTTP port those who are named, or nobody', async () => {
  const rules = async (policies) =>
    (await policies)
      .filter(({ metadata }) => !metadata.name.endsWith('webhook'))
      .map(({ spec }) => [spec.podSelector, ...spec.ingress]);
  const expected = (...more) =>
    [DOMAIN_LABEL, STATIC_LABEL].map((key) => {
      const podSelector = { matchExpressions: [{ key, operator: 'Exists' }] };
      return [podSelector, { from: [{ podSelector }] }, ...more];
    });
  const http = { from: VALUES.networkPolicy.httpFrom, ports: [{ protocol: 'TCP', port: 8080 }] };
  assert.deepEqual(await rules(installed('networkpolicies')), expected(http));
  const closed = await helm.render({ networkPolicy: { httpFrom: [] } });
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

test('where Pod Security would refuse the capability, the daemon goes without', async () => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  await plane.request('PATCH', `/api/v1/namespaces/${DRIVER_NAMESPACE}`, { metadata: { labels } });
  await helm.apply(plane, { image: `${IMAGE}-baseline` });
  await untilImage(plane, `${IMAGE}-baseline`);
  const { spec } = (await admit(plane)).spec.template;
  await plane.request('POST', `/api/v1/namespaces/${DRIVER_NAMESPACE}/pods?dryRun=All`, {
    metadata: { name: 'next' },
    spec,
  });
});
