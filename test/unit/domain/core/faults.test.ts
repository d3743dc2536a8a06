import assert from 'node:assert/strict';
import { test } from 'node:test';
import { faultsOf, groupFaults, isHealthy } from '../../../../src/domain/core/faults.ts';
import { summarizeDomain } from '../../../../src/domain/core/summary.ts';
import { ago, cutOff, domain, rack, vouching, workload } from '../cluster-facts.ts';

const NODES = ['a', 'b', 'c', 'd'];
const summary = (parts, more) => summarizeDomain(domain({ ...parts, ...more }));
const blamed = (options) =>
  [...faultsOf(summary(rack('x', NODES, options)))].map(([n, { reason }]) => `${n} ${reason}`);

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
  const rows = (by) => groupFaults(domains, by).map(({ name, state }) => `${name} ${state}`);
  assert.deepEqual(rows('node').slice(0, 4), ['b NotReady', 'new NotReady', 'e Degraded', 'a Ready']);
  assert.deepEqual(rows('clique'), [' NotReady', 'x NotReady', 'y Degraded', 'z Ready']);
  assert.deepEqual(groupFaults(domains, 'node')[0], {
    name: 'b',
    state: 'NotReady',
    nodes: ['b'],
    cliques: ['x'],
    domains: ['default/fine', 'default/short'],
    faults: [{ node: 'b', domain: 'default/short', state: 'NotReady', reason: 'NoPod' }],
  });
});
