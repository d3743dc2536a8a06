import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Clock } from '../../../../src/cluster/core/timing.ts';
import { Writer } from '../../../../src/cluster/core/writer.ts';

/** `send` waits until the request may go, ends it, and returns the time. Infinity if it may never go. */
function writing() {
  const writer = new Writer(() => 0);
  let now = 0;
  const send = (more, kind = 'applied', retryAfterMs = 0) => {
    for (const request = { subject: 'events', ...more }; now < Infinity;) {
      const clock = new Clock(now);
      if (writer.begin([request], clock).length > 0)
        return writer.end(request, { kind, message: kind, retryAfterMs }, now) && now;
      if (clock.wakeAt === Infinity) break;
      now = clock.wakeAt;
    }
    return Infinity;
  };
  return { writer, send };
}

test('requests about one subject go one at a time, and hold up no other subject', () => {
  const { writer } = writing();
  const [first, second, other] = [{ subject: 'a' }, { subject: 'a' }, { subject: 'b' }];
  assert.deepEqual(writer.begin([first, second, other], new Clock(0)), [first, other]);
  assert.deepEqual([writer.begin([second], new Clock(60_000)), writer.idle], [[], false]);
});

test('a write is held while its time moves on, but for 30 s at most', () => {
  const { writer } = writing();
  const wakes = [0, 28_000].map((now) => {
    const clock = new Clock(now);
    assert.deepEqual(writer.begin([{ subject: 'a', heldUntil: now + 3000 }], clock), []);
    return clock.wakeAt;
  });
  assert.deepEqual(wakes, [3000, 30_000]);
});

test('the wait after a request follows from how it ended', () => {
  const waitAfter = (...outcome) => {
    const { send } = writing();
    send({}, ...outcome);
    return send({ gapMs: 50, forbiddenPauseMs: 600_000 });
  };
  const waits = [waitAfter('applied'), waitAfter('failed'), waitAfter('throttled', 7000), waitAfter('forbidden')];
  assert.deepEqual(waits, [50, 100, 7000, 600_000]);
});

test('a goal that keeps coming back slows down, and another goal does not wait for it', () => {
  const { send } = writing();
  const goal = (name) => ({ goal: { name, slowestMs: 1000 } });
  assert.deepEqual(
    [...'aaaaaaab'].map((name) => send(goal(name))),
    [0, 0, 200, 600, 1400, 2400, 3400, 3400],
  );
});

test('a subject is in trouble from its first failure, or its third conflict, until it is written or not wanted', () => {
  const { writer, send } = writing();
  const troubles = ['conflict', 'conflict', 'conflict', 'applied', 'failed'].map(
    (kind) => (send({}, kind), writer.trouble('events')),
  );
  assert.deepEqual(troubles, [undefined, undefined, 'conflict', undefined, 'failed']);
  writer.begin([], new Clock(5000));
  assert.deepEqual([writer.trouble('events'), writer.behindSince('events')], [undefined, Infinity]);
});

test('at shutdown a failed write gets one more try, a forbidden one none, and an essential one all that it needs', () => {
  const tries = (kind, more) => {
    const { writer, send } = writing();
    send(more, kind);
    writer.finish(1);
    writer.begin([], new Clock(1));
    const request = { subject: 'events', ...more };
    return [1, 10_000, 20_000].filter(
      (now) => writer.begin([request], new Clock(now)).length > 0 && writer.end(request, { kind }, now),
    ).length;
  };
  const optional = { forbiddenPauseMs: 600_000 };
  assert.deepEqual(
    [tries('failed', optional), tries('forbidden', optional), tries('failed', { essential: true })],
    [1, 0, 3],
  );
});
