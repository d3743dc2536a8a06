import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EventQueue, Notices } from '../../../../src/cluster/core/events.ts';

const view = (reason, more) => ({ reason, message: reason, ready: reason === 'IMEXReady', peers: [], ...more });
const withPeer = (connection, address = '10.0.0.2') =>
  view('IMEXReady', { peers: [{ node: 'b', address, connection }] });

/** The views come a minute apart. */
function told(views) {
  const notices = new Notices();
  return views.flatMap((next, minute) =>
    notices.after(next, minute * 60_000).map(({ type, reason }) => `${minute} ${type} ${reason}`),
  );
}

test('a life without a fault has no Event', () => {
  const life = ['Joining', 'WaitingForPeers', 'IMEXStarting', 'IMEXReady', 'IMEXReady', 'ShuttingDown'];
  assert.deepEqual(told(life.map((reason) => view(reason))), []);
});

test('a fault, a restart of a ready IMEX and each recovery are told once', () => {
  const life = ['IMEXExited', 'IMEXExited', 'IMEXStarting', 'IMEXReady', 'IMEXStarting', 'IMEXReady'];
  assert.deepEqual(told(life.map((reason) => view(reason))), [
    '0 Warning IMEXExited',
    '3 Normal IMEXReady',
    '4 Warning IMEXStarting',
    '5 Normal IMEXReady',
  ]);
});

test('a foreign IMEX is told once', () => {
  const blocked = view('IMEXStarting', { foreignImex: true });
  assert.deepEqual(told([view('Joining'), blocked, blocked]), ['1 Warning ForeignIMEX']);
});

test('a new peer has time to connect, and one that takes its place has its own', () => {
  const waiting = withPeer('NEVER_CONNECTED');
  assert.deepEqual(told([waiting, waiting, withPeer('CONNECTED')]), []);
  assert.deepEqual(told([waiting, waiting, waiting, waiting, waiting]), ['3 Warning PeerUnconnected']);
  assert.deepEqual(told([waiting, waiting, waiting, withPeer('NEVER_CONNECTED', '10.0.0.3')]), []);
});

test('a broken connection is told at once, and not again after a time of not knowing', () => {
  const states = ['CONNECTED', 'RECOVERING', null, 'RECOVERING', 'CONNECTED', 'CONNECTED'];
  assert.deepEqual(told(states.map((state) => withPeer(state))), [
    '1 Warning PeerUnconnected',
    '4 Normal PeerConnected',
  ]);
});

const notice = (message) => ({ type: 'Warning', reason: 'IMEXExited', message });

function drain(queue, now) {
  const written = [];
  for (let series; (series = queue.next(now)); queue.wrote(series, series.count, now)) written.push({ ...series });
  return written;
}

test('a fault each second for an hour is one Event, with 130 writes and the whole count', () => {
  const queue = new EventQueue();
  const writes = [];
  for (let now = 0; now <= 3_600_000; now += 1000) {
    queue.add(notice('again'), now);
    writes.push(...drain(queue, now));
  }
  assert.equal(writes.length, 130);
  assert.equal(new Set(writes.map(({ id }) => id)).size, 1);
  const { count, firstAt, lastAt } = writes.at(-1);
  assert.deepEqual([count, firstAt, lastAt], [3601, 0, 3_600_000]);
});

test('a long quiet saves up no more than ten writes, and the queue keeps the newest 64', () => {
  const queue = new EventQueue();
  for (let number = 0; number < 100; number++) queue.add(notice(`${number}`), 5);
  assert.equal(new Set(queue.unwritten.map(({ id }) => id)).size, 64);
  assert.equal(queue.unwritten.at(-1).message, '99');
  assert.deepEqual(
    [0, 29_999, 30_000, 86_400_000].map((now) => drain(queue, now).length),
    [10, 0, 1, 10],
  );
});

test('a repeat during a write is written later', () => {
  const queue = new EventQueue();
  queue.add(notice('x'), 0);
  const series = queue.next(0);
  queue.add(notice('x'), 1);
  queue.wrote(series, 1, 2);
  assert.deepEqual(
    drain(queue, 3).map(({ count }) => count),
    [2],
  );
});
