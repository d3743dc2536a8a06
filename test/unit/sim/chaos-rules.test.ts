// A chaos run proves nothing unless its rules can fail.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FAULTS } from '../../../sim/chaos/faults.ts';
import {
  arrivals,
  blindReleases,
  doubledProcesses,
  hastySignals,
  lostSlots,
  needlessRestarts,
  needlessSignals,
  sharedIndices,
  withdrawnReleases,
} from '../../../sim/chaos/invariants.ts';
import { schedule } from '../../../sim/chaos/rounds.ts';

const [A, B, C, EMPTY] = ['127.9.0.1', '127.9.0.2', '127.9.0.3', '127.0.0.2'];
const entry = (nodeName, index, ipAddress, cliqueID = 'one') => ({
  nodeName,
  index,
  ipAddress,
  cliqueID,
  status: 'Ready',
});
const happened = (event, pid = 1, fields = {}) => ({ event, pid, at: 10, ...fields });
const knowing = (event, ...addresses) => happened(event, 1, { index: 0, addresses });

test('an index that is shared in one version of the list is found, but not across cliques', () => {
  const versions = (other) => [
    { at: 1, entries: [entry('a', 0, A), other] },
    { at: 2, entries: [] },
  ];
  assert.match(sharedIndices(versions(entry('b', 0, B))).join(), /a and b had index 0/);
  assert.deepEqual(sharedIndices(versions(entry('b', 0, B, 'two'))), []);
});

test('a signal for a removal or for no change is needless, and one for a new address is not', () => {
  const after = (...addresses) =>
    needlessSignals([knowing('serving', A, B), knowing('reload', ...addresses)], [], 0).length;
  assert.deepEqual([after(A, EMPTY), after(A, B), after(A, C)], [1, 1, 0]);
});

test("a peer's return excuses one signal, and the node's own return none", () => {
  const returning = (member) =>
    arrivals([
      { at: 1, entries: [] },
      { at: 2, entries: [member] },
      { at: 3, entries: [{ ...member, status: 'NotReady' }] },
    ]);
  const journal = [knowing('serving', A, B), knowing('reload', A, B), knowing('reload', A, B)];
  assert.equal(needlessSignals(journal, returning(entry('b', 1, B)), 0).length, 1);
  assert.equal(needlessSignals(journal, returning(entry('a', 0, A)), 0).length, 2);
});

test('a signal that IMEX dropped or died of is found, and so is a second IMEX', () => {
  assert.equal(hastySignals(['reload', 'dropped', 'killed-early'].map((event) => happened(event))).length, 2);
  assert.equal(doubledProcesses([happened('failed', 2, { reason: 'NV_ERR_IN_USE: listen' })]).length, 1);
});

test('a restart needs an IMEX that was doomed, or that failed', () => {
  const count = (doomed, ...between) =>
    needlessRestarts([happened('start', 1), ...between, happened('start', 2)], new Set(doomed)).length;
  assert.deepEqual([count([]), count([2]), count([1]), count([], happened('failed', 1))], [1, 1, 0, 0]);
});

test('a slot is lost by a removal or a move, even if it is regained, and not by turning NotReady', () => {
  const lost = (entries, living = [A]) => {
    const whole = [entry('a', 0, A)];
    const versions = [whole, entries, whole].map((each, at) => ({ at, entries: each }));
    return lostSlots(versions, living, 0)[0];
  };
  assert.match(lost([]), /^a lost index 0/);
  assert.match(lost([entry('b', 0, B)]), /^a lost index 0/);
  assert.match(lost([entry('a', 1, A)]), /^a lost index 0/);
  assert.equal(lost([{ ...entry('a', 0, A), status: 'NotReady' }]), undefined);
  assert.equal(lost([], [B]), undefined);
});

test('a first release needs a link to each Ready member that is not excused, and a return after a wipe does not', () => {
  const [a, b] = [entry('a', 0, A), entry('b', 1, B)];
  const judge = (links, { lists = [[a], [a, b]], excused = [], since = 0 } = {}) => {
    const versions = lists.map((entries, nth) => ({ at: 20 + 10 * nth, entries }));
    const histories = [
      { address: A, journal: [happened('serving', 1)], links: [] },
      { address: B, journal: [happened('serving', 2)], links },
    ];
    return blindReleases(versions, histories, new Set(excused), since).join();
  };
  const link = { at: 25, pid: 2, index: 0, state: 'CONNECTED' };
  assert.equal(judge([link]), '');
  for (const wrong of [{ at: 35 }, { at: 5 }, { pid: 9 }, { index: 2 }, { state: 'VERSION_MISMATCH' }]) {
    assert.match(judge([{ ...link, ...wrong }]), /^b was released .* with no link to a$/);
  }
  assert.equal(judge([], { excused: [A] }), '');
  assert.equal(judge([], { lists: [[{ ...a, status: 'NotReady' }, b]] }), '');
  assert.equal(judge([link], { lists: [[a], [a, b], [], [b], [b, a]] }), '');
});

test('a release that is taken back is found, also across a wipe', () => {
  const [ready, held] = [entry('a', 0, A), { ...entry('a', 0, A), status: 'NotReady' }];
  const count = (lists, sound = [A]) =>
    withdrawnReleases(
      lists.map((entries, at) => ({ at, entries })),
      sound,
      0,
    ).length;
  assert.equal(count([[ready], [], [held], [held]]), 1);
  assert.equal(count([[held], [ready], [], [ready]]), 0);
  assert.equal(count([[ready], [held]], []), 0);
});

test('a seed decides the rounds, and every fault leads one before any leads a second', () => {
  const deal = (seed) => {
    const rounds = schedule(seed, true);
    return FAULTS.map(() => rounds.next().value.faults.map(({ name }) => name));
  };
  assert.deepEqual(deal(7), deal(7));
  assert.notDeepEqual(deal(7), deal(8));
  assert.equal(new Set(deal(7).map(([lead]) => lead)).size, FAULTS.length);
});
