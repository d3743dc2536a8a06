import assert from 'node:assert/strict';
import { test } from 'node:test';
import { layoutByNames } from '../../../src/imex/core/layout.ts';
import { INITIAL } from '../../../src/supervisor/core/supervision.ts';
import { Loop } from '../../../src/supervisor/loop.ts';
import { Viewer } from '../../../src/supervisor/view.ts';
import { SILENT_LOG } from '../../../src/text/log.ts';

const layout = layoutByNames({ index: 0, node: 'a', address: '10.0.0.1', ready: true }, [], ['a']);
const later = (event) => ({ later: Promise.resolve(event) });
const WORKING = {
  'write-files': () => ({ now: { kind: 'files-written', layout } }),
  'check-port': () => later({ kind: 'port-checked', foreign: false }),
  spawn: () => ({ now: { kind: 'spawned', pid: 7 } }),
  query: ({ id }) => later({ kind: 'query-ended', id, result: { kind: 'answer', state: 'READY' } }),
  'read-connections': ({ id }) =>
    later({
      kind: 'connections-read',
      id,
      answer: { matrix: { rows: [{ position: 0, host: 'a', status: 'READY', version: '580', connections: {} }] } },
    }),
};
const FAULTS = {
  throws() {
    throw new Error('EMFILE');
  },
  rejects: () => ({ later: Promise.reject(new Error('EMFILE')) }),
};

/** A loop on a clock that the test moves. `perform` may stand in for an action, by returning its events. */
function start(t, { perform = (_action) => undefined, unresponsiveTimeoutMs = 0, observed = {} }) {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  let now = 0;
  t.mock.method(performance, 'now', () => now);
  const performed = [];
  const loop = new Loop({
    rules: { unresponsiveTimeoutMs },
    source: {
      start() {},
      observe: () => ({ placement: { kind: 'placed', layout }, ...observed }),
      publish: () => Infinity,
    },
    actions: {
      start() {},
      observe: () => [],
      output: { copy: () => Infinity },
      perform: (action) => performed.push(action.kind) && (perform(action) ?? WORKING[action.kind]?.(action) ?? {}),
    },
    state: INITIAL,
    stateFile: { renew() {} },
    probeError() {},
    saveRecord() {},
    viewer: new Viewer({ fixed: {}, actions: {}, metrics: {}, log: { ...SILENT_LOG, dropped: () => 0 } }),
  });
  const run = async (ms, stepMs = 50) => {
    for (const end = now + ms; now < end;) {
      now += stepMs;
      t.mock.timers.tick(stepMs);
      await new Promise(setImmediate);
    }
  };
  return { loop, run, count: (kind) => performed.filter((one) => one === kind).length };
}

for (const broken of Object.keys(WORKING)) {
  for (const [how, fault] of Object.entries(FAULTS)) {
    if (broken === 'write-files' && how === 'rejects') continue;
    test(`when ${broken} ${how} once, IMEX starts and is known all the same`, async (t) => {
      let tries = 0;
      const { loop, run } = start(t, {
        perform: ({ kind }) => (kind === broken && ++tries === 1 ? fault() : undefined),
      });
      await run(15_000);
      assert.deepEqual([tries > 1, loop.view.reason, loop.view.child?.version], [true, 'IMEXReady', '580']);
    });
  }
}

for (const pauseMs of [6000, 10_500, 60_000]) {
  test(`a query that times out in a pause of ${pauseMs} ms restarts nothing`, async (t) => {
    let timeOut;
    let hangs = false;
    const hung = ({ id }) => ({
      later: new Promise(
        (resolve) => (timeOut = () => resolve({ kind: 'query-ended', id, result: { kind: 'timeout' } })),
      ),
    });
    const perform = (action) => (hangs && action.kind === 'query' ? hung(action) : undefined);
    const { loop, run, count } = start(t, { perform, unresponsiveTimeoutMs: 5000 });
    await run(1000);
    for (hangs = true; !timeOut;) await run(50);
    hangs = false;
    await run(pauseMs, pauseMs);
    timeOut();
    await run(10_000);
    assert.deepEqual(
      [count('terminate'), loop.view.history.map(({ reason }) => reason)],
      [0, ['IMEXStarting', 'IMEXReady']],
    );
  });
}

test('a hold shows only once IMEX is ready, and fails no probe', async (t) => {
  const hold = { peers: ['b'], culprit: null, message: 'b is not connected' };
  const { loop, run } = start(t, { observed: { hold } });
  assert.deepEqual([loop.view.reason, loop.view.hold], ['IMEXStarting', null]);
  await run(1000);
  const expected = {
    reason: 'WaitingForMesh',
    message: hold.message,
    hold,
    ready: false,
    imexReady: true,
    serving: true,
  };
  assert.deepEqual(loop.view, { ...loop.view, ...expected, secondsToReady: null });
});

test('commands that ask together share one fresh matrix, and an IMEX that does not answer is not asked', async (t) => {
  const { loop, run, count } = start(t, {});
  const early = loop.freshMatrix();
  await run(10, 5);
  assert.match((await early).matrixError, /IMEX was not asked \(IMEXStarting/);
  await run(2000);
  const before = count('read-connections');
  const asked = Promise.all(Array.from({ length: 50 }, () => loop.freshMatrix()));
  await run(1000);
  assert.deepEqual([count('read-connections') - before, (await asked)[49].matrix.rows[0].node], [1, 'a']);
});
