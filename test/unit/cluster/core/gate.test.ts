// The gate, through a whole membership. The daemon is `z`, and its IMEX is ready from the time 0.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { applyPatch } from 'rfc6902';
import { CLIQUE_SHAPE, listPatch, storedEntry } from '../../../../src/cluster/core/list-write.ts';
import { addressOf, entry, pod, SILENT, Transcript } from './transcript.ts';

const [UP, DOWN] = ['CONNECTED', 'NEVER_CONNECTED'];
const OPEN = { ...SILENT, peerPort: 'accepted' };
const READY = { ready: true };

/** Each member is its entry's fields, IMEX's words about it, and its pod's `notes`. No `outbound` means no answer. */
function clique(members, rules) {
  const t = new Transcript({ gated: true, slots: 5, ...rules }).ready(true);
  Object.assign(t.view, { node: 'z', child: { startedAt: 'first' }, connectionsUnknown: null });
  t.unlabelled = [];
  return change(t, members);
}

function change(t, members, own) {
  const all = Object.entries(members).map(([node, member], at) => ({ node, index: at + 1, ...member }));
  t.pods = [t.pods[0], ...all.map(({ node, notes }) => pod(node, { notes }))];
  t.view.peers = all.map(({ node, index, ready, outbound, inbound = outbound, lostBy = [] }) => ({
    node,
    index,
    address: addressOf(node),
    status: ready ? 'Ready' : 'NotReady',
    connection: outbound ?? null,
    inbound: inbound ?? null,
    latest: outbound ? { outbound, inbound, lostBy } : null,
  }));
  const listed = all.filter(({ unlisted }) => !unlisted);
  return t.see(entry('z', 0, own), ...listed.map(({ node, index, ready = false }) => entry(node, index, { ready })));
}

const seen = (t) => (t.observe(), t.membership.observation);

test('a lone node and a connected one are released at once, and are not held meanwhile', () => {
  for (const t of [clique({}), clique({ a: { ...READY, outbound: UP }, b: { outbound: UP } })]) {
    assert.deepEqual([t.next(), t.write.opening.unconnected, seen(t).hold], ['0 release', [], undefined]);
  }
});

test('a released member holds the node while either direction is down, and the hold names it after 10 s', () => {
  for (const words of [{ outbound: DOWN }, { outbound: UP, inbound: DOWN }, { outbound: DOWN, inbound: UP }]) {
    const t = clique({ a: { ...READY, ...words }, b: { ...READY, outbound: UP } });
    assert.deepEqual([t.next(9000), seen(t).hold.peers], [undefined, []]);
    assert.deepEqual([t.next(3_600_000), seen(t).hold.peers, seen(t).hold.culprit], [undefined, ['a'], null]);
    assert.match(seen(t).hold.message, /a is not connected to z \(NEVER_CONNECTED\)/);
    assert.equal(change(t, { a: { ...READY, outbound: UP } }).next(), '3600000 release');
  }
});

test('a node that reaches none of several members is the likely culprit', () => {
  const t = clique({ a: { ...READY, outbound: DOWN }, b: { ...READY, outbound: DOWN } });
  t.next(11_000);
  assert.deepEqual([seen(t).hold.peers, seen(t).hold.culprit], [['a', 'b'], 'z']);
});

test('a node is no culprit while a slow IMEX has said nothing of its links, or has spoken only once', () => {
  for (const latest of [null, { outbound: DOWN, inbound: DOWN, lostBy: [] }]) {
    const t = Object.assign(clique({ a: READY, b: READY }), { ports: OPEN });
    for (const peer of t.view.peers) peer.latest = latest;
    assert.deepEqual([t.next(39_000), seen(t).hold.peers, seen(t).hold.culprit], [undefined, ['a', 'b'], null]);
    assert.match(seen(t).hold.message, /has not shown these links yet$/);
  }
});

test('a bad node that was released first holds the others, and they name it', () => {
  const t = clique({ a: { ...READY, outbound: DOWN, lostBy: [2, 3] }, b: { outbound: UP }, c: { outbound: UP } });
  assert.deepEqual([t.next(), seen(t).hold.culprit], [undefined, 'a']);
});

test('unreleased members are waited for, and the largest connected part goes first', () => {
  const releasedAt = (...words) =>
    clique(Object.fromEntries(words.map((outbound, at) => ['abc'[at], { outbound }]))).next();
  const times = [releasedAt(UP, UP, DOWN), releasedAt(DOWN), releasedAt(DOWN, DOWN, DOWN)];
  assert.deepEqual(times, ['10000 release', '14000 release', '16000 release']);
});

test('releases go in the order of the list, and a member that misses its turn is waited for once', () => {
  /** The entries before ours, as Ready (R), NotReady (n) or of another clique (x). */
  const releasedAt = (before) => {
    const nodes = [...before].map((kind, at) => ({ node: 'abcdefg'[at], kind, ready: kind === 'R' }));
    const ours = nodes.filter(({ kind }) => kind !== 'x');
    const t = clique(Object.fromEntries(ours.map(({ node, ready }) => [node, { ready, outbound: UP }])), { slots: 9 });
    const [own, ...others] = t.list.entries;
    const strangers = nodes.filter(({ kind }) => kind === 'x').map(({ node }) => entry(node, 0, { clique: 'other' }));
    return Number.parseInt(t.see(...strangers, ...others, own).next(), 10);
  };
  assert.deepEqual(['nn', 'nnn', 'nnnnnn', 'nnnRnn'].map(releasedAt), [0, 2000, 4000, 0]);
  assert.deepEqual(['x', 'nx', 'nnx', 'nRx'].map(releasedAt), [0, 2000, 4000, 0]);
});

test('a pod on its way is waited for, until it turns out to be of another clique or for 10 s', () => {
  const waiting = () => Object.assign(clique({}), { unlabelled: [pod('a', { clique: undefined, unreadySince: 0 })] });
  assert.equal(waiting().next(), '10000 release');
  const t = waiting();
  t.next(2500);
  assert.equal(Object.assign(t, { unlabelled: [] }).next(), '3000 release');
});

test('members that keep joining put the release off by 10 s at most', () => {
  const t = clique({ a: { outbound: UP }, b: { outbound: UP }, c: {} }, { slots: 9 });
  t.next(8000);
  change(t, { a: { outbound: UP }, b: { outbound: UP }, c: { outbound: UP }, d: {} }).next(16_000);
  assert.equal(
    change(t, { a: { outbound: UP }, b: { outbound: UP }, c: { outbound: UP }, e: {} }).next(),
    '20000 release',
  );
});

test('a member that is marked NotReady or loses its entry holds for 10 s more, counted while the server is in reach', () => {
  const heldThen = (members) => {
    const t = clique({ a: { ...READY, outbound: DOWN } });
    t.next(60_000);
    return change(t, members);
  };
  assert.equal(heldThen({ a: { outbound: DOWN } }).next(), '70000 release');
  assert.equal(heldThen({}).next(), '70000 release');

  const returned = heldThen({ a: { outbound: DOWN } });
  returned.next(69_000);
  assert.equal(change(returned, { a: { ...READY, outbound: DOWN } }).next(), undefined);

  const cutOff = heldThen({ a: { outbound: DOWN } });
  cutOff.inContact = false;
  assert.equal(cutOff.next(100_000), undefined);
});

test('a released member whose entry was wiped holds a newcomer for as long as its pod is Ready', () => {
  const notes = { index: 1, report: { reason: 'IMEXReady', released: true } };
  const t = clique({ a: { unlisted: true, notes } });
  assert.deepEqual([t.next(60_000), seen(t).hold.peers], [undefined, ['a']]);
  t.pods[1] = pod('a', { notes, unreadySince: 0 });
  assert.equal(t.next(), '70000 release');
});

test('a member that most others have lost holds nobody, unless their own reports deny it', () => {
  const beside = (lostBy, notes) =>
    clique({
      a: { ...READY, outbound: DOWN, lostBy },
      b: { ...READY, outbound: UP, notes },
      c: { ...READY, outbound: UP },
    }).next();
  const report = (...unconnected) => ({ report: { reason: 'IMEXReady', unconnected } });
  assert.equal(beside([2, 3]), '10000 release');
  assert.equal(beside([2, 3], report({ node: 'a', status: DOWN })), '10000 release');
  assert.deepEqual([beside([2]), beside([2, 3], report())], [undefined, undefined]);
});

test('where IMEX says nothing, an open port releases the node unproved, and a silent or closed one holds it', () => {
  const unknown = (ports) => {
    const t = Object.assign(clique({ a: READY }), { ports });
    t.view.connectionsUnknown = 'it has failed';
    return t;
  };
  assert.deepEqual(
    [unknown(SILENT).next(), unknown({ ...SILENT, peerPort: 'refused' }).next()],
    [undefined, undefined],
  );
  const t = unknown(OPEN);
  assert.equal(t.next(), '10000 release');
  assert.match(seen(t.settle('applied')).unproved, /has not shown a connection to a/);
  change(t, { a: { ...READY, outbound: UP } }, READY).turn();
  assert.equal(seen(t).unproved, undefined);
});

test("a hold on IMEX's word alone ends after five minutes, and one for a mismatch never does", () => {
  const withOpenPort = (words) => Object.assign(clique({ a: { ...READY, ...words } }), { ports: OPEN }).next(3_600_000);
  assert.equal(withOpenPort({ outbound: DOWN }), '300000 release');
  assert.equal(withOpenPort({ outbound: UP, inbound: null }), '10000 release');
  assert.equal(withOpenPort({ outbound: DOWN, inbound: 'VERSION_MISMATCH' }), undefined);
});

test('a release outlasts a broken link, a mark and a wipe, but not its IMEX', () => {
  const t = clique({ a: { ...READY, outbound: UP } });
  t.next();
  const broken = { a: { ...READY, outbound: DOWN } };
  assert.equal(change(t.settle('applied'), broken, READY).next(), undefined);
  assert.match(change(t, broken).next(), /set-status true/);
  assert.deepEqual([t.settle('applied').see().next() && t.write.kind, t.write.entry.ready], ['join', true]);
  t.settle('applied').view.child = { startedAt: 'second' };
  assert.match(change(t, broken, READY).next(), /set-status false/);
  assert.equal(change(t.settle('applied'), broken).next(), undefined);
});

test('a release that got no answer counts once the list shows it', () => {
  const t = clique({ a: { outbound: UP } });
  t.next();
  assert.equal(change(t.settle('failed'), { a: { ...READY, outbound: DOWN } }, READY).next(), undefined);
  assert.equal(seen(t).hold, undefined);
});

test('a new supervisor learns of a release from the entry or the report, also from one of 0.2.0', () => {
  const adopting = (own, report) => {
    const t = clique({}, { adopted: { index: 0 } });
    t.pods = [pod('z', { notes: report && { report: { imexStartedAt: 'first', reason: 'IMEXReady', ...report } } })];
    return change(t, { a: { ...READY, outbound: DOWN } }, own).next() ?? seen(t).hold?.peers.join() ?? 'left alone';
  };
  assert.equal(adopting(READY), 'left alone');
  assert.deepEqual(
    [adopting({}, { reason: 'IMEXStopped', released: true }), adopting({}, {})],
    ['0 set-status true', '0 set-status true'],
  );
  assert.deepEqual(
    [adopting(), adopting({}, { released: false }), adopting({}, { imexStartedAt: 'earlier' })],
    ['a', 'a', 'a'],
  );
});

test('until it has read the list, a new supervisor shows the hold that the last one had, and no other', () => {
  const holds = [true, false].map((wasHeld) => {
    const t = Object.assign(clique({}, { adopted: { index: 0, wasHeld } }), { list: { kind: 'unknown', why: 'down' } });
    return t.next() ?? seen(t).hold !== undefined;
  });
  assert.deepEqual(holds, [true, false]);
});

test("the setting and the ComputeDomain's annotation switch the gate off", () => {
  const broken = { a: { ...READY, outbound: DOWN } };
  assert.equal(clique(broken, { gated: false }).next(), '0 set-status true');
  const switchedOffAfter = (readings) => {
    const t = clique(broken);
    for (let left = readings - 1; left >= 0; left--) {
      t.until('read-gate-switch');
      t.end('read-gate-switch', 'applied', { gateIsOff: left === 0 });
    }
    return t.next();
  };
  assert.deepEqual(
    [1, 2, 3].map(switchedOffAfter),
    [2000, 10_000, 15_000].map((at) => `${at} set-status true`),
  );
});

test('the release is refused if an unconnected member has become Ready or anybody has joined, and not otherwise', () => {
  const applies = (edit, rules) => {
    const t = clique({ a: { outbound: DOWN }, b: { outbound: UP } }, rules);
    t.list.entries.push(entry('x', 0, { clique: 'other' }));
    t.list.uid = 'uid';
    t.next();
    const object = { metadata: { uid: 'uid' }, daemons: t.list.entries.map((one) => storedEntry(one, CLIQUE_SHAPE)) };
    edit(object.daemons);
    const { length } = object.daemons;
    const refused = listPatch(t.write, CLIQUE_SHAPE, {}).some((operation) => applyPatch(object, [operation])[0]);
    return !refused && object.daemons[0].status === 'Ready' && object.daemons.length === length;
  };
  const newcomer = (clique) => storedEntry(entry('n', 3, { clique }), CLIQUE_SHAPE);
  assert.equal(
    applies((daemons) => (daemons[2].status = daemons[3].status = 'Ready')),
    true,
  );
  assert.equal(
    applies((daemons) => daemons.push(newcomer('other')), { slots: 3 }),
    true,
  );
  assert.equal(
    applies((daemons) => (daemons[1].status = 'Ready')),
    false,
  );
  assert.equal(
    applies((daemons) => (daemons[2].ipAddress = '10.9.9.9')),
    false,
  );
  assert.equal(
    applies((daemons) => daemons.push(newcomer('c'))),
    false,
  );
  assert.equal(
    applies((daemons) => (daemons[3] = newcomer('c'))),
    false,
  );
});
