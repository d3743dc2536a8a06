import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { endCommands, findings, json, onTerminal, start } from './operator/command.ts';
import { startRelay } from './operator/relay.ts';
import { addressOf, connectedTo, restrictedUser, writeDomain, writeStaticDaemons } from './operator/written-domain.ts';

const SINCE = '2020-01-02T03:04:05.000Z';
const healthy = { reason: 'IMEXReady', message: 'IMEX is ready', since: SINCE, imexVersion: '580.1' };

let cluster;
let plane;
before(async () => {
  cluster = await startCluster();
  ({ plane } = cluster);
  await plane.request('POST', '/api/v1/namespaces', { metadata: { name: 'team' } });
  const domain = await writeDomain(plane, 'job', { namespace: 'team' });
  await domain.clique('x', { a: 'Ready', b: 'Ready', c: 'NotReady' });
  await domain.status({ x: { a: 'Ready', b: 'Ready', c: 'Ready' } });
  await domain.pod('a', { report: { ...healthy, unconnected: [{ node: 'b', status: 'VERSION_MISMATCH' }] } });
  await domain.pod('b', { report: { ...healthy, imexVersion: '590.2' }, image: 'daemon:2' });
  await domain.pod('c', { report: { ...healthy, reason: 'IMEXStopped', message: 'stopped\u001b[2J\u009b\nfake' } });
  await domain.pod('d', { waiting: { reason: 'ImagePullBackOff', message: 'no such image' } });
  await Promise.all(['a', 'e'].map((node) => domain.workload(node)));
  await writeDomain(plane, 'empty', { namespace: 'team' });
});
after(async () => {
  endCommands();
  await cluster?.stop();
});

const status = (args, code = 0) => start(plane.kubeconfig, ['status', ...args]).exits(code);
const JOB = ['status', 'job', '-n', 'team'];

describe('status', { concurrency: 3 }, () => {
  test('names a broken link, its mending, a killed and a stopped IMEX among real daemons', async () => {
    const domain = await cluster.createDomain({ name: 'real', probePeriodMs: 1000 });
    const [a, b, c] = await domain.addPods(['node-a', 'node-b', 'node-c'], { start: false });
    for (const pod of [b, c]) pod.start();
    const { index } = await b.untilEntry('Ready');
    a.start();
    await start(plane.kubeconfig, ['wait', 'real', '--nodes', '3']).exits(0);
    a.imex.steer({ connections: { [index]: 'RECOVERING' } });

    const watch = start(plane.kubeconfig, ['status', 'real', '--watch']);
    await watch.prints('stdout', /node-a is not connected to node-b \(RECOVERING\); connectivity is Broken/);
    const wait = start(plane.kubeconfig, ['wait', 'real', '--nodes', '3', '--connected']);
    await wait.prints('stderr', /node-a \(Unconnected\)/);
    a.imex.steer({ connections: undefined });
    await wait.exits(0);
    b.imex.signal('SIGKILL');
    await watch.prints('stdout', /node-b .*IMEXExited .*SIGKILL[^]*3 of 3 nodes Ready.*IMEX has restarted on node-b/);
    c.imex.signal('SIGSTOP');
    await watch.prints(
      'stdout',
      /default\/real is NotReady: 2 of 3 nodes Ready, in 1 clique; waiting for node-c \(IMEXStopped\)/,
    );
    const { missing } = await json(plane.kubeconfig, ['wait', 'real', '--nodes', '2', '--timeout', '0'], 1);
    assert.deepEqual(findings(missing), ['node-c IMEXStopped']);
    await domain.delete();
  });

  test('prints members, pods with no entry, problems and a verdict, with escapes made harmless', async () => {
    const { stdout, stderr } = await status(JOB.slice(1));
    assert.equal(stderr, '');
    assert.deepEqual(
      stdout
        .replace(/\b(\d+[dms])+\b/g, 'AGE')
        .replace(/ +/g, ' ')
        .split('\n'),
      [
        'Clique x',
        ' NODE INDEX ADDRESS STATUS REASON SINCE PEERS RESTARTS',
        ` c 2 ${addressOf('c')} NotReady IMEXStopped AGE ?/2 -`,
        ` a 0 ${addressOf('a')} Ready IMEXReady AGE ?/2 -`,
        ` b 1 ${addressOf('b')} Ready IMEXReady AGE ?/2 -`,
        '',
        'Problems',
        ' IMEXStopped: c is NotReady: stopped\\u001b[2J\\u009b\\nfake',
        ' Send SIGCONT to nvidia-imex on that node.',
        ' ImagePullBackOff: d has no entry: pod job-d: no such image',
        " Check the daemon's image name, and that the node may pull it.",
        ' NoPod: e has the workload pod job-rank-e and no member: the node has no daemon pod',
        " Check that the driver's controller runs, and its kubelet plugin on that node.",
        ' Unconnected: a is not connected to b (VERSION_MISMATCH)',
        ' VersionMismatch: IMEX versions differ: 580.1 on a, c; 590.2 on b',
        ' Install the same GPU driver version on these nodes.',
        ' MixedImages: images differ: daemon:1 on a, c, d; daemon:2 on b',
        " This ends when the older daemon pods go with the job's pods.",
        '',
        'team/job is NotReady: 2 of 5 nodes Ready, in 1 clique; waiting for c (IMEXStopped), d (ImagePullBackOff), e (NoPod); ' +
          'a is not connected to b (VERSION_MISMATCH), and 2 more problems; connectivity is Broken',
        '',
      ],
    );
  });

  test('prints the documented JSON', async () => {
    const { stdout } = await status([...JOB.slice(1), '-o', 'json']);
    assert.ok(!stdout.includes('\u009b'));
    const { domains, ...envelope } = JSON.parse(stdout);
    assert.deepEqual(envelope, { current: true, notes: [] });
    const [{ uid, createdAt, cliques, problems, verdict, workloadsWithoutMember, ...domain }] = domains;
    assert.deepEqual(Object.keys(workloadsWithoutMember[0]), ['pod', 'node', 'reason', 'message', 'since']);
    assert.ok(uid && Date.parse(createdAt));
    assert.deepEqual(domain, {
      namespace: 'team',
      name: 'job',
      numNodes: 0,
      controllerStatus: 'NotReady',
      connectivity: 'Broken',
      connectivityReason: null,
      idle: false,
      staticDaemons: false,
      images: ['daemon:1', 'daemon:2'],
      nodes: 3,
      readyNodes: 2,
      membersFrom: 'cliques',
      podsWithoutEntry: [
        {
          pod: `${DRIVER_NAMESPACE}/job-d`,
          node: 'd',
          clique: null,
          reason: 'ImagePullBackOff',
          message: 'pod job-d: no such image',
          since: null,
        },
      ],
      job: null,
      nextImage: null,
      faults: [],
      brokenLinks: [{ clique: 'x', from: 'a', to: 'b', status: 'VERSION_MISMATCH' }],
    });
    assert.deepEqual(cliques[0].members[2], {
      node: 'c',
      index: 2,
      address: addressOf('c'),
      status: 'NotReady',
      reason: 'IMEXStopped',
      message: 'stopped\u001b[2J\u009b\nfake',
      since: SINCE,
      dead: false,
      peersConnected: null,
      peersExpected: 2,
      imexRestarts: null,
      history: [],
      version: null,
      pod: `${DRIVER_NAMESPACE}/job-c`,
      image: 'daemon:1',
      imexVersion: '580.1',
    });
    assert.deepEqual(problems.at(-1), {
      kind: 'MixedImages',
      reason: 'MixedImages',
      culprit: 'b',
      remedy: "This ends when the older daemon pods go with the job's pods.",
      nodes: ['b'],
      message: 'images differ: daemon:1 on a, c, d; daemon:2 on b',
    });
    assert.equal(verdict.state, 'NotReady');
  });

  test('lists the domains of a namespace or of all, and says when there are none', async () => {
    const [header, ...rows] = (await status(['-n', 'team'])).stdout.trimEnd().split('\n');
    assert.match(header, /^NAME +STATE +CLIQUES +AGE +VERDICT$/);
    assert.match(rows.join('\n'), /^job +NotReady +1 .*2 of 5 nodes Ready.*\nempty +Idle +0 .*no pod uses the domain$/);
    assert.match((await status(['-A'])).stdout, /^team +job +NotReady/m);
    assert.match((await status(['-n', 'kube-system'])).stdout, /no ComputeDomain in the namespace kube-system/);
    const { stdout, stderr } = await status(['job'], 1);
    assert.equal(stdout, '');
    assert.match(stderr, /no ComputeDomain "job" in the namespace default/);
  });

  test('finds the domain of a workload pod or a daemon pod, and says why another pod has none', async () => {
    const full = await json(plane.kubeconfig, JOB);
    const [ofPod] = (await json(plane.kubeconfig, ['status', 'pod/job-rank-e', '-n', 'team'])).domains;
    assert.match(ofPod.verdict.message, /^1 of 2 nodes Ready, in 1 clique; waiting for e \(NoPod\)/);
    assert.deepEqual(await json(plane.kubeconfig, ['status', 'pod/job-a', '-n', DRIVER_NAMESPACE]), full);
    const [one] = await Promise.all(['one', 'two'].map((name) => writeDomain(plane, name)));
    await one.workload('both', ['one-channel', 'two-channel']);
    await one.workload('gpu', ['gpu']);
    await one.workload('none', []);
    for (const [name, code, message] of [
      ['absent', 1, /there is no pod "absent" in the namespace default/],
      ['one-rank-gpu', 1, /none of its claims \(gpu\) is a channel of a ComputeDomain in the namespace default/],
      ['one-rank-none', 2, /"one-rank-none" has no claim and no owner/],
      ['one-rank-both', 2, /claims the domains one, two: give one/],
    ]) {
      assert.match((await status([`pod/${name}`], code)).stderr, message);
    }
  });

  test('shows bad nodes and cliques, hides the healthy, and says which domains run which image', async () => {
    const rows = async (...args) => (await status(['-n', 'team', ...args])).stdout.replace(/ +/g, ' ').split('\n');
    assert.deepEqual((await rows('--by', 'node', '--problems')).slice(0, 2), [
      'NODE STATE CLIQUE DOMAINS FAULTS',
      'c NotReady x 1 team/job (IMEXStopped)',
    ]);
    assert.ok(
      (await rows('--by', 'clique')).includes('x NotReady 3 1 c (IMEXStopped), a (Unconnected), b (Unconnected)'),
    );
    assert.match((await rows('--problems')).join('\n'), /^NAME .*\njob .*\n$/);
    assert.match(
      (await status(['-A', '-o', 'wide'])).stdout,
      /^team +job .* daemon:1,daemon:2 +- +- +580.1,590.2 [^]*^Images differ\n[^]*^ +daemon:2 +1 domain: team\/job$/m,
    );
    assert.match((await rows('job', '-o', 'wide'))[4], /^ b .* dra-driver-nvidia-gpu\/job-b daemon:2 - 590.2$/);
    assert.match((await status(['--local', '-A'], 2)).stderr, /--local.*--all-namespaces/);
  });

  test('has colour and faults first on a terminal, and no colour under NO_COLOR', async () => {
    const coloured = await onTerminal(plane.kubeconfig, JOB);
    assert.ok(coloured.split('\n')[2].startsWith('\u001b[31m  c '), coloured);
    const plain = await onTerminal(plane.kubeconfig, JOB, { NO_COLOR: '1' });
    assert.ok(plain.split('\n')[2].startsWith('  c ') && !plain.includes('\u001b'), plain);
  });

  test('--watch follows a domain that comes later, and says when it has lost touch', async (t) => {
    const relay = await startRelay(plane);
    t.after(relay.stop);
    const watch = start(relay.kubeconfig, ['status', 'followed', '-w', '-o', 'json']);
    await watch.prints('stdout', /"domains":\[\]/);
    const domain = await writeDomain(plane, 'followed');
    await domain.pod('a');
    await domain.pod('stranger', { pods: '/api/v1/namespaces/default/pods' });
    await domain.clique('x', { a: 'Ready' });
    await watch.prints('stdout', /"state":"Ready".*"connectivity":"Connected".*\n/);
    relay.rule = () => 503;
    relay.cut();
    await watch.prints(
      'stdout',
      /"connectivity":"Unknown".*"current":false,"notes":\["out of date: cannot keep up.*\n/,
    );
    assert.match((await start(relay.kubeconfig, ['status']).exits(1)).stderr, /cannot read computedomains.*HTTP 503/);
    await domain.clique('x', { a: 'NotReady' });
    relay.rule = () => undefined;
    await watch.prints('stdout', /"state":"NotReady".*"current":true,"notes":\[\]}\n/);
    const lines = watch.stdout.trimEnd().split('\n');
    assert.ok(lines.every((line, at) => JSON.parse(line).domains && line !== lines[at - 1]));

    watch.child.stdout.destroy();
    await until(() => watch.child.stdout.closed, 'the pipe to close');
    await domain.clique('x', { a: 'Ready' });
    assert.equal((await watch.exits(0)).stderr, '');
  });

  test('tells a restricted user what it can, and what it had to do without', async () => {
    const domains = ['computedomains', 'team'];
    const tenant = await json(await restrictedUser(plane, 'tenant', [domains]), JOB);
    assert.deepEqual([tenant.domains[0].membersFrom, tenant.domains[0].readyNodes], ['status', 3]);
    assert.ok(tenant.domains[0].cliques[0].members.every(({ reason }) => reason === null));
    assert.match(
      tenant.notes.join('\n'),
      /may not list the daemon pods.*\n.*may not list the cliques.*\n.*pods in the namespace team, so the workload.*\n.*list events/,
    );
    assert.match(tenant.domains[0].verdict.message, /connectivity is Unknown: you may not list the daemon pods/);

    const full = await json(plane.kubeconfig, JOB);
    for (const [name, cliques, pods] of [
      ['local-pods', '', DRIVER_NAMESPACE],
      ['local-cliques', DRIVER_NAMESPACE, ''],
      ['local-both', DRIVER_NAMESPACE, DRIVER_NAMESPACE],
    ]) {
      const user = await restrictedUser(plane, name, [
        domains,
        ['pods', 'team'],
        ['events', 'team'],
        ['daemonsets', DRIVER_NAMESPACE],
        ['computedomaincliques', cliques],
        ['pods', pods],
      ]);
      assert.deepEqual(await json(user, JOB), full);
    }
  });
});

// These change what every other domain of the cluster is seen beside, so they come last.

test("an idle domain is no error for a user who may list cliques only in the driver's namespace", async () => {
  await plane.request('DELETE', '/api/v1/namespaces/default/pods/followed-stranger?gracePeriodSeconds=0');
  const rights = [
    ['computedomains', 'team'],
    ['computedomaincliques', DRIVER_NAMESPACE],
    ['pods', ''],
    ['events', 'team'],
    ['daemonsets', DRIVER_NAMESPACE],
  ];
  const { domains, notes } = await json(await restrictedUser(plane, 'lister', rights), ['status', '-n', 'team']);
  assert.deepEqual([domains.map(({ idle }) => idle), notes], [[true, false], []]);
});

test('status -A finds workload pods with one list when domains are in many namespaces', async (t) => {
  for (let at = 0; at < 11; at += 1) {
    const namespace = `many-${at}`;
    await plane.request('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    await (await writeDomain(plane, 'same', { namespace })).workload(`node-${at}`);
  }
  const relay = await startRelay(plane);
  t.after(relay.stop);
  const { domains } = await json(relay.kubeconfig, ['status', '-A']);
  const { workloadsWithoutMember } = domains.find(({ namespace }) => namespace === 'many-7');
  assert.deepEqual(findings(workloadsWithoutMember), ['node-7 NoPod']);
  assert.equal(relay.requests.filter((url) => url.includes('status.phase')).length, 1);
});

test("under static daemons, a domain's members are the daemons on its workload's nodes", async () => {
  const daemons = writeStaticDaemons(plane);
  await daemons.clique('x', { s1: 'Ready', s2: 'Ready', s3: 'NotReady' });
  const unconnected = [{ node: 's3', address: addressOf('s3'), status: 'RECOVERING' }];
  await daemons.pod('s1', { clique: 'x', report: { ...connectedTo('s2'), unconnected } });
  await daemons.pod('s2', { clique: 'x', report: connectedTo('s1') });
  await daemons.pod('s3', { clique: 'x' });
  await daemons.pod('s4', { waiting: { reason: 'CrashLoopBackOff' } });
  const domain = await writeDomain(plane, 'served');
  assert.equal((await status(['served'])).stdout, 'default/served is idle: no pod uses the domain\n');

  const wait = start(plane.kubeconfig, ['wait', 'served', '--nodes', '2', '--connected']);
  await domain.workload('s1');
  await wait.prints('stderr', /1 node Ready, 2 expected/);
  await domain.workload('s2');
  await wait.exits(0);
  await domain.workload('s4');
  const [served] = (await json(plane.kubeconfig, ['status', 'pod/served-rank-s1'])).domains;
  assert.deepEqual(
    [served.staticDaemons, served.verdict.message],
    [true, '2 of 3 nodes Ready, in 1 clique; waiting for s4 (CrashLoopBackOff); connectivity is Connected'],
  );
  assert.equal((await json(plane.kubeconfig, JOB)).domains[0].staticDaemons, false);
  const { groups } = await json(plane.kubeconfig, ['status', '-A', '--by', 'node', '--problems']);
  assert.deepEqual(
    groups.flatMap(({ faults }) => faults).flatMap(({ node, domain }) => (/^s\d/.test(node) ? [[node, domain]] : [])),
    [
      ['s3', null],
      ['s4', 'default/served'],
    ],
  );
  assert.match((await status(['pod', 'static-s1', '-n', DRIVER_NAMESPACE], 2)).stderr, /is a static daemon/);

  const drivers = ['computedomaincliques', 'pods'].map((resource) => [resource, DRIVER_NAMESPACE]);
  const user = await restrictedUser(plane, 'no-workloads', [['computedomains', 'default'], ...drivers]);
  const args = ['served', '--driver-namespace', DRIVER_NAMESPACE];
  assert.match((await start(user, ['status', ...args]).exits(0)).stdout, /workload's nodes, which are unknown/);
  const { stderr } = await start(user, ['wait', ...args, '--nodes', '1']).exits(2);
  assert.match(stderr, /static daemons serve "served".*ask to list pods in the namespace default/);
});
