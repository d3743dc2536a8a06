import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entry, pod, Transcript } from './transcript.ts';

function arriving(pods, slots = 18) {
  const t = new Transcript({ slots });
  t.pods.push(...pods);
  return t.see(entry('z', 0)).membership.observation.arriving;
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
  assert.equal(t.until('list-unlabelled-pods'), undefined);
  t.view.signalPending = true;
  assert.ok(t.until('list-unlabelled-pods'));
  t.end('list-unlabelled-pods', 'applied', { pods: [pod('b', { clique: undefined })] });
  assert.deepEqual([t.until('list-unlabelled-pods'), t.membership.observation.arriving], [undefined, 1]);
  t.see(entry('z', 0), entry('a', 1), entry('b', 2));
  assert.deepEqual([t.until('list-unlabelled-pods'), t.membership.observation.arriving], [undefined, 0]);
});
