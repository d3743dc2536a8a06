import assert from 'node:assert/strict';
import { test } from 'node:test';
import { domainReadiness } from '../../../../src/domain/core/readiness.ts';
import { summarizeDomain } from '../../../../src/domain/core/summary.ts';
import { fc } from '../../../property/runs.ts';
import { ago, domain, entry, job, pod, rack, workload } from '../cluster-facts.ts';

const nodeName = fc.constantFrom('a', 'b', 'c', 'd');
const entries = (...cliques) =>
  fc.array(
    fc
      .tuple(nodeName, fc.constantFrom(...cliques), fc.nat(4))
      .map(([node, clique, luck]) => entry(node, { clique, ready: luck > 0 })),
    { maxLength: 6 },
  );
const count = fc.integer({ min: 1, max: 4 });
const readiness = (parts, nodes, demands = {}) =>
  domainReadiness(domain(parts), { nodes, connected: false, oneClique: false, ...demands });
const reasons = ({ missing }) => missing.map(({ node, reason }) => `${node ?? '-'} ${reason}`);

test('wait never passes where status says NotReady, and always where status says Ready and Connected', () => {
  const rarely = (...spoilers) => fc.oneof({ weight: 6, arbitrary: fc.constant({}) }, fc.constantFrom(...spoilers));
  const four = (arbitrary) => fc.array(arbitrary, { minLength: 4, maxLength: 4 });
  const scene = fc.record({
    daemons: four(rarely({ ready: false }, { dead: true }, { terminating: true }, { node: 'e' }, { clique: '' })),
    entries: four(rarely({ ready: false }, { node: '' }, { clique: 'y' })),
    pods: four(rarely({ node: undefined }, { node: 'f' }, { terminating: true }, { ended: true })),
    rest: rarely({ deleting: true }, { numNodes: 3 }, { numNodes: 5 }),
    size: fc.constantFrom('no job', undefined, 3, 4, 5),
    nodes: count,
  });
  const seen = new Set();
  const holds = ({ daemons, entries, pods, rest, size, nodes }) => {
    const parts = rack('x', ['a', 'b', 'c', 'd'], {
      spoil: Object.fromEntries(daemons.map((d, at) => ['abcd'[at], d])),
    });
    parts.cliqueEntries.forEach((one, at) => Object.assign(one, entries[at]));
    const ofJob = job(
      pods.map((more, at) => workload('abcd'[at], more)),
      size,
    );
    const facts = { ...parts, ...rest, ...(size === 'no job' ? { workloads: ofJob.workloads } : ofJob) };
    const { verdict, connectivity } = summarizeDomain(domain(facts));
    const result = readiness(facts, nodes);
    seen.add(`${verdict.state} ${result.ready}`);
    assert.equal(result.ready, result.missing.length === 0);
    if (verdict.state === 'NotReady') assert.equal(result.ready, false);
    if (result.ready) assert.ok(result.readyNodes >= result.expected.count);
    const { ready } = readiness(facts, 1, { connected: true });
    if (ready) assert.equal(connectivity, 'Connected');
    if (verdict.state === 'Ready' && connectivity === 'Connected') assert.ok(ready);
  };
  fc.assert(fc.property(scene, holds));
  assert.ok(seen.has('Ready true') && seen.has('NotReady false'));
});

test('the expected count is the largest that anybody states, and names its source', () => {
  const two = rack('x', ['a', 'b']);
  const pods = [workload('a'), workload('b')];
  for (const [more, nodes, expected] of [
    [{ numNodes: 4 }, undefined, '4 spec.numNodes'],
    [{ numNodes: 4 }, 2, '4 spec.numNodes'],
    [{ numNodes: 2 }, 3, '3 --nodes'],
    [{ numNodes: 8, ...job(pods, 2) }, undefined, '2 job'],
    [job(pods, 3), 2, '3 job'],
    [job([...pods, workload('b', { name: 'second' })], 3), undefined, '2 job'],
    [{ numNodes: 8, ...job(pods) }, 2, '2 --nodes'],
    [{ numNodes: 8, ...job(pods) }, undefined, '8 spec.numNodes'],
  ]) {
    const result = readiness({ ...two, ...more }, nodes);
    assert.deepEqual([Object.values(result.expected).join(' '), result.ready], [expected, expected[0] === '2']);
  }
  assert.throws(() => readiness(two), /spec.numNodes 0.*add --nodes N/);
  assert.throws(() => readiness({ ...two, ...job(pods) }), /owner states no size.*add --nodes N/);
});

test('a domain that is being deleted, or a job with no pod, is waited for whatever its size', () => {
  assert.deepEqual(reasons(readiness({ deleting: true, cliqueEntries: [entry('a')] })), ['- Deleting']);
  assert.deepEqual(reasons(readiness({ ...rack('x', ['a']), ...job([]) })), ['- JobEnded']);
});

test('with entries alone, it is ready exactly when enough distinct nodes are Ready and no entry is NotReady', () => {
  fc.assert(
    fc.property(entries('x', 'y'), count, fc.constantFrom('cliqueEntries', 'statusEntries'), (listed, asked, store) => {
      const { ready, missing } = readiness({ [store]: listed }, asked);
      const enough = new Set(listed.map(({ node }) => node)).size >= asked;
      assert.equal(ready, enough && listed.every((one) => one.ready));
      for (const one of listed) assert.ok(one.ready || missing.some(({ node }) => node === one.node));
    }),
  );
});

test("the controller's copy of the cliques changes nothing, however far it trails", () => {
  fc.assert(
    fc.property(entries('x', 'y'), entries('x', 'y', 'gone'), count, (cliqueEntries, statusEntries, asked) => {
      assert.deepEqual(readiness({ cliqueEntries, statusEntries }, asked), readiness({ cliqueEntries }, asked));
    }),
  );
});

test('a node with no clique counts and blocks like any other, unless a clique lists it', () => {
  const beside = (plain) => readiness({ cliqueEntries: [entry('a')], statusEntries: [{ ...plain, clique: '' }] }, 1);
  assert.equal(beside(entry('b')).readyNodes, 2);
  assert.equal(beside(entry('b', { ready: false })).ready, false);
  assert.equal(beside(entry('a', { ready: false })).ready, true);
  assert.equal(beside(entry('')).readyNodes, 1);
});

test('an entry counts only with a Ready pod behind it', () => {
  const ended = { reason: 'Error', message: 'exit code 137', since: null };
  for (const [more, reason] of [
    [{ ready: false, readySince: ago(1) }, 'PodNotReady'],
    [{ obstacle: ended }, 'Error'],
    [{ terminating: true }, 'Terminating'],
    [{ addresses: ['127.0.0.8'] }, 'StaleEntry'],
    [{ node: 'gone', terminating: true }, 'NoPod'],
    [{ dead: false }, 'PodNotReady'],
    [{ dead: true }, 'Dead'],
  ]) {
    assert.deepEqual(reasons(readiness(rack('x', ['a', 'b'], { spoil: { b: more } }), 2)), [`b ${reason}`]);
  }
});

test('a NotReady member is waited for until it is declared dead, and then only if nodes are lacking', () => {
  const withC = (more, numNodes) => {
    const parts = rack('x', ['a', 'b', 'c'], { broken: ['a c'], spoil: { c: more } });
    parts.cliqueEntries[2].ready = false;
    return readiness({ ...parts, numNodes }, undefined, { connected: true });
  };
  assert.deepEqual(reasons(withC({ ready: false }, 2)), ['c PodNotReady']);
  const { ready, excluded } = withC({ dead: true }, 2);
  assert.deepEqual([ready, excluded.map(({ node }) => node)], [true, ['c']]);
  assert.deepEqual(reasons(withC({ dead: true }, 3)), ['c Dead']);
});

test('--connected passes on Connected alone, and says at once if it never could', () => {
  const missing = (parts) => readiness(parts, 2, { connected: true }).missing.map(({ message }) => message);
  const nodes = ['a', 'b', 'c'];
  assert.deepEqual(missing(rack('x', nodes)), []);
  const broken = rack('x', nodes, { broken: ['a b', 'a c', 'c a'] });
  assert.deepEqual(missing(broken), ['a is not connected to b, c (RECOVERING)']);
  assert.equal(readiness(broken, 3).ready, true);
  assert.match(missing(rack('x', nodes, { spoil: { b: { report: undefined } } })).join(), /on b, .*no report/);
  assert.throws(() => missing({ ...broken, pods: undefined }), /--connected: .*you may not list pods.*reader role/);
});

test('a job that spans racks or has a node with no clique passes with a note, but not with --one-clique', () => {
  const near = rack('x', ['a', 'b']);
  for (const [clique, note, reason] of [
    ['y', 'no other node shares a clique with c', '- SeveralCliques'],
    ['', 'there is no clique on c', 'c NoClique'],
  ]) {
    const parts = {
      cliqueEntries: [...near.cliqueEntries, ...(clique ? [entry('c', { clique })] : [])],
      pods: [...near.pods, pod('c', { clique })],
    };
    const { ready, notes, cliques } = readiness(parts, 3, { connected: true });
    assert.deepEqual([ready, notes, cliques], [true, [note], clique ? 2 : 1]);
    assert.deepEqual(reasons(readiness(parts, 3, { oneClique: true })), [reason]);
  }
  assert.equal(readiness(near, 2, { oneClique: true }).ready, true);
  assert.deepEqual(reasons(readiness({ pods: [pod('a', { clique: '' })] }, 1, { oneClique: true })), ['- NoClique']);
});
