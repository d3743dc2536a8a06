// Transcripts of one daemon's part in a list: events in, actions out.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CLIQUE_SHAPE, listPatch } from '../../../../src/cluster/core/list-write.ts';
import { leaveWait } from '../../../../src/cluster/core/queue.ts';
import { readPeers } from '../../../../src/cluster/core/slots.ts';
import { layoutByNames } from '../../../../src/imex/core/layout.ts';
import { slotNames } from '../../../../src/imex/core/names.ts';
import { entry, pod, SELF, time, Transcript } from './transcript.ts';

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
  const dead = {
    unreadySince: 0,
    notes: { index: 0, suspicion: { id: '1', by: 'a', unreadySince: time(0), dead: true } },
  };
  assert.deepEqual([withNote(dead), withNote(dead, entry('a', 1), entry('b', 2))], ['0 join 1', '0 join 0']);
  assert.equal(withNote({}, entry('a', 1), entry('b', 2)), undefined);
});

test('an entry that keeps vanishing comes back Ready under its index, more slowly each time', () => {
  const t = new Transcript();
  t.ready(true);
  const delays = Array.from({ length: 10 }, () => {
    const lostAt = t.see(entry('z', 2, { ready: true })).see().now;
    assert.match(t.next(), / join 2$/);
    assert.equal(t.write.entry.ready, true);
    return t.settle('applied').now - lostAt;
  });
  assert.deepEqual(delays, [0, 0, 200, 400, 800, 1600, 3200, 6400, 8000, 8000]);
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
  assert.deepEqual([t.next(), t.relists], [undefined, ['1000 list']]);
});

test('errors back off and honour Retry-After, but NotReady does not wait behind another write', () => {
  const t = new Transcript().see(entry('z', 0, { ready: true }));
  const times = [0, 0, 0, 30_000].map((retryAfterMs) => t.next() && t.settle('failed', { retryAfterMs }).now);
  assert.deepEqual([...times, t.next()], [0, 100, 300, 700, '30700 set-status false']);
  t.settle('applied').see(entry('z', 0)).ready(true).next();
  t.settle('failed', { retryAfterMs: 30_000 })
    .see(entry('z', 0, { ready: true }))
    .ready(false);
  assert.equal(t.next(), '30700 set-status false');
});

test('after a conflict, a write is not repeated from the same version until the list has been asked for again', () => {
  const t = new Transcript().see();
  t.next();
  assert.deepEqual([t.settle('conflict').next(), t.relists], ['1500 join 0', ['1000 list']]);
  assert.equal(t.settle('conflict').see(entry('a', 0)).next(), '1500 join 1');
});

test('a forbidden owner reference is dropped, unless the write is forbidden without one too', () => {
  const t = new Transcript().see();
  t.list.owners = [];
  const owners = ['forbidden', 'forbidden', 'forbidden', 'applied'].map(
    (kind) => t.next() && t.settle(kind).write.owner,
  );
  assert.deepEqual(owners, [true, false, true, false]);
  t.turn();
  assert.match(t.membership.troubles.owner, /does not let this pod own/);
});

test("leaving removes the own entry and not a successor's", () => {
  const t = new Transcript().see(entry('z', 0));
  t.step({ kind: 'leave' });
  assert.equal(t.next(), '0 leave');
  t.settle('conflict').see(entry('z', 0, { address: '10.9.9.9' }));
  t.turn();
  assert.equal(t.membership.phase, 'done');
  assert.deepEqual([leaveWait(17, 18), leaveWait(16, 18), leaveWait(0, 1000) < 4000], [0, 40, true]);
});

test('a join that reported failure is looked for once more before leaving', () => {
  const t = new Transcript().see();
  t.next();
  t.settle('failed').step({ kind: 'leave' });
  t.turn();
  assert.deepEqual([t.membership.phase, t.relists], ['leaving', ['0 list']]);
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

test('tug of war: a status that keeps being undone is written ever more slowly, with one warning', () => {
  const t = new Transcript();
  const undo = () => t.see(entry('z', 0, { ready: true })).next() && t.settle('applied').see(entry('z', 0)).now;
  assert.deepEqual(Array.from({ length: 9 }, undo), [0, 0, 200, 600, 1400, 3000, 6200, 12_600, 20_600]);
  assert.deepEqual(t.notices, ['EntryUndone']);
});

test('tug of war: a join that is applied and leaves no entry meets the same backoff', () => {
  const t = new Transcript();
  const times = Array.from({ length: 5 }, () => t.see().next() && t.settle('applied').now);
  assert.deepEqual(times, [0, 0, 200, 600, 1400]);
});

test('tug of war: when IMEX flaps, Ready waits ever longer and NotReady never does', () => {
  const t = new Transcript();
  const waits = (ready) => {
    const began = t.see(entry('z', 0, { ready: !ready })).ready(ready).now;
    t.next();
    return t.settle('applied').now - began;
  };
  const flap = () => [waits(false), waits(true)].join(' ');
  assert.equal(Array.from({ length: 9 }, flap).join(), '0 0,0 0,0 200,0 400,0 800,0 1600,0 3200,0 6400,0 8000');
  assert.deepEqual(t.notices, []);
  t.now += 20_000;
  assert.equal(flap(), '0 0');
});

test('tug of war: a flapping IMEX does not turn a throttled server into a storm', () => {
  const t = new Transcript().see(entry('z', 0, { ready: true }));
  let writes = 0;
  for (let now = 0; now < 10_000; now += 50) {
    t.ready(now % 100 > 0).turn(now);
    if (t.sent['write-list']) writes += t.settle('throttled', { retryAfterMs: 30_000 }) && 1;
  }
  assert.ok(writes >= 2 && writes <= 10, `${writes} writes`);
});

test('tug of war: a webhook that takes the owner reference off costs one write and a warning', () => {
  const t = new Transcript();
  const unowned = (...entries) => {
    t.list = { kind: 'stored', version: String(entries.length), entries, owners: [] };
    return t;
  };
  assert.deepEqual([unowned().next(), t.write.owner], ['0 join 0', true]);
  t.settle('applied');
  assert.deepEqual([unowned(entry('z', 0)).next(), t.placement.kind], [undefined, 'placed']);
  t.turn();
  assert.match(t.membership.troubles.owner, /does not let this pod own/);
});

test('tug of war: of two pods for one node from the same second, exactly one takes the entry', () => {
  const beside = (name) => {
    const t = new Transcript();
    t.pods.push(pod('z', { name, uid: name, addresses: ['10.9.9.9'] }));
    return t.see(entry('z', 0, { address: '10.9.9.9' })).next();
  };
  assert.deepEqual([beside('y'), beside('zz')], ['0 take-over 0', undefined]);
});

test('tug of war: while the list is wiped every 2 s no peer leaves the hosts file, and one with a Ready pod never does', () => {
  const t = new Transcript();
  t.pods.push(pod('a'), pod('b', { unreadySince: 0 }));
  t.see(entry('z', 0), entry('a', 1), entry('b', 2));
  for (; t.now < 60_000; t.now += 2000) assert.equal(t.see().see(entry('z', 0)).placement.layout.hosts.size, 3);
  t.next();
  assert.deepEqual(
    t.placement.layout.peers.map(({ node }) => node),
    ['a'],
  );
});

test('poison entry: a value that no test could match is pinned by the version', () => {
  const pinsOf = (poison) => {
    const t = new Transcript().see(entry('a', 0), poison);
    t.next();
    return listPatch(t.write, CLIQUE_SHAPE, {})
      .filter(({ op }) => op === 'test')
      .map(({ path }) => path);
  };
  assert.ok(!pinsOf(entry('p', 7)).includes('/metadata/resourceVersion'));
  for (const [field, poison] of Object.entries({
    index: entry('p', 2 ** 63),
    nodeName: entry('<p>', 7),
    cliqueID: entry('p', 7, { clique: '\u2028' }),
  })) {
    const pins = pinsOf(poison);
    assert.ok(pins.includes('/metadata/resourceVersion') && !pins.includes(`/daemons/1/${field}`), field);
  }
});

const ADOPTED = { layout: layoutByNames(entry('z', 2), [entry('a', 0)], slotNames(3)), index: 2 };

test('adoption: the layout holds without the API server, and nothing that is true is written', () => {
  const before = new Transcript().ready(true).see(entry('z', 2, { ready: true }));
  const t = new Transcript({ adopted: ADOPTED }).ready(true);
  Object.assign(t, { list: { kind: 'unknown', why: 'down' }, pods: undefined });
  assert.deepEqual([t.next(), t.placement], [undefined, { kind: 'placed', layout: ADOPTED.layout }]);
  t.see(entry('a', 0), entry('z', 2, { ready: true })).pods = [pod('z', { annotations: before.annotate() }), pod('a')];
  assert.deepEqual([t.next(), t.sent, t.notices], [undefined, {}, []]);
});

test('adoption: after a wipe in between, the entry comes back under its index and the peers stay', () => {
  const t = new Transcript({ adopted: ADOPTED }).ready(true);
  assert.deepEqual([t.see().next(), t.write.entry.ready], ['0 join 2', true]);
  assert.equal(t.settle('applied').see(entry('z', 2)).placement.layout.hosts.size, 2);
});
