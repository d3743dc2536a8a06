import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { slotAddresses, untilAgreed } from '../../../sim/chaos/agreement.ts';
import { EMPTY_SLOT } from '../../../sim/chaos/invariants.ts';
import { rewriteList } from '../../../sim/chaos/member-list.ts';
import { PODS } from '../../../sim/cluster/objects.ts';
import { isListWrite } from '../../../sim/proxy/faults.ts';
import { until } from '../../../sim/until.ts';
import { assertServing, logLines, strangerEntry, untilLogged, untilReason, watchImex } from './stage.ts';

const CLIQUE_LABEL = 'resource.nvidia.com/computeDomain.cliqueID';

export const identityFaults = {
  async 'wrong identity: an entry that shares only the address is not taken, changed or removed'(stage) {
    const { domain, pod } = await stage.unstarted({ mode: 'status-names' });
    const namesake = await strangerEntry(domain, 0, { ipAddress: pod.address });
    await rewriteList(domain, () => [namesake]);
    pod.start();

    assert.equal((await pod.untilEntry('Ready')).index, 1);
    assert.equal(pod.imex.view().index, 1);
    assert.deepEqual(slotAddresses(pod), [EMPTY_SLOT, pod.address, EMPTY_SLOT, EMPTY_SLOT]);
    await pod.delete();
    assert.deepEqual(await domain.entries(), [namesake]);
  },

  async "wrong identity: the node's entry in another clique is replaced under a free index"(stage) {
    const { domain, pod } = await stage.unstarted({ mode: 'status-names' });
    const peer = await strangerEntry(domain, 0);
    const stale = await strangerEntry(domain, 0, { nodeName: pod.nodeName, cliqueID: 'another.7', status: 'Ready' });
    await rewriteList(domain, () => [stale, peer]);
    pod.start();

    const own = await pod.untilEntry('Ready');
    assert.deepEqual(await domain.entries(), [peer, { ...own, cliqueID: domain.clique, index: 1 }]);
  },

  async "wrong identity: the node's old Ready entry gets the new address and NotReady in one write"(stage) {
    const { domain, pod } = await stage.unstarted({ mode: 'status-names' }, { imex: { startupMs: 600_000 } });
    const old = await strangerEntry(domain, 2, { nodeName: pod.nodeName, status: 'Ready' });
    await rewriteList(domain, () => [old]);
    pod.start();

    assert.equal((await pod.untilEntry('NotReady')).index, 2);
    const seen = stage.domains[0].versions.flatMap(({ entries }) => entries);
    assert.deepEqual(
      seen.filter(({ ipAddress, status }) => ipAddress === pod.address && status === 'Ready'),
      [],
    );
  },

  async 'wrong identity: a domain of the same name with another UID is never written, and IMEX runs on'(stage) {
    const { domain, pod, proxy } = await stage.form(1, { mode: 'status-names' });
    const imex = watchImex([pod]);
    const own = await pod.entry();
    // The daemon learns of the change only from the write that is refused.
    proxy.strike({ kind: 'stall' });
    await domain.plane.request('DELETE', domain.path);
    const successor = await stage.domain({ mode: 'status-names', name: domain.name });
    await rewriteList(successor, () => [own]);
    pod.imex.signal('SIGSTOP');
    await untilLogged(pod, /EntryLost/);
    pod.imex.signal('SIGCONT');
    await assertServing(pod);
    await imex.assertUndisturbed();

    const late = await stage.addPod(domain);
    await untilReason(late, new RegExp(`^NotReady Joining: .*${successor.uid}.*COMPUTE_DOMAIN_UUID`));
    await Promise.all([pod.delete(), late.delete()]);
    assert.deepEqual(await successor.entries(), [own]);
    assert.deepEqual(stage.proxy(late).seen(isListWrite), []);
  },

  async "crossed domains: an address that another domain's daemon takes over goes by another name"(stage) {
    const { domain, pod } = await stage.form(1);
    await pod.delete();
    const other = await stage.domain();
    const heir = await stage.addPod(other, { address: pod.address, clique: domain.clique });
    await heir.untilEntry('Ready');

    const names = ({ configDir }) => readFileSync(join(configDir, 'nodes.cfg'), 'utf8').trim().split('\n');
    assert.equal(new Set([...names(pod), ...names(heir)]).size, 2 * domain.maxNodes);
    assert.deepEqual(await domain.entries(), []);
  },

  async 'stale Ready: a member that is taken for dead and writes Ready again is left alone'(stage) {
    const { domain, pod: witness } = await stage.form(1, { probePeriodMs: 1000, env: { MESH_GATE: 'false' } });
    // Its peers try the usual port, and are refused. With the gate, it would never be Ready.
    const pod = await stage.addPod(domain, { env: { IMEX_SET: `SERVER_PORT=${domain.ports.peer + 1}` } });
    const dead = await stage.addPod(domain);
    await untilAgreed(domain, [witness, pod, dead]);
    pod.kubelet.stopProbing();
    await pod.kubelet.publishReady(false);
    const marked = new RegExp(`MemberMarkedNotReady.*"${pod.nodeName}"`);
    const marks = () => [witness, dead].flatMap((peer) => logLines(peer, marked)).length;
    await until(marks, 'the member to be marked');
    await pod.untilEntry('Ready');

    // A later event, which takes as long as a second marking would.
    await dead.powerOff();
    await dead.untilEntry('NotReady');
    assert.equal(marks(), 1);
    assert.equal((await pod.entry()).status, 'Ready');
    assert.equal(pod.imex.starts(), 1);
  },

  async 'a pod IP that is published late does not get the entry pruned from the status'(stage) {
    const options = { mode: 'status-names', controller: true, controllerPeriodMs: 100 };
    const { domain, pod } = await stage.unstarted(options, { publishAddress: false });
    pod.start();
    await untilReason(pod, /waiting for the kubelet to publish the pod IP/);
    await pod.kubelet.publishAddress();
    await untilAgreed(domain, [pod]);
    assert.equal(pod.imex.starts(), 1);
  },

  async 'a clique label that is taken off the pod is put back'(stage) {
    const { domain, pod } = await stage.form(1);
    const imex = watchImex([pod]);
    await domain.plane.request('PATCH', `${PODS}/${pod.name}`, { metadata: { labels: { [CLIQUE_LABEL]: null } } });
    await until(async () => (await pod.object()).metadata.labels[CLIQUE_LABEL] === domain.clique, 'the label');
    await imex.assertUndisturbed();
  },

  async "static daemons form their DaemonSet's clique, under its label, and leave it"(stage) {
    const { domain, pods } = await stage.form(2, { isStatic: true });
    const [{ metadata }] = await domain.cliques();
    assert.deepEqual(metadata.labels, {
      'resource.nvidia.com/computeDomainDaemonSet': domain.uid,
      [CLIQUE_LABEL]: domain.clique,
    });
    assert.equal((await domain.object()).status.nodes, undefined);
    await pods[0].delete();
    await untilAgreed(domain, [pods[1]]);
    assert.match(pods[0].log(), /Successfully removed daemon on \S+ from ComputeDomainDaemonSet /);
  },

  async 'a node-local IMEX runs without the API server, has no entry, and check follows it'(stage) {
    const options = { clique: '', env: { NODE_LOCAL_FABRIC_IPC_ENABLED: 'true' } };
    const { domain, pod, proxy } = await stage.unstarted({}, options);
    const heal = proxy.inject({ kind: 'refuse', code: 503 });
    pod.start();
    await untilReason(pod, /^Ready IMEXReady/);
    assert.deepEqual(pod.imex.view().addresses, [pod.address]);
    heal();
    await until(async () => (await pod.object()).metadata.labels[CLIQUE_LABEL] === '', 'the label');
    pod.imex.signal('SIGSTOP');
    await untilReason(pod, /^NotReady IMEXStopped/);
    assert.deepEqual(await domain.entries(), []);
  },
};
