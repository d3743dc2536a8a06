import assert from 'node:assert/strict';
import { EMPTY_SLOT } from '../../../sim/chaos/invariants.ts';
import { slotAddresses, untilAgreed } from '../../../sim/chaos/agreement.ts';
import { rewriteList } from '../../../sim/chaos/member-list.ts';
import { DRIVER_NAMESPACE } from '../../../sim/control-plane/driver.ts';
import { isListWrite } from '../../../sim/proxy/faults.ts';
import { until } from '../../../sim/until.ts';
import { assertServing, logLines, strangerEntry, untilLogged, untilReason, watchImex } from './stage.ts';

const wipe = (domain) => rewriteList(domain, () => []);
const indices = (pods) => Promise.all(pods.map(async (pod) => (await pod.entry())?.index));

async function untilIndexNoted(pod) {
  const noted = async () => {
    const { metadata, status } = await pod.object();
    return metadata.annotations?.['compute-domain-daemon/index'] && status.conditions[0].status === 'True';
  };
  await until(noted, `the pod on ${pod.nodeName} to be Ready and to have noted its index`, { intervalMs: 200 });
}

/** Index 0 is free, so a daemon that forgot its own would take another. */
const listLost = (mode, lose) => async (stage) => {
  const {
    domain,
    pods: [leaver, ...pods],
  } = await stage.form(3, { mode });
  await leaver.delete();
  await untilAgreed(domain, pods);
  const imex = watchImex(pods);

  await lose(domain);
  await untilAgreed(domain, pods);
  assert.deepEqual(await indices(pods), [1, 2]);
  await imex.assertUndisturbed();
  return { domain, pods };
};

export const entryFaults = {
  'index change under a job: a wiped clique is filled again, with no signal and no restart': listLost('clique', wipe),
  'index change under a job: the same holds for a wiped status': listLost('status-names', wipe),

  async 'deleted clique: it is created again with its labels and owners, with no signal and no restart'(stage) {
    const remove = (domain) => domain.plane.request('DELETE', domain.cliquePath());
    const { domain, pods } = await listLost('clique', remove)(stage);
    const [{ metadata }] = await domain.cliques();
    assert.equal(metadata.labels['resource.nvidia.com/computeDomain.cliqueID'], domain.clique);
    assert.deepEqual(metadata.ownerReferences.map(({ uid }) => uid).sort(), pods.map(({ uid }) => uid).sort());
  },

  async 'index change under a job: by addresses, a wipe restarts nothing'(stage) {
    const domain = await stage.domain({ mode: 'status-addresses', numNodes: 2 });
    const pods = [await stage.addPod(domain), await stage.addPod(domain)];
    await domain.untilReady(2);
    const imex = watchImex(pods);
    await wipe(domain);
    await domain.untilReady(2);
    await imex.assertUndisturbed();
  },

  async 'index change under a job: a surplus daemon takes no slot of a full clique that is wiped'(stage) {
    const { domain, pods } = await stage.form(2, { maxNodes: 2, probePeriodMs: 1000 });
    const surplus = await stage.addPod(domain);
    await untilReason(surplus, /WaitingForSlot/);
    await Promise.all(pods.map(untilIndexNoted));
    const imex = watchImex(pods);

    // The members are slow, so that the surplus daemon would win any race.
    for (const pod of pods) stage.proxy(pod).inject({ kind: 'delay', ms: 2000 }, isListWrite);
    await wipe(domain);
    await untilAgreed(domain, pods);
    assert.deepEqual(await indices(pods), [0, 1]);
    await imex.assertUndisturbed();
    assert.equal(surplus.imex.starts(), 0);
  },

  async 'index change under a job: a newcomer leaves the index of a pruned member that is cut off'(stage) {
    const { domain, pod, proxy } = await stage.form(1, { probePeriodMs: 1000 });
    await untilIndexNoted(pod);
    const imex = watchImex([pod]);
    const heal = proxy.inject({ kind: 'drop' });
    await wipe(domain);
    const newcomer = await stage.addPod(domain);
    await untilReason(newcomer, /WaitingForMesh/);

    heal();
    await untilAgreed(domain, [pod, newcomer]);
    assert.deepEqual(await indices([pod, newcomer]), [0, 1]);
    await imex.assertUndisturbed({ signals: 1 });
  },

  async "a live member's entry that is pruned and comes back costs its peer no signal"(stage) {
    const { domain, pods } = await stage.form(2, { probePeriodMs: 1000 });
    await Promise.all(pods.map(untilIndexNoted));
    const imex = watchImex(pods);
    // So that the peer is sure to see the list without it.
    stage.proxy(pods[1]).inject({ kind: 'delay', ms: 1000 }, isListWrite);
    await rewriteList(domain, ([first]) => [first]);

    await untilAgreed(domain, pods);
    await imex.assertUndisturbed();
  },

  async 'a writer that keeps wiping the entry is answered ever more slowly, and IMEX is left alone'(stage) {
    const { domain, pod } = await stage.form(1, { mode: 'status-names' });
    const imex = watchImex([pod]);
    let absence = 0;
    for (let wipes = 0; wipes < 7; wipes++) {
      const began = Date.now();
      await wipe(domain);
      await assertServing(pod);
      await pod.untilEntry('Ready');
      absence = Date.now() - began;
    }
    assert.ok(absence >= 4000, `the seventh return took ${absence} ms`);
    await imex.assertUndisturbed();
  },

  async 'stolen index: the daemon takes a free one and restarts IMEX once, and the thief is not touched'(stage) {
    const { domain, pods } = await stage.form(2);
    const [victim, peer] = pods;
    const thief = await strangerEntry(domain, 0);
    await rewriteList(domain, ([, ...others]) => [thief, ...others]);

    await until(() => victim.imex.view().index === 2, 'IMEX to run under the free index');
    await victim.untilEntry('Ready');
    const wanted = [thief.ipAddress, peer.address, victim.address, EMPTY_SLOT].join();
    for (const { imex } of pods) await until(() => imex.view().addresses.join() === wanted, 'IMEX to know all three');
    assert.deepEqual((await domain.entries())[0], thief);
    assert.deepEqual(
      pods.map(({ imex }) => imex.starts()),
      [2, 1],
    );
  },

  async "index change under a job: daemons that come back from a wipe under other indices, as Go's do, are moved back"(
    stage,
  ) {
    const { domain, pod } = await stage.form(1);
    const others = [await strangerEntry(domain, 1), await strangerEntry(domain, 2)];
    await rewriteList(domain, (entries) => [...entries, ...others]);
    await until(() => pod.imex.view().addresses[2] === others[1].ipAddress, 'IMEX to know both');
    const imex = watchImex([pod]);

    await rewriteList(domain, () => others.map((entry) => ({ ...entry, index: 2 - entry.index })));
    await untilLogged(pod, /ListRepaired/);
    assert.deepEqual(await domain.entries(), [...others, { ...(await pod.entry()), index: 0, status: 'Ready' }]);
    await imex.assertUndisturbed();
  },

  async 'stolen index: with no free slot IMEX stops, and starts again when the thief goes'(stage) {
    const { domain, pod } = await stage.form(1, { maxNodes: 1 });
    const thief = await strangerEntry(domain, 0);
    await rewriteList(domain, () => [thief]);
    await untilReason(pod, /^NotReady WaitingForSlot/);
    await until(() => pod.imex.pids().length === 0, 'IMEX to stop');
    assert.deepEqual(await domain.entries(), [thief]);

    await wipe(domain);
    await untilAgreed(domain, [pod]);
  },

  async 'an own entry that somebody has edited is put right, and IMEX is left alone'(stage) {
    const { domain, pod } = await stage.form(1);
    const imex = watchImex([pod]);
    const own = await pod.entry();
    const { ipAddress } = await strangerEntry(domain, 0);
    for (const edit of [{ status: 'NotReady' }, { index: 3 }, { ipAddress }, { cliqueID: 'another.7' }]) {
      await rewriteList(domain, ([entry]) => [{ ...entry, ...edit }]);
      await until(
        async () => assert.deepEqual(await domain.entries(), [own]) ?? true,
        `${JSON.stringify(edit)} to be undone`,
      );
    }
    await imex.assertUndisturbed();
  },

  async 'poison entry: each is skipped with one warning, reaches no file, and the rest goes on'(stage) {
    stage.breaksRules = true;
    const { domain, pod } = await stage.form(1, { maxNodes: 8 });
    const imex = watchImex([pod]);
    const poison = await Promise.all([
      strangerEntry(domain, 8),
      strangerEntry(domain, -2),
      strangerEntry(domain, undefined),
      strangerEntry(domain, 0),
      strangerEntry(domain, 2, { ipAddress: '' }),
      strangerEntry(domain, 3, { ipAddress: '127.1' }),
      strangerEntry(domain, 4, { ipAddress: '127.0.0.9 injected\n127.0.0.9' }),
      strangerEntry(domain, 5, { ipAddress: '$(injected)\u001b[2J' }),
    ]);
    await rewriteList(domain, (entries) => [...entries, ...poison]);
    await untilLogged(pod, /EntrySkipped/);
    const peer = await stage.addPod(domain);

    assert.equal((await peer.untilEntry('Ready')).index, 1);
    await imex.assertUndisturbed({ signals: 1 });
    assert.deepEqual(slotAddresses(pod), [pod.address, peer.address, ...Array(6).fill(EMPTY_SLOT)]);
    for (const { nodeName } of poison) {
      assert.equal(logLines(pod, new RegExp(`WARN +EntrySkipped: the entry of "${nodeName}"`)).length, 1, nodeName);
    }
    assert.deepEqual(logLines(pod, /^(?!\d{4}-|$)/), []);
    assert.ok(!pod.log().includes('\u001b'));
    assert.equal((await domain.entries()).length, poison.length + 2);
  },

  async 'poison entry: an index too large for a JavaScript number, or an odd name, keeps nobody out'(stage) {
    const { domain, pod } = await stage.form(1);
    const poison = [await strangerEntry(domain, 'HUGE'), await strangerEntry(domain, 9, { nodeName: '<a&b>\u2028' })];
    const patch = JSON.stringify(poison.map((value) => ({ op: 'add', path: '/daemons/0', value })));
    const object = ['computedomainclique', `${domain.uid}.${domain.clique}`, '-n', DRIVER_NAMESPACE];
    await domain.plane.kubectl([
      'patch',
      ...object,
      '--type=json',
      '-p',
      patch.replace('"HUGE"', '9223372036854775807'),
    ]);
    await untilLogged(pod, /EntrySkipped.*its index is 92233/);
    assert.equal((await (await stage.addPod(domain)).untilEntry('Ready')).index, 1);
  },

  async 'tug of war: while the list is wiped again and again, no living peer leaves the hosts file'(stage) {
    const { domain, pods } = await stage.form(3, { maxNodes: 3, probePeriodMs: 1000 });
    await Promise.all(pods.map(untilIndexNoted));
    const imex = watchImex(pods);
    // This one never gets back in.
    const heal = stage.proxy(pods[2]).inject({ kind: 'refuse', code: 500 }, isListWrite);
    // Eight returns take more than 15 s.
    for (let wipes = 0; wipes < 8; wipes++) {
      await wipe(domain);
      await pods[0].untilEntry('Ready');
      assert.deepEqual(
        slotAddresses(pods[0]),
        pods.map(({ address }) => address),
      );
    }
    heal();
    await untilAgreed(domain, pods);
    await imex.assertUndisturbed();
  },
};
