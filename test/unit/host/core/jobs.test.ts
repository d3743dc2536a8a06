import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isRunning, parseQueue } from '../../../../src/host/core/jobs.ts';

test('a job runs unless its state is known to be another', () => {
  const jobs = parseQueue(
    '1 RUNNING n[1-2]\n2 SUSPENDED n1\n3 NEW_STATE n1\n4 COMPLETING n1\n5 PENDING \n6 REQUEUE_HOLD \n',
  );
  assert.deepEqual(
    jobs.filter(isRunning).map(({ id, nodes }) => `${id} ${nodes}`),
    ['1 n1,n2', '2 n1', '3 n1'],
  );
});

test('output of another shape is no proof that a job has ended', () => {
  assert.deepEqual(parseQueue('\n'), []);
  assert.throws(() => parseQueue('RUNNING\n'), /squeue printed "RUNNING"/);
});
