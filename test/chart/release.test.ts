// The life of a release under each Helm, on a cluster with default feature gates, with daemons that run throughout.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { PODS } from '../../sim/cluster/objects.ts';
import { containerOf, daemonSet, STOCK_IMAGE, variablesOf } from '../cluster/deploy/driver-objects.ts';
import { documented, IMAGE, shell } from '../cluster/deploy/operator-shell.ts';
import { accountOf, admit, createDaemonSet, DAEMON_SETS, runUpdateJob, startDaemons, untilImage } from './driver.ts';
import { openHelm, RELEASE } from './helm.ts';
import { WebhookService } from './webhook.ts';

const NEXT_IMAGE = IMAGE.replace(/1\.2\.3$/, '1.3.0');
const webhook = new WebhookService();
let cluster, plane;

before(async () => {
  cluster = await startCluster({ apiServerFlags: [webhook.apiServerFlag] });
  plane = cluster.plane;
});
after(() => cluster?.stop());

const pathOf = ({ metadata }) => `${DAEMON_SETS}/${metadata.name}`;
const stored = (daemons) => plane.request('GET', pathOf(daemons));
/** As the DaemonSet controller would say it. */
const countPods = (daemons, count) =>
  plane.request('PATCH', `${pathOf(daemons)}/status`, {
    status: { desiredNumberScheduled: count, currentNumberScheduled: count },
  });

async function startDomain(mode) {
  const domain = await cluster.createDomain({ mode, numNodes: 2 });
  const admitted = await createDaemonSet(domain);
  const pods = await startDaemons(domain, admitted, [`${mode}-a`, `${mode}-b`]);
  await countPods(admitted, 2);
  await domain.untilReady(2);
  return { domain, admitted, pods };
}

for (const major of [3, 4]) {
  describe(`Helm ${major}`, () => {
    let helm, running, idle, busyStock;

    /** Each daemon must still be able to write, with the IMEX that it began with. */
    async function assertUndisturbed() {
      const stopAndContinue = async (pod) => {
        pod.imex.signal('SIGSTOP');
        await pod.untilEntry('NotReady');
        pod.imex.signal('SIGCONT');
        await pod.untilEntry('Ready');
      };
      await Promise.all(running.map(({ pods }) => stopAndContinue(pods[0])));
      for (const { admitted, pods } of running) {
        assert.deepEqual((await stored(admitted)).spec.updateStrategy, { type: 'OnDelete' });
        for (const pod of pods) assert.deepEqual([pod.running, pod.imex.starts()], [true, 1]);
      }
    }

    before(async () => {
      helm = await openHelm(major);
      [idle, busyStock] = await Promise.all(
        ['idle', 'busy'].map((uid) => plane.request('POST', DAEMON_SETS, daemonSet(uid))),
      );
      await countPods(busyStock, 1);
    });
    after(() => Promise.all([webhook.stop(), cluster.deleteDomains(), plane.request('DELETE', DAEMON_SETS)]));

    test("installs with the image alone, and daemons form domains under the chart's accounts", async () => {
      const { stdout } = await helm.shell(
        plane,
        documented('helm install compute-domain-daemon ./deploy -n "$NS" --set image="$IMAGE"\n'),
      );
      assert.match(stdout, new RegExp(`ComputeDomains get ${IMAGE}, through a webhook`));
      assert.match(stdout, /Monitoring is left out/);
      await webhook.startReplica(plane);
      await untilImage(plane, IMAGE);
      running = await Promise.all(['clique', 'status-names'].map(startDomain));
      assert.deepEqual(
        running.map(({ admitted }) => accountOf(admitted)),
        ['compute-domain-daemon-clique', 'compute-domain-daemon-status'],
      );
    });

    test("changes an idle domain that was there before, and leaves one whose pods run the driver's daemon", async () => {
      await runUpdateJob(plane);
      assert.deepEqual(
        (await stored(idle)).spec,
        (await admit(plane, { ...daemonSet('idle'), metadata: { name: 'new', labels: idle.metadata.labels } })).spec,
      );
      assert.deepEqual((await stored(busyStock)).spec, busyStock.spec);
    });

    test('upgrades every domain of ours, and those that have pods keep their settings', async () => {
      await helm.apply(plane, { image: NEXT_IMAGE, settings: { PEER_NAMES: 'plain' } });
      await runUpdateJob(plane);
      const next = (daemons) => [containerOf(daemons).image, variablesOf(daemons).PEER_NAMES];
      assert.deepEqual(next(await admit(plane)), [NEXT_IMAGE, 'plain']);
      assert.deepEqual(next(await stored(idle)), [NEXT_IMAGE, 'plain']);
      for (const { admitted } of running) {
        assert.deepEqual(next(await stored(admitted)), [NEXT_IMAGE, undefined]);
        assert.equal(accountOf(await stored(admitted)), accountOf(admitted));
      }
      await assertUndisturbed();
    });

    test('rolls back, also from a release without the policy', async () => {
      await helm.apply(plane, {
        policy: { enabled: false, confinePodPatches: false },
        events: false,
        nodeHistory: false,
        claimStatus: false,
      });
      await untilImage(plane, STOCK_IMAGE);
      await webhook.stop();
      await helm.run(['rollback', RELEASE, '1'], { plane });
      await webhook.startReplica(plane);
      await untilImage(plane, IMAGE);
      await runUpdateJob(plane);
      assert.deepEqual(
        [containerOf(await stored(idle)).image, variablesOf(await stored(idle)).PEER_NAMES],
        [IMAGE, undefined],
      );
      await assertUndisturbed();
    });

    test('uninstalls, and running daemons keep their rights', async () => {
      await helm.shell(plane, documented('helm uninstall'));
      await webhook.stop();
      await untilImage(plane, STOCK_IMAGE);
      await assertUndisturbed();
      // A node that joins an old domain gets a pod from the old template.
      const [{ domain, admitted }] = running;
      await plane.request('POST', `${PODS}?dryRun=All`, {
        metadata: { name: 'late' },
        spec: admitted.spec.template.spec,
      });
      await startDaemons(domain, admitted, ['late']);
      await domain.untilReady(3);
    });

    test('takes up what it had left when it is installed again', async () => {
      await helm.apply(plane);
      await webhook.startReplica(plane);
      await untilImage(plane, IMAGE);
      await assertUndisturbed();
      const optional = /^(events|resourceclaims|nodes|mutatingwebhook)/;
      const refused = plane.auditedRequests().filter(({ code, resource }) => code === 403 && !optional.test(resource));
      assert.deepEqual(refused, []);
    });

    test('leaves nothing after the last step of the manual', async () => {
      await cluster.deleteDomains();
      await helm.run(['uninstall', RELEASE], { plane });
      await shell(plane, documented('app.kubernetes.io/name=compute-domain-daemon'));
      const kinds = await plane.kubectl(['api-resources', '--verbs=list', '-o', 'name']);
      const own = ['-A', '-l', 'app.kubernetes.io/managed-by=Helm', '-o', 'name'];
      assert.equal(await plane.kubectl(['get', kinds.split('\n').join(), ...own]), '');
      await untilImage(plane, STOCK_IMAGE);
    });
  });
}
