import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fc } from '../../../property/runs.ts';
import { diffPeers } from '../../../../src/supervisor/core/signals.ts';
import { ready } from './transcript.ts';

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

/** Peers join at these times. `known` says whether those still to come are seen to be on their way. */
function signalTimes(joins, known) {
  const t = ready();
  const peers = { 1: 'A' };
  for (const [at, time] of joins.entries()) {
    t.until(time).arriving = known ? joins.length - at - 1 : 0;
    t.place(Object.assign(peers, { [at + 2]: `P${at}` }));
  }
  return t
    .until(60_000)
    .taken()
    .map((line) => Number.parseInt(line, 10));
}

test('a lone join waits 0.4 s, and joins that follow each other closely share one signal', () => {
  assert.deepEqual(signalTimes([1000], false), [1400]);
  assert.deepEqual(signalTimes([1000, 1300, 1600, 1900], false), [2300]);
});

test('a signal waits through longer gaps for daemons that are on their way, but 8 s at most', () => {
  assert.deepEqual(signalTimes([1000, 3000, 5000, 7000], true), [7400]);
  assert.deepEqual(signalTimes([1000, 3500, 6000, 8500, 11_000], true), [9000, 14_050]);
  assert.deepEqual(signalTimes([1000, 30_000], true), [4000, 30_400]);
});

test('the join that fills the clique is not held', () => {
  assert.deepEqual(signalTimes([1000, 1100, 1200, 1300, 1400, 1500], false), [1500]);
});
