import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { ConnectionSieve, readConnections } from '../../../../src/core/supervision/connections.ts';
import { layoutByAddresses, layoutByNames } from '../../../../src/core/model/layout.ts';

const member = (index, host) => ({ index, node: `n${index}`, address: `10.0.0.${host}`, ready: true });
const LAYOUT = layoutByNames(member(1, 1), [member(0, 9), member(2, 5)], ['a', 'b', 'c', 'd']);
const row = (...states) => ({ version: '580.1', connections: { ...states.map((status) => ({ status })) } });
const output = (nodes) => JSON.stringify({ nodes, status: 'DEGRADED' });
const statesOf = (text, layout = LAYOUT) => Object.fromEntries(readConnections(text, layout).states);

test('only the own row counts, and in it the filled slots, whatever is printed around it', () => {
  const nodes = { 0: row('INVALID', 'INVALID', 'INVALID'), 1: row('CONNECTED', 'x', 'NEW_STATE', 'NEVER_CONNECTED') };
  assert.deepEqual(statesOf(`Connecting...\n${output(nodes)}\nDone\n`), {
    '0 10.0.0.9': 'CONNECTED',
    '2 10.0.0.5': 'NEW_STATE',
  });
});

test('by addresses, IMEX numbers the members by their line and not by their index', () => {
  const layout = layoutByAddresses(member(0, 9), [member(1, 1)]);
  assert.deepEqual(statesOf(output({ 1: row('RECOVERING', 'CONNECTED') }), layout), { '0 10.0.0.1': 'RECOVERING' });
});

test('a peer that IMEX leaves out is not called broken, and a state that is no word is not passed on', () => {
  const { states } = readConnections(output({ 1: row('\u001b[2J') }), LAYOUT);
  assert.deepEqual([...states.values()], ['UNKNOWN', 'UNKNOWN']);
  assert.equal(new ConnectionSieve().sift(states, 0).size, 0);
});

test('a peer counts as never connected after ten seconds, and as anything else at once', () => {
  const sieve = new ConnectionSieve();
  const known = (states, now) => [...sieve.sift(new Map(Object.entries(states)), now).keys()];
  assert.deepEqual(known({ a: 'NEVER_CONNECTED', b: 'RECOVERING' }, 0), ['b']);
  assert.deepEqual(known({ a: 'NEVER_CONNECTED', c: 'NEVER_CONNECTED' }, 9000), []);
  assert.deepEqual(known({ a: 'NEVER_CONNECTED', c: 'NEVER_CONNECTED' }, 10_000), ['a']);
});

test('output without an own row is no answer', () => {
  const rows = [{}, { 1: null }, { 1: {} }, { 1: { connections: 'none' } }].map(output);
  for (const text of ['', 'error', '{"nodes":', '{}', 'null', ...rows]) {
    assert.equal(readConnections(text, LAYOUT), undefined, text);
  }
});

test('no value in any place makes it throw, or pass on more than a word', () => {
  const places = (value) => [value, { version: value, connections: { 0: value, 2: { status: value } } }];
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      for (const own of places(value)) {
        const { version = '1', states = new Map() } = readConnections(output({ 1: own }), LAYOUT) ?? {};
        for (const word of [version, ...states.values()]) assert.match(word, /^[\w.+-]{1,40}$/);
      }
    }),
  );
});
