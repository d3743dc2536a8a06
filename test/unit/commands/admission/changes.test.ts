import assert from 'node:assert/strict';
import { test } from 'node:test';
import { changedSpec } from '../../../../src/commands/admission/changes.ts';
import { readSettings } from '../../../../src/settings/settings.ts';
import { containerOf, daemonSet } from '../../../cluster/deploy/driver-objects.ts';
import { fc } from '../../../property/runs.ts';

const NO_CHANGES = { canary: [], forEveryDaemon: [], forDomainDaemons: [], settings: [] };

test('a daemon gets the account of the member list that it will use, however the gates are written', () => {
  const space = fc.constantFrom('', ' ');
  const name = fc.constantFrom('ComputeDomainCliques', 'NoComputeDomainCliques', 'ComputeDomainCliquesToo', 'Other');
  const value = fc.constantFrom('true', 'True', '1', 'false', 'FALSE', '0');
  const pair = fc.tuple(space, name, space, fc.constant('='), space, value).map((parts) => parts.join(''));
  const pod = { domainUid: 'uid', domainName: 'job', node: 'n', podName: 'p', podNamespace: 'ns', podIp: '127.0.0.1' };
  fc.assert(
    fc.property(fc.array(pair), (pairs) => {
      const gates = `${pairs.join(',')},`;
      const object = daemonSet('uid');
      containerOf(object).env.push({ name: 'FEATURE_GATES', value: gates });
      const { store } = readSettings({ ...pod, gates }).members;
      assert.equal(changedSpec(object, NO_CHANGES).template.spec.serviceAccountName, `compute-domain-daemon-${store}`);
    }),
  );
});

test("changing a DaemonSet again, with other settings, leaves none of the first ones and all of the driver's", () => {
  const drop = ['MESH_GATE', 'PEER_NAMES', 'IMEX_SET'];
  const changes = fc.subarray(drop).chain((names) =>
    fc.string().map((value) => ({
      ...NO_CHANGES,
      settings: [{ in: 'container', list: 'env', drop, add: names.map((name) => ({ name, value })) }],
    })),
  );
  fc.assert(
    fc.property(changes, changes, (first, second) => {
      const stock = daemonSet('uid');
      const changed = { ...stock, spec: changedSpec(stock, first) };
      assert.deepEqual(containerOf({ spec: changedSpec(changed, second) }).env, [
        ...containerOf(stock).env,
        ...second.settings[0].add,
      ]);
      assert.deepEqual(changedSpec(changed, second, { keepSettings: true }), changed.spec);
    }),
  );
});
