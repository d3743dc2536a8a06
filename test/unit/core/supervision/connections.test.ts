import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { readOwnRow } from '../../../../src/core/supervision/connections.ts';

const row = (...states) => ({ version: '580.1', connections: { ...states.map((status) => ({ status })) } });
const output = (nodes) => JSON.stringify({ nodes, status: 'DEGRADED' });
const wordsOf = (text) => Object.fromEntries(readOwnRow(text, 1).words);

test('only the own row counts, whatever is printed around it', () => {
  const nodes = { 0: row('INVALID', 'INVALID'), 1: row('CONNECTED', 'NEW_STATE') };
  assert.deepEqual(wordsOf(`Connecting...\n${output(nodes)}\nDone\n`), { 0: 'CONNECTED', 1: 'NEW_STATE' });
});

test('a state that is no word is not passed on', () => {
  assert.deepEqual(wordsOf(output({ 1: row('\u001b[2J') })), {});
});

test('output without an own row is no answer', () => {
  const rows = [{}, { 1: null }, { 1: {} }, { 1: { connections: 'none' } }].map(output);
  for (const text of ['', 'error', '{"nodes":', '{}', 'null', ...rows])
    assert.equal(readOwnRow(text, 1), undefined, text);
});

test('no value in any place makes it throw, or pass on more than a word', () => {
  const places = (value) => [value, { version: value, connections: { 0: value, 2: { status: value } } }];
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      for (const own of places(value)) {
        const { version = '1', words = new Map() } = readOwnRow(output({ 1: own }), 1) ?? {};
        for (const word of [version, ...words.values()]) assert.match(word, /^[\w.+-]{1,40}$/);
      }
    }),
  );
});
