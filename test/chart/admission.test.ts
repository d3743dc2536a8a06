// The policy and the webhook, put through the same cases on a real API server.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { PODS } from '../../sim/cluster/objects.ts';
import { startControlPlane } from '../../sim/control-plane/control-plane.ts';
import { DRIVER_NAMESPACE, SERVICE_ACCOUNT } from '../../sim/control-plane/driver.ts';
import { containerOf, daemonSet, staticDaemonSet, STOCK_IMAGE, variablesOf } from '../cluster/deploy/driver-objects.ts';
import { IMAGE, WITH_POLICIES } from '../cluster/deploy/operator-shell.ts';
import { accountOf, admit, DAEMON_SETS, untilImage, withGates } from './driver.ts';
import { openHelm } from './helm.ts';
import { WebhookService } from './webhook.ts';

const ODD_TEXT = `a'b"c\\d $(POD_IP) {{ .x }} %s <é>`;
const VALUES = {
  imagePullSecrets: [{ name: 'ours' }, { name: 'shared' }],
  settings: { DEAD_MEMBER_TIMEOUT: 0, LOG_VERBOSITY: 5, MESH_GATE: false, IMEX_SET: `NOTE=${ODD_TEXT}` },
  resources: { requests: { cpu: 0.1, memory: '128Mi' }, limits: { memory: '1Gi' } },
  priorityClassName: 'system-node-critical',
  mtls: { secretName: 'imex' },
};
const webhook = new WebhookService();
/** What each mechanism has made of the same DaemonSets. */
const results = { policy: [], webhook: [] };
let plane, helm, existing;

before(async () => {
  helm = await openHelm(4);
  plane = await startControlPlane({ apiServerFlags: [...WITH_POLICIES, webhook.apiServerFlag] });
  const stringData = { 'tls.key': 'key', 'tls.crt': 'certificate', 'ca.crt': 'authority' };
  await plane.request('POST', `/api/v1/namespaces/${DRIVER_NAMESPACE}/secrets`, {
    metadata: { name: 'imex' },
    stringData,
  });
  existing = await plane.request('POST', DAEMON_SETS, daemonSet('existing'));
});
after(() => Promise.all([webhook.stop(), plane?.stop()]));

for (const mechanism of ['policy', 'webhook']) {
  describe(`the ${mechanism}`, () => {
    /** Each set of values has an image of its own, which shows that it is in force. */
    async function install(tag, values = {}) {
      const image = `${IMAGE}-${tag}-${mechanism}`;
      await helm.apply(plane, { ...values, image, webhook: { always: mechanism === 'webhook' } });
      if (mechanism === 'webhook' && webhook.replicas.length === 0) await webhook.startReplica(plane);
      await untilImage(plane, image);
    }

    async function changed(object) {
      const admitted = await admit(plane, object);
      results[mechanism].push(JSON.stringify(admitted.spec).replaceAll(`-${mechanism}"`, '"'));
      return admitted;
    }

    test('by default gives requests, a priority, no limit, OnDelete and three probes', async () => {
      await install('default');
      const admitted = await changed(daemonSet('plain'));
      const container = containerOf(admitted);
      assert.deepEqual(admitted.spec.updateStrategy, { type: 'OnDelete' });
      assert.deepEqual(container.resources, {
        claims: [{ name: 'compute-domain-daemon' }],
        requests: { cpu: '50m', memory: '256Mi' },
      });
      assert.deepEqual([container.command, container.env], [containerOf(existing).command, containerOf(existing).env]);
      assert.deepEqual(container.securityContext, { capabilities: { add: ['SYS_RESOURCE'] } });
      assert.deepEqual(container.startupProbe.exec.command, ['compute-domain-daemon', 'check']);
      assert.match(container.readinessProbe.exec.command.at(-1), /^compute-domain-daemon check --published /);
      assert.match(container.livenessProbe.exec.command.at(-1), /^compute-domain-daemon check --live /);

      const pod = { metadata: { name: 'next' }, spec: admitted.spec.template.spec };
      const { spec } = await plane.request('POST', `${PODS}?dryRun=All`, pod);
      assert.deepEqual([spec.priority, spec.preemptionPolicy], [1_000_000_000, 'Never']);
    });

    test("an upgrade of the driver does not bring the driver's daemon back", async () => {
      const upgraded = daemonSet('upgraded');
      containerOf(upgraded).image = 'another-registry/driver:next';
      assert.equal(containerOf(await admit(plane, upgraded)).image, containerOf(await admit(plane)).image);
    });

    test("copes with a sidecar in front, a probe of another kind, and the driver's own security context", async () => {
      const stock = daemonSet('odd');
      delete containerOf(stock).startupProbe;
      delete containerOf(stock).env;
      containerOf(stock).readinessProbe = { httpGet: { port: 8080 } };
      containerOf(stock).securityContext = { runAsUser: 0 };
      stock.spec.template.spec.containers.unshift({ name: 'sidecar', image: STOCK_IMAGE });
      const [sidecar, daemon] = (await changed(stock)).spec.template.spec.containers;
      assert.deepEqual([sidecar.image, sidecar.startupProbe], [STOCK_IMAGE, undefined]);
      assert.deepEqual([daemon.readinessProbe.httpGet, daemon.securityContext.runAsUser], [undefined, 0]);
      assert.ok(daemon.startupProbe);
    });

    test("the account follows the driver's gates, as the daemon reads them", async () => {
      const modes = [
        ['', 'clique'],
        ['ComputeDomainCliques=true,IMEXDaemonsWithDNSNames=true,MPSSupport=false,', 'clique'],
        ['NoComputeDomainCliques=false,', 'clique'],
        ['ComputeDomainCliques=false,ComputeDomainCliques=true', 'clique'],
        ['ComputeDomainCliques=false,', 'status'],
        ['A=true, ComputeDomainCliques = False,B=true,', 'status'],
        ['ComputeDomainCliques=true,ComputeDomainCliques=0', 'status'],
      ];
      for (const [gates, mode] of modes) {
        assert.equal(
          accountOf(await admit(plane, withGates(daemonSet('next'), gates))),
          `compute-domain-daemon-${mode}`,
          gates,
        );
      }
    });

    test('a DaemonSet outside the namespace of the accounts is left alone', async () => {
      const other = await plane.request(
        'POST',
        '/apis/apps/v1/namespaces/default/daemonsets?dryRun=All',
        daemonSet('x'),
      );
      assert.deepEqual([containerOf(other).image, accountOf(other)], [STOCK_IMAGE, SERVICE_ACCOUNT]);
    });

    test('a DaemonSet without the label, the account or the container is left alone', async () => {
      const others = [
        daemonSet('label', { app: 'other' }),
        ...['account', 'no-account', 'container'].map((uid) => daemonSet(uid)),
      ];
      others[1].spec.template.spec.serviceAccountName = 'other';
      delete others[2].spec.template.spec.serviceAccountName;
      others[3].spec.template.spec.containers[0].name = 'other';
      for (const other of others) {
        const { spec } = await admit(plane, other);
        const [{ name }] = other.spec.template.spec.containers;
        assert.deepEqual(spec.template.spec.containers, [{ ...containerOf(existing), name }]);
        assert.equal(spec.updateStrategy.type, 'RollingUpdate');
      }
    });

    test('an existing DaemonSet is left alone when it is updated', async () => {
      const edit = [{ op: 'add', path: '/spec/template/spec/containers/0/image', value: 'driver:next' }];
      const updated = await plane.request('PATCH', `${DAEMON_SETS}/${existing.metadata.name}?dryRun=All`, edit);
      assert.deepEqual([containerOf(updated).image, accountOf(updated)], ['driver:next', SERVICE_ACCOUNT]);
    });

    test('the pod gets the values beside what the driver gave it', async () => {
      await install('full', VALUES);
      const stock = daemonSet('full');
      Object.assign(stock.spec.template.spec, {
        imagePullSecrets: [{ name: 'shared' }, { name: 'drivers' }],
        volumes: [{ name: 'scratch', emptyDir: {} }],
      });
      containerOf(stock).volumeMounts = [{ name: 'scratch', mountPath: '/scratch' }];
      const admitted = await changed(stock);
      const pod = admitted.spec.template.spec;
      const container = containerOf(admitted);
      const names = (list) => list.map(({ name }) => name);

      assert.deepEqual(names(pod.imagePullSecrets), ['drivers', 'ours', 'shared']);
      assert.equal(pod.priorityClassName, 'system-node-critical');
      assert.deepEqual(container.resources, {
        claims: [{ name: 'compute-domain-daemon' }],
        requests: { cpu: '100m', memory: '128Mi' },
        limits: { memory: '1Gi' },
      });
      assert.deepEqual(pod.volumes, [
        { name: 'scratch', emptyDir: {} },
        { name: 'imex-tls', secret: { secretName: 'imex', defaultMode: 0o400 } },
      ]);
      assert.deepEqual(names(container.volumeMounts), ['scratch', 'imex-tls']);
      assert.deepEqual(names(container.env), [
        'POD_IP',
        'DEAD_MEMBER_TIMEOUT',
        'IMEX_SET',
        'LOG_VERBOSITY',
        'MESH_GATE',
      ]);
      const { DEAD_MEMBER_TIMEOUT, LOG_VERBOSITY, MESH_GATE, IMEX_SET } = variablesOf(admitted);
      assert.deepEqual([DEAD_MEMBER_TIMEOUT, LOG_VERBOSITY, MESH_GATE], ['0', '5', 'false']);
      assert.ok(IMEX_SET.endsWith(`,NOTE=${ODD_TEXT.replace('$', () => '$$')}`), IMEX_SET);
    });

    test('static daemons keep the image of their spec, and are ours if it is of our repository', async () => {
      const isOurs = async (image) =>
        accountOf(await admit(plane, staticDaemonSet('static', image))) !== SERVICE_ACCOUNT;
      const repository = IMAGE.replace(/:[^:]+$/, '');
      for (const image of [`${repository}:next`, `${repository}@sha256:${'a'.repeat(64)}`])
        assert.ok(await isOurs(image), image);
      for (const image of [`${repository}-go:1.2.3`, 'localhost:5000/driver']) assert.ok(!(await isOurs(image)), image);
      assert.equal(containerOf(await changed(staticDaemonSet('static', IMAGE))).image, IMAGE);
    });

    test('static daemons get the account, the settings and the Secret for as long as spec.image is ours', async () => {
      let stored = await plane.request('POST', DAEMON_SETS, staticDaemonSet('static', STOCK_IMAGE));
      const path = `${DAEMON_SETS}/${stored.metadata.name}`;
      const stock = stored.spec.template;
      // As the controller does: it puts its own template in place, then notes the generation that resulted.
      async function setImage(image) {
        stored.spec.template = staticDaemonSet('static', image).spec.template;
        const updated = await plane.request('PUT', path, stored);
        updated.metadata.annotations.applied = String(updated.metadata.generation);
        stored = await plane.request('PUT', path, updated);
        assert.equal(stored.metadata.generation, updated.metadata.generation);
        return stored.spec.template.spec;
      }
      assert.equal(accountOf(stored), SERVICE_ACCOUNT);

      for (const image of [IMAGE, `${IMAGE}-next`]) {
        const { containers, volumes, priorityClassName, imagePullSecrets } = await setImage(image);
        assert.deepEqual([containers[0].image, accountOf(stored)], [image, 'compute-domain-daemon-clique']);
        assert.deepEqual([variablesOf(stored).DEAD_MEMBER_TIMEOUT, volumes.length], ['0', 1]);
        assert.deepEqual(
          [priorityClassName, imagePullSecrets, containers[0].resources.limits],
          [undefined, undefined, undefined],
        );
      }
      assert.deepEqual(await setImage(STOCK_IMAGE), stock.spec);
      await plane.request('DELETE', path);
    });

    test('a driver from before the cliques gets its mode, and that account, from the settings', async () => {
      await install('old', { settings: { FEATURE_GATES: 'ComputeDomainCliques=false' }, protectFromOomKiller: false });
      const admitted = await changed(withGates(daemonSet('old'), 'IMEXDaemonsWithDNSNames=true,'));
      assert.equal(accountOf(admitted), 'compute-domain-daemon-status');
      assert.equal(variablesOf(admitted).FEATURE_GATES, 'ComputeDomainCliques=false');
      const { securityContext, lifecycle } = containerOf(admitted);
      assert.deepEqual([securityContext.capabilities.add, lifecycle.postStart], [undefined, undefined]);
    });
  });
}

test('both have made the same of every DaemonSet', () => {
  assert.equal(results.policy.length, 5);
  assert.deepEqual(
    results.webhook.map((spec) => JSON.parse(spec)),
    results.policy.map((spec) => JSON.parse(spec)),
  );
});
