import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fc } from '../../../property/runs.ts';
import { parsePeersFile } from '../../../../src/host/core/peers.ts';
import { afterList, NO_PEERS } from '../../../../src/host/core/in-force.ts';

/** A node at 10.0.0.5, with a management address beside it. */
function node(nodeAddress?: string) {
  let state = NO_PEERS;
  let list = parsePeersFile('', 18);
  const self = {
    interfaces: ['127.0.0.1', '192.168.0.5', '10.0.0.5'],
    answers: new Map<string, string[]>(),
    lag: () => state.lag ?? '',
    /** Returns the members in force, with a star for this node. */
    look(reloaded = false) {
      const interfaces = self.interfaces.map((address) => ({ address, prefixLength: 24 }));
      state = afterList(state, list, { nodeAddress, interfaces, answers: self.answers }, { reloaded, isListed: false });
      const { self: own, peers = [] } = state.good?.roster ?? {};
      const members = [...peers, ...(own ? [own] : [])].sort((a, b) => a.index - b.index);
      return members.map((member) => `${member.index}=${member.address}${member === own ? '*' : ''}`).join(' ');
    },
    save(words: string, reloaded = false) {
      list = parsePeersFile(words.replaceAll(' ', '\n'), 18);
      return self.look(reloaded);
    },
  };
  return self;
}

const PAIR = '0=10.0.0.1 1=10.0.0.5*';

test('a change of peers counts at once, and a move only on a reload', () => {
  const { save, look, lag } = node();
  assert.equal(save('10.0.0.2 10.0.0.5'), '0=10.0.0.2 1=10.0.0.5*');
  assert.equal(save('10.0.0.1 10.0.0.5'), PAIR);
  assert.equal(save('10.0.0.5'), PAIR);
  assert.equal(save('10.0.0.5 10.0.0.1'), PAIR);
  assert.match(lag(), /^moves this node to index 0 at 10.0.0.5/);
  assert.deepEqual([look(true), lag()], ['0=10.0.0.5* 1=10.0.0.1', '']);
  assert.equal(save('-', true), '');
});

test('an empty or bad file never counts, not even on a reload', () => {
  const { save, look } = node();
  save('10.0.0.1 10.0.0.5');
  for (const text of ['', '10.0.0.999']) assert.deepEqual([save(text, true), look()], [PAIR, PAIR]);
});

test('writing a file slowly, byte by byte, never moves or drops the node', () => {
  const lists = fc.shuffledSubarray(['10.0.0.5', '10.0.0.51', '10.0.0.52', '-', '10.0.0.1'], { minLength: 5 });
  const property = fc.property(lists, (lines) => {
    const { save, look } = node();
    const text = lines.join(' ');
    save(text);
    return [...text].every((_, at) => {
      save(text.slice(0, at));
      return look().includes(`${lines.indexOf('10.0.0.5')}=10.0.0.5*`);
    });
  });
  fc.assert(property);
});

test('an address that appears late is found, and one that vanishes with its link is kept', () => {
  const host = node();
  host.interfaces = ['127.0.0.1'];
  assert.equal(host.save('10.0.0.1 10.0.0.5'), '0=10.0.0.1 1=10.0.0.5');
  host.interfaces = ['10.0.0.5'];
  assert.equal(host.look(), PAIR);
  host.interfaces = [];
  assert.deepEqual([host.look(), host.look(), host.lag()], [PAIR, PAIR, '']);
});

test('two lines for this node are a fault, unless NODE_ADDRESS settles it', () => {
  const host = node();
  assert.equal(host.save('192.168.0.5 10.0.0.5'), '');
  assert.match(host.lag(), /^line 1 .* and line 2 .* are both this node: .*NODE_ADDRESS/);
  assert.equal(node('10.0.0.5').save('192.168.0.5 10.0.0.5'), '0=192.168.0.5 1=10.0.0.5*');
});

test('a name with several addresses takes the lowest, and keeps it while it is among them', () => {
  const { answers, save, look } = node();
  answers.set('peer', ['fd00::1', '10.0.0.10', '127.0.1.1', '10.0.0.9']).set('own', ['10.0.0.4', '10.0.0.5']);
  assert.equal(save('peer own'), '0=10.0.0.9 1=10.0.0.5*');
  answers.set('peer', ['10.0.0.1', '10.0.0.9']);
  assert.equal(look(), '0=10.0.0.9 1=10.0.0.5*');
  answers.set('peer', ['10.0.0.2', '10.0.0.1']);
  assert.equal(look(), PAIR);
});

test("a name at Debian's 127.0.1.1 is this node, at its address on the peers' network", () => {
  const host = node();
  host.answers.set('own', ['127.0.1.1']);
  assert.equal(host.save('10.0.0.1 own'), PAIR);
  assert.deepEqual([host.save('192.168.0.1 own'), host.lag()], ['0=192.168.0.1 1=10.0.0.5*', '']);
  host.save('10.0.0.5 own');
  assert.match(host.lag(), /are both 10.0.0.5/);
});

test('two lines with one address are a fault, and the names of the last good list are still followed', () => {
  const { answers, save, look, lag } = node();
  answers.set('a', ['10.0.0.1']).set('b', ['10.0.0.1']);
  save('a 10.0.0.5');
  assert.equal(save('a 10.0.0.5 b'), PAIR);
  assert.match(lag(), /^line 1 \("a"\) and line 3 \("b"\) are both 10.0.0.1/);
  save('bad!');
  answers.set('a', ['10.0.0.2']);
  assert.equal(look(), '0=10.0.0.2 1=10.0.0.5*');
});

test('a new name that does not resolve cannot drop this node, because it may be this node', () => {
  const { answers, save, look, lag } = node();
  save('10.0.0.1 10.0.0.5');
  assert.deepEqual([save('10.0.0.1 own', true), look()], [PAIR, PAIR]);
  assert.match(lag(), /^line 2: "own" has not resolved .* may be this node/);
  answers.set('own', ['10.0.0.5']);
  assert.deepEqual([look(), lag()], [PAIR, '']);
  assert.equal(save('gone own'), '1=10.0.0.5*');
  assert.equal(save('gone -', true), '');
});
