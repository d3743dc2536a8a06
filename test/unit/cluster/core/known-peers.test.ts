// The list is repaired to match running IMEXes. The daemon is `z`, and its IMEX runs under index 0.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CLIQUE_SHAPE, listPatch } from '../../../../src/cluster/core/list-write.ts';
import { entry, pod, Transcript } from './transcript.ts';

const READY = { ready: true };

/** Beside the Go daemons `a` and `b`, whose pods have no notes. */
function running(rules) {
  const t = new Transcript({ slots: 4, ...rules }).ready(true);
  t.view.child = { startedAt: 'first' };
  t.pods = [pod('z'), pod('a'), pod('b')];
  t.see(entry('z', 0, READY), entry('a', 1, READY), entry('b', 2, READY)).next(60_000);
  return t;
}

const movesOf = (t) =>
  t.next() &&
  `${t.write.kind} ${t.write.entry?.index ?? '-'}: ${(t.write.moves ?? []).map(({ entry, index }) => `${entry.node} to ${index}`).join(', ')}`;
const indices = (t) => t.placement.layout.peers.map(({ node, index }) => `${node}${index}`).join();

test('Go daemons that return first from a wipe are moved back, in the write that returns our own entry', () => {
  const t = running().see(entry('b', 0, READY), entry('a', 1, READY));
  assert.deepEqual([movesOf(t), t.write.entry.ready], ['join 0: b to 2', true]);
  assert.deepEqual(t.settle('applied').notices, ['EntryLost', 'ListRepaired']);
});

test("Go daemons that return under each other's index are moved back, and IMEX never hears of it", () => {
  const t = running()
    .see()
    .see(entry('z', 0, READY), entry('b', 1), entry('a', 2));
  assert.deepEqual([indices(t), movesOf(t)], ['a1,b2', 'repair -: a to 1, b to 2']);
});

test('with no wipe, a peer that changes its index is followed', () => {
  const t = running().see(entry('z', 0, READY), entry('a', 3, READY), entry('b', 2, READY));
  assert.deepEqual([indices(t), t.next()], ['b2,a3', undefined]);
});

test('a newcomer gives our index back, unless a job may run on it or it is not the younger one', () => {
  const takenBy = (holder, more, rules) => {
    const t = running(rules);
    if (more) t.pods.push(pod('n', { createdAt: 5000, ...more }));
    return movesOf(t.see(entry('n', 0, holder), entry('a', 1, READY), entry('b', 2, READY)));
  };
  const [evicted, yielded] = ['join 0: n to undefined', 'join 3: '];
  assert.equal(takenBy({}, { notes: { index: 0 } }), evicted);
  assert.equal(takenBy(READY, {}), evicted);
  assert.equal(takenBy(READY, {}, { slots: 3 }), undefined);
  assert.equal(takenBy(READY, { notes: { index: 0 } }), yielded);
  assert.equal(takenBy({}, { notes: { index: 0, report: { reason: 'IMEXStopped', released: true } } }), yielded);
  assert.equal(takenBy({}, { createdAt: -5000 }), yielded);
  assert.equal(takenBy({}, undefined), yielded);
});

test('an entry that has our index and no pod gets 7 s to be pruned, and IMEX runs on meanwhile', () => {
  const stolen = () => running({ slots: 3 }).see(entry('n', 0, READY), entry('a', 1, READY), entry('b', 2, READY));
  const t = stolen();
  assert.deepEqual([t.next(66_000), t.placement.kind], [undefined, 'pending']);
  assert.equal(t.see(entry('a', 1, READY), entry('b', 2, READY)).next(), '66000 join 0');
  const unpruned = stolen();
  unpruned.next(68_000);
  assert.equal(unpruned.placement.kind, 'unplaced');
});

test('a daemon whose IMEX does not run takes nothing back', () => {
  const t = running().ready(false);
  t.view.child = null;
  t.next();
  t.settle('applied');
  assert.equal(movesOf(t.see(entry('b', 0, READY), entry('a', 1, READY))), 'join 2: ');
});

test('by addresses, a list of the right length that lacks a running member is not acted on', () => {
  const t = new Transcript({ names: undefined, store: 'status' });
  t.pods.push(pod('a', { notes: { index: 1 } }), pod('n'));
  const placementOf = (...entries) => {
    t.see(entry('z', 0), ...entries).list.expectedNodes = 2;
    t.observe();
    return t.placement.message ?? t.placement.kind;
  };
  assert.equal(placementOf(entry('a', 1)), 'placed');
  assert.match(placementOf(entry('n', 2)), /waiting for the entry of "a"/);
  t.pods.splice(1, 1);
  assert.equal(placementOf(entry('n', 2)), 'placed');
});

test('thousands of entries with no valid index cost no probe, a few warnings, and a patch that the server accepts', () => {
  const junk = Array.from({ length: 5000 }, (_, at) => entry(`junk-${at}`, 100 + at));
  const t = new Transcript().see(...junk);
  assert.deepEqual([t.next(), t.membership.troubles.entries.length], ['0 join 0', 11]);
  const tests = listPatch(t.write, CLIQUE_SHAPE, {}).filter(({ op }) => op === 'test');
  assert.deepEqual(
    tests.map(({ path }) => path),
    ['/metadata/uid', '/metadata/resourceVersion'],
  );
  assert.deepEqual(
    t.turn(10_000).filter(({ probe }) => probe),
    [],
  );
});
