import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import * as T from '../../src/timing.ts';

const { GIVEN } = T;
const LAUNCHER = readFileSync(new URL('../../bin/compute-domain-daemon', import.meta.url), 'utf8');
const KEEPER_PERIOD_MS = 1000 * /^keeper_period=(\d+)/m.exec(LAUNCHER)[1];

const RULES = {
  'a state file is renewed before it ends, though it counts whole seconds': [
    T.STATE_RENEWAL_MS + T.LONGEST_SLEEP_MS + T.LATE_MS + 1000,
    T.STATE_LIFETIME_MS,
  ],
  'a sleeping loop passes /livez': [T.LONGEST_SLEEP_MS + T.LATE_MS, T.LONGEST_LOOP_AGE_MS],
  'a hang is known within 7 s': [T.QUERY_PERIOD_MS + T.QUERY_PATIENCE_MS, 7000],
  'a query outlasts the patience': [T.QUERY_PATIENCE_MS, T.QUERY_DEADLINE_MS],
  'a lone join waits less than half a second': [T.SIGNAL_DELAY_MS.alone, 500],
  'the longest delay of a signal spans more than one arrival': [T.SIGNAL_DELAY_MS.arriving, T.LONGEST_SIGNAL_DELAY_MS],
  'eight daemons that start a second apart share one signal': [7 * 1000, T.LONGEST_SIGNAL_DELAY_MS],
  'a delayed signal is sent before a connection is called broken': [
    T.LONGEST_SIGNAL_DELAY_MS + T.LATE_MS,
    T.LINK_PATIENCE_MS.forming,
  ],
  'a broken link is found within 30 s': [
    T.MATRIX_PERIOD_MS + T.LINK_PATIENCE_MS.formed + T.MATRIX_RETRY.longestMs,
    30_000,
  ],
  'a mended link is found within 5 s': [T.MATRIX_RETRY.longestMs + T.LATE_MS, 5000],
  'a heartbeat comes in each period of the keeper': [T.HEARTBEAT_MS + T.LONGEST_SLEEP_MS, KEEPER_PERIOD_MS],
  "check ends before the probe's timeout": [T.SOCKET_DEADLINE_MS + T.CHECK_QUERY_DEADLINE_MS, GIVEN.probeTimeoutMs],
  "our window covers IMEX's": [GIVEN.imexSignalWindowMs, T.SIGNAL_WINDOW_MS],
  'a new peer has had its signal before its connection is called broken': [
    T.SIGNAL_WINDOW_MS,
    T.LINK_PATIENCE_MS.forming,
  ],
  'IMEX is killed before the supervisor gives up': [T.TERMINATION_GRACE_MS, T.SHUTDOWN_DEADLINE_MS],
  'the entry is given up before the supervisor gives up': [T.LEAVE_DEADLINE_MS, T.SHUTDOWN_DEADLINE_MS],
  'the supervisor ends before the kubelet kills it': [T.SHUTDOWN_DEADLINE_MS, GIVEN.gracePeriodMs],
};

for (const [rule, [shorter, longer]] of Object.entries(RULES)) {
  test(rule, () => assert.ok(shorter < longer, `${shorter} ms is not less than ${longer} ms`));
}

test('a backoff doubles up to its limit', () => {
  const waits = [0, 1, 2, 3, 4, 2000].map((failures) => T.backoff(failures, { firstMs: 100, longestMs: 500 }));
  assert.deepEqual(waits, [0, 100, 200, 400, 500, 500]);
});
