import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { domainGate } from '../../../../src/cli/wait/domain-gate.ts';
import { expectedCount } from '../../../../src/cli/wait/gate.ts';
import { InputError } from '../../../../src/text/input-error.ts';
import { domain, entry } from '../cluster-facts.ts';

const entries = (...cliques) =>
  fc.array(
    fc
      .tuple(fc.constantFrom('a', 'b', 'c', 'd'), fc.constantFrom(...cliques), fc.nat(4))
      .map(([node, clique, luck]) => entry(node, { clique, ready: luck > 0 })),
    { maxLength: 6 },
  );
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
      const gate = domainGate(domain({ [store]: listed }), asked);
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
        domainGate(domain({ cliqueEntries, statusEntries }), asked),
        domainGate(domain({ cliqueEntries }), asked),
      );
    }),
  );
});

test('a node with no clique counts and blocks like any other, unless a clique lists it', () => {
  const gate = (plain) =>
    domainGate(domain({ cliqueEntries: [entry('a')], statusEntries: [{ ...plain, clique: '' }] }), 1);
  assert.equal(gate(entry('b')).readyNodes, 2);
  assert.equal(gate(entry('b', { ready: false })).open, false);
  assert.equal(gate(entry('a', { ready: false })).open, true);
  assert.equal(gate(entry('')).readyNodes, 1);
});

test('a domain that is absent or being deleted is waited for, whatever its size', () => {
  assert.equal(domainGate(undefined, undefined).missing[0].reason, 'NotFound');
  const deleting = domain({ deleting: true, cliqueEntries: [entry('a')] });
  for (const asked of [undefined, 1]) assert.equal(domainGate(deleting, asked).open, false);
});
