import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { PODS } from '../../sim/cluster/objects.ts';
import { tolerate } from '../../sim/control-plane/api.ts';
import { DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import {
  DOMAIN_EVENTS_SELECTOR,
  FAULTS_ANNOTATION,
  faultsInEvents,
  parseFaults,
} from '../../src/cluster/core/fault-record.ts';
import { applyOptionalRole, DRIVER, giveClaim, putClaimInPodSpecs } from './reports/claims.ts';
import { eventsOf, linesOf, requestsOf, twoQueriesLater, untilEvent, untilStatus } from './reports/observations.ts';

let cluster;
let plane;
before(async () => {
  cluster = await startCluster();
  ({ plane } = cluster);
  putClaimInPodSpecs(plane);
  await applyOptionalRole(plane);
});
after(() => cluster?.stop());

async function lonePod(node, options) {
  const domain = await cluster.createDomain();
  return { domain, pod: await domain.addPod(node, { start: false, ...options }) };
}

const addNode = (name) => plane.request('POST', '/api/v1/nodes', { metadata: { name } }).catch(tolerate(409));

async function faultsOnNode(name) {
  return parseFaults((await plane.request('GET', `/api/v1/nodes/${name}`)).metadata.annotations?.[FAULTS_ANNOTATION]);
}

async function eventsOnDomain({ namespace, uid }) {
  const selector = `${DOMAIN_EVENTS_SELECTOR},involvedObject.uid=${uid}`;
  return (await plane.request('GET', `/api/v1/namespaces/${namespace}/events?fieldSelector=${selector}`)).items;
}

function untilFaults(domain, condition) {
  let faults;
  const holds = async () => condition((faults = faultsInEvents(await eventsOnDomain(domain)))) && faults;
  return until(holds, `the faults of ${domain.name}`, { intervalMs: 300, describe: () => JSON.stringify(faults) });
}

const toSeconds = (time) => time.replace(/\.\d+/, '');

describe('under the optional role', { concurrency: true }, () => {
  test('the claim has the device, beside those of two other writers, until shutdown', async () => {
    const { domain, pod } = await lonePod('shared');
    await plane.request('PATCH', `${PODS}/${pod.name}/status`, {
      status: { podIPs: [{ ip: pod.address }, { ip: '::1' }] },
    });
    const claim = await giveClaim(plane, pod);
    const keys = [
      { driver: 'net.example.com', pool: 'all', device: 'nic' },
      { driver: DRIVER, pool: 'shared', device: 'channel-0' },
    ];
    await claim.allocate(keys);
    const [nic, channel] = keys.map((key) => ({ ...key, conditions: null, data: { by: key.device } }));
    await claim.applyAs('network', nic);
    await claim.applyAs('kubelet-plugin', channel);
    const others = async () => (await claim.devices()).filter(({ device }) => device !== 'daemon-0');
    const theirs = await others();
    assert.equal(theirs.length, 2);

    pod.start();
    const ready = await claim.untilReason('IMEXReady');
    const { since } = await untilStatus(pod, (status) => status.ready, 'Ready');
    assert.deepEqual([ready.status, ready.message], ['True', 'nvidia-imex answers READY']);
    assert.equal(ready.lastTransitionTime, toSeconds(since));
    const { data, networkData } = await claim.own();
    const identity = { namespace: 'default', name: domain.name, uid: domain.uid };
    assert.deepEqual(data, { domain: identity, clique: domain.clique, index: 0 });
    assert.deepEqual(networkData, { interfaceName: 'lo', ips: [`${pod.address}/8`, '::1/128'] });

    pod.imex.signal('SIGSTOP');
    const stopped = await claim.untilReason('IMEXStopped');
    assert.equal(stopped.status, 'False');
    assert.ok(stopped.lastTransitionTime > ready.lastTransitionTime);
    pod.imex.steer({ state: 'WAITING_FOR_RECOVERY' });
    pod.imex.signal('SIGCONT');
    const recovering = await claim.untilReason('IMEXNotReady');
    assert.equal(recovering.lastTransitionTime, stopped.lastTransitionTime, 'a new reason is no transition');
    assert.deepEqual(await others(), theirs);

    pod.signal('SIGTERM');
    assert.equal((await pod.exited()).code, 0);
    assert.deepEqual(await claim.devices(), theirs);
    assert.deepEqual(linesOf(pod, 'ClaimStatusUnavailable'), []);
  });

  test("a claim whose allocation has opaque parameters, as the driver's has, gets the device", async () => {
    const { pod } = await lonePod('opaque');
    const claim = await giveClaim(plane, pod);
    // The server keeps these keys in the order in which they come, and lets nobody change that.
    const parameters = { kind: 'ComputeDomainDaemonConfig', apiVersion: 'resource.nvidia.com/v1beta1' };
    const config = [{ source: 'FromClaim', opaque: { driver: DRIVER, parameters } }];
    const status = { allocation: { devices: { results: [{ request: 'daemon', ...claim.key }], config } } };
    await plane.request('PUT', `${claim.path}/status`, { ...(await claim.read()), status });
    pod.start();
    await claim.untilReason('IMEXReady');
    pod.signal('SIGTERM');
    await pod.exited();
    assert.deepEqual(await claim.devices(), []);
  });

  test('a claim is left alone until it is allocated, is not polled, and is mended when it is changed', async () => {
    const { pod } = await lonePod('late');
    const claim = await giveClaim(plane, pod);
    // A watch that is slow to open is sent again. One that has failed is followed by a list.
    const requests = () => requestsOf(plane, pod, 'resourceclaims').filter((request) => request !== 'watch 200');
    pod.start();
    await until(() => requestsOf(plane, pod, 'resourceclaims').includes('watch 200'), 'the watch of the claim');
    await twoQueriesLater(pod);
    assert.deepEqual(requests(), ['list 200']);

    await claim.allocate();
    const ready = await claim.untilReason('IMEXReady');
    await plane.request('PATCH', `${claim.path}/status`, { status: { devices: null } });
    assert.deepEqual(await claim.untilReason('IMEXReady'), ready);
    await twoQueriesLater(pod);
    assert.deepEqual(requests(), ['list 200', 'patch 200', 'patch 200']);
  });

  test('a container that starts again and is still not ready keeps the transition time', async () => {
    const { pod } = await lonePod('again', { imex: { state: 'WAITING_FOR_RECOVERY' } });
    const claim = await giveClaim(plane, pod);
    await claim.allocate();
    pod.start();
    const first = await claim.untilReason('IMEXNotReady');
    await pod.kill();
    pod.imex.steer({ state: 'INIT_GPU' });
    pod.start();
    assert.equal((await claim.untilReason('IMEXStarting')).lastTransitionTime, first.lastTransitionTime);
  });

  test('a short fault is an Event, a repeat is counted, and an expired Event is made again', async () => {
    const { pod } = await lonePod('brief');
    const stopBriefly = async () => {
      pod.imex.signal('SIGSTOP');
      await untilStatus(pod, ({ reason }) => reason === 'IMEXStopped', 'the stop');
      pod.imex.signal('SIGCONT');
      await untilStatus(pod, ({ ready }) => ready, 'Ready');
    };
    pod.start();
    await untilStatus(pod, ({ ready }) => ready, 'Ready');
    await stopBriefly();
    await stopBriefly();
    await untilEvent(plane, pod, 'IMEXReady', 2);
    const stop = await untilEvent(plane, pod, 'IMEXStopped', 2);
    const told = async () =>
      (await eventsOf(plane, pod)).map(({ type, reason, count }) => `${type} ${reason} ${count}`);
    assert.deepEqual((await told()).toSorted(), ['Normal IMEXReady 2', 'Warning IMEXStopped 2']);
    assert.match(await plane.kubectl(['describe', 'pod', '-n', DRIVER_NAMESPACE, pod.name]), /IMEXStopped .*x2/);

    await plane.request('DELETE', `/api/v1/namespaces/${DRIVER_NAMESPACE}/events/${stop.metadata.name}`);
    await stopBriefly();
    pod.signal('SIGTERM');
    await pod.exited();
    assert.deepEqual((await told()).toSorted(), ['Normal IMEXReady 3', 'Warning IMEXStopped 3']);
    assert.deepEqual(requestsOf(plane, pod, 'resourceclaims'), [], 'a pod without a claim asks for none');
  });

  test('the Event of an IMEX that has exited has its last error', async () => {
    const { pod } = await lonePod('in-use', { imex: { exitWith: '[ERROR] no session: NV_ERR_IN_USE' } });
    pod.start();
    assert.match((await untilEvent(plane, pod, 'IMEXExited')).message, /NV_ERR_IN_USE/);
  });

  test('a lost entry and a broken connection are Events', async () => {
    const domain = await cluster.createDomain();
    const [a, b] = await domain.addPods(['pair-a', 'pair-b']);
    await domain.untilReady(2);
    await untilStatus(a, ({ peers }) => peers[0]?.connection === 'CONNECTED', 'the link');
    a.imex.steer({ connections: { [(await b.entry()).index]: 'RECOVERING' } });
    assert.match((await untilEvent(plane, a, 'PeerUnconnected')).message, /pair-a .* pair-b \(RECOVERING\)/);
    a.imex.steer({ connections: undefined });
    assert.equal((await untilEvent(plane, a, 'PeerConnected')).type, 'Normal');
    const { index: indexOfA } = await a.entry();
    const position = (await domain.entries()).findIndex(({ index }) => index === indexOfA);
    await plane.request('PATCH', domain.cliquePath(), [{ op: 'remove', path: `/daemons/${position}` }]);
    assert.equal((await untilEvent(plane, a, 'EntryLost')).type, 'Warning');
  });

  test("a crash just before the job's end is on the domain and on the Node, beside an earlier job's", async () => {
    await addNode('tray');
    const domains = [];
    for (const name of ['monday', 'tuesday']) {
      const domain = await cluster.createDomain({ name, namespace: 'team' });
      const pod = await domain.addPod('tray');
      await pod.untilEntry('Ready');
      pod.imex.steer({ exitWith: '[ERROR] NV_ERR_GPU_IS_LOST \u202e' });
      await until(() => linesOf(pod, 'IMEXExited').length > 0, 'the crash');
      await pod.delete();
      domains.push(domain);
    }
    const onNode = await faultsOnNode('tray');
    assert.deepEqual(
      onNode.map(({ domain, reason, culprit }) => `${domain} ${reason} ${culprit}`),
      ['team/monday IMEXExited tray', 'team/tuesday IMEXExited tray'],
    );
    assert.match(onNode[1].message, /^tray: nvidia-imex .*NV_ERR_GPU_IS_LOST/);
    assert.deepEqual(faultsInEvents(await eventsOnDomain(domains[1])), [onNode[1]]);
    assert.match(await plane.kubectl(['describe', 'computedomain', '-n', 'team', 'tuesday']), /Warning +IMEXExited/);
    assert.deepEqual((await plane.request('GET', '/api/v1/nodes/tray')).spec.unschedulable, undefined);
  });

  test('a tray that is cut off is told of by itself and by few witnesses, and so is its mending', async () => {
    const names = ['rack-a', 'rack-b', 'rack-c', 'rack-d', 'rack-e'];
    await Promise.all(names.map(addNode));
    const domain = await cluster.createDomain();
    const pods = await domain.addPods(names);
    await domain.untilReady(5);
    const isWhole = ({ peers }) => peers.filter(({ connection }) => connection === 'CONNECTED').length === 4;
    await Promise.all(pods.map((pod) => untilStatus(pod, isWhole, 'all links')));
    const bad = pods.at(-1);
    bad.imex.steer({ cut: pods.slice(0, -1).map(({ address }) => address) });
    const blamesIt = ({ culprit }) => culprit === 'rack-e';
    await untilFaults(domain, (faults) =>
      ['rack-a', 'rack-e'].every((name) => faults.some(({ node }) => node === name)),
    );
    bad.imex.steer({ cut: undefined });
    const faults = await untilFaults(domain, (all) => all.every(({ ended }) => ended));
    assert.ok(faults.length < 5 && faults.every(blamesIt), JSON.stringify(faults));
    await until(async () => (await faultsOnNode('rack-e')).some((one) => blamesIt(one) && one.ended), 'the history');
  });

  test('a hold names both ends of its link, and ends with the mending', async () => {
    const domain = await cluster.createDomain();
    const first = await domain.addPod('gate-first');
    await first.untilEntry('Ready');
    const late = await domain.addPod('gate-late', { imex: { cut: [first.address] } });
    const [hold] = await untilFaults(domain, (faults) => faults.length > 0);
    assert.deepEqual([hold.reason, hold.node, hold.peers], ['WaitingForMesh', 'gate-late', ['gate-first']]);
    assert.match(hold.message, /gate-late.*gate-first/);

    late.imex.steer({ cut: undefined });
    await untilFaults(domain, (faults) => faults.every(({ ended }) => ended));
  });

  test('a query that fails is told, and so is the release without proof that follows', async () => {
    const domain = await cluster.createDomain();
    await (await domain.addPod('seer')).untilEntry('Ready');
    await domain.addPod('blind', { imex: { domainReply: 'nonsense' } });
    const faults = await untilFaults(domain, (all) => all.some(({ reason }) => reason === 'ReleasedUnproved'));
    assert.ok(
      faults.every(({ node }) => node === 'blind'),
      JSON.stringify(faults),
    );
    await untilFaults(domain, (all) => all.some(({ reason }) => reason === 'ConnectionsUnknown'));
  });

  test('a claim that another driver has nested past our limit still gets the device', async () => {
    const { pod } = await lonePod('deep');
    const claim = await giveClaim(plane, pod);
    const other = { driver: 'net.example.com', pool: 'all', device: 'nic' };
    await claim.allocate([other]);
    // Our limit is 64 levels. At 5,000, the API server itself can take longer than its deadline.
    const data = { a: JSON.parse('['.repeat(200) + ']'.repeat(200)) };
    await plane.request('PATCH', `${claim.path}/status`, { status: { devices: [{ ...other, data }] } });
    pod.start();
    await until(async () => (await claim.own())?.conditions[0].reason === 'IMEXReady', 'the device');
    assert.deepEqual(linesOf(pod, 'InternalError'), []);
  });
});
