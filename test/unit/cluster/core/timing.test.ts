import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as T from '../../../../src/cluster/core/timing.ts';

const LATE_MS = 1000;

/** The shorter duration, and the longer. */
const RULES = {
  'probes of a member that does not accept leave no gap': [T.MEMBER_PROBE_PERIOD_MS + LATE_MS, T.PORT_EVIDENCE_GAP_MS],
  'evidence about ports takes several probes': [2 * T.PORT_EVIDENCE_GAP_MS - 1, T.PORT_EVIDENCE_MS],
  'a dead node is replaced within 15 s after the timeout, with 5 s for IMEX': [
    T.MEMBER_PROBE_PERIOD_ALIVE_MS + T.MEMBER_PROBE_DEADLINE_MS + 5000,
    15_000,
  ],
  'a reservation that is in use is not taken over': [T.RESERVATION_FRESH_MS, T.RESERVATION_PATIENCE_MS],
  'peers wait for the slowest return': [T.SLOWEST_RETURN_MS, T.RETURN_GRACE_MS],
  'the list is asked for again before a write is repeated': [T.WATCH_PATIENCE_MS, T.SAME_VERSION_WAIT_MS],
};

for (const [rule, [shorter, longer]] of Object.entries(RULES)) {
  test(rule, () => assert.ok(shorter < longer, `${shorter} ms is not less than ${longer} ms`));
}
