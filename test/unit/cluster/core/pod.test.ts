import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readPod } from '../../../../src/cluster/core/pod.ts';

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

test("of a pod with a sidecar, the daemon's container is read, and only our annotations are kept", () => {
  const { image, startedAt, restarts, annotations } = readPod({
    metadata: { annotations: { 'compute-domain-daemon/index': '3', 'example.com/large': 'x' } },
    spec: { containers: ['mesh', 'compute-domain-daemon'].map((name) => ({ name, image: `${name}:1` })) },
    status: {
      containerStatuses: [
        { name: 'mesh', restartCount: 9, state: { running: { startedAt: 'then' } } },
        { name: 'compute-domain-daemon', restartCount: 2, state: { running: { startedAt: 'now' } } },
      ],
    },
  });
  assert.deepEqual(
    [image, startedAt, restarts, annotations],
    ['compute-domain-daemon:1', 'now', 2, { 'compute-domain-daemon/index': '3' }],
  );
});
