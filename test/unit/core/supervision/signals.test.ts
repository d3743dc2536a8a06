import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { diffPeers } from '../../../../src/core/supervision/signals.ts';

const map = (text) =>
  new Map(
    text
      .split(' ')
      .filter(Boolean)
      .map((pair) => pair.split('=')),
  );

for (const [name, before, after, expected] of [
  ['no change', '0=A 1=B', '1=B 0=A', { signal: false, reason: 'unchanged' }],
  ['a pure removal', '0=A 1=B', '0=A', { signal: false, reason: 'removal' }],
  ['an addition', '0=A', '0=A 1=B', { signal: true, reason: 'addition', names: ['1'] }],
  ['a replacement at equal size', '0=A 1=B', '0=A 1=C', { signal: true, reason: 'replacement', names: ['1'] }],
  ['a swap', '0=A 1=B', '0=B 1=A', { signal: true, reason: 'swap', names: ['0', '1'] }],
  ['a move to another slot', '0=A 1=B', '0=A 2=B', { signal: true, reason: 'swap', names: ['2'] }],
  ['two removals with an addition', '0=A 1=B 2=C', '0=A 3=D', { signal: true, reason: 'addition', names: ['3'] }],
]) {
  test(`${name}: ${expected.signal ? 'a signal' : 'no signal'}`, () => {
    assert.deepEqual(diffPeers(map(before), map(after)), expected);
  });
}

test('there is no signal exactly when the new pairs are a subset of the old', () => {
  const maps = fc.dictionary(fc.constantFrom(...'0123'), fc.constantFrom(...'ABC')).map(Object.entries);
  fc.assert(
    fc.property(maps, maps, (before, after) => {
      const subset = after.every((pair) => before.map(String).includes(String(pair)));
      assert.equal(diffPeers(new Map(before), new Map(after)).signal, !subset);
    }),
    { numRuns: 2000 },
  );
});
