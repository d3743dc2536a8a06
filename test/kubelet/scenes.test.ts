// The chart and the daemon under real kubelets, with default feature gates. The scenes share two nodes, and each can run
// alone: node --import tsx --test --test-name-pattern='cut link' test/kubelet/scenes.test.ts
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { isPodReady } from '../../sim/cluster/objects.ts';
import { DRIVER_NAMESPACE, SERVICE_ACCOUNT } from '../../sim/control-plane/driver.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { unpackLastRelease } from '../chart/last-release.ts';
import { containerOf, STOCK_IMAGE } from '../cluster/deploy/driver-objects.ts';
import { documented } from '../cluster/deploy/operator-shell.ts';
import { startKubeletCluster, type KubeletCluster } from './cluster.ts';
import { POD_NETWORK } from './driver/names.ts';
import { IMAGES } from './images.ts';
import { JOB, NAMESPACE, openSite, WEBHOOK_PODS, type Site } from './site.ts';

const UPGRADE = documented('--reset-then-reuse-values --set image');
let parts: KubeletCluster;
let site: Site;
let one, two;

/** Drops what one node's pods and the other's send to IMEX's peer port, and its answers. */
const firewall = (action: '-I' | '-D') =>
  ['--sport', '--dport']
    .map((side) => `iptables ${action} FORWARD -s ${POD_NETWORK} -p tcp ${side} 50000 -j DROP`)
    .join('\n');

const memberOf = ({ cliques }, { name }) => cliques[0].members.find(({ node }) => node === name);
const daemonImages = () => site.daemonPods().map(({ spec }) => spec.containers[0].image);
const milliCpu = (amount = '0') => Number.parseFloat(amount) * (amount.endsWith('m') ? 1 : 1000);

async function assertNothingRestarted(nodes = [one, two]) {
  for (const node of nodes) {
    assert.deepEqual(await site.imexLife(node), ['start']);
    assert.equal(site.daemonPodOn(node).status.containerStatuses[0].restartCount, 0);
    const workload = (await site.workloadPods()).find(({ spec }) => spec.nodeName === node.name);
    assert.ok(workload.status.containerStatuses[0].state.running);
  }
}

/** The DaemonSet controller would have begun a rolling update by the time that it has seen the template. */
async function untilNextImageIs(image: string) {
  const isSeen = (daemons) =>
    containerOf(daemons).image === image && daemons.status.observedGeneration === daemons.metadata.generation;
  await site.until(async () => isSeen((await site.daemonSets())[0]), `the domain's next image to be ${image}`);
  assert.ok(site.daemonPods().every(({ metadata }) => !metadata.deletionTimestamp));
}

before(async () => {
  parts = await startKubeletCluster();
  [one, two] = parts.nodes;
  site = await openSite(parts);
});
after(() => parts?.stop());

test('an upgrade from the chart of 0.2.0 ends no job, and a later one moves the idle domain', async (t) => {
  await site.ensureIdle();
  await site.ensureUninstalled();
  // On default gates, 0.2.0 had its post-renderer set the controller's IMAGE_NAME.
  parts.controller.image = IMAGES.lastRelease;
  t.after(() => (parts.controller.image = STOCK_IMAGE));
  const env = { CHART: join(await unpackLastRelease(), 'deploy'), IMAGE: IMAGES.lastRelease };
  await site.run(
    'helm install compute-domain-daemon "$CHART" -n "$NS" --set image="$IMAGE" --set policy.enabled=false',
    env,
  );
  await site.submit();
  await site.untilJobRuns();

  await site.run(`${UPGRADE.trim()} --set policy.enabled=true`);
  await site.untilDomainsUpdated();
  await site.untilConnected();
  assert.deepEqual(daemonImages(), [IMAGES.lastRelease, IMAGES.lastRelease]);
  await assertNothingRestarted();

  await site.run(`kubectl delete job -n ${NAMESPACE} ${JOB}`);
  await site.until(async () => !(await site.daemonSets())[0].status.currentNumberScheduled, 'the domain to be idle');
  await site.run(UPGRADE);
  await untilNextImageIs(IMAGES.current);
  assert.notEqual((await site.daemonSets())[0].spec.template.spec.serviceAccountName, SERVICE_ACCOUNT);
});

test("the README's command installs it, and helm test passes and cleans up", async (t) => {
  await site.ensureIdle();
  await site.ensureUninstalled();
  await site.ensureInstalled();
  await site.run(`${UPGRADE.trim()} --set test.timeout=14m`);
  const output = await site.run(`${documented('helm test').trim()} --timeout 15m`);
  t.diagnostic(output.slice(output.indexOf('POD LOGS')));
  for (const { name } of [one, two]) assert.match(output, new RegExp(`^${name} +\\d\\w+ +1/1 +\\d+\\.\\d+`, 'm'));
  assert.match(output, /Passed: 2 nodes are Connected/);
  assert.deepEqual(await site.list('computedomains', '-A'), []);
  await site.until(async () => (await site.list('resourceclaims', '-A')).length === 0, 'its pods and claims to go');
});

test('a domain waits for a killed webhook, and its daemons then fit beside a job that fills the nodes', async () => {
  await site.ensureIdle();
  await site.ensureInstalled();
  const roomPods = () => site.list('pods', '-A', '-l', 'app.kubernetes.io/name=compute-domain-daemon-room');
  await site.until(async () => (await roomPods()).filter(isPodReady).length === 2, 'the reserved room');

  // Cordoned nodes keep the replacements away until the refusal has been seen.
  await site.run(`kubectl cordon ${one.name} ${two.name}`);
  for (const node of [one, two]) await node.attempt("kill -KILL $(pgrep -f 'webhook --listen-por[t]')");
  await site.run(`kubectl delete pods -n "$NS" -l ${WEBHOOK_PODS} --force --grace-period=0`);
  const { errors } = parts.controller;
  errors.length = 0;
  await site.submit();
  await site.until(() => errors.some((error) => error.includes('failed calling webhook')), 'the refusal');
  assert.deepEqual(await site.daemonSets(), []);
  await site.run(
    `kubectl delete job -n ${NAMESPACE} ${JOB} --cascade=foreground; kubectl uncordon ${one.name} ${two.name}`,
  );
  await site.untilWebhookServes();

  // The job leaves 20m on the fuller node, and the daemon asks for 50m.
  const pods = await site.list('pods', '-A', '--field-selector=status.phase!=Succeeded');
  const free = (await site.list('nodes')).map(({ metadata, status }) =>
    pods
      .filter(({ spec }) => spec.nodeName === metadata.name)
      .reduce(
        (left, { spec }) => left - milliCpu(spec.containers[0].resources.requests?.cpu),
        milliCpu(status.allocatable.cpu),
      ),
  );
  await site.submit({ cpu: `${Math.min(...free) - 20}m` });
  await site.untilJobRuns();
  assert.deepEqual(daemonImages(), [IMAGES.current, IMAGES.current]);
  for (const { metadata } of await site.workloadPods()) {
    assert.equal(
      await site.until(() => site.run(`kubectl logs -n ${NAMESPACE} ${metadata.name}`), 'its output'),
      'channel0',
    );
  }
  for (const node of [one, two]) {
    await site.until(() => isPodReady(site.daemonPodOn(node)), `the probes to pass on ${node.name}`);
    const { child } = await site.viewOn(node);
    assert.equal(await site.inDaemonPod(node, `cat /proc/${child.pid}/oom_score_adj`), '-997');
  }
  await assertNothingRestarted();
});

test('an upgrade and an uninstall end no job, and the last step of the manual leaves nothing', async () => {
  await site.ensureRunningJob();
  await site.run(UPGRADE, { IMAGE: IMAGES.next });
  await untilNextImageIs(IMAGES.next);
  const { images, nextImage } = await site.untilConnected();
  assert.deepEqual([images, nextImage], [[IMAGES.current], IMAGES.next]);

  await site.run(documented('helm uninstall'));
  // The next supervisor needs the account that Helm has left.
  await site.inDaemonPod(one, 'read -r pid _ </run/compute-domain-daemon/supervisor; kill -KILL "$pid"');
  const supervisesAgain = ({ supervisorRestarts, ready, lastApiContact }) =>
    supervisorRestarts === 1 && ready && lastApiContact;
  await site.until(async () => supervisesAgain(await site.viewOn(one)), 'the next supervisor');
  await site.untilConnected();
  await assertNothingRestarted();

  await site.ensureIdle();
  await site.run(documented('delete priorityclass'));
  const kinds = await site.run('kubectl api-resources --verbs=delete -o name | paste -sd ,');
  const isGone = async (...what) => (await site.list(...what, '-A')).length === 0;
  await site.until(() => isGone('pods,computedomaincliques,resourceclaims'), 'no pod, clique or claim');
  await site.until(() => isGone(kinds, '-l', 'app.kubernetes.io/name=compute-domain-daemon'), 'no object of the chart');
  await one.until(`! pgrep -f 'nvidia-ime[x]|compute-domain-daemo[n]' && [ -z "$(ls /var/run/cdi)" ]`);
});

test('a job with no init container waits on one end of a cut link, its tenant reads why, and then it starts', async (t) => {
  await site.ensureIdle();
  await site.ensureInstalled();
  await two.run(firewall('-I'));
  t.after(() => two.attempt(firewall('-D')));
  await site.submit();

  const isHeld = ({ reason }) => reason === 'WaitingForMesh';
  const isHalfReleased = ({ readyNodes, cliques }) => readyNodes === 1 && cliques[0].members.some(isHeld);
  await site.until(async () => (await site.workloadPods()).some(isPodReady), 'one end to start');
  const { node } = (await site.untilStatus(isHalfReleased, 'the other end to be held')).cliques[0].members.find(isHeld);
  const heldPod = async () => (await site.workloadPods()).find(({ spec }) => spec.nodeName === node);
  const { name } = (await heldPod()).metadata;
  for (const command of [`kubectl describe computedomain ${JOB}`, `compute-domain-daemon status pod/${name}`]) {
    const explains = (text) => ['WaitingForMesh', one.name, two.name].every((word) => text.includes(word)) && text;
    t.diagnostic(
      await site.until(async () => explains(await site.runAsTenant(command)), `${command} to explain the hold`),
    );
  }
  await site.until(() => isPodReady(site.daemonPodOn({ name: node })), "the held daemon's probes to pass");
  assert.equal((await heldPod()).status.containerStatuses[0].state.waiting.reason, 'ContainerCreating');

  await two.run(firewall('-D'));
  await site.untilJobRuns();
  await assertNothingRestarted();
});

test("a stopped IMEX shows in the pod's Events, on its Node and in a dump", async () => {
  await site.ensureRunningJob();
  const { pid } = (await site.viewOn(one)).child;
  await site.inDaemonPod(one, `kill -STOP ${pid}`);
  const shows = (pattern, command) =>
    site.until(async () => pattern.test(await site.run(command)), `${pattern} in ${command}`);
  await shows(
    /Readiness probe failed: NotReady IMEXStopped/,
    `kubectl describe pod -n "$NS" ${site.daemonPodOn(one).metadata.name}`,
  );
  await shows(/IMEXStopped/, `kubectl get node ${one.name} -o jsonpath='{.metadata.annotations}'`);
  await site.inDaemonPod(one, `kill -CONT ${pid}`);
  await site.untilConnected();
  const isReported = ({ status }) => status.devices?.[0].conditions[0].status === 'True';
  await site.until(
    async () => (await site.list('resourceclaims', '-n', DRIVER_NAMESPACE)).filter(isReported).length === 2,
    'both claims to report',
  );

  const env = { FOLDER: temporaryFolder('dump') };
  await site.run(`cd "$FOLDER"; compute-domain-daemon dump -n ${NAMESPACE} ${JOB} --item-timeout 10m`, env);
  const unpack = (pattern) => site.run(`tar -xzOf "$FOLDER"/*.tar.gz --wildcards '${pattern}'`, env);
  const { peers } = JSON.parse(await unpack(`*/${one.name}/*/view.json`));
  assert.deepEqual([peers[0].node, peers[0].connection], [two.name, 'CONNECTED']);
  const text = await unpack('*');
  assert.match(text, /^SERVER_PORT=50000$/m);
  assert.match(text, /INFO +IMEXReady/);
  const token = await site.inDaemonPod(one, 'cat /var/run/secrets/kubernetes.io/serviceaccount/token');
  assert.ok(!text.includes(token.split('.')[2]));
  await assertNothingRestarted();
});

// The last scene, since the node stays dead.
test('a node that loses power is declared dead, and the other keeps its IMEX', async () => {
  await site.ensureRunningJob();
  two.powerOff();
  const isDead = (status) => memberOf(status, two).status === 'NotReady' && memberOf(status, two).dead;
  const status = await site.untilStatus(isDead, 'the member to be declared dead');
  assert.deepEqual([status.verdict.state, memberOf(status, one).status], ['NotReady', 'Ready']);
  await assertNothingRestarted([one]);
});
