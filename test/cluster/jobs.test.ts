// `status` and `wait`, asked about a job in each shape that jobs and their domains come in.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { startControlPlane } from '../../sim/control-plane/control-plane.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { EVENT_SOURCE, FAULT_ANNOTATION, FAULTS_ANNOTATION } from '../../src/cluster/core/fault-record.ts';
import { endCommands, findings, json, start } from './operator/command.ts';
import { connectedTo, restrictedUser, writeDomain } from './operator/written-domain.ts';

const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const PODS = '/api/v1/namespaces/default/pods';
const JOBS = '/apis/batch/v1/namespaces/default/jobs';
const MPI_JOBS = '/apis/kubeflow.org/v2beta1/namespaces/default/mpijobs';
const ANYTHING = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

let plane;
before(async () => {
  plane = await startControlPlane();
  await plane.request('POST', DEFINITIONS, {
    metadata: { name: 'mpijobs.kubeflow.org' },
    spec: {
      group: 'kubeflow.org',
      scope: 'Namespaced',
      names: { kind: 'MPIJob', plural: 'mpijobs' },
      versions: [{ name: 'v2beta1', served: true, storage: true, schema: { openAPIV3Schema: ANYTHING } }],
    },
  });
  // A newer driver's domains have `spec.channels`.
  const path = `${DEFINITIONS}/computedomains.resource.nvidia.com`;
  const definition = await plane.request('GET', path);
  const { spec } = definition.spec.versions[0].schema.openAPIV3Schema.properties;
  spec.properties.channels = { type: 'array', items: ANYTHING };
  await plane.request('PUT', path, definition);
  await until(() => plane.request('GET', MPI_JOBS).catch(() => false), 'MPIJobs to be served');
});
after(async () => {
  endCommands();
  await plane?.stop();
});

const example = (name) =>
  parseAllDocuments(readFileSync(new URL(`../../deploy/examples/${name}.yaml`, import.meta.url), 'utf8'))[1].toJS();
const ask = (target, code, ...flags) => json(plane.kubeconfig, ['wait', target, '--timeout', '0', ...flags], code);
const status = async (target, kubeconfig = plane.kubeconfig) => (await json(kubeconfig, ['status', target])).domains[0];
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [{ apiVersion, kind, name, uid, controller: true }];
const containers = [{ name: 'job', image: 'job' }];
const claiming = (resourceClaimTemplateName) => ({
  containers,
  restartPolicy: 'Never',
  resourceClaims: [{ name: 'channel', resourceClaimTemplateName }],
});
const addPod = (name, nodeName, spec, metadata = {}) =>
  plane.request('POST', PODS, { metadata: { name, ...metadata }, spec: { ...spec, nodeName } });
const setStatus = (name, status) => plane.request('PATCH', `${PODS}/${name}/status`, { status });
const addJob = (name, spec, labels) => plane.request('POST', JOBS, { metadata: { name, labels }, spec });
const ofJob = (job) => ({ labels: job.spec.template.metadata.labels, ownerReferences: ownedBy(job) });

/** A domain whose nodes `a` and `b` are sound, and whose node `sick` has no link to them. */
async function sharedDomain(name) {
  const domain = await writeDomain(plane, name);
  await domain.clique('x', { a: 'Ready', b: 'Ready', sick: 'NotReady' });
  await Promise.all([
    domain.pod('a', { report: connectedTo('b') }),
    domain.pod('b', { report: connectedTo('a') }),
    domain.pod('sick', { report: { reason: 'IMEXStopped' } }),
  ]);
  return domain;
}

/** Writes a fault as a daemon does, and returns it. */
async function record(name, { uid }, more) {
  const time = new Date().toISOString();
  const fault = { peers: [], domain: `default/${name}`, since: time, lastSeen: time, ended: null, count: 1, ...more };
  await plane.request('POST', '/api/v1/namespaces/default/events', {
    metadata: { generateName: `${name}.`, annotations: { [FAULT_ANNOTATION]: JSON.stringify(fault) } },
    involvedObject: { kind: 'ComputeDomain', namespace: 'default', name, uid },
    source: { component: EVENT_SOURCE },
  });
  return fault;
}

describe('the job that a name leads to', { concurrency: 2 }, () => {
  test('a Job states its size, and is found before it has a pod', async () => {
    await sharedDomain('job');
    const wait = start(plane.kubeconfig, ['wait', 'job/job', '--connected']);
    await wait.prints('stderr', /there is no pod of the job "job"/);
    const job = await plane.request('POST', JOBS, example('job'));
    await wait.prints('stderr', /Job job in ComputeDomain default\/job: .*no pod that is pending or running/);
    await addPod('job-0', 'a', job.spec.template.spec, ofJob(job));
    await wait.prints('stderr', /1 node Ready, 2 expected \(from the job's owner\).*the job has 1 of its 2 pods/);
    await addPod('job-1', 'b', job.spec.template.spec, ofJob(job));
    assert.match((await wait.exits(0)).stdout, /is ready: 2 nodes Ready.*in 1 clique; connectivity is Connected/);
    assert.deepEqual(findings((await ask('job', 1, '--nodes', '2')).missing), ['sick IMEXStopped']);
  });

  test("an MPIJob's launcher claims nothing, and leads to its workers", async () => {
    await sharedDomain('mpijob');
    const mpi = await plane.request('POST', MPI_JOBS, example('mpijob'));
    const { Launcher, Worker } = mpi.spec.mpiReplicaSpecs;
    const labels = { 'training.kubeflow.org/job-name': 'mpijob' };
    const launcher = await addJob('mpijob-launcher', { template: { metadata: { labels }, spec: claiming('gpu') } });
    await addPod('mpijob-launcher-x', 'cpu', Launcher.template.spec, ofJob(launcher));
    assert.deepEqual(findings((await ask('pod/mpijob-launcher-x', 1)).missing), ['- NotFound']);
    const worker = (node) =>
      addPod(`mpijob-${node}`, node, Worker.template.spec, { labels, ownerReferences: ownedBy(mpi) });
    await worker('a');
    assert.deepEqual(findings((await ask('job/mpijob-launcher', 1)).missing), ['- TooFewPods']);
    await worker('b');
    for (const target of ['pod/mpijob-launcher-x', 'mpijob/mpijob']) {
      assert.deepEqual((await ask(target, 0, '--connected')).expected, { count: 2, source: 'job' });
    }
  });

  test('a JobSet is all its Jobs, in their newest attempt', async () => {
    await sharedDomain('jobset');
    const [{ name, replicas, template }] = example('jobset').spec.replicatedJobs;
    const addCopy = async (attempt, node, parallelism = 1) => {
      const labels = {
        'jobset.sigs.k8s.io/jobset-name': 'jobset',
        'jobset.sigs.k8s.io/restart-attempt': attempt,
        'jobset.sigs.k8s.io/replicatedjob-name': name,
        'jobset.sigs.k8s.io/replicatedjob-replicas': String(2 * replicas),
      };
      const { spec } = template.spec.template;
      const job = await addJob(`jobset-${node}`, { parallelism, template: { metadata: { labels }, spec } }, labels);
      await addPod(`jobset-${node}-0`, node, spec, ofJob(job));
    };
    await addCopy('0', 'sick');
    await addCopy('1', 'a');
    assert.deepEqual(findings((await ask('pod/jobset-a-0', 1)).missing), ['- TooFewPods']);
    await addCopy('1', 'b');
    await setStatus('jobset-sick-0', { phase: 'Failed' });
    assert.equal((await ask('jobset/jobset', 0, '--connected')).job, 'JobSet jobset');
  });

  test('a sick group of a LeaderWorkerSet blocks no other, and does not pass on its nodes', async () => {
    await sharedDomain('leaderworkerset');
    const { size, workerTemplate } = example('leaderworkerset').spec.leaderWorkerTemplate;
    const add = (group, node) =>
      addPod(`lws-${group}-${node ?? 'pending'}`, node, workerTemplate.spec, {
        labels: { 'leaderworkerset.sigs.k8s.io/name': 'lws', 'leaderworkerset.sigs.k8s.io/group-index': group },
        annotations: { 'leaderworkerset.sigs.k8s.io/size': String(size) },
      });
    await Promise.all([add('0', 'a'), add('0', 'b'), add('1', 'sick'), add('1', undefined)]);
    await ask('pod/lws-0-b', 0, '--connected', '--one-clique');
    assert.deepEqual(findings((await ask('pod/lws-1-sick', 1)).missing), ['sick IMEXStopped', '- Pending']);
    const { job, verdict } = await status('pod/lws-0-a');
    assert.deepEqual([job, verdict.state], [{ name: 'LeaderWorkerSet lws, group 0', pods: 2, size: 2 }, 'Ready']);
  });

  test("a pod may use one of several channels, name a claim, or carry the daemons' label", async () => {
    const domain = await sharedDomain('shapes');
    const channels = [{ resourceClaimTemplate: { name: 'decode' } }];
    const hasChannels = async () => (await plane.request('PATCH', domain.path, { spec: { channels } })).spec.channels;
    await until(hasChannels, 'the new definition to be in force');
    const parameters = { kind: 'ComputeDomainChannelConfig', domainID: domain.uid };
    await plane.request('POST', '/apis/resource.k8s.io/v1/namespaces/default/resourceclaims', {
      metadata: { name: 'shared' },
      spec: {
        devices: {
          requests: [{ name: 'channel', exactly: { deviceClassName: 'channel' } }],
          config: [{ opaque: { driver: 'compute-domain.nvidia.com', parameters } }],
        },
      },
    });
    await addPod('labelled', 'a', claiming('decode'), { labels: { [DOMAIN_LABEL]: domain.uid } });
    await addPod('named', 'b', { containers, resourceClaims: [{ name: 'channel', resourceClaimName: 'shared' }] });
    for (const target of ['pod/labelled', 'pod/named']) {
      assert.match((await status(target)).verdict.message, /^2 of 2 nodes Ready.*Connected$/);
    }

    const inStatus = await writeDomain(plane, 'in-status');
    await inStatus.status({ x: { a: 'Ready' } });
    await addPod('impostor', 'a', claiming('in-status-channel'), { labels: { [DOMAIN_LABEL]: inStatus.uid } });
    await setStatus('impostor', { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
    assert.deepEqual(findings((await ask('in-status', 1, '--nodes', '1')).missing), ['a NoPod']);
  });

  test('a tenant learns from their own namespace what holds a job, and that its nodes are lost', async () => {
    const rights = ['computedomains', 'pods', 'events'].map((resource) => [resource, 'default']);
    const tenant = await restrictedUser(plane, 'tenant', rights);
    const domain = await writeDomain(plane, 'own', { numNodes: 2 });
    await Promise.all(['a', 'b'].map((node) => domain.workload(node)));
    await domain.status({ x: { a: 'Ready', b: 'NotReady' } });
    await record('own', domain, { reason: 'WaitingForMesh', node: 'b', peers: ['a'], message: 'a is NEVER_CONNECTED' });
    const { verdict } = await status('pod/own-rank-a', tenant);
    assert.match(verdict.message, /waiting for b \(WaitingForMesh\); a is not connected to b \(NEVER_CONNECTED\)/);

    await domain.status({ x: { a: 'Ready', b: 'Ready' } });
    await start(tenant, ['wait', 'own']).exits(0);
    const lost = { phase: 'Running', conditions: [{ type: 'Ready', status: 'False' }] };
    await Promise.all(['a', 'b'].map((node) => setStatus(`own-rank-${node}`, lost)));
    const { missing } = await json(tenant, ['wait', 'own', '--timeout', '0'], 1);
    assert.deepEqual(findings(missing), ['a NodeLost', 'b NodeLost']);
  });

  test('the tray that ended a job is named when its daemons, its Events and its domain are gone', async () => {
    const domain = await writeDomain(plane, 'failed');
    await domain.workload('tray-1');
    const more = { reason: 'IMEXExited', node: 'tray-2', culprit: 'tray-2', message: 'killed by SIGKILL' };
    const fault = await record('failed', domain, more);
    await setStatus('failed-rank-tray-1', { phase: 'Failed' });
    const ownedPod = ['status', 'pod/failed-rank-tray-1'];
    const { stdout } = await start(plane.kubeconfig, ownedPod).exits(0);
    assert.match(stdout, /^ +tray-2 .*IMEXExited +killed by SIGKILL$[^]*the last fault was IMEXExited on tray-2/m);

    const older = { ...fault, since: '2020-01-02T03:04:05.000Z', domain: 'default/long-gone' };
    const seenByPeer = { ...fault, reason: 'PeerUnconnected', node: 'tray-1', peers: ['tray-2'] };
    await plane.request('POST', '/api/v1/nodes', {
      metadata: { name: 'tray-2', annotations: { [FAULTS_ANNOTATION]: JSON.stringify([older, fault, seenByPeer]) } },
    });
    await plane.request('DELETE', domain.path);
    assert.match((await start(plane.kubeconfig, ownedPod).exits(1)).stderr, /the last fault was \w+ on tray-2/);
    const { groups } = await json(plane.kubeconfig, ['status', '--by', 'node', '--problems']);
    const trays = groups.filter(({ name }) => name.startsWith('tray'));
    assert.deepEqual(
      trays.map(({ name, domains }) => [name, domains]),
      [['tray-2', ['default/failed', 'default/long-gone']]],
    );
  });

  test('an idle domain shows the image that it will run next', async () => {
    const labels = { [DOMAIN_LABEL]: (await writeDomain(plane, 'idle')).uid };
    const template = {
      metadata: { labels },
      spec: { containers: [{ name: 'compute-domain-daemon', image: 'next:1' }] },
    };
    await plane.request('POST', `/apis/apps/v1/namespaces/${DRIVER_NAMESPACE}/daemonsets`, {
      metadata: { name: 'idle', labels },
      spec: { selector: { matchLabels: labels }, template },
    });
    const shown = async (...args) => (await start(plane.kubeconfig, ['status', ...args]).exits(0)).stdout;
    assert.equal(await shown('idle'), 'Next image: next:1\ndefault/idle is idle: no pod uses the domain\n');
    assert.match(await shown('-A', '-o', 'wide'), /^default +idle +Idle .* next:1 /m);
  });
});
