import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readTarget } from '../../../src/commands/connect.ts';

test('a target is written as kubectl prints or accepts it', () => {
  for (const text of ['pod/a.b', 'pods/a.b', 'po/a.b', 'Pod.v1./a.b'])
    assert.deepEqual(readTarget(text), { kind: 'pod', name: 'a.b' });
  for (const text of ['pod', 'ComputeDomain/pod', 'computedomain.resource.nvidia.com/pod']) {
    assert.deepEqual(readTarget(text), { kind: 'domain', name: 'pod' });
  }
  assert.deepEqual(
    ['job.batch/a', 'jobs/a', 'jobset.jobset.x-k8s.io/a', 'mpijob.kubeflow.org/a'].map((text) => readTarget(text).kind),
    ['job', 'job', 'jobset', 'mpijob'],
  );
});

test('a name that no object can have is refused', () => {
  for (const text of ['pod/', 'pod/a,b=c', 'pod/a/b', 'pod/a\n']) assert.throws(() => readTarget(text), /pod\/NAME: "/);
  assert.throws(() => readTarget('service/training'), /DOMAIN: "service\/training".*job\/NAME/);
  assert.throws(() => readTarget(`job/${'a'.repeat(64)}`), /job\/NAME: .* up to 63/);
});
