import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decide, judgeLinks, judgeOwnImex, observe, startFormation } from '../../../../src/host/core/formation.ts';

/**
 * What node `self` finds among the nodes `n0`, `n1` and so on. Those in `down` run no IMEX, and those in `dead` answer
 * nothing. `broken` holds pairs such as '01'. The port of a cut peer is `port`, and if that is open its row is seen.
 */
function meshFrom(self, { size, down = [], dead = [], broken = [], port = 'silent', word = 'NEVER_CONNECTED' }) {
  if (down.includes(self)) return { kind: 'own-fault', why: 'IMEX crashed' };
  const all = Array.from({ length: size }, (_, at) => at);
  const isCut = (a, b) => broken.includes(`${a}${b}`) || broken.includes(`${b}${a}`);
  const isLost = (a, b) => isCut(a, b) || down.includes(b) || dead.includes(b);
  const nodeAt = (at) => {
    const row = { status: 'READY', connections: all.map((other) => (isLost(at, other) ? word : 'CONNECTED')) };
    const state = down.includes(at) ? 'refused' : dead.includes(at) ? 'silent' : isCut(self, at) ? port : 'accepted';
    return { name: `n${at}`, position: at, port: state, row: state === 'accepted' ? row : undefined };
  };
  return judgeLinks([nodeAt(self), ...all.filter((at) => at !== self).map(nodeAt)], 'it hangs');
}

/** Runs the prologs of a job with the default wait of 60 s. The first that does not pass ends the job for all. */
function runJob(worldAt, { cancelledAt = Infinity, isSilent = false } = {}) {
  const { size, dead = [] } = worldAt(0);
  const formations = Array.from({ length: size }, (_, at) => startFormation(`n${at}`, 60_000));
  const ends = formations.map((_, at) => (dead.includes(at) ? 'dead' : undefined));
  let news = { ended: false, culprits: [] };
  for (let second = 0; ends.includes(undefined); second++) {
    assert.ok(second <= 180, 'a prolog took more than three times the wait');
    const heard = isSilent ? undefined : { ...news, ended: news.ended || second >= cancelledAt };
    for (const self of ends.keys()) {
      if (ends[self]) continue;
      formations[self] = observe(formations[self], meshFrom(self, worldAt(second)), second * 1000);
      const outcome = decide(formations[self], heard);
      if (outcome) ends[self] = `${outcome.kind} ${second}`;
      if (outcome && outcome.kind !== 'pass' && !news.ended) news = { ended: true, culprits: outcome.culprits ?? [] };
    }
  }
  return ends;
}

const ending = (world, options) => runJob(() => world, options).join(', ');

test('a job passes as soon as its mesh is whole, also if a peer comes at the last moment', () => {
  const opening = { broken: ['01'], port: 'accepted' };
  const late = (now) => ({ size: 2, ...(now < 88 ? { down: [1] } : now < 100 ? opening : {}) });
  let formation = startFormation('n0', 60_000);
  for (let second = 0; second <= 100; second++) {
    formation = observe(formation, meshFrom(0, late(second)), second * 1000);
    assert.equal(decide(formation, undefined)?.kind, second === 100 ? 'pass' : undefined);
  }
});

test('a tray whose IMEX does not run drains alone, with or without word from Slurm', () => {
  assert.equal(ending({ size: 3, down: [2] }), 'gone 61, gone 61, drain 60');
  assert.equal(ending({ size: 2, down: [1] }, { isSilent: true }), 'send-back 90, drain 60');
});

test('a tray that sees its peers connected to each other, and not to it, drains', () => {
  const world = { size: 3, broken: ['02', '12'], port: 'accepted', word: 'VERSION_MISMATCH' };
  assert.equal(ending(world), 'gone 61, gone 61, drain 60');
});

test('a tray that hears nobody drains only when its peers name it', () => {
  assert.equal(ending({ size: 3, broken: ['02', '12'] }), 'send-back 90, send-back 90, drain 91');
  assert.equal(ending({ size: 3, dead: [0, 1] }), 'dead, dead, send-back 120');
  assert.equal(ending({ size: 5, dead: [0, 1, 2] }), 'dead, dead, dead, send-back 120, send-back 120');
});

test('a dead peer, a single broken pair and lists that differ send the job back, and drain nobody', () => {
  assert.equal(ending({ size: 2, dead: [1] }), 'send-back 90, dead');
  assert.equal(ending({ size: 3, broken: ['12'] }), 'send-back 90, send-back 90, send-back 90');
  const lists = { size: 3, broken: ['02', '12'], port: 'accepted', word: 'MAP_MISMATCH' };
  assert.equal(ending(lists), 'send-back 90, send-back 90, gone 91');
});

test('a job that is cancelled lets its sound nodes go at once', () => {
  assert.equal(ending({ size: 2, dead: [1] }, { cancelledAt: 10 }), 'gone 10, dead');
  assert.equal(ending({ size: 2, down: [1] }, { cancelledAt: 10 }), 'gone 10, drain 60');
});

test('in every network of five nodes, a job with a broken link is stopped, and a node with under two never drains', () => {
  const pairs = ['01', '02', '03', '04', '12', '13', '14', '23', '24', '34'];
  for (let choice = 1; choice < 2 ** pairs.length; choice++) {
    const broken = pairs.filter((_, bit) => choice & (1 << bit));
    for (const port of ['silent', 'accepted']) {
      for (let self = 0; self < 5; self++) {
        const mesh = meshFrom(self, { size: 5, broken, port });
        const lossesOf = (name) => broken.filter((pair) => pair.includes(name.slice(1))).length;
        assert.ok(mesh.kind === 'broken' || lossesOf(`n${self}`) === 0, broken.join());
        assert.ok(mesh.kind !== 'broken' || mesh.culprits.every((name) => lossesOf(name) >= 2), broken.join());
      }
    }
  }
});

test('links that are down for a moment, and one missed answer of the supervisor, drain nobody', () => {
  const blink = (now) => ({ size: 4, dead: [3], port: 'accepted', broken: now === 70 ? ['01', '02'] : [] });
  assert.doesNotMatch(runJob(blink).join(), /drain/);
  assert.doesNotMatch(runJob((now) => ({ size: 2, dead: [1], down: now === 60 ? [0] : [] })).join(), /drain/);
});

test('an IMEX that keeps ending drains its node, and a peer that keeps coming and going holds nobody for ever', () => {
  assert.equal(runJob((now) => ({ size: 2, dead: [1], down: now % 10 === 5 ? [] : [0] }))[0], 'drain 60');
  const flapping = (now) => ({ size: 2, broken: ['01'], port: now % 2 ? 'refused' : 'silent' });
  assert.deepEqual(runJob(flapping), ['send-back 180', 'send-back 180']);
});

test('an IMEX that waits for a list or for a peer is no fault of its node', () => {
  const kindOf = (reason, state, hasPeers = true) =>
    judgeOwnImex('n0', { ready: false, reason, message: '', child: state ? { state } : null }, hasPeers)?.kind;
  assert.deepEqual(
    [
      kindOf('IMEXExited'),
      kindOf('IMEXStarting', 'INIT_GPU'),
      kindOf('WaitingForSlot'),
      kindOf('IMEXNotReady', 'WAITING_FOR_RECOVERY'),
      kindOf('IMEXNotReady', 'WAITING_FOR_PEERS', false),
      kindOf('IMEXNotReady', 'WAITING_FOR_PEERS'),
    ],
    ['own-fault', 'own-fault', 'broken', 'broken', 'broken', undefined],
  );
});

test("both directions count, the row of another job's IMEX does not, and without rows the ports decide", () => {
  const node = (position, port, status, ...connections) => ({
    name: `n${position}`,
    position,
    port,
    row: status && { status, connections },
  });
  const own = node(0, 'accepted', 'READY', '', 'CONNECTED');
  const whyOf = (...nodes) => judgeLinks(nodes, 'it hangs').why;
  assert.equal(whyOf(own, node(1, 'accepted', 'READY', 'INVALID')), 'n0 is not connected to n1 (INVALID)');
  assert.equal(whyOf(own, node(1, 'accepted', 'WAITING_FOR_RECOVERY')), 'the IMEX of n1 is WAITING_FOR_RECOVERY');
  assert.equal(
    whyOf(node(0, 'accepted', 'READY', '', 'NEVER_CONNECTED'), node(1, 'refused', 'READY', 'CONNECTED')),
    'n1 runs no IMEX for this job',
  );
  assert.equal(whyOf(node(0, 'accepted'), node(1, 'silent')), 'n0 is not connected to n1 (no answer on its port)');
  const blind = judgeLinks([node(0, 'accepted'), node(1, 'accepted')], 'it hangs');
  const first = observe(startFormation('n0', 60_000), blind, 0);
  assert.deepEqual(
    [decide(first), decide(observe(first, blind, 20_000))],
    [undefined, { kind: 'pass', why: 'the IMEX ports of n1 are open, but it hangs' }],
  );
});
