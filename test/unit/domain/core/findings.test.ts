import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { judge } from '../../../../src/domain/core/findings.ts';
import { ago, cutOff, domain, entry, fault, held, job, pod, rack, vouching, workload } from '../cluster-facts.ts';

const NODES = ['a', 'b', 'c', 'd'];
/** The state, and then each finding's reason, culprit and nodes. */
const told = (parts) => {
  const { state, findings } = judge(domain(parts));
  const faults = findings.filter(({ kind }) => kind !== 'Unconfirmed');
  return [state, ...faults.map(({ reason, culprit, nodes }) => `${reason} ${culprit ?? '-'} [${nodes.join('')}]`)];
};

test('a broken link counts only between members, and on the word of one that works', () => {
  const parts = rack('x', NODES, { broken: ['d a', 'd b'] });
  assert.deepEqual(told(parts), ['Degraded', 'Unconnected d [dab]']);
  parts.pods[3].ready = false;
  assert.deepEqual(told(parts), ['Degraded', 'PodNotReady d [d]']);
  const strangers = vouching({ a: 'RECOVERING', b: 'CONNECTED', left: 'RECOVERING' });
  assert.deepEqual(told(rack('x', ['a', 'b'], { spoil: { a: { report: strangers } } })), ['Ready']);
});

test('a node is not blamed for its link to a member that is down', () => {
  const parts = rack('x', ['a', 'b'], { broken: ['a b'] });
  parts.cliqueEntries[1].ready = false;
  assert.deepEqual(told(parts), ['NotReady', 'NotReady b [b]']);
  assert.equal(judge(domain(parts)).connectivity.state, 'Broken');
});

test("a held node's links are shown, and it is not blamed for being the later one", () => {
  const pair = held(rack('x', NODES, { broken: ['d b'] }), 'd');
  assert.deepEqual(told(pair), ['NotReady', 'WaitingForMesh - [db]', 'Unconnected - [bd]']);
  const { members, connectivity } = judge(domain(pair));
  assert.equal(connectivity.evidence.get(members[3]).connected, 2);

  const behindBadNode = held(held(rack('x', ['a', 'b', 'c'], { broken: cutOff('a', ['b', 'c']) }), 'b'), 'c');
  assert.deepEqual(told(behindBadNode).slice(1), [
    'WaitingForMesh a [bac]',
    'WaitingForMesh a [cab]',
    'Unconnected a [abc]',
  ]);
  const byPorts = held(rack('x', NODES), 'd', { peers: ['a'], culprit: 'a', message: '' });
  assert.deepEqual(told(byPorts), ['NotReady', 'WaitingForMesh a [da]']);
});

test('a daemon whose IMEX does not show its links has a problem, and one that writes no report has none', () => {
  const withA = (report) => told(rack('x', ['a', 'b'], { spoil: { a: { report } } }));
  assert.deepEqual(withA(vouching({}, { connectionsUnknown: 'no answer' })), ['Degraded', 'ConnectionsUnknown a [a]']);
  assert.deepEqual(withA(undefined), ['Ready']);
  const spoil = { a: { report: vouching({}, { connectionsUnknown: 'no answer' }) }, b: { ready: false } };
  assert.deepEqual(told(rack('x', ['a', 'b'], { spoil })), ['Degraded', 'PodNotReady b [b]']);
});

test('a node with no clique is a problem only beside nodes that have one', () => {
  const { cliqueEntries, pods } = rack('x', ['a', 'b']);
  const [p, q] = ['p', 'q'].map((node) => pod(node, { clique: '' }));
  assert.deepEqual(told({ cliqueEntries, pods: [...pods, p] }), ['Degraded', 'NoClique p [p]']);
  const { state, isolation } = judge(domain({ pods: [p, q] }));
  assert.deepEqual([state, isolation], ['Ready', 'there is no clique on p, q']);
});

test('no more than 100,000 broken links are kept', () => {
  const nodes = Array.from({ length: 320 }, (_, at) => `n${at}`);
  const report = vouching(Object.fromEntries(nodes.map((node) => [node, 'INVALID'])));
  const parts = { cliqueEntries: nodes.map((node) => entry(node)), pods: nodes.map((node) => pod(node, { report })) };
  assert.equal(judge(domain(parts)).connectivity.broken.length, 100_000);
});

describe('a job in a shared domain', () => {
  const [a, b, c] = NODES.map((node) => workload(node));

  test("is not held back by another job's nodes", () => {
    const parts = rack('x', NODES, { broken: cutOff('c', NODES), spoil: { d: { ready: false, image: 'other' } } });
    const judgement = judge(domain({ ...parts, numNodes: 4, ...job([a, b], 2) }));
    assert.deepEqual([judgement.findings, judgement.connectivity.state], [[], 'Connected']);
  });

  test("does not pass on another job's nodes", () => {
    const withPods = (pods, size) => told({ ...rack('x', NODES), ...job(pods, size) });
    assert.deepEqual(withPods([a, workload('late')]), ['NotReady', 'NoPod late [late]']);
    assert.deepEqual(withPods([a, workload(undefined)]), ['NotReady', 'Pending - []']);
    assert.deepEqual(withPods([a], 2), ['NotReady', 'TooFewPods - []']);
    assert.deepEqual(withPods([a, { ...b, terminating: true }], 2), ['NotReady', 'TooFewPods - []']);
  });

  test('is judged on its new nodes after a restart, and always needs its own dead', () => {
    const parts = { ...rack('x', NODES, { spoil: { c: { dead: true } } }), numNodes: 2 };
    assert.deepEqual(told({ ...parts, ...job([{ ...c, ended: true }, a, b], 2) }), ['Ready']);
    assert.deepEqual(told({ ...parts, ...job([a, b, c], 3) }), ['NotReady', 'Dead c [c]']);
  });
});

describe('a tenant, who cannot see the daemon pods', () => {
  const statusEntries = [entry('a'), entry('b')];
  const workloads = [workload('a'), workload('b')];
  const cut = fault('a', 'PeerUnconnected', { culprit: null, peers: ['b'], message: 'b is VERSION_MISMATCH' });

  test("does not believe the entries of nodes that the job's own pods show to be lost", () => {
    const lost = workloads.map((one) => ({ ...one, nodeLost: true }));
    assert.deepEqual(told({ statusEntries, workloads }), ['Ready']);
    assert.deepEqual(told({ statusEntries, workloads: lost }), ['Degraded', 'NodeLost a [a]', 'NodeLost b [b]']);
  });

  test("reads a node's name once in a problem that comes from an Event", () => {
    const faults = [fault('b', 'IMEXExited', { message: 'b: nvidia-imex exited' })];
    const { findings } = judge(
      domain({ statusEntries: [entry('a'), entry('b', { ready: false })], workloads, faults }),
    );
    assert.equal(findings[0].message, 'b is NotReady: nvidia-imex exited');
  });

  test('learns of broken links, holds and reasons from the Events', () => {
    const { findings, connectivity } = judge(domain({ statusEntries, workloads, faults: [cut] }));
    assert.deepEqual(
      [connectivity.state, findings[0].message],
      ['Broken', 'a is not connected to b (VERSION_MISMATCH)'],
    );
    const withB = (...faults) => told({ statusEntries: [entry('a'), entry('b', { ready: false })], workloads, faults });
    assert.deepEqual(withB(fault('b', 'IMEXExited'), cut), ['NotReady', 'IMEXExited b [b]']);
    assert.deepEqual(withB(fault('b', 'WaitingForMesh', { culprit: null, peers: ['a'] })), [
      'NotReady',
      'WaitingForMesh - [ba]',
      'Unconnected - [ab]',
    ]);
  });

  test("is not told of a fault that has ended, was not renewed, or was an earlier job's", () => {
    for (const more of [{ ended: ago(10) }, { lastSeen: ago(3000) }]) {
      assert.deepEqual(told({ statusEntries, workloads, faults: [{ ...cut, ...more }] }), ['Ready']);
    }
    const younger = workloads.map((one) => ({ ...one, createdAt: ago(30) }));
    assert.deepEqual(told({ statusEntries, workloads: younger, faults: [cut] }), ['Ready']);
  });

  test('under static daemons, takes a pod that has started for a node that was released', () => {
    const started = workloads.map((one) => ({ ...one, started: true }));
    assert.deepEqual(told({ workloads: started }), ['Ready']);
    assert.deepEqual(told({ workloads: [started[0], workloads[1]] }), ['NotReady', 'NoEntry b [b]']);
    assert.deepEqual(told({ workloads: [{ ...started[0], nodeLost: true }] }), ['NotReady', 'NodeLost a [a]']);
  });
});
