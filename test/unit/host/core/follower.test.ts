import assert from 'node:assert/strict';
import { test } from 'node:test';
import { slotNames } from '../../../../src/imex/core/names.ts';
import { PeersFollower, SETTLE_MS } from '../../../../src/host/core/follower.ts';

/** A node at 10.0.0.5, whose file is read and whose names are looked up whenever the follower asks. */
function node(words: string, options = {}) {
  const follower = new PeersFollower({ path: 'peers', names: slotNames(18), nodeAddress: undefined, ...options });
  let now = 0;
  const self = {
    follower,
    words,
    interfaces: ['10.0.0.5'],
    /** The answers to come for each name, of which the last stays. */
    dns: {} as Record<string, string[]>,
    duringReading: () => {},
    save(next: string) {
      self.words = next;
      follower.touched(now);
    },
    /** Lets time pass, and returns the members in force, with a star for this node. */
    after(ms: number) {
      const end = now + ms;
      while (follower.readAt <= end) {
        now = Math.max(now, follower.readAt);
        follower.beginReading(now);
        const content = { digest: self.words, text: self.words.replaceAll(' ', '\n') };
        self.duringReading();
        const interfaces = self.interfaces.map((address) => ({ address, prefixLength: 24 }));
        for (const name of follower.read(content, interfaces, now)) {
          const answers = self.dns[name] ?? [];
          const address = answers.length > 1 ? answers.shift() : answers[0];
          follower.answered(name, address ? { addresses: [address] } : { failure: 'no such name' }, now);
        }
      }
      now = end;
      const { kind, layout } = follower.placement;
      if (!layout) return kind;
      const members = [layout.self, ...layout.peers].sort((a, b) => a.index - b.index);
      return members.map((one) => `${one.index}=${one.address}${one === layout.self ? '*' : ''}`).join(' ');
    },
  };
  return self;
}

const MINUTES = 300_000;
const PAIR = '0=10.0.0.1 1=10.0.0.5*';

test('the first content counts at once, and a later one when it has settled', () => {
  const { after, save, follower } = node('10.0.0.1 10.0.0.5');
  assert.equal(after(0), PAIR);
  save('10.0.0.2 10.0.0.5');
  assert.equal(after(SETTLE_MS), PAIR);
  save('10.0.0.3 10.0.0.5');
  assert.deepEqual([after(SETTLE_MS), follower.state.digest], [PAIR, '10.0.0.1 10.0.0.5']);
  assert.deepEqual([after(SETTLE_MS), follower.state.digest], ['0=10.0.0.3 1=10.0.0.5*', '10.0.0.3 10.0.0.5']);
});

test('a change that no event shows is found', () => {
  const host = node('10.0.0.2 10.0.0.5');
  host.after(0);
  host.words = '10.0.0.1 10.0.0.5';
  assert.equal(host.after(2000 + SETTLE_MS), PAIR);
});

test('a reload applies the content that is read next: not a reading in flight, nor a later one', () => {
  const host = node('10.0.0.1 10.0.0.5');
  const { after, save, follower } = host;
  after(0);
  save('10.0.0.1');
  host.duringReading = () => {
    host.duringReading = () => {};
    host.words = '10.0.0.2 10.0.0.5';
    follower.reload();
  };
  assert.deepEqual([after(20), follower.isReloading], ['0=10.0.0.2 1=10.0.0.5*', false]);

  host.dns['peer'] = ['10.0.0.1'];
  save('peer 10.0.0.5');
  follower.reload();
  after(0);
  save('peer');
  assert.equal(after(MINUTES), '0=10.0.0.2 1=10.0.0.5*');
  follower.reload();
  assert.equal(after(1000), 'unplaced');
});

test('one wrong answer changes nothing, whenever it comes: at the start, later, or on a reload', () => {
  for (const name of ['own', 'peer']) {
    for (let wrongAt = 0; wrongAt < 6; wrongAt++) {
      const host = node('peer own');
      host.dns = { peer: Array(7).fill('10.0.0.1'), own: Array(7).fill('10.0.0.5') };
      host.dns[name][wrongAt] = '10.0.0.9';
      const seen = new Set([host.after(200)]);
      for (let step = 0; step < 10_000; step++) {
        if (step === 3500 || step === 4000) host.follower.reload();
        seen.add(host.after(10));
      }
      assert.deepEqual([[...seen], host.dns[name].length], [[PAIR], 1], `answer ${wrongAt} for ${name}`);
    }
  }
});

test('a wrong answer for this node that a cache repeats is told of, holds up no peer, and counts only on a reload', () => {
  const host = node('10.0.0.2 own');
  const { after, save, follower } = host;
  host.dns['own'] = ['10.0.0.5'];
  after(1000);
  host.dns['own'] = ['10.0.0.9'];
  after(MINUTES);
  save('10.0.0.1 own');
  assert.equal(after(1000), PAIR);
  assert.match(follower.state.lag, /"own", which now resolves to 10.0.0.9 and not to 10.0.0.5: IMEX runs on/);
  host.dns['own'] = ['10.0.0.5'];
  assert.deepEqual([after(MINUTES), follower.state.lag], [PAIR, null]);
  host.dns['own'] = ['10.0.0.9'];
  follower.reload();
  assert.equal(after(1000), 'unplaced');
});

test('a node that really gets another address follows its name there on a reload', () => {
  const host = node('10.0.0.1 own');
  host.dns['own'] = ['10.0.0.5'];
  host.after(1000);
  [host.dns['own'], host.interfaces] = [['10.0.0.6'], ['10.0.0.6']];
  assert.equal(host.after(MINUTES), PAIR);
  assert.match(host.follower.pending, /moves this node to index 1 at 10.0.0.6/);
  host.follower.reload();
  assert.equal(host.after(1000), '0=10.0.0.1 1=10.0.0.6*');
});

test('as listed, the nodes file keeps order and spelling, and any other list waits for a reload', () => {
  const host = node('Tray-1.Rack FD00:0::2 10.0.0.5 gone', { names: 'listed' });
  const { after, save, follower } = host;
  host.dns['tray-1.rack'] = ['10.0.0.1'];
  after(1000);
  const first = follower.placement.layout;
  assert.deepEqual(first.nodes, ['Tray-1.Rack', 'FD00:0::2', '10.0.0.5', 'gone']);
  assert.match(follower.state.lag, /line 4: "gone" .* so IMEX cannot reach it/);

  host.dns['tray-1.rack'] = ['10.0.0.3'];
  save('#comment Tray-1.Rack FD00:0::2 10.0.0.5 gone');
  after(MINUTES);
  const { identity, hosts } = follower.placement.layout;
  assert.deepEqual([identity, [...hosts]], [first.identity, [['Tray-1.Rack', '10.0.0.3']]]);

  save('Tray-1.Rack FD00:0::2 10.0.0.5');
  after(MINUTES);
  assert.equal(follower.placement.layout.identity, identity);
  assert.match(follower.pending, /^peers is another list, which restarts IMEX, so it waits for 'systemctl reload/);
  follower.reload();
  after(1000);
  assert.equal(follower.pending, undefined);
  assert.notEqual(follower.placement.layout.identity, identity);
});

test('as listed, an own name that resolves only to loopback is told of', () => {
  const host = node('10.0.0.1 own', { names: 'listed' });
  host.dns['own'] = ['127.0.1.1'];
  assert.equal(host.after(1000), PAIR);
  assert.equal(host.follower.loopbackName, 'own');
});

for (const names of [slotNames(18, 'rack-7'), 'listed']) {
  const kind = names === 'listed' ? 'a list as written' : 'slot names';
  const list = 'Peer own gone';
  const predecessor = node(list, { names });
  predecessor.dns = { peer: ['10.0.0.1'], own: ['10.0.0.5'] };
  predecessor.after(1000);
  const adopted = predecessor.follower.placement.layout;

  test(`with ${kind}, an adopted layout outlasts no DNS, no interfaces, and an empty or broken file`, () => {
    for (const words of [list, '', 'Peer 10.0.0.999']) {
      const host = node(words, { names, adopted });
      host.interfaces = [];
      for (let second = 0; second < 100; second++) {
        assert.deepEqual(host.follower.placement, { kind: 'placed', layout: adopted });
        host.after(1000);
      }
      assert.equal(host.follower.state.digest, words);
    }
  });

  test(`with ${kind}, a file that drops an adopted node waits for a reload`, () => {
    const { after, follower } = node('Peer', { names, adopted });
    assert.equal(after(MINUTES), PAIR);
    follower.reload();
    assert.equal(after(1000), 'unplaced');
  });
}

test('an IMEX whose layout is lost keeps its list, though the file has been edited', () => {
  const host = node('10.0.0.2 10.0.0.5', { names: 'listed', running: { index: 1, nodes: ['10.0.0.1', 'own'] } });
  assert.equal(host.after(MINUTES), 'pending');
  host.dns['own'] = ['10.0.0.5'];
  assert.equal(host.after(MINUTES), PAIR);
  assert.match(host.follower.pending, /is another list/);
});

test('with slot names, an IMEX whose layout is lost keeps its index until a reload', () => {
  const running = { index: 1, nodes: slotNames(18) };
  assert.equal(node('10.0.0.1 10.0.0.5', { running }).after(1000), PAIR);
  const { after, follower } = node('10.0.0.5 10.0.0.1', { running });
  assert.equal(after(MINUTES), 'pending');
  follower.reload();
  assert.equal(after(1000), '0=10.0.0.5* 1=10.0.0.1');
});
