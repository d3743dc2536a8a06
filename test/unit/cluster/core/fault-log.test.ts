import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FaultLog } from '../../../../src/cluster/core/fault-log.ts';
import { mergeFaults } from '../../../../src/cluster/core/fault-record.ts';
import { REPORT_ANNOTATION } from '../../../../src/cluster/core/pod-report.ts';
import { fc } from '../../../property/runs.ts';

const view = (reason, more) => ({
  version: '1',
  node: 'a',
  domain: { namespace: 'team', name: 'job' },
  reason,
  message: reason,
  ready: reason === 'IMEXReady',
  imexReady: reason === 'IMEXReady' || reason === 'WaitingForMesh',
  peers: [],
  ...more,
});
const READY = view('IMEXReady');
const peer = (node, connection, more) => ({ node, status: 'Ready', connection, inbound: null, ...more });
const linked = (...peers) => view('IMEXReady', { peers });
const withB = (connection, more) => linked(peer('b', connection, more));
const at = (seconds) => ({ now: seconds * 1000, wall: 1e12 + seconds * 1000 });
const faultsOf = (log) => mergeFaults(log.events.flatMap(({ fault }) => fault ?? []));

/** Each change of an Event, with the number of the view that caused it. */
function told(views, { gap = 60, log = new FaultLog() } = {}) {
  const seen = new Set();
  return views.flatMap((next, nth) => {
    log.observe(next, [], at(nth * gap));
    const changed = log.events.filter((event) => !seen.has(event) && seen.add(event));
    return changed.map(({ type, reason, count }) => `${nth} ${type} ${reason}${count > 1 ? ` x${count}` : ''}`);
  });
}
const life = (...reasons) => reasons.map((reason) => view(reason));

test('a life without a fault has no Event, also with the usual wait for the mesh', () => {
  const waiting = view('WaitingForMesh', { hold: { peers: [], culprit: null, message: 'waiting' } });
  const start = life('Joining', 'Joining', 'WaitingForPeers', 'WaitingForPeers', 'IMEXStarting');
  assert.deepEqual(told([...start, waiting, waiting, READY, view('ShuttingDown')]), []);
});

test('a crash loop is one fault with a count, and so is a later crash of the same kind', () => {
  const log = new FaultLog();
  const loop = life('IMEXExited', 'IMEXExited', 'IMEXStarting', 'IMEXExited', 'IMEXReady', 'IMEXExited');
  assert.deepEqual(told(loop, { log }), [
    '0 Warning IMEXExited',
    '3 Warning IMEXExited x2',
    '4 Normal IMEXReady x2',
    '5 Warning IMEXExited x3',
  ]);
  const [{ culprit, domain, count, ended }, ...others] = faultsOf(log);
  assert.deepEqual([culprit, domain, count, ended, others], ['a', 'team/job', 3, null, []]);
});

test('a restart of a ready IMEX is a fault, and so is a start that takes a minute', () => {
  assert.deepEqual(told(life('IMEXReady', 'IMEXStarting', 'IMEXReady')), [
    '1 Warning IMEXStarting',
    '2 Normal IMEXReady',
  ]);
  assert.deepEqual(told(life('IMEXStarting', 'IMEXStarting', 'IMEXStarting'), { gap: 40 }), ['2 Warning IMEXStarting']);
});

test('a full clique is not blamed on the node that finds it so', () => {
  const log = new FaultLog();
  told(life('WaitingForSlot'), { log });
  assert.equal(faultsOf(log)[0].culprit, null);
});

test('a foreign IMEX is told once', () => {
  const blocked = view('IMEXStarting', { foreignImex: true });
  assert.deepEqual(told([view('Joining'), blocked, blocked], { gap: 1 }), ['1 Warning ForeignIMEX']);
});

test('a hold, an unproved release and a hung query each have a beginning and an end', () => {
  const held = view('WaitingForMesh', { hold: { peers: ['b'], culprit: null, message: 'no link to b' } });
  const unproved = view('IMEXReady', { unproved: 'no proof' });
  const hung = (time) => ({ ...withB(null), connectionsUnknown: `failed at ${time}` });
  assert.deepEqual(told([held, held, unproved, READY, hung(1), hung(2), hung(3), withB('CONNECTED')]), [
    '1 Warning WaitingForMesh',
    '2 Warning ReleasedUnproved',
    '2 Normal IMEXReady',
    '3 Normal ReleaseProved',
    '5 Warning ConnectionsUnknown',
    '7 Normal ConnectionsKnown',
  ]);
  assert.deepEqual(told([hung(1), withB('CONNECTED')]), [], 'one failed query is no fault');
});

test('a fault that lasts is written again before its Event expires', () => {
  const stopped = Array(5).fill(view('IMEXStopped'));
  assert.deepEqual(
    told(stopped, { gap: 600 }),
    [0, 2, 4].map((nth) => `${nth} Warning IMEXStopped`),
  );
});

test('a new peer has time to connect', () => {
  const waiting = withB('NEVER_CONNECTED');
  assert.deepEqual(told([waiting, waiting, withB('CONNECTED')]), []);
  assert.deepEqual(told(Array(5).fill(waiting)), ['3 Warning PeerUnconnected']);
});

test('a broken link is told once, and is mended only when IMEX says so of both directions', () => {
  const [down, half] = [withB('RECOVERING'), withB('CONNECTED', { inbound: 'RECOVERING' })];
  assert.deepEqual(told([withB('CONNECTED'), down, down, withB(null), down, half, withB('CONNECTED')]), [
    '2 Warning PeerUnconnected',
    '6 Normal PeerConnected',
  ]);
  assert.deepEqual(told([down, down, READY]), ['1 Warning PeerUnconnected', '2 Normal PeerLeft']);
});

test("a broken link is told even if it mends at once, or the job's end comes first", () => {
  const down = withB('RECOVERING');
  assert.deepEqual(told([down, withB('CONNECTED')], { gap: 1 }), [
    '1 Warning PeerUnconnected',
    '1 Normal PeerConnected',
  ]);
  assert.deepEqual(told([down, view('ShuttingDown'), view('ShuttingDown')], { gap: 1 }), ['1 Warning PeerUnconnected']);
});

test('a link to a peer that is NotReady or being deleted is no fault of its own', () => {
  assert.deepEqual(told(Array(3).fill(withB('RECOVERING', { status: 'NotReady' }))), []);
  const log = new FaultLog();
  for (const second of [0, 60]) log.observe(withB('RECOVERING'), [{ node: 'b', terminating: true }], at(second));
  assert.deepEqual(log.events, []);
});

test('the blame of the worst moment stays while links mend one by one', () => {
  const log = new FaultLog();
  const links = (b, c) => linked(peer('b', b), peer('c', c));
  const [one, both] = [links('RECOVERING', 'CONNECTED'), links('RECOVERING', 'RECOVERING')];
  told([one, one, both, one, links('CONNECTED', 'CONNECTED')], { log });
  const [{ culprit, peers, message, ended }, ...others] = faultsOf(log);
  assert.deepEqual([culprit, peers, others], ['a', ['b', 'c'], []]);
  assert.match(message, /^a is not connected to b, c \(RECOVERING\)/);
  assert.ok(ended);
});

const TRAYS = Array.from({ length: 18 }, (_, nth) => `tray-${String(nth).padStart(2, '0')}`);

/** Plays a rack second by second. `lostOf(node, second)` gives the peers that its IMEX has lost. */
function playRack(lostOf, { held = false, versionOf = () => '1' } = {}) {
  const logs = TRAYS.map(() => new FaultLog());
  const reasonOf = (node, second) => (held && lostOf(node, second).length > 0 ? 'WaitingForMesh' : 'IMEXReady');
  for (let second = 0; second < 70; second++) {
    // A report arrives a second late.
    const pods = TRAYS.map((node) => {
      const unconnected = lostOf(node, second - 1).map((lost) => ({ node: lost, status: 'RECOVERING' }));
      const report = {
        reason: reasonOf(node, second - 1),
        version: versionOf(node),
        unconnected,
        hold: held ? { peers: lostOf(node, second - 1), culprit: null, message: 'held' } : undefined,
      };
      return { node, annotations: { [REPORT_ANNOTATION]: JSON.stringify(report) } };
    });
    for (const [nth, node] of TRAYS.entries()) {
      const lost = lostOf(node, second);
      const others = TRAYS.filter((other) => other !== node);
      const peers = others.map((other) => peer(other, lost.includes(other) ? 'RECOVERING' : 'CONNECTED'));
      const hold = held && lost.length > 0 ? { peers: lost, culprit: lost[0], message: 'held' } : null;
      if (versionOf(node) === '1')
        logs[nth].observe(view(reasonOf(node, second), { node, peers, hold }), pods, at(second));
    }
  }
  return logs.flatMap(faultsOf).map(({ node, culprit, ended }) => `${node} blames ${culprit}${ended ? '' : ' still'}`);
}

/** tray-07 is cut off. Each tray notices that after its own delay, and all see the mend within 3 s. */
const cutOff =
  (delayOf = () => 0) =>
  (node, second) => {
    const nth = TRAYS.indexOf(node);
    if (second < delayOf(nth) || second >= 50 + (nth % 3)) return [];
    return node === 'tray-07' ? TRAYS.filter((other) => other !== node) : ['tray-07'];
  };

test('when a rack loses one tray, the tray and one witness tell of it', () => {
  assert.deepEqual(playRack(cutOff()), ['tray-00 blames tray-07', 'tray-07 blames tray-07']);
});

test('in whichever order the trays notice it, a few witnesses tell, and all blame that tray', () => {
  const delays = fc.array(fc.nat(15), { minLength: 18, maxLength: 18 });
  for (const some of fc.sample(delays, 10)) {
    const faults = playRack(cutOff((nth) => some[nth]));
    assert.ok(faults.length >= 2 && faults.length <= 5, `${some}: ${faults}`);
    for (const fault of faults) assert.match(fault, / blames tray-07$/);
  }
});

test('a daemon of another release is not counted on to tell', () => {
  const versionOf = (node) => (node < 'tray-03' || node === 'tray-07' ? '0.2.0' : '1');
  assert.deepEqual(playRack(cutOff(), { versionOf }), ['tray-03 blames tray-07']);
});

test('of 17 nodes that one tray holds, one tells, and the next takes over when that one is released', () => {
  const lostOf = (node, second) => (node === 'tray-07' || (node === 'tray-00' && second > 30) ? [] : ['tray-07']);
  assert.deepEqual(playRack(lostOf, { held: true }), ['tray-00 blames tray-07', 'tray-01 blames tray-07 still']);
});

test('both ends of one broken link tell of it, and blame nobody', () => {
  const ends = { 'tray-03': ['tray-09'], 'tray-09': ['tray-03'] };
  assert.deepEqual(
    playRack((node) => ends[node] ?? []),
    ['tray-03 blames null still', 'tray-09 blames null still'],
  );
});

test("a member's death is a fault, a suspicion is none, and the log keeps the newest 64 Events", () => {
  const log = new FaultLog();
  for (let nth = 0; nth < 100; nth++) {
    log.add({ type: 'Warning', reason: 'MemberSuspected', message: `${nth}`, about: 'b' }, READY, at(0));
  }
  log.add({ type: 'Warning', reason: 'MemberMarkedNotReady', message: 'marked b', about: 'b' }, READY, at(0));
  assert.equal(new Set(log.events.map(({ id }) => id)).size, 64);
  assert.deepEqual(
    faultsOf(log).map(({ reason, culprit }) => [reason, culprit]),
    [['MemberMarkedNotReady', 'b']],
  );
});
