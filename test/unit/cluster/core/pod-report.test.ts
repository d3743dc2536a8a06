import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { parsePodReport, REPORT_ANNOTATION } from '../../../../src/cluster/core/pod-report.ts';
import { fc } from '../../../property/runs.ts';

const asJson = (value) => JSON.parse(JSON.stringify(value));

for (const release of ['0.1', '0.2.0']) {
  test(`every field of the reports that ${release} has stored is read`, () => {
    const stored = [];
    const file = new URL(`../../../fixtures/stored/${release}/objects.json`, import.meta.url);
    JSON.parse(readFileSync(file, 'utf8'), (key, value) => (key === REPORT_ANNOTATION && stored.push(value), value));
    assert.ok(stored.length > 0);
    for (const text of stored) assert.deepEqual(asJson(parsePodReport(text)), JSON.parse(text));
  });
}

test('a report that is too large or too deep is none, and a long text is cut', () => {
  const report = (more) => parsePodReport(JSON.stringify({ reason: 'IMEXReady', ...more }));
  assert.equal(report({ message: 'x'.repeat(300_000) }), undefined);
  assert.equal(report({ history: JSON.parse('['.repeat(20) + ']'.repeat(20)) }), undefined);
  assert.equal(report({ message: 'x'.repeat(40_000) }).message.length, 2000);
  const connected = Array.from({ length: 1024 }, (_, at) => ({
    node: `tray-${at}`.padEnd(63, 'x'),
    address: '10.0.0.1',
  }));
  assert.deepEqual(report({ connected }).connected, connected);
});

test('whatever the fields hold, the report has the right shape and reads back the same', () => {
  const value = fc.oneof(fc.string(), fc.jsonValue({ maxDepth: 2 }));
  const fields = (names, one) => fc.dictionary(fc.constantFrom(...names.split(' ')), one);
  const item = fields('node address status at reason message peers culprit', value);
  const names = 'message since unconnected connected history hold released unproved imexRestarts containerRestarts';
  fc.assert(
    fc.property(fields(names, fc.oneof(value, item, fc.array(item))), (given) => {
      const report = parsePodReport(JSON.stringify({ ...given, reason: 'IMEXReady' }));
      const { message, since, unconnected, connected = [], history = [], hold } = report;
      const texts = [
        message,
        since,
        ...(hold?.peers ?? []),
        ...[...unconnected, ...connected, ...history].flatMap(Object.values),
      ];
      assert.ok(texts.every((text) => text === undefined || typeof text === 'string'));
      assert.deepEqual(parsePodReport(JSON.stringify(report)), report);
    }),
  );
});
