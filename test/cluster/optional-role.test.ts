import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { PODS } from '../../sim/cluster/objects.ts';
import { DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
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

  test('a claim is left alone until it is allocated, is not polled, and is mended when it is changed', async () => {
    const { pod } = await lonePod('late');
    const claim = await giveClaim(plane, pod);
    const requests = () => requestsOf(plane, pod, 'resourceclaims');
    pod.start();
    await until(() => requests().includes('watch 200'), 'the watch of the claim');
    await twoQueriesLater(pod);
    assert.deepEqual(requests(), ['list 200', 'watch 200']);

    await claim.allocate();
    const ready = await claim.untilReason('IMEXReady');
    await plane.request('PATCH', `${claim.path}/status`, { status: { devices: null } });
    assert.deepEqual(await claim.untilReason('IMEXReady'), ready);
    await twoQueriesLater(pod);
    assert.deepEqual(requests(), ['list 200', 'watch 200', 'patch 200', 'patch 200']);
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
    const a = await domain.addPod('pair-a', { imex: { connections: { 1: 'RECOVERING' } } });
    await a.untilEntry('Ready');
    await domain.addPod('pair-b');
    assert.match((await untilEvent(plane, a, 'PeerUnconnected')).message, /"pair-b" at .* is RECOVERING/);
    a.imex.steer({ connections: undefined });
    await plane.request('PATCH', domain.cliquePath(), [{ op: 'remove', path: '/daemons/0' }]);
    assert.equal((await untilEvent(plane, a, 'EntryLost')).type, 'Warning');
    assert.equal((await untilEvent(plane, a, 'PeerConnected')).type, 'Normal');
  });
});
