import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectivityOf } from '../../../../src/domain/core/connectivity.ts';
import { membersOf } from '../../../../src/domain/core/members.ts';
import { fc } from '../../../property/runs.ts';
import { ago, domain, entry, pod, rack, report, vouching } from '../cluster-facts.ts';

const judge = (parts) => {
  const facts = domain(parts);
  return connectivityOf(membersOf(facts).members, facts.whyNoPods);
};
/** Of a pair whose `b` vouches for `a`, and whose `a` has this pod. */
const withA = (more) => judge(rack('x', ['a', 'b'], { spoil: { a: more } }));
const said = ({ state, reason }) => `${state}${reason ? `: ${reason}` : ''}`;
const TO_B = { b: 'CONNECTED' };

test('a domain is Connected exactly when all have vouched for all, and Broken when anyone says otherwise', () => {
  const nodes = ['a', 'b', 'c'];
  const word = fc.constantFrom('CONNECTED', 'CONNECTED', 'CONNECTED', 'CONNECTED', 'RECOVERING', undefined);
  fc.assert(
    fc.property(fc.array(word, { minLength: 6, maxLength: 6 }), (words) => {
      const pods = nodes.map((node, at) => {
        const links = nodes.filter((peer) => peer !== node).map((peer, nth) => [peer, words[at * 2 + nth]]);
        return pod(node, { report: vouching(Object.fromEntries(links.filter(([, status]) => status))) });
      });
      const { state, broken, evidence } = judge({ cliqueEntries: nodes.map((node) => entry(node)), pods });
      assert.equal(
        state,
        words.includes('RECOVERING') ? 'Broken' : words.includes(undefined) ? 'Unknown' : 'Connected',
      );
      const times = (status) => words.filter((one) => one === status).length;
      assert.equal(broken.length, times('RECOVERING'));
      assert.equal(
        [...evidence.values()].reduce((sum, { connected }) => sum + connected, 0),
        times('CONNECTED'),
      );
    }),
  );
});

test('what is no evidence gives Unknown, with the node and the reason', () => {
  const elsewhere = [{ node: 'b', address: '127.0.0.8', status: 'RECOVERING' }];
  for (const [more, reason] of [
    [{ report: undefined }, /no report.*Go daemon/],
    [{ report: report('IMEXReady') }, /does not say to whom/],
    [{ report: vouching({}) }, /not yet confirmed a connection to b/],
    [{ report: vouching(TO_B, { connectionsUnknown: 'the query hangs' }) }, /the query hangs/],
    [{ report: vouching({}, { connected: elsewhere }) }, /not yet confirmed/],
    [{ report: vouching({}, { unconnected: elsewhere }) }, /not yet confirmed/],
    [{ report: vouching(TO_B, { reason: 'IMEXStarting' }) }, /older than the entry/],
    [
      { report: vouching(TO_B, { imexStartedAt: ago(60) }), startedAt: ago(30), restarts: 1 },
      /older than .* the container/,
    ],
    [{ report: vouching(TO_B, { containerRestarts: 1 }), restarts: 2 }, /older than .* the container/],
    [{ ready: false, readySince: ago(1) }, /no Ready pod is behind/],
    [{ terminating: true }, /no Ready pod is behind/],
    [{ obstacle: { reason: 'Error', message: '', since: null } }, /no Ready pod is behind/],
    [{ addresses: ['127.0.0.8'] }, /no Ready pod is behind/],
    [{ node: 'another' }, /no Ready pod is behind/],
  ]) {
    const line = said(withA(more));
    assert.match(line, /^Unknown: on a, /, JSON.stringify(more));
    assert.match(line, reason);
  }
  assert.equal(said(judge({ cliqueEntries: [entry('a')] })), 'Unknown: you may not list pods');
  assert.equal(said(judge({ cliqueEntries: [], pods: [] })), 'Unknown: there is no living member');
});

test("an unready pod's report never vouches, and a Ready pod's does whatever the clocks say", () => {
  const time = fc.integer({ min: -100_000, max: 100_000 }).map(ago);
  fc.assert(
    fc.property(fc.boolean(), fc.nat(2), time, time, time, (ready, restarts, since, imexStartedAt, startedAt) => {
      const written = vouching(TO_B, { since, imexStartedAt, containerRestarts: restarts });
      const { state } = withA({ report: written, ready, restarts, startedAt, readySince: startedAt });
      assert.equal(state, ready ? 'Connected' : 'Unknown');
    }),
  );
});

test('an address counts in any spelling, and a report of the running container counts', () => {
  const { cliqueEntries, pods } = rack('x', ['a', 'b'], {
    spoil: {
      a: { report: vouching({}, { connected: [{ node: 'b', address: 'FD00:0::1' }], imexStartedAt: ago(29) }) },
      b: { addresses: ['fd00::1'] },
    },
  });
  cliqueEntries[1].address = 'fd00::0001';
  Object.assign(pods[0], { startedAt: ago(30), restarts: 1 });
  assert.equal(judge({ cliqueEntries, pods }).state, 'Connected');
});

test('the word of one end breaks a link, keeps its direction, and stands while the query hangs', () => {
  const mismatch = { b: 'VERSION_MISMATCH' };
  for (const written of [
    vouching(mismatch),
    vouching(mismatch, { connectionsUnknown: 'the query hangs' }),
    report('IMEXReady', { unconnected: [{ node: 'b', status: 'VERSION_MISMATCH' }] }),
  ]) {
    const { state, broken } = withA({ report: written });
    assert.deepEqual([state, broken], ['Broken', [{ clique: 'x', from: 'a', to: 'b', status: 'VERSION_MISMATCH' }]]);
  }
});

test("the dead, other cliques and nodes with no fabric are nobody's peers", () => {
  const near = rack('x', ['a', 'b', 'c'], { broken: ['a c', 'c b'], spoil: { c: { dead: true } } });
  const { state, evidence } = judge({
    cliqueEntries: [...near.cliqueEntries, entry('far', { clique: 'y' })],
    statusEntries: [entry('p', { clique: '' }), entry('q', { clique: '' })],
    pods: [...near.pods, pod('far'), pod('p'), pod('q')],
  });
  assert.equal(state, 'Connected');
  assert.deepEqual(
    [...evidence].map(([member, { connected, expected }]) => `${member.entry.node} ${connected}/${expected}`),
    ['p 0/0', 'q 0/0', 'a 1/1', 'b 1/1', 'far 0/0'],
  );
});
