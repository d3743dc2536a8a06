import assert from 'node:assert/strict';
import { test } from 'node:test';
import { addressOf, entry, pod, Transcript } from './transcript.ts';

const INDEX = 'compute-domain-daemon/index';

test('a pod that has lost its label takes no entry until it is labelled again', () => {
  const t = new Transcript().see();
  t.pods = [];
  assert.deepEqual([t.turn().label, t.next(), t.placement.message], [true, undefined, 'labelling the pod']);
  t.membership.pod.labelled(pod('z'), t.now);
  assert.deepEqual([t.next(), t.turn().label], ['300000 join 0', false]);
});

test('a join waits 3 s for the pods, and in a status 5 s for the own pod IP', () => {
  assert.equal(Object.assign(new Transcript(), { pods: undefined }).see().next(), '3000 join 0');
  const withoutIp = (store) => Object.assign(new Transcript({ store }), { pods: [pod('z', { addresses: [] })] });
  assert.deepEqual([withoutIp('clique').see().next(), withoutIp('status').see().next()], ['0 join 0', '5000 join 0']);
});

test('the index stays noted while the entry is away, and not when the slot or the daemon has gone', () => {
  const t = new Transcript();
  assert.equal(t.see(entry('z', 2)).turn().annotate.annotations[INDEX], '2');
  assert.equal(t.see().turn().annotate.annotations[INDEX], '2');
  assert.equal(t.see(entry('a', 0), entry('b', 1), entry('c', 2)).turn().annotate.annotations[INDEX], null);

  const leaver = Object.assign(new Transcript(), { pods: [pod('z', { notes: { index: 2 } })] });
  leaver.membership.leave();
  assert.equal(leaver.see(entry('z', 2)).next(), '0 leave');
  assert.equal(leaver.turn().annotate, undefined);
  assert.deepEqual(leaver.settle('applied').see().turn().annotate.annotations, { [INDEX]: null });
});

test('annotations that the pod has are not written again', () => {
  const t = new Transcript().see(entry('z', 0));
  t.pods = [pod('z', { annotations: t.turn().annotate.annotations })];
  assert.equal(t.turn().annotate, undefined);
});

test('a lost entry is a warning and an Event, once', () => {
  const t = new Transcript().see(entry('z', 0)).see();
  const { notices, events } = t.turn();
  assert.deepEqual([notices.map(({ reason }) => reason), events], [['EntryLost'], notices]);
  assert.deepEqual(t.turn().events, []);
});

const REPORT = 'compute-domain-daemon/report';
const withImex = (startedAt, ...words) => ({
  ready: true,
  serving: true,
  reason: 'IMEXReady',
  child: { startedAt },
  peers: words.map((connection, at) => ({ node: 'ab'[at], address: addressOf('ab'[at]), connection })),
});

/** A Ready member of a whole clique, whose pod has the report of this view. */
function published(view) {
  const t = Object.assign(new Transcript(), { view });
  t.see(entry('z', 0, { ready: true }), entry('a', 1), entry('b', 2));
  return store(t, t.turn().annotate);
}

function store(t, write) {
  t.pods = [pod('z', { annotations: write.annotations })];
  t.membership.pod.annotating(write);
  t.membership.pod.annotated(t.pods[0], t.now);
  return t;
}

test('the report has the evidence, with addresses', () => {
  const view = { ...withImex('first', 'CONNECTED', 'RECOVERING'), imexRestarts: 2, history: [{ reason: 'x' }] };
  assert.deepEqual(JSON.parse(published(view).pods[0].annotations[REPORT]), {
    reason: 'IMEXReady',
    imexStartedAt: 'first',
    imexRestarts: 2,
    history: [{ reason: 'x' }],
    connected: [{ node: 'a', address: addressOf('a') }],
    unconnected: [{ node: 'b', address: addressOf('b'), status: 'RECOVERING' }],
  });
});

test('a whole row, a broken link and a link that is no longer certain do not wait for a quiet list', () => {
  const when = (before, after) =>
    Object.assign(published(withImex('first', ...before)), { view: withImex('first', ...after) }).turn().annotate?.when;
  const [C, R] = ['CONNECTED', 'RECOVERING'];
  assert.equal(when([null, null], [C, null]), 'quiet');
  assert.equal(when([null, null], [C, C]), 'soon');
  assert.equal(when([null, null], [R, null]), 'soon');
  assert.equal(when([C, R], [C, C]), 'soon');
  assert.equal(when([C, C], [C, null]), 'soon');
  assert.equal(when([C, C], [C]), 'quiet');
  assert.equal(when([C, C], [C, C]), undefined);
});

test('a row that is whole for now waits while another daemon is about to join', () => {
  const t = Object.assign(new Transcript(), { view: withImex('first', 'CONNECTED') });
  t.pods.push(pod('b'));
  assert.equal(t.see(entry('z', 0), entry('a', 1)).turn().annotate.when, 'quiet');
});

test("an earlier IMEX's evidence is withdrawn before the entry says Ready, also by a new container", () => {
  const first = published(withImex('first', 'CONNECTED', 'CONNECTED'));
  const container = Object.assign(new Transcript(), { pods: first.pods });
  for (const t of [first, container]) {
    t.view = withImex('second', null, null);
    assert.equal(t.see(entry('z', 0, { ready: true })).next(), '0 set-status false');
    assert.equal(t.settle('applied').see(entry('z', 0)).next(), undefined);
    const { annotate } = t.turn();
    assert.deepEqual([annotate.when, JSON.parse(annotate.annotations[REPORT]).connected], ['now', []]);
    assert.match(store(t, annotate).next(), /set-status true/);
  }
});

test('evidence that may have been written counts as written, and evidence that was refused does not', () => {
  const nextAfter = (kind) => {
    const t = Object.assign(published(withImex('first', null)), { view: withImex('first', 'CONNECTED') });
    t.membership.pod.annotating(t.turn().annotate);
    if (kind) t.membership.pod.annotationFailed({ kind });
    t.view = withImex('second', null);
    return t.see(entry('z', 0)).next();
  };
  assert.deepEqual([undefined, 'failed', 'forbidden'].map(nextAfter), [undefined, undefined, '0 set-status true']);
});

test('annotations that somebody keeps taking off are written ever more slowly', () => {
  const t = new Transcript().see(entry('z', 0));
  const times = [];
  for (let now = 0; now < 200_000; now += 1000) {
    const { annotate } = t.turn(now);
    if (!annotate) continue;
    times.push(now / 1000);
    store(t, annotate).pods = [pod('z')];
  }
  assert.deepEqual(times, [0, 1, 3, 7, 15, 31, 63, 123, 183]);
});

test('only a member whose probes fail asks for its own pod, three times in a timeout', () => {
  const reads = (serving) => {
    const t = new Transcript().see(entry('z', 0));
    t.view.serving = serving;
    return [0, 19_000, 20_000, 21_000, 40_000].filter((now) => t.turn(now).readOwnPod);
  };
  assert.deepEqual([reads(true), reads(false)], [[], [20_000, 40_000]]);
});
