import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entry, pod, Transcript } from './transcript.ts';

function arriving(pods, slots = 18) {
  const t = new Transcript({ slots });
  t.pods.push(...pods);
  return t.see(entry('z', 0)).membership.arrivals.count;
}

test("the clique's pods without an entry are expected, as far as there are slots", () => {
  const pods = [pod('a'), pod('b', { obstacle: { reason: 'ContainerCreating' } }), pod('c', { clique: 'other' })];
  assert.deepEqual([arriving(pods), arriving(pods, 2), arriving(pods, 1)], [2, 1, 0]);
});

test('a pod that is going, stuck, much older than the newest or a former member is not', () => {
  const odd = [
    { terminating: true },
    { obstacle: { reason: 'CrashLoopBackOff' } },
    { createdAt: -60_000 },
    { notes: { index: 3 } },
  ];
  assert.deepEqual(
    odd.map((more) => arriving([pod('a', more)])),
    [0, 0, 0, 0],
  );
});

test('unlabelled pods are looked for once after a join, and only for the sake of a signal', () => {
  const t = new Transcript().see(entry('z', 0), entry('a', 1));
  const { arrivals } = t.membership;
  assert.equal(t.turn().lookForArrivals, false);
  t.view.signalPending = true;
  assert.equal(t.turn().lookForArrivals, true);
  arrivals.looked([pod('b', { clique: undefined })]);
  assert.deepEqual([t.turn().lookForArrivals, arrivals.count], [false, 1]);
  assert.deepEqual(
    [t.see(entry('z', 0), entry('a', 1), entry('b', 2)).turn().lookForArrivals, arrivals.count],
    [false, 0],
  );
});
