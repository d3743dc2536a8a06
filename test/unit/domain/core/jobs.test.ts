import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readPodSets, readWorkloadPod, sizedOwnerOf, sizeOf } from '../../../../src/domain/core/jobs.ts';
import { fc } from '../../../property/runs.ts';

const owned = (kind, name, labels = {}) =>
  readWorkloadPod({ metadata: { labels, ownerReferences: [{ apiVersion: 'v1', kind, name, controller: true }] } }).job;
const template = (...names) => ({
  spec: { resourceClaims: names.map((resourceClaimTemplateName) => ({ resourceClaimTemplateName })) },
});
const size = (...owners) => sizeOf(owners.flatMap(readPodSets), (set) => set.claimTemplates.includes('channel'));

test('pods belong together by their group, or else by their owner', () => {
  const group = (index) => ({
    'leaderworkerset.sigs.k8s.io/name': 'llm',
    'leaderworkerset.sigs.k8s.io/group-index': index,
  });
  assert.deepEqual(owned('StatefulSet', 'llm', group('1')), owned('StatefulSet', 'llm-1', group('1')));
  assert.notEqual(owned('StatefulSet', 'llm', group('0')).name, owned('StatefulSet', 'llm', group('1')).name);
  const mpi = { 'training.kubeflow.org/job-name': 'nccl' };
  assert.deepEqual(owned('Job', 'nccl-launcher', mpi), owned('MPIJob', 'nccl', mpi));
  assert.deepEqual(
    owned('Job', 'x', { 'jobset.sigs.k8s.io/jobset-name': 'set', 'jobset.sigs.k8s.io/restart-attempt': '2' }),
    { name: 'JobSet set', labelSelector: 'jobset.sigs.k8s.io/jobset-name=set,jobset.sigs.k8s.io/restart-attempt=2' },
  );
  assert.deepEqual(owned('RayCluster', 'ray'), { name: 'RayCluster ray', labelSelector: undefined });
  assert.equal(readWorkloadPod({}).job.name, null);
});

test('a pod is lost if the node controller has made it unready, and not if its kubelet has', () => {
  const lost = (ready) => readWorkloadPod({ status: { conditions: [{ type: 'Ready', ...ready }] } }).nodeLost;
  const conditions = [{ status: 'False' }, { status: 'False', reason: 'ContainersNotReady' }, { status: 'True' }];
  assert.deepEqual(conditions.map(lost), [true, false, false]);
});

test("a job's size is the number of pods with the channel that its owner runs at once", () => {
  const channel = template('gpu', 'channel');
  assert.equal(size({ spec: { parallelism: 4, template: channel } }), 4);
  assert.equal(size({ spec: { parallelism: 4, completions: 2, template: channel } }), 2);
  assert.equal(size({ spec: { parallelism: 4, completions: 6, template: channel }, status: { succeeded: 5 } }), 1);
  assert.equal(size({ spec: { replicas: 3, template: template() } }), 3);
  const roles = (launcher, worker) => ({
    spec: { mpiReplicaSpecs: { Launcher: { template: launcher }, Worker: { replicas: 18, template: worker } } },
  });
  assert.deepEqual(
    [roles(template(), channel), roles(channel, channel), roles(template(), template())].map((one) => size(one)),
    [18, 19, undefined],
  );
  assert.equal(size(), undefined);
});

test('the Job of a launcher that claims the channel does not give the size of its MPIJob', () => {
  const labels = { 'training.kubeflow.org/job-name': 'nccl' };
  const [launcher, worker] = [
    { apiVersion: 'batch/v1', kind: 'Job' },
    { apiVersion: 'kubeflow.org/v2beta1', kind: 'MPIJob' },
  ].map((owner) => readWorkloadPod({ metadata: { labels, ownerReferences: [owner] } }));
  assert.deepEqual([sizedOwnerOf([launcher, worker]).kind, sizedOwnerOf([launcher])], ['MPIJob', undefined]);
});

test('a JobSet counts the Jobs that it has yet to make, and not those without the channel', () => {
  const copy = (name, copies, parallelism, claims) => ({
    metadata: {
      labels: { 'jobset.sigs.k8s.io/replicatedjob-name': name, 'jobset.sigs.k8s.io/replicatedjob-replicas': copies },
    },
    spec: { parallelism, template: claims },
  });
  const worker = copy('workers', '3', 4, template('channel'));
  assert.equal(size(copy('data', '1', 1, template()), worker, worker), 12);
});

test('no owner reference or annotation can break a path or a count', () => {
  const kind = fc.oneof(fc.constantFrom('Job', 'MPIJob', '../Job', 'StatefulSet'), fc.string());
  const apiVersion = fc.oneof(fc.constantFrom('batch/v1', 'kubeflow.org/v2beta1', 'kubeflow.org/v1/..'), fc.string());
  fc.assert(
    fc.property(apiVersion, kind, fc.string(), (apiVersion, kind, text) => {
      if (sizedOwnerOf([{ job: {}, owner: { apiVersion, kind } }]))
        assert.match(`${apiVersion}/${kind}`, /^[a-z.]+\/\w+\/\w+$/);
      const { groupSize } = readWorkloadPod({
        metadata: { annotations: { 'leaderworkerset.sigs.k8s.io/size': text } },
      });
      assert.ok(groupSize === undefined || Number.isSafeInteger(groupSize));
    }),
  );
});
