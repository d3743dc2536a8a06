import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as T from '../../../../src/cluster/core/timing.ts';

const LATE_MS = 1000;
const PLUGIN_MS = 45_000;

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
  'a member that was marked wrongly returns before the gate opens': [T.SLOWEST_RETURN_MS + LATE_MS, T.GATE.notReadyMs],
  "a member's port is known when the first wait ends": [
    T.GATE.firstProbeMs + T.MEMBER_PROBE_DEADLINE_MS,
    T.GATE.firstWaitMs,
  ],
  "the gate's own waits end before the kubelet plugin gives up": [
    2 * T.GATE.firstWaitMs + T.GATE.minorityWaitMs,
    PLUGIN_MS,
  ],
  'so does the hold by a dead member': [
    T.MEMBER_PROBE_PERIOD_MS + T.PORT_EVIDENCE_MS + T.GATE.notReadyMs + 17 * 1000,
    PLUGIN_MS,
  ],
  'a member has time to object, though its read and its refutation both stall once': [
    (3 * T.SHORTEST_DEAD_MEMBER_TIMEOUT_MS) / T.OWN_POD_READS + LATE_MS,
    T.SHORTEST_DEAD_MEMBER_TIMEOUT_MS,
  ],
  'the kubelet may withdraw a false report before the entry has to': [T.UNPUBLISHED_MS + 10_000, T.FALSE_REPORT_MS],
  'the list is asked for again before a write is repeated': [T.WATCH_PATIENCE_MS, T.SAME_VERSION_WAIT_MS],
};

for (const [rule, [shorter, longer]] of Object.entries(RULES)) {
  test(rule, () => assert.ok(shorter < longer, `${shorter} ms is not less than ${longer} ms`));
}
