import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FAULT_ANNOTATION,
  faultsInEvents,
  formatFault,
  mayStillLast,
  parseFaults,
  withFaults,
} from '../../../../src/cluster/core/fault-record.ts';
import { fc } from '../../../property/runs.ts';

const NOW = Date.parse('2026-03-02T10:00:00Z');
const DAY = 24 * 3600;
const at = (seconds) => new Date(NOW + seconds * 1000).toISOString();
const fault = (seconds, more = {}) => ({
  reason: 'IMEXExited',
  node: 'a',
  culprit: 'a',
  peers: [],
  message: 'a: nvidia-imex was killed',
  domain: 'team/training',
  since: at(seconds),
  lastSeen: at(seconds),
  ended: null,
  count: 1,
  ...more,
});
const event = (one) => ({ metadata: { annotations: { [FAULT_ANNOTATION]: formatFault(one) } } });

test('the Events of a beginning and of its end are one fault, in whichever order they are listed', () => {
  for (const ended of [fault(0, { ended: at(5) }), fault(0, { ended: at(0) })]) {
    assert.deepEqual(faultsInEvents([event(fault(0)), event(ended), {}]), [ended]);
    assert.deepEqual(faultsInEvents([event(ended), event(fault(0))]), [ended]);
  }
});

test('a fault that began again after its end has not ended', () => {
  const again = fault(0, { lastSeen: at(9), count: 2 });
  assert.deepEqual(faultsInEvents([event(again), event(fault(0, { ended: at(5) }))]), [again]);
});

test('a fault that a later supervisor has told afresh does not outlast the later one', () => {
  const faults = faultsInEvents([fault(0), fault(1, { node: 'b' }), fault(5, { ended: at(9) })].map(event));
  assert.deepEqual(
    faults.map(({ ended }) => ended),
    [at(5), null, at(9)],
  );
});

test('a fault that nobody has renewed for half an hour is not taken to last', () => {
  const faults = [fault(-1500), fault(-1900), fault(-5, { ended: at(-1) })];
  assert.deepEqual(
    faults.map((one) => mayStillLast(one, NOW)),
    [true, false, false],
  );
});

test("a Node keeps an earlier daemon's faults, and the newest copy of each", () => {
  const earlier = withFaults(undefined, [fault(-60, { domain: 'other/job' }), fault(-9)], NOW);
  const ended = fault(-9, { ended: at(0) });
  assert.deepEqual(parseFaults(withFaults(earlier, [ended], NOW)), [fault(-60, { domain: 'other/job' }), ended]);
});

test('a Node keeps its last ten faults, and none that is 30 days old', () => {
  const many = Array.from({ length: 25 }, (_, nth) => fault(nth - 25, { ended: at(nth - 25) }));
  assert.deepEqual(parseFaults(withFaults(undefined, many, NOW)), many.slice(-10));
  assert.deepEqual(parseFaults(withFaults(undefined, [fault(-31 * DAY, { node: 'b' }), fault(-29 * DAY)], NOW)), [
    fault(-29 * DAY),
  ]);
});

test('the longest faults push older ones out, so that the annotation stays under 16 KiB', () => {
  const name = 'n'.repeat(253);
  const long = { node: name, culprit: name, peers: Array(300).fill(name), message: '\u0001'.repeat(9000) };
  const faults = Array.from({ length: 10 }, (_, nth) => fault(-nth, long));
  const annotation = withFaults(undefined, faults, NOW);
  assert.ok(annotation.length <= 16384);
  assert.equal(parseFaults(annotation).at(-1).since, at(0));
});

test('whatever an annotation holds, a new fault is added, and what is read is written again unchanged', () => {
  const damaged = fc
    .dictionary(fc.constantFrom(...Object.keys(fault(0))), fc.jsonValue(), { maxKeys: 3 })
    .map((fields) => fault(-5, fields));
  const annotations = fc.oneof(fc.string(), fc.json(), fc.array(damaged).map(JSON.stringify));
  fc.assert(
    fc.property(annotations, (annotation) => {
      const written = withFaults(annotation, [fault(0)], NOW);
      assert.deepEqual(parseFaults(written).at(-1), fault(0));
      assert.equal(withFaults(written, [], NOW), written);
    }),
    { examples: [['['.repeat(5000) + ']'.repeat(5000)]] },
  );
});
