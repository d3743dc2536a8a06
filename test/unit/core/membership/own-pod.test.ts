import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entry, pod, Transcript } from './transcript.ts';

const INDEX = 'compute-domain-daemon/index';

test('a pod that has lost its label takes no entry until it is labelled again', () => {
  const t = new Transcript().see();
  t.pods = [];
  assert.deepEqual([t.turn().label, t.next(), t.placement.message], [true, undefined, 'labelling the pod']);
  t.membership.labelled(pod('z'), t.now);
  assert.deepEqual([t.next(), t.turn().label], ['300000 join 0', false]);
});

test('a join waits 3 s for the pods, and in a status 5 s for the own pod IP', () => {
  assert.equal(Object.assign(new Transcript(), { pods: undefined }).see().next(), '3000 join 0');
  const withoutIp = (store) => Object.assign(new Transcript({ store }), { pods: [pod('z', { addresses: [] })] });
  assert.deepEqual([withoutIp('clique').see().next(), withoutIp('status').see().next()], ['0 join 0', '5000 join 0']);
});

test('the index stays noted while the entry is away, and not when the slot or the daemon has gone', () => {
  const t = new Transcript();
  assert.equal(t.see(entry('z', 2)).turn().annotations[INDEX], '2');
  assert.equal(t.see().turn().annotations[INDEX], '2');
  assert.equal(t.see(entry('a', 0), entry('b', 1), entry('c', 2)).turn().annotations[INDEX], null);

  const leaver = Object.assign(new Transcript(), { pods: [pod('z', { notes: { index: 2 } })] });
  leaver.membership.leave();
  assert.equal(leaver.see(entry('z', 2)).next(), '0 leave');
  assert.equal(leaver.turn().annotations, undefined);
  assert.deepEqual(leaver.settle('applied').see().turn().annotations, { [INDEX]: null });
});

test('annotations that the pod has are not written again', () => {
  const t = new Transcript().see(entry('z', 0));
  t.pods = [pod('z', { annotations: t.turn().annotations })];
  assert.equal(t.turn().annotations, undefined);
});

test('a lost entry is a warning and an Event, once', () => {
  const t = new Transcript().see(entry('z', 0)).see();
  const { warnings, events } = t.turn();
  assert.deepEqual([warnings.map(({ reason }) => reason), events], [['EntryLost'], warnings]);
  assert.deepEqual(t.turn().events, []);
});
