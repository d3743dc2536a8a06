import assert from 'node:assert/strict';
import { test } from 'node:test';
import { addressOf, entry, pod, Transcript } from './transcript.ts';

const INDEX = 'compute-domain-daemon/index';

test('a pod that has lost its label takes no entry until it is labelled again', () => {
  const t = new Transcript().see();
  t.pods = [];
  assert.deepEqual([t.next(), t.placement.message], [undefined, 'labelling the pod']);
  t.end('label-pod', 'applied', { pods: [pod('z')] });
  assert.equal(t.next(), '300000 join 0');
});

test('nobody joins before having read the pods, and in a status a join waits 5 s for the own pod IP', () => {
  assert.equal(Object.assign(new Transcript(), { pods: undefined }).see().next(), undefined);
  const withoutIp = (store) => Object.assign(new Transcript({ store }), { pods: [pod('z', { addresses: [] })] });
  assert.deepEqual([withoutIp('clique').see().next(), withoutIp('status').see().next()], ['0 join 0', '5000 join 0']);
});

test('the index stays noted while the entry is away, and not when the slot or the daemon has gone', () => {
  const t = new Transcript();
  assert.equal(t.see(entry('z', 2)).annotate()[INDEX], '2');
  assert.equal(t.see().until('annotate-pod'), undefined);
  assert.equal(t.see(entry('a', 0), entry('b', 1), entry('c', 2)).annotate()[INDEX], null);

  const leaver = Object.assign(new Transcript(), { pods: [pod('z', { notes: { index: 2 } })] });
  leaver.step({ kind: 'leave' });
  assert.deepEqual([leaver.see(entry('z', 2)).next(), Object.keys(leaver.sent)], ['0 leave', ['write-list']]);
  assert.deepEqual(leaver.settle('applied').see().annotate(), { [INDEX]: null });
});

test('a lost entry is told once', () => {
  const t = new Transcript().see(entry('z', 0)).see();
  t.next();
  assert.deepEqual(t.notices, ['EntryLost']);
});

const REPORT = 'compute-domain-daemon/report';
const withImex = (startedAt, ...words) => ({
  ready: true,
  imexReady: true,
  serving: true,
  reason: 'IMEXReady',
  child: { startedAt },
  peers: words.map((connection, at) => ({ node: 'ab'[at], address: addressOf('ab'[at]), connection })),
});

/** A Ready member of a whole clique, whose pod has the report of this view. */
function published(view) {
  const t = Object.assign(new Transcript(), { view });
  t.pods.push(pod('a'), pod('b'));
  t.see(...['z', 'a', 'b'].map((node, index) => entry(node, index, { ready: true })));
  t.annotate();
  return t;
}

/** How long the next report waits, from a change of the list. */
function waitOf(t) {
  t.now = 100_000;
  return t.see(...t.list.entries).until('annotate-pod') && t.now - 100_000;
}

test('the report has the evidence, with addresses', () => {
  const view = { ...withImex('first', 'CONNECTED', 'RECOVERING'), imexRestarts: 2, history: [{ reason: 'x' }] };
  assert.deepEqual(JSON.parse(published(view).pods[0].annotations[REPORT]), {
    reason: 'IMEXReady',
    imexStartedAt: 'first',
    released: true,
    imexRestarts: 2,
    history: [{ reason: 'x' }],
    connected: [{ node: 'a', address: addressOf('a') }],
    unconnected: [{ node: 'b', address: addressOf('b'), status: 'RECOVERING' }],
  });
});

test("control characters in a peer's name are escaped in the report", () => {
  const node = 'a\u009b\u202e\u2028\n';
  const text = published({ ...withImex('first'), peers: [{ node, address: '10.0.0.1', connection: 'CONNECTED' }] })
    .pods[0].annotations[REPORT];
  assert.match(text, /^[ -~]+$/);
  assert.equal(JSON.parse(text).connected[0].node, node);
});

test('a whole row waits for a quiet list while another member is yet to turn Ready, and a broken link does not', () => {
  const wait = (...words) => {
    const t = published(withImex('first', null, null)).see(
      entry('z', 0, { ready: true }),
      entry('a', 1),
      entry('b', 2),
    );
    return waitOf(Object.assign(t, { view: withImex('first', ...words) }));
  };
  assert.deepEqual([wait('CONNECTED', 'CONNECTED'), wait('CONNECTED', 'RECOVERING')], [3000, 0]);
});

test('a daemon writes no report while it waits for its turn to join', () => {
  const t = Object.assign(new Transcript(), { pods: [pod('z'), pod('a', { version: 0n })] }).see();
  assert.equal(t.until('annotate-pod', 60_000), undefined);
  assert.ok(t.see(entry('z', 0)).annotate()[REPORT]);
});

test('a whole row, a broken link and a link that is no longer certain do not wait for a quiet list', () => {
  const wait = (before, after) =>
    waitOf(Object.assign(published(withImex('first', ...before)), { view: withImex('first', ...after) }));
  const [C, R] = ['CONNECTED', 'RECOVERING'];
  assert.equal(wait([null, null], [C, null]), 3000);
  assert.equal(wait([null, null], [C, C]), 0);
  assert.equal(wait([null, null], [R, null]), 0);
  assert.equal(wait([C, R], [C, C]), 0);
  assert.equal(wait([C, C], [C, null]), 0);
  assert.equal(wait([C, C], [C]), 3000);
  assert.equal(wait([C, C], [C, C]), undefined);
});

test('a row that is whole for now waits while another daemon is about to join', () => {
  const t = Object.assign(new Transcript(), { view: withImex('first', 'CONNECTED') });
  t.pods.push(pod('b'));
  assert.equal(waitOf(t.see(entry('z', 0), entry('a', 1))), 3000);
});

test("an earlier IMEX's evidence is withdrawn before the entry says Ready, also by a new container", () => {
  const first = published(withImex('first', 'CONNECTED', 'CONNECTED'));
  const container = Object.assign(new Transcript(), { pods: first.pods });
  for (const t of [first, container]) {
    t.view = withImex('second', null, null);
    assert.match(t.see(entry('z', 0, { ready: true })).next(), /set-status false/);
    assert.equal(t.settle('applied').see(entry('z', 0)).next(), undefined);
    assert.deepEqual(JSON.parse(t.annotate()[REPORT]).connected, []);
    assert.match(t.next(), /set-status true/);
  }
});

test('evidence that may have been written counts as written, and evidence that was refused does not', () => {
  const nextAfter = (kind) => {
    const t = Object.assign(published(withImex('first', null)), { view: withImex('first', 'CONNECTED') });
    t.until('annotate-pod');
    if (kind) t.end('annotate-pod', kind);
    t.view = withImex('second', null);
    t.see(entry('z', 0)).next();
    return t.write?.ready;
  };
  assert.deepEqual([undefined, 'failed', 'forbidden'].map(nextAfter), [undefined, undefined, true]);
});

test('annotations that somebody keeps taking off are written ever more slowly', () => {
  const t = new Transcript().see(entry('z', 0));
  const undo = () => t.annotate() && (t.pods = [pod('z')]) && Math.round(t.now / 1000);
  assert.deepEqual(Array.from({ length: 12 }, undo), [3, 4, 5, 6, 7, 9, 12, 18, 31, 57, 108, 168]);
});

test('a member that can be suspected reads its own pod four times in a timeout, and a sound one never', () => {
  const reads = ({ rules, own, view }) => {
    const t = Object.assign(new Transcript(rules), { pods: [pod('z', own)] }).see(entry('z', 0, { ready: true }));
    t.view = { ...withImex('first', 'CONNECTED', 'RECOVERING'), ...view };
    return [1, 2].map(() => t.until('read-own-pod') && t.end('read-own-pod', 'applied').now).join();
  };
  assert.equal(reads({}), ',');
  for (const change of [
    { view: { serving: false } },
    { own: { unreadySince: 0 } },
    { view: withImex('first', null) },
  ]) {
    assert.equal(reads(change), '15000,30000');
  }
  assert.equal(reads({ rules: { deadMemberTimeoutMs: 40_000 } }), '10000,20000');
  assert.equal(reads({ rules: { deadMemberTimeoutMs: 1 } }), '2500,5000');
  assert.equal(reads({ rules: { deadMemberTimeoutMs: 0 }, view: { serving: false } }), ',');
});

test('a read that gets no answer is sent again at once, with twice the time, until one is answered', () => {
  const t = new Transcript().see(entry('z', 0));
  const tries = ['failed', 'failed', 'failed', 'applied', 'applied'].map((outcome) => {
    const { deadlineMs } = t.until('read-own-pod');
    return `${Math.round(t.end('read-own-pod', outcome).now / 5000) * 5} ${deadlineMs / 1000}`;
  });
  assert.deepEqual(tries, ['15 15', '15 30', '15 60', '15 60', '30 15']);
});

test('a read that is ahead of the watch has both watches listed again', () => {
  const t = new Transcript().see(entry('z', 0));
  for (const version of [9n, 10n]) {
    t.until('read-own-pod');
    t.end('read-own-pod', 'applied', { pods: [pod('z', { version })] });
  }
  assert.deepEqual(t.relists, ['30000 pods', '30000 list']);
});

test('a report that has become false and cannot be withdrawn fails --published, and then takes Ready from the entry', () => {
  const t = published(withImex('first', 'CONNECTED', 'CONNECTED'));
  t.view = withImex('first', 'CONNECTED', 'RECOVERING');
  t.now = 100_000;
  t.until('annotate-pod');
  t.end('annotate-pod', 'forbidden').next(114_000);
  assert.equal(t.membership.observation.unpublished, undefined);
  t.next(116_000);
  assert.match(t.membership.observation.unpublished, /does not accept this node's writes to the pod's annotations/);
  assert.equal(t.next(), '130000 set-status false');

  t.settle('applied').see(entry('z', 0), entry('a', 1), entry('b', 2)).annotate();
  assert.match(t.next(), /set-status true/);
  t.observe();
  assert.equal(t.membership.observation.unpublished, undefined);
});

test('15 s without the API server fail --published, though nothing is to be written', () => {
  const t = Object.assign(published(withImex('first', 'CONNECTED')), { now: 100_000, inContact: false });
  const unpublished = (end) => (t.next(end), t.membership.observation.unpublished);
  assert.deepEqual(
    [unpublished(114_000), unpublished(116_000)],
    [undefined, 'this node has no contact with the API server'],
  );
});
