import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { domainGate } from '../../../../src/domain/core/domain-gate.ts';
import { expectedCount } from '../../../../src/domain/core/gate.ts';
import { InputError } from '../../../../src/text/input-error.ts';
import { ago, domain, entry, rack, report } from '../cluster-facts.ts';

const entries = (...cliques) =>
  fc.array(
    fc
      .tuple(fc.constantFrom('a', 'b', 'c', 'd'), fc.constantFrom(...cliques), fc.nat(4))
      .map(([node, clique, luck]) => entry(node, { clique, ready: luck > 0 })),
    { maxLength: 6 },
  );
const gateOf = (facts, nodes) => domainGate(facts, { nodes, connected: false });
const count = fc.integer({ min: 1, max: 4 });

test('the expected count names its source, and --nodes comes first', () => {
  const job = { kind: 'domain', name: 'job', numNodes: 4 };
  assert.deepEqual(expectedCount(2, job), { count: 2, source: '--nodes' });
  assert.deepEqual(expectedCount(undefined, job), { count: 4, source: 'spec.numNodes' });
  assert.deepEqual(expectedCount(undefined, { kind: 'daemonset', usable: 3 }), { count: 3, source: 'usable nodes' });
  for (const asked of [undefined, 0, -1]) {
    assert.deepEqual(expectedCount(asked, { kind: 'daemonset', usable: 0 }), { count: 1, source: 'minimum' });
  }
  assert.throws(() => expectedCount(undefined, { ...job, numNodes: 0 }), InputError);
});

test('the gate is open exactly when enough distinct nodes are Ready and no entry is NotReady', () => {
  fc.assert(
    fc.property(entries('x', 'y'), count, fc.constantFrom('cliqueEntries', 'statusEntries'), (listed, asked, store) => {
      const gate = gateOf(domain({ [store]: listed }), asked);
      const enough = new Set(listed.map(({ node }) => node)).size >= asked;
      assert.equal(gate.open, enough && listed.every(({ ready }) => ready));
      assert.equal(gate.missing.length === 0, gate.open);
      for (const { node, ready } of listed) assert.ok(ready || gate.missing.some((finding) => finding.node === node));
    }),
    { numRuns: 1000 },
  );
});

test("the controller's copy of the cliques changes nothing, however far it trails", () => {
  fc.assert(
    fc.property(entries('x', 'y'), entries('x', 'y', 'gone'), count, (cliqueEntries, statusEntries, asked) => {
      assert.deepEqual(
        gateOf(domain({ cliqueEntries, statusEntries }), asked),
        gateOf(domain({ cliqueEntries }), asked),
      );
    }),
  );
});

test('a node with no clique counts and blocks like any other, unless a clique lists it', () => {
  const gate = (plain) => gateOf(domain({ cliqueEntries: [entry('a')], statusEntries: [{ ...plain, clique: '' }] }), 1);
  assert.equal(gate(entry('b')).readyNodes, 2);
  assert.equal(gate(entry('b', { ready: false })).open, false);
  assert.equal(gate(entry('a', { ready: false })).open, true);
  assert.equal(gate(entry('')).readyNodes, 1);
});

test('a domain that is absent or being deleted is waited for, whatever its size', () => {
  assert.equal(gateOf(undefined, undefined).missing[0].reason, 'NotFound');
  const deleting = domain({ deleting: true, cliqueEntries: [entry('a')] });
  for (const asked of [undefined, 1]) assert.equal(gateOf(deleting, asked).open, false);
});

test('an entry counts only with somebody behind it, which a short spell of unreadiness does not disprove', () => {
  const ended = { reason: 'Error', message: 'exit code 137', since: null };
  for (const [more, reason] of [
    [{}, undefined],
    [{ ready: false, readySince: ago(10) }, undefined],
    [{ ready: false, readySince: ago(300), startedAt: ago(3) }, 'PodNotReady'],
    [{ ready: false, readySince: ago(2), startedAt: ago(3) }, 'PodNotReady'],
    [{ ready: false, readySince: ago(300), report: report('IMEXReady', { since: ago(3) }) }, undefined],
    [{ ready: false, readySince: ago(13) }, 'PodNotReady'],
    [{ ready: false, readySince: ago(-600) }, 'PodNotReady'],
    [{ ready: false }, 'PodNotReady'],
    [{ ready: false, readySince: ago(1), obstacle: ended }, 'Error'],
    [{ obstacle: ended }, 'Error'],
    [{ terminating: true }, 'Terminating'],
    [{ addresses: ['127.0.0.8'] }, 'StaleEntry'],
    [{ node: 'gone', terminating: true }, 'NoPod'],
    [{ dead: false, readySince: ago(1) }, 'PodNotReady'],
    [{ dead: true, readySince: ago(1) }, 'Dead'],
  ]) {
    const facts = domain(rack('x', ['a', 'b'], { spoil: { b: more } }));
    const [both, one] = [gateOf(facts, 2), gateOf(facts, 1)];
    assert.deepEqual([both.open, both.missing[0]?.reason], [!reason, reason], JSON.stringify(more));
    assert.deepEqual([one.open, one.excluded[0]?.reason], [true, reason]);
  }
});

test('a NotReady member holds the gate until it is declared dead, and then only if nodes are lacking', () => {
  const gate = (more, nodes) => {
    const parts = rack('x', ['a', 'b', 'c'], { broken: ['a c'], spoil: { c: more } });
    parts.cliqueEntries[2].ready = false;
    return domainGate(domain(parts), { nodes, connected: true });
  };
  assert.equal(gate({ ready: false }, 2).open, false);
  assert.equal(gate({ dead: true }, 2).open, true);
  assert.equal(gate({ dead: true, terminating: true }, 2).open, true);
  assert.equal(gate({ dead: true }, 3).missing[0].reason, 'Dead');
});

test('--connected opens on Connected alone, and names the pairs or what it could not see', () => {
  const missing = (parts) =>
    domainGate(domain(parts), { nodes: 2, connected: true }).missing.map(({ node, message }) => `${node}: ${message}`);
  const nodes = ['a', 'b', 'c'];
  assert.deepEqual(missing(rack('x', nodes)), []);
  assert.deepEqual(missing(rack('x', nodes, { broken: ['a b', 'a c', 'c a'] })), [
    'a: not connected (RECOVERING) to b, c',
    'c: not connected (RECOVERING) to a',
  ]);
  assert.match(missing(rack('x', nodes, { spoil: { b: { report: undefined } } })).join(), /^b: .*no report/);
  assert.match(
    missing(rack('x', nodes, { spoil: { b: { ready: false } } })).join(),
    /^b: nobody is behind its Ready entry/,
  );
  assert.match(missing({ ...rack('x', nodes), pods: undefined }).join(), /^null: .*you may not list pods/);
  assert.equal(gateOf(domain(rack('x', nodes, { broken: ['a b'] })), 3).open, true);
});
