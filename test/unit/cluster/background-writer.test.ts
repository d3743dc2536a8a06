import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BackgroundWriter } from '../../../src/cluster/background-writer.ts';
import { ApiError } from '../../../src/kube/client.ts';

/** A write that gets this status code, and its writer. */
function writing(code, more) {
  const sent = [];
  let wake;
  const writer = new BackgroundWriter(() => wake());
  const send = async () => {
    sent.push(code);
    if (code >= 400) throw new ApiError(code, 'no');
  };
  const write = { subject: 'events', gapMs: 2000, refusedPauseMs: 600_000, send, failed() {}, ...more };
  const once = () => new Promise((resolve) => ((wake = resolve), writer.begin([write], performance.now())));
  return { sent, writer, write, once };
}

test('a write is held while its time moves on, but for 30 s at most', () => {
  const { sent, writer, write } = writing(200);
  const wakes = [0, 28_000].map((now) => writer.begin([{ ...write, heldUntil: now + 3000 }], now));
  assert.deepEqual([wakes, sent], [[3000, 30_000], []]);
});

for (const [code, least, most] of [
  [200, 2000, 2000],
  [500, 2100, 2200],
  [403, 600_000, 900_000],
]) {
  test(`after a ${code} the next write waits ${least} to ${most} ms`, async () => {
    const { writer, write, once } = writing(code);
    const began = performance.now();
    await once();
    const now = performance.now();
    const next = writer.begin([write], now);
    assert.ok(next >= began + least && next <= now + most, `${next - began}`);
  });
}

test('at shutdown a failed write gets one more try, and a refused one none', async () => {
  for (const [code, tries] of [
    [500, 2],
    [403, 1],
  ]) {
    const { sent, writer, write, once } = writing(code);
    await once();
    writer.finish(performance.now());
    if (tries > 1) await once();
    writer.begin([write], performance.now());
    assert.deepEqual([sent.length, writer.idle], [tries, true]);
  }
});
