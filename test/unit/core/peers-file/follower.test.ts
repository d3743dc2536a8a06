import assert from 'node:assert/strict';
import { test } from 'node:test';
import { slotNames } from '../../../../src/core/model/names.ts';
import { PeersFollower, SETTLE_MS } from '../../../../src/core/peers-file/follower.ts';
import { HOLD_MS } from '../../../../src/core/peers-file/in-force.ts';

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

test('a reload vouches for the content that is read next: not for a reading in flight, nor for a later one', () => {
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
  assert.equal(after(HOLD_MS), '0=10.0.0.2 1=10.0.0.5*');
  assert.equal(after(1000), 'unplaced');
});
