import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Formation } from '../../../../src/host/core/formation.ts';
import { lookFrom } from './looks.ts';

const RUNNING = { ended: false, sharedNodes: [] };
const endsAt = (second) => (now) => ({ ...RUNNING, ended: now >= second });

/** Looks once a second, with the default wait of 60 s. */
function follow(self, worldAt, newsAt = () => undefined) {
  const formation = new Formation(60_000);
  const signals = [];
  for (let second = 0; second < 1000; second++) {
    formation.note(lookFrom(self, worldAt(second)), second * 1000);
    if (formation.takeSignal(second * 1000)) signals.push(second);
    const decision = formation.decide(second * 1000, newsAt(second));
    if (decision) return { end: `${decision.passes ? 'passes' : 'fails'} at ${second}`, ...decision, signals };
  }
  assert.fail('it never decided');
}

test('a sound job passes as soon as it is whole, with no signal', () => {
  const { end, warning, signals } = follow(0, (now) => ({ size: 2, down: now < 3 ? [1] : [] }));
  assert.deepEqual([end, warning, signals], ['passes at 3', undefined, []]);
});

test('a peer that comes at the last moment gets a signal, and time to connect', () => {
  const opening = { broken: ['01'], port: 'accepted' };
  const { end, signals } = follow(0, (now) => ({ size: 2, ...(now < 58 ? { down: [1] } : now < 70 ? opening : {}) }));
  assert.deepEqual([end, signals], ['passes at 70', [60]]);
});

test('a bad tray fails at the deadline, its witness waits for Slurm to end the job, and the others need not', () => {
  const ends = [0, 1, 2].map((self) => follow(self, () => ({ size: 3, down: [2] }), endsAt(65)).end);
  assert.deepEqual(ends, ['passes at 65', 'passes at 60', 'fails at 60']);
});

test('if no other node fails a job that is not whole, the witness does', () => {
  const { end, why } = follow(
    0,
    () => ({ size: 3, down: [2] }),
    () => RUNNING,
  );
  assert.equal(end, 'fails at 120');
  assert.match(why, /^n2 runs no IMEX on the job's port; no other node has failed the job/);
});

test('a peer that shares its node with another job drains nobody', () => {
  const { end, warning } = follow(
    0,
    () => ({ size: 2, down: [1] }),
    () => ({ ...RUNNING, sharedNodes: ['n1'] }),
  );
  assert.deepEqual([end, warning], ['passes at 20', 'its IMEX domain lacks n1, where another job is running']);
});

test('the blame stays where it was when the job is torn down around a node that started later', () => {
  const pair = (now) => ({ size: 3, ...(now < 30 ? { broken: ['01'] } : { down: [1, 2] }) });
  assert.equal(follow(0, pair, endsAt(30)).end, 'fails at 60');
  const cutOff = (now) => ({ size: 3, broken: ['02', '12'], down: now < 30 ? [] : [1] });
  assert.equal(follow(0, cutOff, endsAt(30)).end, 'passes at 50');
});

test('a frozen peer in a job of two is given the chance to fail by itself', () => {
  const frozen = () => ({ size: 2, broken: ['01'], port: 'accepted' });
  const ends = [endsAt(65), () => RUNNING, () => undefined].map((news) => follow(0, frozen, news).end);
  assert.deepEqual(ends, ['passes at 65', 'fails at 90', 'fails at 60']);
});

test('one missed answer of its own supervisor fails no node, and an IMEX that keeps ending does', () => {
  assert.equal(follow(0, (now) => ({ size: 2, down: now === 60 ? [0, 1] : [1] })).end, 'passes at 81');
  assert.equal(follow(0, (now) => ({ size: 2, down: now % 10 === 5 ? [1] : [0, 1] })).end, 'fails at 60');
  assert.equal(
    follow(0, (now) => ({ size: 2, broken: ['01'], port: now % 2 ? 'refused' : 'silent' })).end,
    'fails at 180',
  );
});
