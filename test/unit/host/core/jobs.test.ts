import assert from 'node:assert/strict';
import { test } from 'node:test';
import { commentFor, culpritsIn, isRunning, jobFrom, parseQueue } from '../../../../src/host/core/jobs.ts';
import { timesSentBack, turnsToWait } from '../../../../src/host/core/jobs.ts';
import { fc } from '../../../property/runs.ts';

const VARIABLES = { SLURM_JOB_ID: '7', SLURM_JOB_NODELIST: 'Tray-[1-2]', SLURMD_NODENAME: 'tray-2' };
const JOB = jobFrom(VARIABLES);
const sentBack = (job) => ({ ...job, run: job.run + 1, comment: commentFor(job, 'why', []) });

test('a job runs unless its state is known to be another', () => {
  const jobs = parseQueue(
    '1 RUNNING n[1-2] 1\n2 SUSPENDED n1 2_9\n3 NEW_STATE n1 3\n4 COMPLETING n1 4\n5 PENDING  5_[1-3]\n',
  );
  assert.deepEqual(
    jobs.filter(isRunning).map(({ label, hostList }) => `${label} ${hostList}`),
    ['1 n[1-2]', '2_9 n1', '3 n1'],
  );
  assert.deepEqual(jobs.at(-1), { id: 5, state: 'PENDING', hostList: '', label: '5_[1-3]' });
});

test('output of another shape is no proof that a job has ended', () => {
  assert.deepEqual(parseQueue('\n'), []);
  assert.throws(() => parseQueue('RUNNING\n'), /squeue printed "RUNNING"/);
  fc.assert(
    fc.property(fc.string(), (text) => {
      if (text.trim() && !/^\s*\d+ [A-Z_]/.test(text)) assert.throws(() => parseQueue(text), /squeue printed/);
    }),
  );
});

test('a script that slurmd has not run says what it lacks', () => {
  assert.equal(JOB.node, 'Tray-2');
  assert.throws(() => jobFrom({ ...VARIABLES, SLURM_JOB_ID: '1+1' }), /SLURM_JOB_ID is "1\+1"/);
  assert.throws(() => jobFrom({ ...VARIABLES, SLURM_JOB_NODELIST: '' }), /SLURM_JOB_NODELIST is not set/);
  assert.throws(() => jobFrom({ ...VARIABLES, SLURMD_NODENAME: 'other' }), /"other", which is not among/);
});

test('only the times in a row count, not preemptions, and a release starts the count again', () => {
  let job = { ...JOB, run: 40 };
  const counts = [];
  for (let turn = 0; turn < 7; turn++, job = sentBack(job)) counts.push(timesSentBack(job));
  assert.deepEqual(counts, [0, 1, 2, 3, 4, 0, 1]);
  assert.equal(timesSentBack({ ...job, run: job.run + 1 }), 0);
});

test("the note keeps the owner's comment, fits Slurm's limit, and reads back whatever the cause says", () => {
  const text = (maxLength) => fc.string({ unit: 'grapheme', maxLength, size: 'max' });
  fc.assert(
    fc.property(text(40), text(1500), (comment, why) => {
      const once = commentFor({ ...JOB, comment, run: 3 }, why, ['a', 'b']);
      assert.ok(once.startsWith(comment) && Buffer.byteLength(once) <= 1024);
      assert.deepEqual([culpritsIn(once, 3), culpritsIn(once, 4)], [['a', 'b'], []]);
      const twice = commentFor({ ...JOB, comment: once, run: 4 }, 'again', []);
      assert.equal(twice.slice(comment.length).trim(), '[compute-domain: sent back 2 of 5 times, in run 4; again]');
    }),
  );
});

test('two jobs that keep landing together come to wait for different times', () => {
  assert.equal(turnsToWait(JOB), 0);
  const turns = (id) => [sentBack({ ...JOB, id }), sentBack(sentBack({ ...JOB, id }))].map(turnsToWait);
  assert.notEqual(turns(100)[0], turns(101)[0]);
  assert.notEqual(turns(100)[1], turns(108)[1]);
});
