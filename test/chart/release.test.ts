// The life of a release under each Helm, with daemons that run throughout.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { until } from '../../sim/until.ts';
import { containerOf, STOCK_IMAGE, variablesOf } from '../cluster/deploy/driver-objects.ts';
import { documented, IMAGE, shell, WITH_POLICIES } from '../cluster/deploy/operator-shell.ts';
import { accountOf, admit, createDaemonSet, DAEMON_SETS, startDaemons, untilImage } from './driver.ts';
import { openHelm, RELEASE } from './helm.ts';

const NEXT_IMAGE = IMAGE.replace(/1\.2\.3$/, '1.3.0');
let cluster, plane;

before(async () => {
  cluster = await startCluster({ apiServerFlags: WITH_POLICIES });
  plane = cluster.plane;
});
after(() => cluster?.stop());

async function startDomain(mode) {
  const domain = await cluster.createDomain({ mode, numNodes: 2 });
  const admitted = await createDaemonSet(domain);
  const pods = await startDaemons(domain, admitted, [`${mode}-a`, `${mode}-b`]);
  await domain.untilReady(2);
  return { domain, admitted, pods };
}

for (const major of [3, 4]) {
  describe(`Helm ${major}`, () => {
    let helm, running;

    /** Each daemon must still be able to write, with the IMEX that it began with and under an unchanged template. */
    async function assertUndisturbed() {
      const stopAndContinue = async (pod) => {
        pod.imex.signal('SIGSTOP');
        await pod.untilEntry('NotReady');
        pod.imex.signal('SIGCONT');
        await pod.untilEntry('Ready');
      };
      await Promise.all(running.map(({ pods }) => stopAndContinue(pods[0])));
      for (const { admitted, pods } of running) {
        assert.deepEqual(await plane.request('GET', `${DAEMON_SETS}/${admitted.metadata.name}`), admitted);
        for (const pod of pods) assert.deepEqual([pod.running, pod.imex.starts()], [true, 1]);
      }
    }

    before(async () => (helm = await openHelm(major)));
    after(() => cluster.deleteDomains());

    test("installs with the image alone, and daemons form domains under the chart's accounts", async () => {
      const { stdout } = await helm.shell(
        plane,
        documented('helm install compute-domain-daemon ./deploy -n "$NS" --set image="$IMAGE"\n'),
      );
      assert.match(stdout, new RegExp(`New ComputeDomains get ${IMAGE}`));
      assert.match(stdout, /Monitoring is left out/);
      await untilImage(plane, IMAGE);
      running = await Promise.all(['clique', 'status-names'].map(startDomain));
      assert.deepEqual(
        running.map(({ admitted }) => accountOf(admitted)),
        ['compute-domain-daemon-clique', 'compute-domain-daemon-status'],
      );
    });

    test('upgrades new domains only, and status shows which run the other image', async () => {
      await helm.apply(plane, {
        image: NEXT_IMAGE,
        settings: { DEAD_MEMBER_TIMEOUT: '90s' },
        networkPolicy: { enabled: true },
      });
      await untilImage(plane, NEXT_IMAGE);
      assert.equal(variablesOf(await admit(plane)).DEAD_MEMBER_TIMEOUT, '90s');
      await assertUndisturbed();

      const next = await cluster.createDomain();
      await next.addPod('next-a', { image: containerOf(await createDaemonSet(next)).image, start: false });
      const { stdout } = await shell(plane, documented('status -A -o wide')).catch((error) => error);
      const imagesOf = ({ name }) => stdout.split('\n').find((line) => line.includes(name));
      assert.ok(imagesOf(running[0].domain).includes(IMAGE), stdout);
      assert.ok(imagesOf(next).includes(NEXT_IMAGE), stdout);
    });

    test('rolls back, also from a release without the policy', async () => {
      await helm.apply(plane, {
        policy: { enabled: false, confinePodPatches: false },
        events: false,
        claimStatus: false,
      });
      await untilImage(plane, STOCK_IMAGE);
      await helm.run(['rollback', RELEASE, '1'], { plane });
      await untilImage(plane, IMAGE);
      assert.equal(variablesOf(await admit(plane)).DEAD_MEMBER_TIMEOUT, undefined);
      await assertUndisturbed();
    });

    test('uninstalls, and running daemons keep their rights', async () => {
      await helm.shell(plane, documented('helm uninstall'));
      await untilImage(plane, STOCK_IMAGE);
      await assertUndisturbed();
      // A node that joins an old domain gets a pod from the old template.
      const [{ domain, admitted }] = running;
      await startDaemons(domain, admitted, ['late']);
      await domain.untilReady(3);
    });

    test('takes up what it had left when it is installed again', async () => {
      await helm.apply(plane);
      await untilImage(plane, IMAGE);
      await assertUndisturbed();
      const optional = /^(events|resourceclaims)/;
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

test('the chart takes over from the files that were applied by hand, with no moment of the Go daemon', async () => {
  for (const file of [
    'admission-policy.yaml | kubectl apply',
    'pre-pull.yaml | kubectl',
    'apply -f deploy/network-policy.yaml',
  ]) {
    await shell(plane, documented(file));
  }
  await untilImage(plane, IMAGE);
  const helm = await openHelm(4);
  const images = new Set();
  let moving = true;
  const watching = until(async () => images.add(containerOf(await admit(plane)).image) && !moving, 'the move', {
    timeoutMs: 180_000,
  });
  try {
    await helm.shell(plane, documented('# Move to the chart'), { IMAGE: NEXT_IMAGE });
    await until(async () => accountOf(await admit(plane)) === 'compute-domain-daemon-clique', "the chart's account");
  } finally {
    moving = false;
    await watching;
  }
  assert.ok(!images.has(STOCK_IMAGE));
  await untilImage(plane, NEXT_IMAGE);
});
