import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { execa } from 'execa';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { PODS } from '../../sim/cluster/objects.ts';
import { DAEMON } from '../../sim/cluster/pod.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { daemonSet } from './deploy/driver-objects.ts';
import { startKubeletApi } from './dump/kubelet-api.ts';
import { unpack } from './dump/unpack.ts';
import { endCommands, start } from './operator/command.ts';
import { restrictedUser, writeDomain, writeStaticDaemons } from './operator/written-domain.ts';

const SECRET = 'hunter2';
const TEAM = '/api/v1/namespaces/team';
const containers = {};
let cluster, plane, kubelets, job, current, stock;

async function addPod(collection, name, nodeName, container, { metadata, spec } = {}) {
  const pod = {
    metadata: { name, ...metadata },
    spec: { nodeName, containers: [{ image: 'image', ...container }], ...spec },
  };
  return plane.request('POST', collection, pod);
}

function addWorkload(name, node, template = 'channel') {
  const container = { name: 'trainer', args: [`--pin=${SECRET}`], env: [{ name: 'WANDB', value: SECRET }] };
  return addPod(`${TEAM}/pods`, name, node, container, {
    metadata: { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': SECRET } },
    spec: { resourceClaims: [{ name: 'channel', resourceClaimTemplateName: template }] },
  });
}

function addEvent(namespace, message, kind, { name, uid }) {
  const involvedObject = { kind, name, uid, namespace: kind === 'Node' ? undefined : namespace };
  return plane.request('POST', `/api/v1/namespaces/${namespace}/events`, {
    metadata: { generateName: 'e-' },
    involvedObject,
    message,
  });
}

before(async () => {
  cluster = await startCluster();
  ({ plane } = cluster);
  const env = { IMEX_SET: `IMEX_SERVER_KEY=${SECRET}` };
  job = await cluster.createDomain({ name: 'job', namespace: 'team', env, probePeriodMs: 1000 });
  [current, stock] = await job.addPods(['node-a', 'node-b']);
  kubelets = await startKubeletApi(plane, ['node-a', 'node-b', 'node-c'], containers);
  containers[current.name] = { pod: current, previousLog: `the run before, with token=${SECRET}\n` };
  // The driver's Go daemon serves no view, and keeps no record.
  containers[stock.name] = { pod: stock, env: { HTTP_ENDPOINT: '', RUNTIME_DIR: '/nonexistent' } };

  const set = await plane.request(
    'POST',
    `/apis/apps/v1/namespaces/${DRIVER_NAMESPACE}/daemonsets`,
    daemonSet(job.uid),
  );
  for (const [name, node, container] of [
    ['controller', 'node-c', 'compute-domain'],
    ['plugin-a', 'node-a', 'compute-domains'],
    ['plugin-c', 'node-c', 'compute-domains'],
  ]) {
    await addPod(PODS, name, node, { name: container });
    containers[name] = { log: `a line of ${name}\n` };
  }
  const trainer = await addWorkload('trainer', 'node-a');
  const claims = '/apis/resource.k8s.io/v1/namespaces/team/resourceclaims';
  for (const name of ['own', 'other']) await plane.request('POST', claims, { metadata: { name }, spec: {} });
  await plane.request('PATCH', `${TEAM}/pods/trainer/status`, {
    status: { resourceClaimStatuses: [{ name: 'channel', resourceClaimName: 'own' }] },
  });
  const stranger = await addPod(`${TEAM}/pods`, 'stranger', 'node-a', { name: 'web' });
  await addWorkload('crashed', 'node-b');
  await plane.request('PATCH', `${TEAM}/pods/crashed/status`, { status: { phase: 'Failed' } });
  await plane.request('POST', `${TEAM}/secrets`, { metadata: { name: 'tls' }, stringData: { key: SECRET } });
  await addEvent('team', 'of the workload', 'Pod', trainer.metadata);
  await addEvent('team', 'of a stranger', 'Pod', stranger.metadata);
  await addEvent('default', 'of a node', 'Node', { name: 'node-a', uid: 'node-a' });
  await addEvent(DRIVER_NAMESPACE, 'of an earlier daemon', 'Pod', { name: `${set.metadata.name}x7k2p`, uid: 'gone' });

  await job.untilReady(2);
  const restarted = {
    name: 'compute-domain-daemon',
    image: 'image',
    restartCount: 1,
    state: { running: {} },
    lastState: { terminated: { exitCode: 137 } },
  };
  await plane.request('PATCH', `${PODS}/${current.name}/status`, { status: { containerStatuses: [restarted] } });
});
after(async () => {
  endCommands();
  kubelets?.stop();
  await cluster?.stop();
});

function startDump(args, kubeconfig = plane.kubeconfig) {
  const file = join(temporaryFolder('dump'), 'dump.tar.gz');
  return { file, command: start(kubeconfig, ['dump', '-n', 'team', '--file', file, ...args]) };
}

async function dump(args, kubeconfig) {
  const { file, command } = startDump(args, kubeconfig);
  const { stderr } = await command.exits(0);
  return { stderr, files: await unpack(readFileSync(file)) };
}

const under = (files, folder) =>
  Object.keys(files)
    .flatMap((path) => (path.startsWith(folder) ? path.slice(folder.length) : []))
    .sort();

describe('dump', { concurrency: 2 }, () => {
  test("as a plugin of kubectl, it goes from a job's pod to all that a ticket needs, and to nothing else", async () => {
    const cwd = temporaryFolder('dump');
    const bin = temporaryFolder('bin');
    symlinkSync(DAEMON, join(bin, 'kubectl-computedomain'));
    const env = { KUBECONFIG: plane.kubeconfig, PATH: `${bin}:${process.env.PATH}` };
    const kubectl = (...args) => execa(plane.binaries.kubectl, ['computedomain', ...args], { cwd, env });
    assert.match((await kubectl('--help')).stdout, /^Usage: kubectl computedomain [^]*\nCommands:\n[^]*dump /);
    const { stdout, stderr } = await kubectl('dump', 'pod/trainer', '-n', 'team');
    assert.deepEqual(readdirSync(cwd), [stdout]);
    assert.match(stdout, /^compute-domain-job-\d{8}T\d{6}Z\.tar\.gz$/);
    assert.match(stderr, /\[4\/4\] pod /);

    const files = await unpack(readFileSync(join(cwd, stdout)));
    assert.doesNotMatch(JSON.stringify(files), new RegExp(SECRET));
    assert.deepEqual(
      under(files, 'objects/'),
      [
        `computedomaincliques/${DRIVER_NAMESPACE}/${job.uid}.${job.clique}`,
        'computedomains/team/job',
        `daemonsets/${DRIVER_NAMESPACE}/computedomain-daemon-${job.uid}`,
        'nodes/node-a',
        'nodes/node-b',
        ...['controller', 'plugin-a', current.name, stock.name].map((name) => `pods/${DRIVER_NAMESPACE}/${name}`),
        'pods/team/crashed',
        'pods/team/trainer',
        'resourceclaims/team/own',
      ]
        .map((path) => `${path}.json`)
        .sort(),
    );
    const events = JSON.parse(files['events.json']).map(({ message }) => message);
    assert.deepEqual(events.sort(), ['of a node', 'of an earlier daemon', 'of the workload']);
    assert.match(files['status.txt'], /team\/job is /);
    assert.equal(files['nodes/node-a/plugin-a/compute-domains.log'], 'a line of plugin-a\n');
    assert.equal(files['nodes/node-c/controller/compute-domain.log'], 'a line of controller\n');

    const a = `nodes/node-a/${current.name}/`;
    assert.match(files[`${a}compute-domain-daemon.log`], /IMEXSpawned/);
    assert.equal(files[`${a}compute-domain-daemon.previous.log`], 'the run before, with token=[removed]\n');
    const view = JSON.parse(files[`${a}view.json`]);
    assert.equal(view.child.pid, current.imex.pid());
    assert.equal(view.peers[0].node, 'node-b');
    const b = `nodes/node-b/${stock.name}/`;
    assert.deepEqual(under(files, b), ['compute-domain-daemon.log', 'hosts', 'imexd.cfg', 'nodes.cfg']);
    for (const folder of [a, b]) assert.match(files[`${folder}imexd.cfg`], /^IMEX_SERVER_KEY=\[removed\]$/m);
    assert.match(files['missing.txt'], /^nodes\/node-b\/\S+\/view.json: .*No such file.*\n$/);
    assert.deepEqual(new Set(kubelets.programs), new Set(['bash', 'cat']), "no Node starts in IMEX's container");
    assert.deepEqual([current.imex.starts(), stock.imex.starts()], [1, 1]);
  });

  test('a tenant gets what a tenant may read, and one line about the rest', async () => {
    const tenant = await restrictedUser(plane, 'tenant', [
      ['computedomains', 'team'],
      ['pods', 'team'],
    ]);
    const { files, stderr } = await dump(['job'], tenant);
    assert.deepEqual(under(files, 'objects/'), [
      'computedomains/team/job.json',
      'pods/team/crashed.json',
      'pods/team/trainer.json',
    ]);
    assert.match(files['missing.txt'], /the daemons' pods.*cannot be listed[^]*events in team: HTTP 403/);
    assert.match(stderr, /What you may not read is left out/);
    assert.doesNotMatch(stderr, /403|Missing/);
  });

  test('a reader who may not exec is told so once for each daemon, also under --as', async () => {
    await restrictedUser(
      plane,
      'reader',
      ['computedomains', 'computedomaincliques', 'pods'].map((name) => [name, '']),
    );
    const { files } = await dump(['job', '--as', `system:serviceaccount:${DRIVER_NAMESPACE}:reader`]);
    assert.equal(files['missing.txt'].match(/HTTP 403.*pods\/exec/g).length, 2, files['missing.txt']);
    assert.match(files['missing.txt'], /compute-domain-daemon.log: HTTP 403.*pods\/log/);
  });

  test('a silent node costs its timeout, and an interrupt leaves a whole archive', async () => {
    const { path } = await writeDomain(plane, 'silent', { namespace: 'team' });
    const metadata = { labels: { [DOMAIN_LABEL]: (await plane.request('GET', path)).metadata.uid } };
    await addPod(PODS, 'silent', 'node-c', { name: 'compute-domain-daemon' }, { metadata });
    await addPod(PODS, 'no-http', 'node-b', { name: 'compute-domain-daemon' }, { metadata });
    // Enough to get through the API server's buffers.
    containers.silent = { hangs: true, log: 'its last words\n'.repeat(10_000) };
    containers['no-http'] = { pod: current, env: { HTTP_ENDPOINT: '' } };

    const { files } = await dump(['silent', '--item-timeout', '8s']);
    assert.match(files['nodes/node-c/silent/compute-domain-daemon.log'], /^its last words\n/);
    assert.match(files['missing.txt'], /silent\/view.json: not done within 8s/);
    assert.doesNotMatch(files['missing.txt'], /imexd.cfg/);
    assert.match(files['nodes/node-b/no-http/view.json'], /IMEXReady/, "the supervisor's record stands in");
    assert.doesNotMatch(JSON.stringify(files), new RegExp(SECRET));

    const { file, command } = startDump(['silent', '--item-timeout', '1h']);
    await command.prints('stderr', /pod no-http/);
    command.child.kill('SIGINT');
    await command.exits(130);
    assert.match((await unpack(readFileSync(file)))['missing.txt'], /silent\/view.json: interrupted/);
  });

  test("with static daemons, it takes those on the job's nodes, also after the job has died", async () => {
    const statics = writeStaticDaemons(plane);
    await statics.clique('x', { 'node-a': 'Ready', 'node-c': 'Ready' });
    await statics.clique('y', { 'node-b': 'Ready' });
    for (const [node, clique] of Object.entries({ 'node-a': 'x', 'node-b': 'y', 'node-c': 'x' })) {
      await statics.pod(node, { clique });
      containers[`static-${node}`] = { pod: current };
    }
    const { path } = await writeDomain(plane, 'shared', { namespace: 'team' });
    await addWorkload('died', 'node-c', (await plane.request('GET', path)).spec.channel.resourceClaimTemplate.name);
    await plane.request('PATCH', `${TEAM}/pods/died/status`, { status: { phase: 'Failed' } });

    const { files } = await dump(['pod/died']);
    assert.deepEqual(under(files, `objects/pods/${DRIVER_NAMESPACE}/static-`), ['node-c.json']);
    assert.deepEqual(under(files, `objects/computedomaincliques/${DRIVER_NAMESPACE}/`), ['static-uid.x.json']);
    assert.ok('nodes/node-c/static-node-c/imexd.cfg' in files, files['missing.txt']);
  });

  test('a domain that does not exist leaves no file', async () => {
    const { file, command } = startDump(['absent']);
    assert.match((await command.exits(1)).stderr, /no ComputeDomain "absent"/);
    assert.ok(!existsSync(file));
  });
});
