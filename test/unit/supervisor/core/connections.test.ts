import assert from 'node:assert/strict';
import { test } from 'node:test';
import { describeGivenUp, linkTo } from '../../../../src/supervisor/core/connections.ts';
import { ready, READY } from './transcript.ts';

const connected = () => ready(0, { row: { 1: 'CONNECTED', 2: 'CONNECTED' } }).until(20_000);

test('IMEX is asked soon after its start, often while a link is down, and seldom once all are up', () => {
  const t = ready(0, { row: { 1: 'NEVER_CONNECTED' } }).until(12_000);
  t.row = { 1: 'CONNECTED' };
  assert.deepEqual(t.until(45_000).reads, [
    125,
    375,
    875,
    ...[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 28, 43].map((s) => s * 1000 + 875),
  ]);
});

test('a link that is on its way up is no news for ten seconds, and a mismatch is at once', () => {
  const t = ready(0, { row: { 1: 'NEVER_CONNECTED' } });
  t.row = { 1: 'RECOVERING' };
  assert.deepEqual([t.until(10_000).links, t.until(11_000).links], [[null], ['RECOVERING']]);
  assert.deepEqual(ready(0, { row: { 1: 'VERSION_MISMATCH' } }).links, ['VERSION_MISMATCH']);
});

test("a link that breaks later is unknown at once, and broken when it has outlasted a peer's SIGUSR1", () => {
  const [broken, restarted] = [connected(), connected()];
  broken.row = restarted.row = { 1: 'RECOVERING' };
  assert.deepEqual([broken.until(30_200).links, broken.until(34_000).links], [[null], ['RECOVERING']]);
  restarted.until(33_000).row = { 1: 'CONNECTED' };
  assert.deepEqual([restarted.until(33_800).links, restarted.until(34_000).links], [[null], ['CONNECTED']]);
});

test('the links that our own SIGUSR1 restarts have ten seconds to come back', () => {
  const t = connected().until(29_000);
  t.row = { 1: 'RECOVERING' };
  t.emit({ kind: 'certificates-changed' });
  assert.deepEqual([t.until(39_000).links, t.until(45_000).links], [[null], ['RECOVERING']]);
});

test('the last answer is passed on as it was given, with both directions and who else has lost the peer', () => {
  const peerRows = { 1: { 0: 'RECOVERING', 2: 'INVALID' } };
  const t = ready(0, { row: { 1: 'CONNECTED', 2: 'NEVER_CONNECTED' }, peerRows }).place({ 1: 'A', 2: 'B' });
  const { layout, child } = t.until(3000).state;
  assert.deepEqual(
    layout.peers.map((peer) => linkTo(peer, child.connections).latest),
    [
      { outbound: 'CONNECTED', inbound: 'RECOVERING', lostBy: [] },
      { outbound: 'NEVER_CONNECTED', inbound: null, lostBy: [1] },
    ],
  );
});

test('a peer that turns Ready costs a query only if its link is not known to be up', () => {
  for (const [word, reads] of [
    ['CONNECTED', []],
    ['NEVER_CONNECTED', [21_125]],
  ]) {
    const t = ready(0, { row: { 1: word } })
      .place({ 1: 'A!' })
      .until(21_000);
    t.reads = [];
    assert.deepEqual(t.place({ 1: 'A' }).until(21_200).reads, reads);
  }
});

test('commands that keep wanting a fresh matrix cause four queries a second', () => {
  const t = Object.assign(connected(), { reads: [] });
  for (let time = 20_000; time < 20_990; time += 10) t.until(time).emit({ kind: 'matrix-wanted' });
  assert.deepEqual(t.reads, [20_000, 20_250, 20_500, 20_750]);
});

test('an own row that is missing says nothing of the peers', () => {
  const t = Object.assign(connected(), { row: undefined });
  t.until(31_000).emit({ kind: 'connections-read', id: t.reads.at(-1), answer: { matrix: { rows: [] } } });
  assert.deepEqual(t.links, [null]);
  assert.match(t.state.child.connections.unknown, /could not reach this node's IMEX/);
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
  assert.match(describeGivenUp([{ node: 'n', address: 'A', connection: 'CONNECTED', inbound: lasting[0] }]), /VERSION/);
});
