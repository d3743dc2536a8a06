import assert from 'node:assert/strict';
import { test } from 'node:test';
import { layoutByNames } from '../../../src/imex/core/layout.ts';
import { Tally } from '../../../src/supervisor/core/measurement.ts';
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
      answer: { matrix: { rows: [{ position: 0, status: 'READY', version: '580', connections: {} }] } },
    }),
};
const FAULTS = {
  throws() {
    throw new Error('EMFILE');
  },
  rejects: () => ({ later: Promise.reject(new Error('EMFILE')) }),
};

for (const broken of Object.keys(WORKING)) {
  for (const [how, fault] of Object.entries(FAULTS)) {
    if (broken === 'write-files' && how === 'rejects') continue;
    test(`when ${broken} ${how} once, IMEX starts and is known all the same`, async (t) => {
      t.mock.timers.enable({ apis: ['setTimeout'] });
      let now = 0;
      t.mock.method(performance, 'now', () => now);
      let tries = 0;
      const loop = new Loop({
        rules: { unresponsiveTimeoutMs: 0 },
        source: { start() {}, observe: () => ({ placement: { kind: 'placed', layout } }), publish: () => Infinity },
        actions: {
          start() {},
          observe: () => [],
          output: { copy: () => Infinity },
          perform: (action) => (action.kind === broken && ++tries === 1 ? fault() : WORKING[action.kind](action)),
        },
        state: INITIAL,
        stateFile: { renew() {} },
        probeError() {},
        recordFile: { save() {} },
        viewer: new Viewer({
          fixed: {},
          actions: {},
          tally: new Tally(),
          log: { ...SILENT_LOG, dropped: () => 0 },
        }),
      });
      for (; now < 15_000; now += 50) {
        t.mock.timers.tick(50);
        await new Promise(setImmediate);
      }
      assert.deepEqual([tries > 1, loop.view.reason, loop.view.child?.version], [true, 'IMEXReady', '580']);
    });
  }
}
