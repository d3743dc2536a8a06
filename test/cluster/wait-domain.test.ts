import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { startControlPlane } from '../../sim/control-plane/control-plane.ts';
import { DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { endCommands, findings, json, start } from './operator/command.ts';
import { startRelay } from './operator/relay.ts';
import { connectedTo, restrictedUser, writeDomain } from './operator/written-domain.ts';

let plane;
before(async () => (plane = await startControlPlane()));
after(async () => {
  endCommands();
  await plane?.stop();
});

const look = (args, code, kubeconfig = plane.kubeconfig) => json(kubeconfig, ['wait', ...args, '--timeout', '0'], code);

async function relayFor(t) {
  const relay = await startRelay(plane);
  t.after(relay.stop);
  return relay;
}

describe('wait DOMAIN', { concurrency: 3 }, () => {
  test('follows a domain from before it exists until it is ready, on watches', async (t) => {
    const relay = await relayFor(t);
    const wait = start(relay.kubeconfig, ['wait', 'late']);
    await wait.prints('stderr', /default\/late: the domain does not exist/);
    const domain = await writeDomain(plane, 'late', { numNodes: 2 });
    await wait.prints('stderr', /0 nodes Ready, 2 expected \(from spec.numNodes\)/);
    await domain.pods('a', 'b', 'c');
    await domain.clique('x', { a: 'Ready', b: 'Ready', c: 'NotReady' });
    await wait.prints('stderr', /2 nodes Ready.*c \(NotReady\)/);
    const lists = relay.requests.filter((url) => !url.includes('watch=true'));
    assert.deepEqual(lists, [...new Set(lists)]);
    await domain.clique('x', { a: 'Ready', b: 'Ready', c: 'Ready' });
    const { stdout } = await wait.exits(0);
    assert.equal(
      stdout,
      'ComputeDomain default/late is ready: 3 nodes Ready, 2 expected (from spec.numNodes), in 1 clique\n',
    );
  });

  test('asks for --nodes when numNodes is 0, also of a domain that comes later', async () => {
    const wait = start(plane.kubeconfig, ['wait', 'sizeless']);
    await wait.prints('stderr', /does not exist/);
    const domain = await writeDomain(plane, 'sizeless');
    assert.match((await wait.exits(2)).stderr, /"sizeless" has spec.numNodes 0.*add --nodes N/);
    await plane.request('PATCH', `${domain.path}/status`, { status: { status: 'Ready' } });
    assert.deepEqual(findings((await look(['sizeless', '--nodes', '1'], 1)).missing), ['- TooFewEntries']);
  });

  test('lists what is missing on timeout, node by node', async () => {
    const domain = await writeDomain(plane, 'stuck', { numNodes: 3 });
    await domain.clique('x', { a: 'Ready', b: 'NotReady' });
    await domain.pod('a');
    await Promise.all(['c', 'd'].map((node) => domain.workload(node)));
    await domain.pod('b', { report: { reason: 'IMEXStopped', message: 'IMEX is stopped' } });
    await domain.pod('c', { waiting: { reason: 'ImagePullBackOff', message: 'no such image' } });
    const { stdout } = await start(plane.kubeconfig, ['wait', 'stuck', '--timeout', '3s']).exits(1);
    assert.deepEqual(stdout.replace(/after \d+s/, 'after Ns').split('\n'), [
      'Timed out after Ns waiting for ComputeDomain default/stuck: 1 node Ready, 3 expected (from spec.numNodes), in 1 clique',
      '  b  IMEXStopped       b is NotReady: IMEX is stopped',
      '  c  ImagePullBackOff  c has no entry: pod stuck-c: no such image',
      '  d  NoPod             d has the workload pod stuck-rank-d and no member: the node has no daemon pod',
      'Remedy: Send SIGCONT to nvidia-imex on that node.',
      "Remedy: Check the daemon's image name, and that the node may pull it.",
      "Remedy: Check that the driver's controller runs, and its kubelet plugin on that node.",
      '',
    ]);
  });

  test('prints the documented JSON, and counts a node with no clique', async () => {
    const domain = await writeDomain(plane, 'mixed', { numNodes: 1 });
    await domain.clique('x', { a: 'Ready' });
    await domain.pods('a', 'plain');
    await domain.status({ x: { a: 'NotReady', left: 'Ready' }, '': { plain: 'Ready' } });
    const { waitedSeconds, ...result } = await look(['mixed', '--nodes', '2'], 0);
    assert.equal(typeof waitedSeconds, 'number');
    assert.deepEqual(result, {
      kind: 'ComputeDomain',
      namespace: 'default',
      name: 'mixed',
      job: null,
      ready: true,
      cliques: 1,
      expected: { count: 2, source: '--nodes' },
      readyNodes: 2,
      connectivity: null,
      missing: [],
      excluded: [],
      notes: ['there is no clique on plain, and no other node shares a clique with a'],
    });
  });

  test('does not pass on the copy that a deleted clique leaves in the status', async () => {
    const domain = await writeDomain(plane, 'leaving', { numNodes: 1 });
    await domain.pod('a');
    await domain.clique('x', { a: 'NotReady' });
    await domain.status({ x: { a: 'Ready' } });
    const wait = start(plane.kubeconfig, ['wait', 'leaving']);
    await wait.prints('stderr', /a \(NotReady\)/);
    await plane.request('DELETE', domain.cliquePath('x'));
    await wait.prints('stderr', /a \(NotJoined\)/);
    await plane.request('DELETE', domain.path);
    const next = await writeDomain(plane, 'leaving', { numNodes: 2 });
    await next.pods('b', 'c');
    await next.status({ x: { b: 'Ready', c: 'Ready' } });
    assert.match((await wait.exits(0)).stdout, /2 nodes Ready, 2 expected/);
  });

  test('does not pass on a watch that has died unnoticed', async (t) => {
    const relay = await relayFor(t);
    relay.rule = (url) => (/cliques.*watch=true/.test(url) ? 'silence' : undefined);
    const domain = await writeDomain(plane, 'silent', { numNodes: 2 });
    await domain.pods('a', 'plain');
    await domain.clique('x', { a: 'Ready' });
    const wait = start(relay.kubeconfig, ['wait', 'silent']);
    await wait.prints('stderr', /1 node Ready/);
    await domain.clique('x', { a: 'NotReady' });
    await domain.status({ '': { plain: 'Ready' } });
    await wait.prints('stderr', /a \(NotReady\)/);
    wait.child.kill();
  });

  test('does not pass while the cliques cannot be read, and recovers', async (t) => {
    const relay = await relayFor(t);
    relay.rule = (url) => (url.includes('cliques') ? 500 : undefined);
    const domain = await writeDomain(plane, 'hidden', { numNodes: 1 });
    await domain.pod('a');
    await domain.clique('x', { a: 'NotReady' });
    await domain.status({ x: { a: 'Ready' } });
    assert.deepEqual(findings((await look(['hidden'], 1, relay.kubeconfig)).missing), ['- Unreadable']);
    const wait = start(relay.kubeconfig, ['wait', 'hidden']);
    await wait.prints('stderr', /cannot read computedomaincliques: HTTP 500/);
    relay.rule = () => undefined;
    await wait.prints('stderr', /a \(NotReady\)/);
    relay.rule = (url) => (url.includes('cliques') ? 403 : undefined);
    relay.cut();
    await wait.prints('stderr', /cannot keep up with computedomaincliques: HTTP 403/);
    await domain.clique('x', { a: 'Ready' });
    relay.rule = () => undefined;
    await wait.exits(0);
  });

  test('reads the status in a cluster that has no clique type, and times out on one that is silent', async (t) => {
    const relay = await relayFor(t);
    relay.rule = (url) => (url.includes('cliques') ? 404 : undefined);
    const domain = await writeDomain(plane, 'old', { numNodes: 1 });
    await domain.pod('a');
    await domain.status({ x: { a: 'Ready' } });
    assert.deepEqual((await look(['old'], 0, relay.kubeconfig)).notes, []);
    relay.rule = () => 'silence';
    const { missing } = await json(relay.kubeconfig, ['wait', 'old', '--timeout', '200ms'], 1);
    assert.deepEqual(findings(missing), ['- Unreadable']);
  });

  test('gives a tenant the status with a note, and the cliques where they are allowed', async () => {
    const domain = await writeDomain(plane, 'shared', { numNodes: 1 });
    await domain.pod('a');
    await domain.clique('x', { a: 'NotReady' });
    await domain.status({ x: { a: 'Ready' } });
    const tenant = await restrictedUser(plane, 'tenant', [['computedomains', 'default']]);
    const { stdout } = await start(tenant, ['wait', 'shared']).exits(0);
    assert.match(stdout, /Note: you may not list the cliques.*trails/);
    const reader = await restrictedUser(plane, 'reader', [
      ['computedomains', 'default'],
      ['computedomaincliques', DRIVER_NAMESPACE],
    ]);
    assert.deepEqual(findings((await look(['shared'], 1, reader)).missing), ['a NotReady']);
    const { stderr } = await start(tenant, ['wait', 'shared', '-n', 'kube-system']).exits(2);
    assert.match(stderr, /cannot read computedomains in the namespace kube-system: HTTP 403.*list and watch/);
  });

  test('gets by on lists for a user who may not watch', async () => {
    const domain = await writeDomain(plane, 'polled', { numNodes: 1 });
    const lister = await restrictedUser(plane, 'lister', [
      ['computedomains', 'default', ['list']],
      ['computedomaincliques', '', ['list']],
    ]);
    const wait = start(lister, ['wait', 'polled']);
    await wait.prints('stderr', /cannot keep up with/);
    await domain.clique('x', { a: 'Ready' });
    await wait.exits(0);
  });

  test('does not pass on entries with nobody behind them, nor while pods that it may read cannot be', async (t) => {
    const domain = await writeDomain(plane, 'deserted', { numNodes: 2 });
    await domain.status({ x: { dead: 'Ready', gone: 'Ready' } });
    await domain.pod('dead', { ready: false, readySince: new Date(Date.now() - 60_000) });
    assert.deepEqual(findings((await look(['deserted'], 1)).missing), ['dead PodNotReady', 'gone NoPod']);
    const relay = await relayFor(t);
    relay.rule = (url) => (url.includes('/v1/pods') ? 500 : undefined);
    assert.deepEqual(findings((await look(['deserted'], 1, relay.kubeconfig)).missing), ['- Unreadable']);
  });

  test('with --connected and the least role, goes from a pod to come to a domain that is Connected', async () => {
    const own = ['computedomains', 'pods'].map((resource) => [resource, 'default']);
    const drivers = ['computedomaincliques', 'pods'].map((resource) => [resource, DRIVER_NAMESPACE]);
    const user = await restrictedUser(plane, 'init', [...own, ...drivers]);
    const args = ['pod/gated-rank-a', '--connected'];
    const wait = start(user, ['wait', ...args]);
    await wait.prints('stderr', /the ComputeDomain of pod\/gated-rank-a: there is no pod/);
    const domain = await writeDomain(plane, 'gated', { numNodes: 2 });
    await Promise.all(['a', 'b'].map((node) => domain.workload(node)));
    await domain.pod('a', { report: connectedTo('b') });
    await domain.pod('b', { report: { ...connectedTo(), unconnected: [{ node: 'a', status: 'NEVER_CONNECTED' }] } });
    await domain.clique('x', { a: 'Ready', b: 'Ready' });
    await wait.prints('stderr', /default\/gated: 2 nodes Ready.*connectivity is Broken; lacking a \(Unconnected\)/);
    const { stdout } = await start(user, ['wait', ...args, '--timeout', '0']).exits(1);
    assert.match(stdout, /Unconnected +a is not connected to b \(NEVER_CONNECTED\)\nRemedy: .*network/);
    await domain.report('b', connectedTo('a'));
    assert.match((await wait.exits(0)).stdout, /^ComputeDomain default\/gated is ready: .*is Connected\n$/);

    await domain.status({ x: { a: 'Ready', b: 'Ready' } });
    const { stderr } = await start(await restrictedUser(plane, 'blind', own), ['wait', ...args]).exits(2);
    assert.match(stderr, /--connected: .*may not list the daemon pods.*--driver-namespace.*reader role/);
  });

  test('exits 2 on wrong usage, with one line that names the value', async () => {
    for (const [args, message] of [
      [[], /give a DOMAIN or --daemonset/],
      [['job', '--nodes', '0'], /--nodes: "0".*at least 1/],
      [['job', '-n', 'a/b'], /--namespace: "a\/b"/],
      [['job', '-o', 'yaml'], /yaml.*text, json/],
    ]) {
      const { stdout, stderr } = await start(plane.kubeconfig, ['wait', ...args]).exits(2);
      assert.match(stderr, message);
      assert.deepEqual([stdout, stderr.trimEnd().split('\n').length], ['', 1]);
    }
  });
});
