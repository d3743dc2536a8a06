import assert from 'node:assert/strict';
import { test } from 'node:test';
import { problemsOf } from '../../../../src/host/core/survey.ts';

/** `links` gives the state of the link to each peer, by its name. */
const node = (name, links, more = {}) => ({
  name,
  error: null,
  slurm: null,
  imex: links && { ready: true, reason: 'IMEXReady', message: '', address: `at-${name}`, pending: null },
  peers: Object.entries(links ?? {}).map(([peer, connection]) => ({ node: peer, address: `at-${peer}`, connection })),
  jobs: [],
  lastVerdict: null,
  ...more,
});
const [UP, DOWN] = ['CONNECTED', 'RECOVERING'];

test('a tray that is cut off is one problem, and no problem of a job that does not have it', () => {
  const [a, b] = [node('a', { b: UP, c: DOWN }), node('b', { a: UP, c: DOWN })];
  const problems = problemsOf([a, b, node('c', { a: DOWN, b: DOWN })], false);
  assert.match(problems.join('\n'), /^c is not connected to a, b \(RECOVERING\)\. Check that IMEX runs on c[^\n]*$/);
  assert.deepEqual(problemsOf([a, b], true), []);
});

test('a node with no supervisor is a problem, unless it is idle between jobs', () => {
  const slurm = { state: 'idle', reason: null };
  const stopped = /^c runs no supervisor[^\n]*$/;
  assert.deepEqual(problemsOf([node('c', null, { slurm })], false), []);
  assert.match(problemsOf([node('c', null)], false).join('\n'), stopped);
  assert.match(problemsOf([node('c', null, { slurm, jobs: [7] })], false).join('\n'), stopped);
  assert.match(problemsOf([node('a', { c: DOWN }), node('c', null, { slurm })], false).join('\n'), stopped);
});

test("Slurm's reason comes first, and a node that cannot be asked is named", () => {
  const drained = node('b', null, { slurm: { state: 'drained', reason: 'IMEX crashed' } });
  assert.deepEqual(problemsOf([node('a', null, { error: 'Permission denied' }), drained], false), [
    'b is drained in Slurm: IMEX crashed',
    'a cannot be asked: Permission denied',
  ]);
});
