import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { untilAgreed } from '../../../sim/chaos/agreement.ts';
import { withdrawnReleases } from '../../../sim/chaos/invariants.ts';
import { rewriteList } from '../../../sim/chaos/member-list.ts';
import { cutLink, distort } from '../../../sim/cluster/distortions.ts';
import { isListWrite } from '../../../sim/proxy/faults.ts';
import { until } from '../../../sim/until.ts';
import { assertServing, untilLogged, viewOf, watchImex } from './stage.ts';

/** A pod whose links can be cut before its daemon starts. */
const prepared = async (stage, domain) => distort(await stage.addPod(domain, { start: false }));
const wasEverReady = (stage, { nodeName }) =>
  stage.domains[0].versions.some(({ entries }) =>
    entries.some((one) => one.nodeName === nodeName && one.status === 'Ready'),
  );
const untilHeldBy = (pod, peer) =>
  until(async () => (await viewOf(pod)).hold?.peers.includes(peer.nodeName), `${pod.nodeName} to be held`, {
    intervalMs: 200,
  });
const reportOf = async (pod) =>
  JSON.parse((await pod.object()).metadata.annotations?.['compute-domain-daemon/report'] ?? '{}');

/** A released member, and a newcomer that cannot reach it. */
async function heldNewcomer(stage, options) {
  const { domain, pod: member } = await stage.form(1, options);
  const late = await prepared(stage, domain);
  const mend = cutLink(late, member);
  late.start();
  await untilHeldBy(late, member);
  return { domain, member, late, mend };
}

/** Both writes of Ready are on their way before either arrives. */
const race = (options) => async (stage) => {
  const domain = await stage.domain(options);
  const pods = [await prepared(stage, domain), await prepared(stage, domain)];
  const mend = cutLink(...pods);
  const isRelease = (request) => isListWrite(request) && request.body.includes('"value":"Ready"');
  const bothSent = until(
    () => pods.every((pod) => stage.proxy(pod).seen(isRelease).length > 0),
    'both to write Ready',
    { timeoutMs: 120_000 },
  );
  for (const pod of pods) stage.proxy(pod).inject({ kind: 'hold', until: bothSent }, isRelease);
  for (const pod of pods) pod.start();
  await bothSent;

  const winner = await until(() => pods.find((pod) => wasEverReady(stage, pod)), 'one to be released');
  const loser = pods.find((pod) => pod !== winner);
  await untilHeldBy(loser, winner);
  assert.equal(wasEverReady(stage, loser), false);
  mend();
  await domain.untilReady(2);
};

export const gateFaults = {
  'gate: of two that cannot reach each other and write in one instant, one is released': race({}),
  'gate: the same holds in a status, by addresses': race({ mode: 'status-addresses', numNodes: 2 }),

  async 'gate: a held node says why, passes its probes, stays held through a wipe, and goes when the link is mended'(
    stage,
  ) {
    const { domain, member, late, mend } = await heldNewcomer(stage);
    const imex = watchImex([member, late]);
    assert.equal((await late.check()).passed, true);
    await until(async () => (await reportOf(late)).hold?.peers.includes(member.nodeName), 'the hold in the report');
    await rewriteList(domain, () => []);
    await member.untilEntry('Ready');
    await late.untilEntry('NotReady');
    await untilHeldBy(late, member);
    assert.equal(wasEverReady(stage, late), false);

    mend();
    await untilAgreed(domain, [member, late]);
    await until(async () => (await reportOf(late)).released, 'the release in the report');
    await imex.assertUndisturbed();
  },

  async "gate: the ComputeDomain's annotation releases a held node"(stage) {
    const { domain, late } = await heldNewcomer(stage);
    const annotations = { 'compute-domain-daemon/mesh-gate': 'false' };
    await domain.plane.request('PATCH', domain.path, { metadata: { annotations } });
    await late.untilEntry('Ready');
  },

  async 'gate: a new supervisor that finds the list wiped and a link broken writes Ready again'(stage) {
    const { domain, pods } = await stage.form(2, { probePeriodMs: 1000 });
    const [pod] = pods;
    const imex = watchImex(pods);
    await until(async () => (await reportOf(pod)).released, 'the release in the report');
    cutLink(...pods);
    pod.signal('SIGKILL');
    await pod.exited();
    await rewriteList(domain, () => []);
    pod.start();

    await untilLogged(pod, /IMEXAdopted/);
    await domain.untilReady(2);
    await assertServing(pod);
    await imex.assertUndisturbed();
  },

  async 'gate: with no record either, it never lists the node as NotReady'(stage) {
    const { domain, pod } = await stage.form(1);
    const imex = watchImex([pod]);
    await until(async () => (await reportOf(pod)).released, 'the release in the report');
    pod.signal('SIGKILL');
    await pod.exited();
    rmSync(join(pod.runtimeDir, 'imex.json'));
    await rewriteList(domain, () => []);
    pod.start();

    await untilAgreed(domain, [pod]);
    assert.deepEqual(withdrawnReleases(stage.domains[0].versions, [pod.address], 0), []);
    await imex.assertUndisturbed();
  },
};
