import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { isPodReady } from '../../sim/cluster/objects.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE, SERVICE_ACCOUNT } from '../../sim/control-plane/driver.ts';
import { projectFile } from '../cluster/deploy/operator-shell.ts';
import { startKubeletCluster, type KubeletCluster } from './cluster.ts';
import { POD_NETWORK } from './driver/names.ts';
import { DAEMON_IMAGE } from './images.ts';
import { DOMAIN, Job, NAMESPACE } from './job.ts';

/** Drops what one node's pods and the other's send to IMEX's peer port, and its answers. */
const firewall = (action: '-I' | '-D') =>
  ['--sport', '--dport']
    .map((side) => `iptables ${action} FORWARD -s ${POD_NETWORK} -p tcp ${side} 50000 -j DROP`)
    .join('\n');

const RUNBOOK_COMMANDS = [...projectFile('docs/runbook.md').matchAll(/^ *```sh\n(.*?)^ *```/gms)]
  .flatMap(([, block]) => block.split('\n').map((line) => line.trim()))
  .filter((line) => line.startsWith('kubectl '));

const memberOf = ({ cliques }, { name }) => cliques[0].members.find(({ node }) => node === name);
const gateOf = ({ status }) => status.initContainerStatuses?.[0].state;

describe('a job under real kubelets, one step after another', () => {
  let parts: KubeletCluster;
  let job: Job;
  let one, two;
  let failed = false;

  /** Each step needs the ones before it, and would otherwise wait out a long deadline. */
  function step(name: string, work: (t) => Promise<void>) {
    test(name, async (t) => {
      assert.ok(!failed, 'An earlier step has failed');
      failed = true;
      await work(t);
      failed = false;
    });
  }

  async function fromRunbook(command: string, pid = '') {
    const [workload] = await job.workloadPods();
    const words = {
      NAMESPACE,
      DOMAIN,
      PID: pid,
      WORKLOAD_POD: workload.metadata.name,
      DAEMON_POD: job.daemonPodOn(one).metadata.name,
    };
    return job.run(command.replaceAll(/\b[A-Z_]{3,}\b/g, (word) => words[word] ?? word));
  }

  async function assertNothingRestarted(nodes = [one, two]) {
    for (const node of nodes) {
      assert.deepEqual(await job.imexLife(node), ['start', 'serving']);
      assert.equal(job.daemonPodOn(node).status.containerStatuses[0].restartCount, 0);
      const workload = (await job.workloadPods()).find(({ spec }) => spec.nodeName === node.name);
      assert.ok(workload.status.containerStatuses[0].state.running);
    }
  }

  /** On a busy machine a guest's IMEX can really be too slow to answer, which rightly makes its entry NotReady. */
  async function assertEntriesStay(t, work: () => Promise<unknown>) {
    const { cliques } = parts.cluster.caches;
    const entries = () => cliques.all()[0]?.daemons ?? [];
    const slotsOf = (list) => list.map(({ nodeName, index, ipAddress }) => [nodeName, index, ipAddress]);
    const [first, began] = [entries(), new Date().toISOString()];
    const seen = [];
    await work().finally(cliques.onChange(() => seen.push(entries())));

    for (const list of seen) assert.deepEqual(slotsOf(list), slotsOf(first));
    for (const node of [one, two]) {
      if (seen.flat().every(({ nodeName, status }) => nodeName !== node.name || status === 'Ready')) continue;
      const changes = (await job.viewOn(node)).history.filter(({ at }) => at >= began);
      const reasons = new Set(changes.map(({ reason }) => reason).filter((reason) => reason !== 'IMEXReady'));
      assert.deepEqual([...reasons], ['IMEXUnresponsive'], `${node.name} was NotReady: ${JSON.stringify(changes)}`);
      t.diagnostic(`${node.name} was NotReady for a time, because its IMEX answered too slowly`);
    }
  }

  before(async () => {
    parts = await startKubeletCluster();
    [one, two] = parts.nodes;
    job = new Job(parts);
  });
  after(() => parts?.stop());

  step('both nodes join, and reach each other', async () => {
    await job.until(async () => (await job.list('resourceslices')).length === 2, 'the devices of both nodes');
    await job.run('kubectl wait --for=condition=Ready nodes --all --timeout=15m');
    await one.run(`bash -c 'exec 3<>/dev/tcp/192.168.77.2/10250'`);
  });

  step("the chart's image forms a domain, and a cut link holds the job's gate", async () => {
    await two.run(firewall('-I'));
    await job.submit();
    await job.untilStatus(({ readyNodes, connectivity }) => readyNodes === 2 && connectivity === 'Broken', 'Broken');
    for (const { spec } of job.daemonPods()) {
      assert.equal(spec.containers[0].image, DAEMON_IMAGE);
      assert.notEqual(spec.serviceAccountName, SERVICE_ACCOUNT);
    }
    for (const { metadata } of await job.workloadPods()) {
      const log = () => job.run(`kubectl logs -n ${NAMESPACE} ${metadata.name} -c wait-for-peers`);
      await job.until(
        async () => /connectivity is Broken/.test(await log()),
        `the gate of ${metadata.name} to see the cut`,
      );
    }
    await Promise.all([one, two].map((node) => job.untilPodReady(node)));
    await job.until(async () => (await job.look('')).ready, 'a plain wait to pass');
    assert.deepEqual(
      (await job.workloadPods()).map((pod) => Object.keys(gateOf(pod))),
      [['running'], ['running']],
    );
  });

  step('once the link is whole, the gate opens and the workload has its channel', async (t) => {
    await two.run(firewall('-D'));
    await job.until(async () => (await job.workloadPods()).filter(isPodReady).length === 2, 'the workload to run');
    for (const pod of await job.workloadPods()) {
      assert.equal(gateOf(pod).terminated.exitCode, 0);
      const log = () => job.run(`kubectl logs -n ${NAMESPACE} ${pod.metadata.name} -c work`);
      assert.equal(await job.until(log, 'the output of the workload'), 'channel0');
    }
    await job.untilWhole();
    await assertNothingRestarted();
    const warnings = await job.list('events', '-n', DRIVER_NAMESPACE, '--field-selector=type=Warning');
    for (const { reason, message } of warnings) t.diagnostic(`Warning so far: ${reason}: ${message.trim()}`);
  });

  step('a link that is cut under the running job is found and named, and heals', async () => {
    await two.run(firewall('-I'));
    const { unconnected } = await job.untilStatus(({ connectivity }) => connectivity === 'Broken', 'Broken');
    assert.deepEqual(
      unconnected.map(({ nodes, status }) => [...nodes, status]),
      [['tray-1', 'tray-2', 'RECOVERING']],
    );
    const { ready, connectivity } = await job.look('--connected');
    assert.deepEqual([ready, connectivity], [false, 'Broken']);
    await two.run(firewall('-D'));
    await job.untilWhole();
    await assertNothingRestarted();
  });

  step("the daemon's Events, claim status and pre-pull work under the chart's roles", async () => {
    const events = () => job.list('events', '-n', DRIVER_NAMESPACE, '--field-selector=reason=PeerUnconnected');
    await job.until(async () => (await events()).length > 0, 'the Event of that cut');
    const reported = async () => {
      const claims = await job.list('resourceclaims', '-n', DRIVER_NAMESPACE);
      return claims.filter(({ status }) => status.devices?.[0].conditions[0].status === 'True').length === 2;
    };
    await job.until(reported, 'both claims to report a ready device');
    const others = () => parts.cluster.caches.pods.all().filter(({ metadata }) => !metadata.labels[DOMAIN_LABEL]);
    await job.until(() => others().filter(isPodReady).length === 2, 'both pre-pull pods to be Ready');
  });

  step('a killed supervisor costs no container restart and no IMEX', async (t) => {
    const { child } = await job.viewOn(one);
    await assertEntriesStay(t, async () => {
      await job.inDaemonPod(one, 'sh', '-c', 'read -r pid _ </run/compute-domain-daemon/supervisor; kill -KILL "$pid"');
      const supervisesAgain = async () => {
        const { supervisorRestarts, ready, lastApiContact } = await job.viewOn(one);
        return supervisorRestarts === 1 && ready && lastApiContact;
      };
      await job.until(supervisesAgain, 'the next supervisor');
      await job.untilWhole();
    });
    assert.equal((await job.viewOn(one)).child.pid, child.pid);
    await assertNothingRestarted();
  });

  step("a kubelet's restart disturbs nothing", async (t) => {
    await assertEntriesStay(t, async () => {
      await two.run('systemctl restart kubelet');
      const probes = () => parts.plane.request('GET', `/api/v1/nodes/${two.name}/proxy/metrics/probes`);
      const passed = /^prober_probe_total{container="compute-domain-daemon".*"Readiness",result="successful"} (\d+)/m;
      await job.until(async () => passed.exec(await probes())?.[1] >= 2, 'the new kubelet to have probed twice');
      await job.untilWhole();
    });
    await assertNothingRestarted();
  });

  step("a stopped IMEX's reason is in kubectl describe pod, and the runbook's command continues it", async () => {
    await job.inDaemonPod(one, 'sh', '-c', `kill -STOP ${(await job.viewOn(one)).child.pid}`);
    const described = () =>
      job.run(`kubectl describe pod -n ${DRIVER_NAMESPACE} ${job.daemonPodOn(one).metadata.name}`);
    const event = /Readiness probe failed: NotReady IMEXStopped: .*pid (\d+)/;
    const [, pid] = await job.until(async () => event.exec(await described()), "the probe's event");
    await job.untilStatus(
      ({ verdict }) => verdict.state === 'NotReady' && /tray-1.*IMEXStopped/.test(verdict.message),
      'the reason in status',
    );
    await fromRunbook(
      RUNBOOK_COMMANDS.find((command) => command.includes('-CONT')),
      pid,
    );
    await job.untilWhole();
    await assertNothingRestarted();
  });

  step("the runbook's other commands work", async () => {
    const commands = RUNBOOK_COMMANDS.filter((command) => !/-CONT| dump /.test(command));
    assert.ok(commands.length >= 8);
    for (const command of commands) {
      const output = await fromRunbook(command);
      assert.match(output, command.includes('--local') ? /tray-2[^]*CONNECTED/ : /\w/, command);
    }
    await assertNothingRestarted();
  });

  step('a killed container comes back under its index, with its restart counted, and its peer runs on', async () => {
    const { index } = await job.viewOn(two);
    const [, id] = job.daemonPodOn(two).status.containerStatuses[0].containerID.split('://');
    await two.run(`ctr -n k8s.io tasks kill --signal SIGKILL ${id}`);
    await job.until(() => job.daemonPodOn(two).status.containerStatuses[0].restartCount === 1, 'the next container');
    const member = memberOf(await job.untilWhole(), two);
    assert.deepEqual([member.index, member.imexRestarts], [index, 1]);
    assert.deepEqual(await job.imexLife(two), ['start', 'serving', 'start', 'serving']);
    await assertNothingRestarted([one]);
  });

  step("dump has each daemon's logs, view and config, and no token", async () => {
    const dump = RUNBOOK_COMMANDS.find((command) => command.includes(' dump ')).replace(/#.*/, '');
    await fromRunbook(`${dump} --item-timeout 10m`);
    await job.run('mkdir dump; tar -xzf ./*.tar.gz -C dump --strip-components 1');
    const read = (path: string) => job.run(`cat dump/${path}`);
    for (const node of [one, two]) {
      const folder = `nodes/${node.name}/${job.daemonPodOn(node).metadata.name}`;
      assert.match(await read(`${folder}/compute-domain-daemon.log`), /IMEXReady/);
      assert.match(await read(`${folder}/imexd.cfg`), /^SERVER_PORT=50000$/m);
      const { view, imex } = JSON.parse(await read(`${folder}/status.json`));
      assert.deepEqual([view.node, view.peers[0].connection, imex.state], [node.name, 'CONNECTED', 'READY']);
    }
    assert.match(await read(`nodes/${two.name}/*/compute-domain-daemon.previous.log`), /IMEXReady/);
    assert.match(await read('events.json'), /IMEXStopped/);
    assert.equal(await read('missing.txt'), '');
    const token = await job.inDaemonPod(one, 'cat', '/var/run/secrets/kubernetes.io/serviceaccount/token');
    assert.ok(!(await job.run('find dump -type f -exec cat {} +')).includes(token.split('.')[2]));
    await assertNothingRestarted([one]);
  });

  step('a node that loses power turns NotReady and is declared dead, and the other keeps its IMEX', async () => {
    two.powerOff();
    const isDead = (status) => memberOf(status, two).status === 'NotReady' && memberOf(status, two).dead;
    const status = await job.untilStatus(isDead, 'the member to be declared dead');
    assert.deepEqual([status.verdict.state, memberOf(status, one).status], ['NotReady', 'Ready']);
    assert.equal((await job.look('')).ready, false);
    await assertNothingRestarted([one]);
  });

  step('teardown leaves no pod, entry, claim, process or object of the chart', async () => {
    await job.run(`kubectl delete job -n ${NAMESPACE} ${DOMAIN} --wait=false`);
    await job.until(() => !job.daemonPodOn(one), 'the daemon pod to follow its workload');
    assert.deepEqual(await job.imexLife(one), ['start', 'serving', 'shutdown']);

    // A dead node's pods go only with its Node object.
    await job.run(`kubectl delete node ${two.name}`);
    const gone = (kinds: string, ...flags) =>
      job.until(async () => (await job.list(kinds, '-A', ...flags)).length === 0, `no ${kinds}`);
    await gone('computedomaincliques,resourceclaims');
    await job.uninstall();
    await gone('pods');
    const kinds = await job.run('kubectl api-resources --verbs=delete -o name | paste -sd ,');
    await gone(kinds, '-l', 'app.kubernetes.io/name=compute-domain-daemon');
    await one.until(`! pgrep -f 'nvidia-ime[x]|compute-domain-daemo[n]' && [ -z "$(ls /var/run/cdi)" ]`);
  });
});
