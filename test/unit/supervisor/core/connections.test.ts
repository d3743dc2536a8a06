import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { describeGivenUp, readOwnRow } from '../../../../src/supervisor/core/connections.ts';
import { ready, READY } from './transcript.ts';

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

test('an own row that is UNAVAILABLE says nothing of the peers, and INVALID in one that is READY does', () => {
  assert.match(
    readOwnRow(output({ 1: { ...row('INVALID', 'INVALID'), status: 'UNAVAILABLE' } }), 1).why,
    /UNAVAILABLE/,
  );
  assert.deepEqual(wordsOf(output({ 1: { ...row('INVALID'), status: 'READY' } })), { 0: 'INVALID' });
});

const connected = () => ready(0, { row: { 1: 'CONNECTED', 2: 'CONNECTED' } }).until(20_000);

test('IMEX is asked soon after its start, often while a link is down, and seldom once all are up', () => {
  const t = ready(0, { row: { 1: 'NEVER_CONNECTED' } }).until(12_000);
  t.row = { 1: 'CONNECTED' };
  assert.deepEqual(t.until(45_000).reads, [125, 375, 875, 1875, 3875, 6875, 9875, 12_875, 27_875, 42_875]);
});

test('a link that is on its way up is no news for ten seconds, and a mismatch is at once', () => {
  const t = ready(0, { row: { 1: 'NEVER_CONNECTED' } });
  t.row = { 1: 'RECOVERING' };
  assert.deepEqual([t.until(10_000).links, t.until(10_200).links], [[null], ['RECOVERING']]);
  assert.deepEqual(ready(0, { row: { 1: 'VERSION_MISMATCH' } }).links, ['VERSION_MISMATCH']);
});

test('a link that breaks later counts as soon as it is seen', () => {
  const t = connected();
  t.row = { 1: 'RECOVERING' };
  assert.deepEqual(t.until(30_200).links, ['RECOVERING']);
});

test('a word counts only for an address that IMEX has been told', () => {
  const t = connected().place({ 1: 'B' });
  assert.deepEqual([t.links, t.until(20_200).links], [[null], ['CONNECTED']]);
  // The window is closed, so IMEX is still connected to B.
  assert.deepEqual(t.place({ 1: 'C', 2: 'D' }).until(25_000).links, [null, null]);
  assert.deepEqual(t.until(25_200).links, ['CONNECTED', 'CONNECTED']);
});

test('an answer to a question from before the signal is not about the new address', () => {
  const t = connected();
  t.row = undefined;
  const asked = t.until(31_000).reads.at(-1);
  t.place({ 1: 'B' })
    .until(32_000)
    .emit(t.rowEvent(asked, { 1: 'CONNECTED' }));
  assert.deepEqual([t.links, t.until(32_300).reads.at(-1)], [[null], 32_250]);
});

test('a peer that turns NotReady is vouched for only after IMEX has been asked again', () => {
  const t = connected().place({ 1: 'A!' });
  assert.deepEqual([t.links, t.until(20_200).links], [[null], ['CONNECTED']]);
});

test('silence of either query takes CONNECTED away, and mends nothing', () => {
  for (const silence of [{ row: 'it hangs' }, { reply: { kind: 'timeout' } }]) {
    const t = ready(0, { row: { 1: 'CONNECTED', 2: 'RECOVERING' } })
      .place({ 1: 'A', 2: 'B' })
      .until(20_000);
    assert.deepEqual(t.links, ['CONNECTED', 'RECOVERING']);
    assert.deepEqual(Object.assign(t, silence).until(600_000).links, [null, 'RECOVERING']);
    Object.assign(t, { reply: READY, row: { 1: 'CONNECTED', 2: 'CONNECTED' } });
    assert.deepEqual(t.until(605_000).links, ['CONNECTED', 'CONNECTED']);
  }
});

test('a new IMEX inherits no word', () => {
  const t = connected();
  t.row = undefined;
  t.emit({ kind: 'exited', how: 'exited' });
  assert.deepEqual([t.until(30_000).health.ready, t.links], [true, [null]]);
});

test('IMEX has given up only on a mismatch or an authentication error', () => {
  const givenUp = (connection) => describeGivenUp([{ node: 'n', address: 'A', connection }]) !== undefined;
  const lasting = ['VERSION_MISMATCH', 'NODE_MAP_MISMATCH', 'AUTHENTICATION_ERROR', 'AUTH_FAILED'];
  const passing = [null, 'CONNECTED', 'NEVER_CONNECTED', 'RECOVERING', 'INVALID', 'AUTHENTICATING', 'DISCONNECTED'];
  assert.deepEqual([...lasting, ...passing].filter(givenUp), lasting);
});
