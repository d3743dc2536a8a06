// Whoever may patch a pod can write its annotations, and every daemon of the clique reads them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parsePodReport } from '../../src/cluster/core/pod-report.ts';
import { parseSuspicion } from '../../src/cluster/core/suspicion.ts';
import { fc } from './runs.ts';

const REPORT = {
  reason: 'WaitingForMesh',
  message: 'waiting',
  since: '2026-01-01T00:00:00Z',
  imexVersion: '580.95.05',
  imexRestarts: 1,
  unconnected: [{ node: 'b', status: 'RECOVERING', address: '10.0.0.2' }],
  connected: [{ node: 'c', address: '10.0.0.3' }],
  history: [{ at: '2026-01-01T00:00:00Z', reason: 'IMEXStarting', message: 'starting' }],
  released: false,
  hold: { peers: ['b'], culprit: 'b', message: 'no link to b' },
  unproved: 'no matrix',
};
const SUSPICION = { id: '1', by: 'a', unreadySince: '2026-01-01T00:00:00Z', dead: true, replacement: 'uid' };

/** The sound value, with any JSON in place of some of its parts. */
function damaged(sound) {
  let whole = fc.constant(sound);
  if (Array.isArray(sound)) whole = fc.array(damaged(sound[0]), { maxLength: 3 });
  else if (typeof sound === 'object') {
    whole = fc.record(Object.fromEntries(Object.entries(sound).map(([key, part]) => [key, damaged(part)])));
  }
  return fc.oneof({ weight: 6, arbitrary: whole }, fc.jsonValue({ maxDepth: 2 }));
}

function assertShape(value, sound) {
  if (value === undefined || value === null) return;
  assert.deepEqual([typeof value, Array.isArray(value)], [typeof sound, Array.isArray(sound)]);
  if (typeof value !== 'object') return;
  for (const [key, part] of Object.entries(value)) assertShape(part, sound[Array.isArray(sound) ? 0 : key]);
}

for (const [parse, sound] of [
  [parsePodReport, REPORT],
  [parseSuspicion, SUSPICION],
]) {
  test(`${parse.name} keeps a sound annotation whole, and gives only the right types from a damaged one`, () => {
    assert.deepEqual(JSON.parse(JSON.stringify(parse(JSON.stringify(sound)))), sound);
    fc.assert(
      fc.property(damaged(sound), fc.option(fc.nat(300), { nil: undefined, freq: 2 }), (value, cutAt) =>
        assertShape(parse(JSON.stringify(value).slice(0, cutAt)), sound),
      ),
    );
  });
}
