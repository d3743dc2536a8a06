import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { summarizeDomain } from '../../../../src/cli/status/summary.ts';
import { REASONS } from '../../../../src/core/model/health.ts';
import { readPod } from '../../../../src/core/model/pod.ts';
import { domain, entry, pod, report } from '../cluster-facts.ts';

const summary = (cliqueEntries, pods, more = {}) => summarizeDomain(domain({ cliqueEntries, pods, ...more }));
const member = (ready, pods) => summary([entry('a', { ready })], pods).cliques[0].members[0];
const missing = (...nodes) => ({
  report: report('IMEXReady', { unconnected: nodes.map((node) => ({ node, status: 'RECOVERING' })) }),
});

test("a member's reason comes from its report only while nothing contradicts it", () => {
  const healthy = { report: report('IMEXReady') };
  const stopped = { report: report('IMEXStopped') };
  const obstacle = { reason: 'CrashLoopBackOff', message: '', since: null };
  for (const [ready, pods, reason] of [
    [true, [pod('a', healthy)], 'IMEXReady'],
    [true, [pod('a')], null],
    [true, undefined, null],
    [true, [pod('a', stopped)], null],
    [true, [pod('a', { ...healthy, ready: false })], 'PodNotReady'],
    [true, [], 'NoPod'],
    [true, [pod('a', { ...healthy, addresses: ['127.0.0.8'] })], 'StaleEntry'],
    [true, [pod('a', healthy), pod('a', { ...stopped, name: 'z', terminating: true })], 'IMEXReady'],
    [false, [pod('a', healthy)], null],
    [false, [pod('a', { ...healthy, ready: false })], 'PodNotReady'],
    [false, [pod('a', { ...stopped, ready: false })], 'IMEXStopped'],
    [false, [pod('a', { ...stopped, ready: false, obstacle })], 'CrashLoopBackOff'],
  ]) {
    assert.equal(member(ready, pods).reason, reason, JSON.stringify([ready, pods]));
  }
  assert.equal(member(true, [pod('a', { report: report('IMEXReady', { since: 'soon' }) })]).since, null);
});

test('no report makes a member look better or worse than its entry and pod', () => {
  fc.assert(
    fc.property(fc.boolean(), fc.boolean(), fc.constantFrom(...REASONS), (entryReady, ready, reason) => {
      const shown = member(entryReady, [pod('a', { ready, report: report(reason) })]).reason;
      if (shown !== reason) return;
      assert.ok(['IMEXReady', 'NoClique'].includes(reason) ? entryReady && ready : !entryReady);
    }),
    { numRuns: 500 },
  );
});

test('a pair is named once, from its worse end, and only between members on the word of a live one', () => {
  const entries = [entry('a'), entry('b'), entry('c'), entry('dead', { ready: false }), entry('far', { clique: 'y' })];
  const pods = [
    pod('a', missing('c', 'a', 'left', 'far')),
    pod('b', missing('c')),
    pod('c', missing('a')),
    pod('dead', missing('a')),
    pod('far'),
  ];
  const { unconnected, problems } = summary(entries, pods);
  assert.deepEqual(
    unconnected.map(({ nodes }) => nodes.join()),
    ['a,c', 'b,c'],
  );
  assert.deepEqual(
    problems.map(({ message }) => message),
    ['c is not connected to a, b (RECOVERING)'],
  );
});

test('the verdict never calls an empty, short or doubtful domain Ready', () => {
  const two = [entry('a', { index: 0 }), entry('b', { index: 1 })];
  const pods = [pod('a'), pod('b')];
  for (const [given, verdict] of [
    [summary(two, pods), 'Ready: 2 of 2 nodes Ready'],
    [summary(two, [...pods, pod('c', { terminating: true }), pod('d', { clique: '' })]), 'Ready: 2 of 2 nodes Ready'],
    [summary([], []), 'NotReady: no node has joined'],
    [summary(two, pods, { deleting: true }), 'NotReady: the domain is being deleted'],
    [summary(two, pods, { numNodes: 3 }), 'NotReady: 2 of 3 nodes Ready; 1 yet to join'],
    [
      summary(two, [...pods, pod('c', { report: report('WaitingForSlot') })]),
      'NotReady: 2 of 3 nodes Ready; waiting for c (WaitingForSlot)',
    ],
    [
      summary(two, [...pods, pod('c', { report: report('IMEXReady') })]),
      'NotReady: 2 of 3 nodes Ready; waiting for c (NotJoined)',
    ],
    [
      summary(two, [pod('a')]),
      'Degraded: 2 of 2 nodes Ready, but the pod does not bear out the Ready entry of b (NoPod)',
    ],
    [summary(two, [pod('a', missing('b')), pod('b')]), 'Degraded: 2 of 2 nodes Ready, but a is not connected to b'],
    [summary(two, [pod('a'), pod('b', { image: 'go' })]), 'Degraded: 2 of 2 nodes Ready, but images differ'],
    [summary([two[0], entry('b', { index: 0 })], pods), 'Degraded: 2 of 2 nodes Ready, but a, b share index 0'],
    [
      summary([...two, entry('a', { clique: 'y' })], pods),
      'Degraded: 2 of 2 nodes Ready, but a is listed more than once',
    ],
  ]) {
    const line = `${given.verdict.state}: ${given.verdict.message}`;
    assert.ok(line.startsWith(verdict), `${line} is not ${verdict}`);
  }
});

test('a pod that does not run says why, and names the node that it is meant for', () => {
  const term = { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['a'] }] };
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } };
  const read = (status) => readPod({ metadata: { name: 'p' }, spec: { containers: [], affinity }, status });
  const crashing = {
    state: { waiting: { reason: 'CrashLoopBackOff' } },
    lastState: { terminated: { message: 'CDI is off\n' } },
  };
  for (const [status, expected] of [
    [
      {
        phase: 'Pending',
        conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'full' }],
      },
      'Unschedulable pod p: full',
    ],
    [{ phase: 'Failed', reason: 'Evicted', message: 'no disk' }, 'Evicted pod p: no disk'],
    [{ phase: 'Running', containerStatuses: [crashing] }, 'CrashLoopBackOff pod p: CDI is off'],
    [
      {
        phase: 'Pending',
        initContainerStatuses: [
          { state: { terminated: { exitCode: 0 } } },
          { state: { terminated: { exitCode: 2, reason: 'Error' } } },
        ],
      },
      'Error pod p: exit code 2',
    ],
  ]) {
    const { node, obstacle } = read(status);
    assert.deepEqual([node, `${obstacle.reason} ${obstacle.message}`], ['a', expected]);
  }
  assert.equal(read({ phase: 'Running', containerStatuses: [{ state: { running: {} } }] }).obstacle, undefined);
});
