// Transcripts of one daemon's part in a list: copies in, writes out.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { leaveWait } from '../../../../src/core/membership/queue.ts';
import { readPeers } from '../../../../src/core/membership/slots.ts';
import { entry, pod, SELF, SILENT, Transcript } from './transcript.ts';

test('a newcomer takes the lowest free index of its own clique', () => {
  assert.equal(new Transcript().see(entry('a', 0), entry('b', 2), entry('x', 1, { clique: 'd' })).next(), '0 join 1');
});

test("an earlier pod's entry is taken over under its index, and one in another clique is replaced", () => {
  assert.equal(new Transcript().see(entry('z', 2, { address: '10.9.9.9', ready: true })).next(), '0 take-over 2');
  const t = new Transcript().see(entry('z', 2, { clique: 'old' }));
  assert.deepEqual([t.next(), t.write.stale.clique], ['0 join 0', 'old']);
});

test('joiners wait 0.4 s for each unlisted pod that was labelled earlier or runs IMEX', () => {
  const t = new Transcript();
  const early = { version: 1n, unreadySince: 0 };
  t.pods.push(pod('a', early), pod('b', { version: 99n }), pod('c', { version: 99n, unreadySince: 0 }));
  t.pods.push(pod('d', { ...early, terminating: true }), pod('e', { ...early, clique: '' }), pod('f', early));
  assert.equal(t.see(entry('f', 0)).next(), '800 join 1');
});

test('turns grow with the time that the server takes over a write', () => {
  const t = Object.assign(new Transcript(), { latencyMs: 700 });
  t.pods.push(pod('a'), pod('b'));
  assert.equal(t.see().next(), '2800 join 0');
});

test("a dead node's pod, which stays after its entry has gone, holds nobody up", () => {
  const t = new Transcript();
  t.pods.push(pod('a', { version: 1n, unreadySince: 0, notes: { index: 2 } }));
  assert.equal(t.see().next(), '0 join 0');
});

test('an index that another pod has noted is a last resort, and no resort while that pod is Ready', () => {
  const withNote = (more, ...entries) => {
    const t = new Transcript();
    t.pods.push(pod('n', { notes: { index: 0 }, version: 99n, ...more }));
    return t.see(...entries).next();
  };
  assert.equal(withNote({ unreadySince: 0 }), '0 join 1');
  assert.equal(withNote({ unreadySince: 0 }, entry('a', 1), entry('b', 2)), '15000 join 0');
  assert.equal(withNote({}, entry('a', 1), entry('b', 2)), undefined);
});

test('an entry that keeps vanishing comes back Ready under its index, more slowly each time', () => {
  const t = new Transcript();
  t.ready(true);
  const delays = Array.from({ length: 7 }, () => {
    const lostAt = t.see(entry('z', 2, { ready: true })).see().now;
    assert.match(t.next(), / join 2$/);
    assert.equal(t.write.entry.ready, true);
    return t.settle('applied').now - lostAt;
  });
  assert.deepEqual(delays, [0, 500, 1000, 2000, 4000, 8000, 8000]);
});

test('peers that were wiped together with us stay in the hosts file for 15 s', () => {
  const t = new Transcript().see(entry('z', 0), entry('a', 1)).see().see(entry('z', 0));
  assert.equal(t.placement.layout.hosts.size, 2);
  assert.equal(t.next(), undefined);
  assert.equal(t.placement.layout.hosts.size, 1);
});

test('a pruned peer stays in the hosts file while its pod is Ready and notes the index, and no longer', () => {
  const t = new Transcript();
  t.pods.push(pod('a', { notes: { index: 1 } }));
  assert.equal(t.see(entry('z', 0), entry('a', 1)).see(entry('z', 0)).placement.layout.hosts.size, 2);
  t.pods[1] = pod('a');
  assert.equal(t.see(entry('z', 0)).placement.layout.hosts.size, 1);
});

test('after a write with no answer the list is read again, even if the copy now looks right', () => {
  const t = new Transcript().see(entry('z', 0, { ready: true }));
  t.next();
  t.settle('failed').ready(true);
  assert.deepEqual([t.turn(0).wakeAt, t.turn(1000).relist], [1000, true]);
});

test('errors back off and honour Retry-After, but a new state does not wait behind them', () => {
  const t = new Transcript().see(entry('z', 0, { ready: true }));
  const times = [0, 0, 0, 30_000].map((retryAfterMs) => t.next() && t.settle('failed', { retryAfterMs }).now);
  assert.deepEqual([...times, t.next()], [0, 100, 300, 700, '30700 set-status false']);
  t.settle('failed', { retryAfterMs: 30_000 }).see(entry('z', 0)).ready(true);
  assert.equal(t.next(), '30700 set-status true');
});

test('a refused write is not repeated from the same copy until the list has been asked for again', () => {
  const t = new Transcript().see();
  t.next();
  assert.equal(t.settle('refused').turn(999).write, undefined);
  assert.equal(t.turn(1000).relist, true);
});

test('a forbidden owner reference is dropped, unless the write is forbidden without one too', () => {
  const t = new Transcript().see();
  t.list.owners = [];
  const owners = ['forbidden', 'forbidden', 'forbidden', 'applied'].map(
    (kind) => t.next() && t.settle(kind).write.owner,
  );
  assert.deepEqual(owners, [true, false, true, false]);
  assert.match(t.turn().troubles.owner, /forbids this pod to own/);
});

test("leaving removes the own entry and not a successor's", () => {
  const t = new Transcript().see(entry('z', 0));
  t.membership.leave();
  assert.equal(t.next(), '0 leave');
  t.settle('refused').see(entry('z', 0, { address: '10.9.9.9' }));
  assert.equal(t.turn(0).left, true);
  assert.deepEqual([leaveWait(17, 18), leaveWait(16, 18), leaveWait(0, 1000) < 4000], [0, 40, true]);
});

test('a join that reported failure is looked for once more before leaving', () => {
  const t = new Transcript().see();
  t.next();
  t.settle('failed').membership.leave();
  const { left, relist } = t.turn(0);
  assert.deepEqual({ left, relist }, { left: false, relist: true });
});

test('entries that cannot be given to IMEX are skipped, each with its reason', () => {
  const entries = [
    entry('a', 1),
    entry('b', 1),
    entry('c', 9),
    entry('d', undefined),
    entry('e', 2, { address: 'x\ny' }),
  ];
  const { peers, skipped } = readPeers([...entries, entry('f', 3, { address: SELF.address })], SELF, 4);
  assert.deepEqual(
    peers.map(({ node }) => node),
    ['a'],
  );
  const reasons = [/belongs to "a"/, /is 9, not one from 0 to 3/, /missing/, /"x\\ny" is not/, /this node's address/];
  for (const [at, reason] of reasons.entries()) assert.match(skipped[at], reason);
});

/** `a` has been unready since 1 s. Our pod was created at `createdAt`. */
function besideDead(createdAt, rules) {
  const t = new Transcript(rules);
  t.now = 1000;
  t.pods = [pod('z', { createdAt }), pod('a', { unreadySince: 1000 }), pod('b'), pod('c')];
  return t;
}

test('a silent member is marked after 10 s, lower indices first, and only once if it writes Ready again', () => {
  const t = besideDead(0).see(entry('b', 0), entry('z', 1), entry('a', 2, { ready: true }));
  assert.equal(t.next(), '14000 mark-dead a');
  t.settle('applied')
    .see(entry('z', 1), entry('a', 2))
    .see(entry('z', 1), entry('a', 2, { ready: true }));
  assert.equal(t.next(), undefined);
  t.pods[1] = pod('a', { unreadySince: t.now });
  assert.match(t.next(), /mark-dead a/);
});

test('a member whose peer port accepts is not marked, however unready its pod', () => {
  const t = Object.assign(besideDead(0), { ports: { ...SILENT, peerPort: 'accepted' } });
  assert.equal(t.see(entry('z', 1), entry('a', 2, { ready: true })).next(), undefined);
});

test('a daemon that waits for a slot replaces the dead member in one write, after the timeout', () => {
  const t = besideDead(0).see(entry('b', 0), entry('a', 1), entry('c', 2));
  assert.equal(t.placement.reason, 'WaitingForSlot');
  assert.equal(t.next(), '61000 join 1 a');
});

test('a seated daemon removes a dead member only if its pod is younger than the failure, and only one', () => {
  assert.equal(besideDead(0).see(entry('z', 0), entry('a', 1)).next(), undefined);
  const t = besideDead(5000);
  t.pods.push(pod('d', { unreadySince: 1000 }));
  assert.equal(t.see(entry('z', 0), entry('a', 1), entry('d', 2)).next(), '61000 remove-dead a');
  assert.equal(t.settle('applied').see(entry('z', 0), entry('d', 2)).next(), undefined);
});

test('a removal that is throttled has replaced nobody', () => {
  const t = besideDead(5000);
  t.pods.push(pod('d', { unreadySince: 1000 }));
  assert.equal(t.see(entry('z', 0), entry('a', 1), entry('d', 2)).next(), '61000 remove-dead a');
  assert.match(t.settle('throttled').see(entry('z', 0), entry('d', 2)).next(), /remove-dead d/);
});

test('of two replacements that may each have removed the same member, exactly one removes the other', () => {
  const beside = (rival) => {
    const t = besideDead(5000);
    t.pods.push(pod('d', { unreadySince: 1000 }));
    assert.equal(t.see(entry('z', 0), entry('a', 1), entry('d', 2)).next(), '61000 remove-dead a');
    t.pods.push(pod('r', { uid: rival, notes: { replaced: 'a' } }));
    return t.settle('failed').see(entry('z', 0), entry('d', 2)).next();
  };
  assert.match(beside('y'), /remove-dead d/);
  assert.equal(beside('zz'), undefined);
});

for (const [name, change] of Object.entries({
  'its peer port refuses': (t) => (t.ports = { ...SILENT, peerPort: 'refused' }),
  'its HTTP port answers': (t) => (t.ports = { ...SILENT, httpPort: 'accepted' }),
  'we reach no healthy member either': (t) => (t.ports = { ...SILENT, witnessed: false }),
  'our own connect fails': (t) => (t.ports = { ...SILENT, peerPort: 'unknown' }),
  'it has no pod, which is for the controller': (t) => t.pods.splice(1, 1),
  'DEAD_MEMBER_TIMEOUT is 0': (t) => (t.membership = new Transcript({ deadMemberTimeoutMs: 0 }).membership),
})) {
  test(`a member keeps its slot when ${name}`, () => {
    const t = besideDead(5000);
    change(t);
    assert.equal(t.see(entry('b', 0), entry('a', 1), entry('c', 2)).next(), undefined);
  });
}
