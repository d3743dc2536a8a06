// The chart with no cluster: its schema, and what it makes for clusters that the tests cannot start.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import { parse } from 'yaml';
import schema from '../../deploy/values.schema.json' with { type: 'json' };
import manifest from '../../package.json' with { type: 'json' };
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { CATALOGUE } from '../../src/settings/catalogue.ts';
import { readSettings } from '../../src/settings/settings.ts';
import { InputError } from '../../src/text/input-error.ts';
import { projectFile } from '../cluster/deploy/operator-shell.ts';
import { objectsIn, openHelm } from './helm.ts';

const [helm3, helm4] = [await openHelm(3), await openHelm(4)];
const OFFERED = Object.keys(schema.properties.settings.properties);
const EVERYTHING = {
  mtls: { secretName: 'tls' },
  canary: { namespaces: ['team-a'] },
  readers: { namespaces: ['team-a'] },
};
const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);

test('the chart has the version of the package, and docs/kubernetes.md explains each of its values', () => {
  const { version, appVersion } = parse(projectFile('deploy/Chart.yaml'));
  assert.deepEqual([version, appVersion], [manifest.version, manifest.version]);

  const names = Object.entries(parse(projectFile('deploy/values.yaml'))).flatMap(([name, value]) =>
    !Array.isArray(value) && Object.keys(value).length > 0 ? Object.keys(value).map((key) => `${name}.${key}`) : name,
  );
  const page = projectFile('docs/kubernetes.md');
  assert.deepEqual(
    [...names, ...OFFERED].filter((name) => !page.includes(`\`${name}\``)),
    [],
  );
});

test('both Helms lint it, and make the same objects of the folder and of its package', async () => {
  const folder = temporaryFolder('chart');
  await helm3.run(['package', './deploy', '--destination', folder]);
  const flags = ['--kube-version=1.34.0', '--api-versions=monitoring.coreos.com/v1'];
  const expected = await helm3.render(EVERYTHING, ...flags);
  for (const helm of [helm3, helm4]) await helm.run(['lint', '--strict', './deploy'], { values: EVERYTHING });
  const packaged = ['template', 'compute-domain-daemon', join(folder, readdirSync(folder)[0]), ...flags];
  const { stdout } = await helm4.run(packaged, { values: EVERYTHING });
  assert.deepEqual(new Set(objectsIn(stdout)), new Set(expected));
});

test('it uses the newest policy that is served or that Kubernetes has by default, and else the webhook', async () => {
  const served = (...versions) =>
    versions.map((version) => `--api-versions=admissionregistration.k8s.io/${version}/MutatingAdmissionPolicy`);
  const cases = [
    [served('v1beta1', 'v1alpha1'), 'Policy v1beta1'],
    [served('v1', 'v1beta1'), 'Policy v1'],
    [['--kube-version=v1.36.0-gke.1'], 'Policy v1'],
    [['--kube-version=1.35.2'], 'Webhook v1'],
    [[...served('v1alpha1'), '--api-versions=apps/v1/DaemonSet'], 'Webhook v1'],
  ];
  for (const [flags, expected] of cases) {
    const mutating = (await helm4.render(EVERYTHING, ...flags)).filter(({ kind }) => kind.startsWith('Mutating'));
    const kinds = mutating.map(({ kind, apiVersion }) => `${/Policy|Webhook/.exec(kind)} ${apiVersion.split('/')[1]}`);
    assert.deepEqual([...new Set(kinds)], [expected]);
  }
});

test('another priority class gets no default requests and no reserved room, since it may preempt the job', async () => {
  const objects = await helm4.render({ priorityClassName: 'system-node-critical' });
  assert.doesNotMatch(ofKind(objects, 'ConfigMap')[0].data['changes.json'], /"(cpu|memory)"/);
  assert.deepEqual(
    ofKind(objects, 'DaemonSet').map(({ metadata }) => metadata.name),
    ['compute-domain-daemon-pre-pull'],
  );
});

test('under an image that lacks their flags, readiness and liveness are those of plain check', async () => {
  const changes = JSON.parse(ofKind(await helm4.render(), 'ConfigMap')[0].data['changes.json']);
  const probes = Object.assign({}, ...changes.forEveryDaemon.map(({ set }) => set));
  const folder = temporaryFolder('probe');
  // The first exit code is for a flag, where 2 says that it is unknown.
  writeFileSync(join(folder, 'compute-domain-daemon'), '#!/bin/sh\n[ $# = 1 ] && exit "$PLAIN"\nexit "$FLAG"\n', {
    mode: 0o755,
  });
  for (const { exec } of [probes.readinessProbe, probes.livenessProbe]) {
    for (const [FLAG, PLAIN, passes] of [
      ['0', '1', true],
      ['1', '0', false],
      ['2', '0', true],
      ['2', '1', false],
    ]) {
      const env = { FLAG, PLAIN, PATH: `${folder}:${process.env.PATH}` };
      const { failed } = await execa(exec.command[0], exec.command.slice(1), { env, reject: false });
      assert.equal(!failed, passes, `${FLAG} ${PLAIN}`);
    }
  }
});

test('on OpenShift the daemons may be root but get no capability, and the pre-pull pod takes the user that it is given', async () => {
  const objects = await helm4.render({}, '--api-versions=security.openshift.io/v1');
  const { securityContext } = ofKind(objects, 'DaemonSet')[0].spec.template.spec;
  assert.deepEqual([securityContext.runAsNonRoot, securityContext.runAsUser], [true, undefined]);
  const changes = ofKind(objects, 'ConfigMap')[0].data['changes.json'];
  assert.doesNotMatch(changes, /SYS_RESOURCE/);
  const [role, binding] = objects.filter(({ metadata }) => metadata.name.endsWith('-anyuid'));
  assert.deepEqual(role.rules[0].resourceNames, ['anyuid']);
  assert.deepEqual(
    binding.subjects.map(({ name }) => name),
    ['compute-domain-daemon-clique', 'compute-domain-daemon-status'],
  );
});

test("the schema has each of the daemon's settings that a site may choose, but those that the pod fixes", () => {
  const all = Object.values(CATALOGUE);
  const fixed = ['METRICS_PATH', 'CONFIG_DIR', 'HOSTS_FILE', 'RUNTIME_DIR', 'KUBECONFIG'];
  const ofSite = all.filter(({ setBy }) => setBy === 'site').map(({ variable }) => variable);
  const ofDriver = all
    .map(({ variable }) => variable)
    .filter((name) => ['FEATURE_GATES', 'LOG_VERBOSITY'].includes(name));
  assert.deepEqual(OFFERED.toSorted(), [...ofSite.filter((name) => !fixed.includes(name)), ...ofDriver].sort());
});

function daemonTakes(variable, value) {
  const [name] = Object.entries(CATALOGUE).find(([, definition]) => definition.variable === variable);
  const pod = { node: 'n', podName: 'p', podNamespace: 'ns', podIp: '127.0.0.1' };
  try {
    return Boolean(readSettings({ domainUid: 'uid', domainName: 'job', ...pod, [name]: String(value) }));
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

test('the chart takes a value of a setting exactly if the daemon does, and names the setting if not', async () => {
  const durations = [0, '0', '1h30m', '1.5s', 60, '1d', '-1s', '5s '];
  const samples = {
    DEAD_MEMBER_TIMEOUT: durations,
    IMEX_UNRESPONSIVE_TIMEOUT: ['4m', '4 m'],
    MESH_GATE: [true, 'false', 'maybe'],
    PEER_NAMES: ['scoped', 'plain', 'listed', 'Plain'],
    IMEX_SET: [
      'A=1, B = x=y ,',
      'SERVER_PORT=65535',
      'A',
      'A=1,A=2',
      'A=1\nB=2',
      'SERVER_PORT=65536',
      'IMEX_CMD_PORT=',
      'IMEX_SERVER_KEY=-----BEGIN',
    ],
    FEATURE_GATES: [...schema.properties.settings.properties.FEATURE_GATES.enum, 'IMEXDaemonsWithDNSNames=false'],
    HTTP_ENDPOINT: [':8080', '', '8080'],
    LOG_VERBOSITY: [6, '5', -1, 'debug'],
    LOGGING_FORMAT: ['json', 'text', 'JSON'],
  };
  samples.IMEX_SET.push(
    ...['DAEMONIZE', 'IMEX_CMD_ENABLED', 'IMEX_CMD_BIND_INTERFACE_IP', 'IMEX_NODE_CONFIG_FILE'].map(
      (key) => `${key}=2`,
    ),
  );
  assert.deepEqual(Object.keys(samples), OFFERED);
  for (const [variable, values] of Object.entries(samples)) {
    for (const value of values) {
      const rendering = helm4.render({ settings: { [variable]: value } });
      if (daemonTakes(variable, value)) await rendering;
      else await assert.rejects(rendering, { stderr: new RegExp(variable) }, `${variable}=${value}`);
    }
  }
});

test('a mistake in the values is refused by its name, under both Helms', async () => {
  const mistakes = [
    [{ image: '' }, /image is not set.*--set image=/],
    [{ image: 'registry:5000/daemon' }, /image.*registry:5000\/daemon/],
    [{ image: "a:b' + '" }, /image/],
    [{ settings: { DEAD_MEMBER_TIMOUT: '5s' } }, /DEAD_MEMBER_TIMOUT/],
    [{ settings: { POD_IP: '127.0.0.1' } }, /POD_IP/],
    [{ prepull: { enabled: false } }, /prepull/],
    [{ canary: { namespaces: 'team-a' } }, /canary.namespaces/],
    [{ resources: { limits: { memory: '512MB' } } }, /memory.*512MB/],
    [{ resources: { requests: { memory: '1Gi' }, limits: { memory: '1000Mi' } } }, /requests.memory is 1Gi.*1000Mi/],
    [{ resources: { requests: { cpu: 0.5 }, limits: { cpu: '499m' } } }, /requests.cpu is 0.5.*499m/],
    [{ webhook: null }, /use --reset-then-reuse-values/],
    [{ policy: { enabled: false }, mtls: { secretName: 'tls' } }, /mtls.secretName.*policy.enabled=false/],
  ];
  for (const [values, stderr] of mistakes) {
    await Promise.all([helm3, helm4].map((helm) => assert.rejects(helm.render(values), { stderr })));
  }
});
