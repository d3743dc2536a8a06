import assert from 'node:assert/strict';
import { untilAgreed } from '../../../sim/chaos/agreement.ts';
import { cutOneWay, distort } from '../../../sim/cluster/distortions.ts';
import { isListWrite } from '../../../sim/proxy/faults.ts';
import { until } from '../../../sim/until.ts';
import { isDeclaredDead } from '../../../src/cluster/core/suspicion.ts';
import { readPod } from '../../../src/cluster/core/pod.ts';
import { logLines, untilLogged, untilReason, viewOf, watchImex } from './stage.ts';

/** Each `nvidia-imex-ctl -N` beside a dead node would take 20 s, and a newcomer may need two for its release. */
const settings = (timeout, more) => ({
  probePeriodMs: 1000,
  imex: { droppedMs: 1000 },
  env: { DEAD_MEMBER_TIMEOUT: timeout },
  ...more,
});
const untilDead = (pod) =>
  until(async () => isDeclaredDead(readPod(await pod.object())), `${pod.nodeName} to be declared dead`, {
    intervalMs: 200,
  });

/** Starts a daemon whose clock can be wrong, and whose probes can be cut. */
async function join(stage, domain, distortion) {
  const pod = distort(await stage.addPod(domain, { start: false }), distortion);
  pod.start();
  return pod;
}

/** A full clique of an unwell member and its peer, and a spare. */
async function unwellBesideSpare(stage, timeout, clockAheadMs = 0) {
  const domain = await stage.domain(settings(timeout, { maxNodes: 2 }));
  const [member, peer] = [await join(stage, domain), await join(stage, domain, { clockAheadMs })];
  await untilAgreed(domain, [member, peer]);
  const spare = await join(stage, domain, { clockAheadMs });
  await untilReason(spare, /WaitingForSlot/);
  member.imex.steer({ state: 'WAITING_FOR_RECOVERY' });
  await member.untilEntry('NotReady');
  return { domain, member, peer, spare };
}

/** The fourth suspicion in a row comes later than the timeout and a removal would have taken. */
async function assertKeepsSlot({ member, peer, spare }, refuter) {
  const imex = watchImex([member]);
  await until(() => logLines(refuter, /SuspicionRefuted/).length >= 4, 'four refutations', { timeoutMs: 120_000 });
  assert.deepEqual(
    [peer, spare].flatMap((pod) => logLines(pod, /MemberRemoved/)),
    [],
  );
  assert.equal((await member.entry()).ipAddress, member.address);
  await imex.assertUndisturbed();
}

const wrongClock = (clockAheadMs) => async (stage) => {
  const { domain, member, peer, spare } = await unwellBesideSpare(stage, '15s', clockAheadMs);
  assert.ok(Math.abs(Date.parse((await viewOf(spare)).since) - clockAheadMs - Date.now()) < 300_000);
  const began = Date.now();
  await member.powerOff();
  await untilDead(member);
  assert.ok(Date.now() - began >= 15_000, `it was declared dead after ${Date.now() - began} ms`);
  await untilAgreed(domain, [peer, spare]);
};

const twoReplaceTwo = (fault) => async (stage) => {
  const { domain, pods } = await stage.form(3, settings('1s', { maxNodes: 5 }));
  const [peer, ...dead] = pods;
  for (const pod of dead) await pod.powerOff();
  for (const pod of dead) await untilDead(pod);
  const replacements = [await stage.addPod(domain, { start: false }), await stage.addPod(domain, { start: false })];
  // A release removes something too: the entry that it has appended to test the list's length.
  const isRemoval = (request) => isListWrite(request) && JSON.parse(request.body).at?.(-1).op === 'remove';
  const heals = replacements.map((pod) => stage.proxy(pod).inject(fault, isRemoval));
  for (const pod of replacements) pod.start();
  await until(() => replacements.every((pod) => stage.proxy(pod).seen(isRemoval).length > 0), 'both to try a removal');

  for (const heal of heals) heal();
  await untilAgreed(domain, [peer, ...replacements]);
};

/** `strike` gets the proxy of a member that nobody can reach, just before its pod turns unready. */
const stalledMember = (strike) => async (stage) => {
  const domain = await stage.domain(settings('1s', { maxNodes: 2 }));
  const [member, peer] = [await join(stage, domain), await join(stage, domain)];
  await untilAgreed(domain, [member, peer]);
  const spare = await join(stage, domain);
  for (const from of [peer, spare]) cutOneWay(from, member);
  await strike(stage.proxy(member));
  member.kubelet.stopProbing();
  await member.kubelet.publishReady(false);
  await assertKeepsSlot({ member, peer, spare }, member);
};

/** The next requests that match are taken in, and never answered. Returns those that have come so far. */
function swallow(proxy, count, match) {
  const taken = new Set();
  const isTaken = (request) => (taken.size < count && match(request) && taken.add(request), taken.has(request));
  proxy.inject({ kind: 'hold', until: new Promise(() => {}) }, isTaken);
  return taken;
}

export const deadNodeFaults = {
  async 'one observer: a member that nobody can reach keeps its slot while it reaches the API server'(stage) {
    const clique = await unwellBesideSpare(stage, '4s');
    for (const from of [clique.peer, clique.spare]) cutOneWay(from, clique.member);
    await assertKeepsSlot(clique, clique.member);
  },

  async 'one observer: a member without the API server keeps its slot while one peer reaches it'(stage) {
    const clique = await unwellBesideSpare(stage, '4s');
    stage.proxy(clique.member).inject({ kind: 'drop' });
    cutOneWay(clique.spare, clique.member);
    await assertKeepsSlot(clique, clique.peer);
  },

  'a member whose open connections have stalled learns of a suspicion over a new one, and keeps its slot':
    stalledMember((proxy) => proxy.stallOpenConnections()),
  'so does one whose read of its own pod stalls on a new connection': stalledMember(async (proxy) => {
    const taken = swallow(proxy, 2, ({ verb, url }) => verb === 'read' && /pods\?fieldSelector/.test(url));
    await until(() => taken.size === 2, 'a read, and the same on a new connection');
    proxy.stallOpenConnections();
  }),
  'so does one whose refutation stalls after the server has taken it in': stalledMember((proxy) =>
    swallow(proxy, 1, ({ body }) => body.includes('suspicion":null')),
  ),

  'wrong clock: ten minutes ahead, a dead member is replaced no sooner than the timeout': wrongClock(600_000),
  'wrong clock: ten minutes behind, it is replaced all the same': wrongClock(-600_000),

  'lost replacement: two replace two, though their removals get 429': twoReplaceTwo({
    kind: 'throttle',
    retryAfterSeconds: 1,
  }),
  'lost replacement: the same with 500': twoReplaceTwo({ kind: 'refuse', code: 500 }),
  'lost replacement: the same when they are applied and get 504': twoReplaceTwo({ kind: 'misreport', code: 504 }),

  async 'a member that has been declared dead and comes back takes the declaration off'(stage) {
    const { domain, pods } = await stage.form(2, settings('1s'));
    const [peer, member] = pods;
    await member.powerOff();
    await untilDead(member);
    await untilLogged(peer, /MemberDeclaredDead/);
    await member.powerOn();
    await untilAgreed(domain, pods);
    const suspicion = async () => (await member.object()).metadata.annotations['compute-domain-daemon/suspicion'];
    await until(async () => (await suspicion()) === undefined, 'the suspicion to go');
  },
};
