import assert from 'node:assert/strict';
import { test } from 'node:test';
import { faultsByNode, isHealthy, rank } from '../../../../src/domain/core/ranking.ts';
import { summarizeDomain } from '../../../../src/domain/core/summary.ts';
import { ago, cutOff, domain, fault, held, rack, vouching, workload } from '../cluster-facts.ts';

const NODES = ['a', 'b', 'c', 'd'];
const summary = (parts, more) => summarizeDomain(domain({ ...parts, ...more }));
const ranked = (domains, recorded, by) => rank({ domains, recorded, nodeCliques: new Map([['t1', 'r']]) }, by);
const blamed = (options) =>
  [...faultsByNode(summary(rack('x', NODES, options)))].map(([n, { reason }]) => `${n} ${reason}`);

test('a node that is cut off is blamed alone, and a single pair at both ends', () => {
  assert.deepEqual(blamed({ broken: cutOff('c', NODES) }), ['c Unconnected']);
  assert.deepEqual(blamed({ broken: ['d b'] }), ['b Unconnected', 'd Unconnected']);
  assert.deepEqual(blamed(), []);
});

test('a restart or a flap is remembered, and an ordinary start is not', () => {
  const past = (imexRestarts, ...reasons) => {
    const history = reasons.map((reason) => ({ at: ago(1200), reason, message: '' }));
    return blamed({ spoil: { a: { report: vouching({}, { imexRestarts, history }) } } });
  };
  assert.deepEqual(past(0, 'Joining', 'IMEXStarting', 'IMEXReady'), []);
  assert.deepEqual(past(0, 'IMEXReady', 'IMEXUnresponsive', 'IMEXReady'), ['a Flapped']);
  assert.deepEqual(past(1, 'IMEXStarting', 'IMEXReady'), ['a Restarted']);
});

test('trays and racks are judged across domains, the worst first', () => {
  const domains = [
    summary(rack('x', ['a', 'b']), { name: 'fine' }),
    summary(rack('x', ['a']), { name: 'short', workloads: [workload('a'), workload('b'), workload('new')] }),
    summary(rack('y', ['c', 'd', 'e'], { broken: cutOff('e', ['c', 'd']) }), { name: 'cut' }),
    summary(rack('z', ['f']), { name: 'lone' }),
    summary({ pods: [], workloads: [] }, { name: 'idle' }),
  ];
  assert.deepEqual(domains.map(isHealthy), [true, false, false, true, true]);
  const rows = (by) => ranked(domains, [], by).map(({ name, state }) => `${name} ${state}`);
  assert.deepEqual(rows('node').slice(0, 4), ['b NotReady', 'new NotReady', 'e Degraded', 'a Ready']);
  assert.deepEqual(rows('clique'), [' NotReady', 'x NotReady', 'y Degraded', 'z Ready']);
  assert.deepEqual(ranked(domains, [], 'node')[0], {
    name: 'b',
    state: 'NotReady',
    nodes: ['b'],
    cliques: ['x'],
    domains: ['default/fine', 'default/short'],
    faults: [{ node: 'b', domain: 'default/short', state: 'NotReady', reason: 'NoPod', count: 1, lastSeen: null }],
  });
});

test('a held node counts as the other end of its broken link does', () => {
  const faults = (broken) => [...faultsByNode(summary(held(rack('x', NODES, { broken }), 'd'))).keys()];
  assert.deepEqual(faults(['d b']), ['b', 'd']);
  assert.deepEqual(faults(cutOff('a', NODES)), ['a']);
});

test('the record ranks trays across jobs that are gone, by their culprits and not by their witnesses', () => {
  const recorded = [
    ...['t2', 't3', 't4'].map((witness) => fault(witness, 'PeerUnconnected', { culprit: 't1', domain: 'a/one' })),
    fault('t1', 'IMEXExited', { domain: 'b/two', count: 2 }),
    fault('t5', 'IMEXExited', { domain: 'b/two', count: 3 }),
    fault('t0', 'PeerUnconnected', { culprit: null, peers: ['t6'] }),
  ];
  const live = summary(rack('x', ['t7', 't8'], { spoil: { t7: { ready: false } } }));
  const rows = ranked([live], recorded, 'node').map(
    ({ name, faults }) => `${name} ${faults.map(({ count }) => count)}`,
  );
  assert.deepEqual(rows, ['t7 1', 't1 1,2', 't5 3', 't0 1', 't6 1', 't8 ']);
  assert.deepEqual(ranked([], recorded, 'clique').find(({ name }) => name === 'r').nodes, ['t1']);
  assert.equal(isHealthy(summary({ pods: [], workloads: [], faults: recorded })), false);
});
