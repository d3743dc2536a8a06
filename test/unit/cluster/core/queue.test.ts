import assert from 'node:assert/strict';
import { test } from 'node:test';
import { releasesAhead } from '../../../../src/cluster/core/queue.ts';
import { entry } from './transcript.ts';

/** Each letter is an entry of that clique, and a capital one is Ready. Gives each NotReady entry's place. */
function places(list: string, unconnected: string[] = []) {
  const entries = list
    .split('')
    .map((letter, index) =>
      entry(`n${index}`, index, { clique: letter.toLowerCase(), ready: letter !== letter.toLowerCase() }),
    );
  return entries.map((own) => (own.ready ? '-' : releasesAhead(own, entries, unconnected))).join('');
}

test('a clique turns Ready three members at a time', () => {
  assert.equal(places('aaaaaaa'), '0001112');
  assert.equal(places('AAaaaaa'), '--00011');
});

test('cliques that share a list go one member at a time, until one of them is left', () => {
  assert.equal(places('abababab'), '00112233');
  assert.equal(places('aBaBaBaB'), '0-0-0-1-');
});

test('nobody waits for a member that has been overtaken, or that it cannot reach', () => {
  assert.equal(places('aaaAaaa'), '000-000');
  assert.equal(places('aaaaa', ['n0', 'n1']), '00000');
});
