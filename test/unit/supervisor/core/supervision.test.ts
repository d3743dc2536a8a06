import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ready, READY, Transcript } from './transcript.ts';

test('changes inside the window cost one signal, when it ends', () => {
  const t = ready().place({ 1: 'A', 2: 'B' }).until(2000).place({ 1: 'C', 2: 'B' });
  assert.equal(t.place({ 1: 'C', 2: 'B', 3: 'D' }).skipped, 'merged');
  t.until(60_000);
  assert.deepEqual(t.taken(), ['1000 signal addition', '6050 signal replacement']);
});

test('a peer that comes and goes inside the window costs no signal, and one that goes and comes back does', () => {
  const t = ready().place({ 1: 'B' }).place({ 1: 'B', 2: 'C' }).place({ 1: 'B' }).until(20_000);
  assert.deepEqual(t.taken(), ['1000 signal replacement']);
  assert.equal(t.place().skipped, 'removal');
  assert.deepEqual(t.place({ 1: 'B' }).taken(), ['20000 signal addition']);
});

test('a child that is starting is signalled only once it has answered', () => {
  const t = new Transcript();
  t.reply = { kind: 'failure', detail: 'closed' };
  t.place().place({ 1: 'A' }).until(3000);
  assert.deepEqual([t.taken(), t.health.reason], [['0 spawn'], 'IMEXStarting']);
  t.reply = { kind: 'answer', state: 'WAITING_FOR_RECOVERY' };
  assert.match(String(t.until(4000).taken()), /^3\d+(\.\d+)? signal addition$/);
  assert.deepEqual([t.health.reason, t.health.serving], ['IMEXNotReady', false]);
});

test('the window of a child that was stopped with a signal pending runs from when it goes on', () => {
  const t = ready();
  t.reply = undefined;
  t.place({ 1: 'B' }).emit({ kind: 'run-state', stopped: true });
  t.place({ 1: 'C' }).until(30_000);
  assert.equal(t.health.reason, 'IMEXStopped');
  t.reply = { kind: 'answer', state: 'READY' };
  t.emit({ kind: 'run-state', stopped: false });
  assert.equal(t.health.reason, 'IMEXReady');
  assert.deepEqual(t.until(60_000).taken(), ['1000 signal replacement', '35050 signal replacement']);
});

test('an answer to a query from before a stop does not make the child Ready', () => {
  const t = ready();
  t.reply = undefined;
  t.until(5000).emit({ kind: 'run-state', stopped: true });
  t.emit({ kind: 'query-ended', id: t.state.queries, result: { kind: 'answer', state: 'READY' } });
  assert.equal(t.health.reason, 'IMEXStopped');
});

test('a failed query counts the second time, and a timeout the first', () => {
  for (const [result, reasons] of [
    [{ kind: 'failure', detail: 'reset' }, ['IMEXReady', 'IMEXUnresponsive']],
    [{ kind: 'timeout' }, ['IMEXUnresponsive', 'IMEXUnresponsive']],
  ]) {
    const t = ready();
    t.reply = undefined;
    const fail = (time) => t.until(time).emit({ kind: 'query-ended', id: t.state.queries, result }) && t.health.reason;
    assert.deepEqual([fail(5000), fail(9000)], reasons);
  }
});

test('silence restarts the child only with a timeout set, and never when the query cannot be made', () => {
  for (const [timeout, kind, expected] of [
    [0, 'timeout', []],
    [30_000, 'unasked', []],
    [30_000, 'timeout', ['36025 terminate unresponsive', '51025 kill']],
  ]) {
    const t = ready(timeout);
    t.reply = { kind, detail: '' };
    assert.deepEqual(t.until(600_000).taken(), expected);
  }
});

test('a hang is NotReady within 7 s of a quick answer, and an answer within 10 s restarts nothing', () => {
  const t = ready(3000).until(4025);
  t.replyMs = 9000;
  assert.equal(t.until(4025 + 6900).health.reason, 'IMEXUnresponsive');
  for (let now = 17_100; now < 120_000; now += 100) assert.equal(t.until(now).health.reason, 'IMEXReady', `at ${now}`);
  assert.deepEqual(t.taken(), []);
});

test('the patience for an answer follows how long answers take, both ways', () => {
  const noticedAfter = (t) => {
    const hungAt = Object.assign(t, { replyMs: Infinity }).now;
    while (t.health.ready) t.until(t.now + 100);
    return t.now - hungAt;
  };
  const slow = () => Object.assign(new Transcript(), { replyMs: 4000 }).place().until(60_000);
  assert.ok(noticedAfter(slow()) >= 8000);
  assert.ok(noticedAfter(Object.assign(slow(), { replyMs: 10 }).until(120_000)) < 7000);
});

test('start-up is not silence, whether its queries fail or hang', () => {
  for (const fields of [{ reply: { kind: 'failure', detail: 'closed' } }, { replyMs: Infinity }]) {
    const t = Object.assign(new Transcript(5000), fields).place().until(600_000);
    assert.deepEqual([t.taken(), t.health.ready], [['0 spawn'], false]);
    assert.equal(Object.assign(t, { reply: READY, replyMs: 0 }).until(620_000).health.ready, true);
  }
});

test('while no query can be made the probes pass, and after a minute the entry no longer vouches', () => {
  const t = ready(5000);
  t.reply = { kind: 'unasked', detail: 'EAGAIN' };
  assert.deepEqual(t.until(50_000).health, {
    reason: 'IMEXReady',
    message: 'nvidia-imex last answered READY, and cannot be asked now: EAGAIN',
    ready: true,
    imexReady: true,
    serving: true,
  });
  const { reason, ready: vouches, serving } = t.until(3_600_000).health;
  assert.deepEqual([reason, vouches, serving, t.taken()], ['IMEXUnresponsive', false, true, []]);
  t.reply = READY;
  assert.equal(t.until(3_604_000).health.ready, true);
});

test('one query that cannot be made, or that ends late, leaves the pace of a start as it is', () => {
  const closed = { kind: 'failure', detail: 'closed' };
  for (const [result, at] of [
    [{ kind: 'unasked', detail: 'EAGAIN' }, 100],
    [{ kind: 'timeout' }, 30_000],
  ]) {
    const t = Object.assign(new Transcript(), { reply: undefined });
    t.place().until(at).emit({ kind: 'query-ended', id: t.state.queries, result });
    for (let now = at; now < at + 60_000; now += 5) {
      t.until(now).emit({ kind: 'query-ended', id: t.state.queries, result: closed });
    }
    assert.ok(t.state.queries < 400, `${t.state.queries} queries in a minute`);
  }
});

test('a freeze of the supervisor is not taken for silence of the child', () => {
  const t = ready(8000);
  t.reply = undefined;
  t.until(5000).now = 60_000;
  t.emit({ kind: 'paused' });
  assert.equal(t.health.reason, 'IMEXReady');
  t.emit({ kind: 'query-ended', id: t.state.queries, result: { kind: 'timeout' } });
  assert.equal(t.health.reason, 'IMEXReady');
  t.emit({ kind: 'query-ended', id: t.state.queries, result: READY });
  t.reply = READY;
  assert.deepEqual([t.until(120_000).taken(), t.health.reason], [[], 'IMEXReady']);
});

test('silence before a pause and silence after it do not add up', () => {
  for (const fault of [{ kind: 'run-state', stopped: true }, undefined]) {
    const t = Object.assign(ready(20_000), { reply: { kind: 'failure', detail: 'reset' } });
    t.emit(fault);
    t.until(10_000).now = 100_000;
    t.emit({ kind: 'paused' });
    assert.deepEqual([t.until(119_000).taken(), t.until(125_000).taken()], [[], ['120000 terminate unresponsive']]);
  }
});

test('no freeze, however short, makes an answer that is waiting overdue', () => {
  for (let frozenMs = 100; frozenMs < 9000; frozenMs += 100) {
    const t = Object.assign(ready(), { reply: undefined });
    t.until(4025).now += frozenMs;
    t.emit();
    assert.equal(t.until(t.now + 200).health.reason, 'IMEXReady', `${frozenMs} ms`);
  }
});

test('a shortage that keeps the files from being written holds a signal, and leaves the entry alone', () => {
  const t = Object.assign(ready(), { diskError: 'EMFILE', shortage: true });
  assert.deepEqual([t.place({ 1: 'B' }).until(9500).taken(), t.health.ready], [[], true]);
  assert.deepEqual(Object.assign(t, { diskError: undefined }).until(20_000).taken(), ['10000 signal replacement']);
});

test('crashes back off from at once to 30 s, and a minute of health forgives them', () => {
  const t = ready();
  const delayOfRestart = () => {
    const crashedAt = t.now;
    t.emit({ kind: 'exited', how: 'exited with code 1' });
    if (t.state.child.phase === 'absent') assert.match(t.health.message, /exited with code 1/);
    return Number.parseInt(t.until(t.now + 31_000).taken()[0], 10) - crashedAt;
  };
  assert.deepEqual(Array.from({ length: 8 }, delayOfRestart), [0, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
  t.until(t.now + 62_000);
  assert.equal(delayOfRestart(), 0);
});

test('a pending placement leaves the child alone, a new index restarts it, and no slot ends it', () => {
  const t = ready();
  t.emit({ kind: 'placement', placement: { kind: 'pending', reason: 'Joining', message: '' } });
  assert.deepEqual([t.until(100_000).taken(), t.health.ready], [[], true]);
  t.place({ 1: 'A' }, 2).emit({ kind: 'exited', how: 'exited with code 0' });
  assert.deepEqual(t.taken(), ['100000 terminate identity', '100000 spawn']);
  t.emit({ kind: 'placement', placement: { kind: 'unplaced', reason: 'WaitingForSlot', message: '' } });
  t.emit({ kind: 'exited', how: 'exited with code 0' });
  assert.deepEqual([t.until(200_000).taken(), t.health.reason], [['100000 terminate no-slot'], 'WaitingForSlot']);
});

test('unwritable files make the entry NotReady, keep the probes passing, and hold the signal until they are written', () => {
  const t = ready();
  t.diskError = 'hosts cannot be written';
  t.place({ 1: 'B' }).until(9500);
  assert.deepEqual(t.health, {
    reason: 'FilesUnwritable',
    message: t.diskError,
    ready: false,
    imexReady: false,
    serving: true,
  });
  t.diskError = undefined;
  assert.deepEqual([t.until(20_000).taken(), t.health.ready], [['10000 signal replacement'], true]);
});

test('a foreign listener is named until the child has answered', () => {
  const t = Object.assign(new Transcript(), { foreign: true, reply: { kind: 'failure', detail: '' } });
  assert.match(t.place().until(1000).health.message, /another process listens/);
  t.reply = { kind: 'answer', state: 'READY' };
  assert.deepEqual([t.until(2000).health.reason, t.state.foreign], ['IMEXReady', false]);
});

test('shutdown fails the probes, kills after 15 s, and starts nothing', () => {
  const t = ready();
  t.emit({ kind: 'shutdown' });
  assert.deepEqual([t.health.reason, t.health.serving], ['ShuttingDown', false]);
  t.until(17_000).emit({ kind: 'exited', how: 'exited on SIGKILL' });
  assert.deepEqual(t.until(100_000).taken(), ['1000 terminate shutdown', '16000 kill']);
});
