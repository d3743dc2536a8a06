import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  afterView,
  isUpToDate,
  networkData,
  ownDevice,
  wantedStatus,
} from '../../../../src/cluster/core/device-status.ts';

const KEY = { driver: 'compute-domain.nvidia.com', pool: 'a', device: 'daemon-0', shareID: undefined };
const NETWORK = { interfaceName: 'eth0', ips: ['10.0.0.1/24'], hardwareAddress: undefined };
const at = (minute) => `2026-01-01T00:0${minute}:00Z`;
const view = (ready, minute, index = 0) => ({
  ready,
  since: at(minute),
  reason: 'R',
  message: 'm',
  domain: null,
  index,
});
const wanted = (views, stored) => wantedStatus(KEY, views.at(-1), views.reduce(afterView, undefined), NETWORK, stored);
const time = (views, stored) => wanted(views, stored).conditions[0].lastTransitionTime;

test("only a device of our driver, in a claim that is not another pod's, is ours", () => {
  const claim = (result, reservedFor) => ({ allocation: { devices: { results: [result] } }, reservedFor });
  assert.equal(ownDevice({}, 'me'), undefined);
  assert.equal(ownDevice(claim({ ...KEY, driver: 'gpu.nvidia.com' }), 'me'), undefined);
  assert.equal(ownDevice(claim(KEY, [{ uid: 'other' }]), 'me'), undefined);
  assert.deepEqual(ownDevice(claim({ ...KEY, shareID: 's' }, [{ uid: 'me' }]), 'me'), { ...KEY, shareID: 's' });
});

test('the transition time is that of the last change of readiness, written or not', () => {
  assert.equal(time([view(false, 1), view(false, 2)]), at(1));
  const stored = wanted([view(false, 1), view(true, 2)]);
  assert.equal(time([view(false, 1), view(true, 2), view(false, 3), view(true, 4)], stored), at(4));
  assert.equal(time([view(false, 5)], stored), at(5), 'a new process that is not ready');
  assert.equal(time([view(false, 5)], wanted([view(false, 1)])), at(1), 'nor was the last one');
});

test('an entry is up to date whatever others have added, but not with a field of ours that is gone', () => {
  const ours = wanted([view(true, 1)]);
  const stored = JSON.parse(JSON.stringify(ours));
  stored.conditions.unshift({ type: 'Theirs', status: 'False' });
  assert.ok(isUpToDate(stored, ours));
  assert.ok(!isUpToDate(stored, wanted([view(true, 1, null)])));
  assert.ok(!isUpToDate({ ...stored, networkData: { ...NETWORK, ips: [...NETWORK.ips, '::1/128'] } }, ours));
  assert.ok(!isUpToDate(undefined, ours));
});

const mac = '0a:58:0a:00:03:07';
const INTERFACES = {
  lo: [{ cidr: '127.0.0.1/8', mac: '00:00:00:00:00:00' }],
  wide: [{ cidr: '10.9.9.9/8', mac: '02:00:00:00:00:01' }],
  eth0: ['10.0.3.7/24', 'fd00:3:0:0::7/64', 'fe80::1/64', null].map((cidr) => ({ cidr, mac })),
};

test("the network data is that of the pod's interface, in both families and canonical", () => {
  const ips = ['10.0.3.7/24', 'fd00:3::7/64'];
  assert.deepEqual(networkData(['10.0.3.7'], INTERFACES), { interfaceName: 'eth0', ips, hardwareAddress: mac });
  assert.deepEqual(networkData(['FD00:3::7', 'fd00:3::7', 'junk'], INTERFACES).ips, ips.toReversed());
});

test('an address that no interface has stands alone, and there are never more than 16', () => {
  assert.deepEqual(networkData(['192.0.2.1', 'fd00::1'], {}), {
    interfaceName: undefined,
    ips: ['192.0.2.1/32', 'fd00::1/128'],
    hardwareAddress: undefined,
  });
  const eth0 = Array.from({ length: 30 }, (_, host) => ({ cidr: `10.0.0.${host + 1}/24`, mac }));
  const { ips } = networkData(['10.0.0.30'], { eth0 });
  assert.deepEqual([ips.length, ips[0]], [16, '10.0.0.30/24']);
});
