import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { cutLink, cutOneWay } from '../cluster/distortions.ts';
import { kubeletHosts } from '../cluster/pod-spec.ts';
import { tolerate } from '../control-plane/api.ts';
import { claimAddress } from '../host/claims.ts';
import { readIfPresent } from '../host/program.ts';
import type { Steering } from '../imex/records.ts';
import { isListWrite, isPodWrite, isWrite, type Fault, type Match } from '../proxy/faults.ts';
import { until } from '../until.ts';
import type { Dice } from './dice.ts';
import type { Fleet, Member } from './fleet.ts';
import { rewriteList } from './member-list.ts';

export const DEAD_MEMBER_TIMEOUT_MS = 10_000;
const PARTITION_MS = 2 * DEAD_MEMBER_TIMEOUT_MS + 5000;
/** Well past the 10 s for which a newcomer first waits for everybody, so that a gate that then gives way shows. */
const CUT_MS = 20_000;

export interface Strike {
  fleet: Fleet;
  /** No other fault of the round has this victim. */
  victim: Member;
  dice: Dice;
}

/** Ends a fault. */
export type Heal = () => unknown;

export interface ChaosFault {
  name: string;
  /** `api` faults show only when a daemon has something to say or to hear, so they never come alone. */
  area: 'api' | 'list' | 'node' | 'network';
  /** It gives the victim a true cause to turn NotReady, or gives the others one to go on without it. */
  disablesVictim?: boolean;
  inject(strike: Strike): Heal | void | Promise<Heal | void>;
}

/** Strikes the proxies of some members or of all, among them always the victim of the round's next fault. */
function api(name: string, make: (dice: Dice) => Fault, match?: Match): ChaosFault {
  const inject = ({ fleet, victim, dice }: Strike): Heal => {
    const others = dice.shuffled(fleet.members).slice(0, dice.between(0, fleet.members.length));
    const heals = [...new Set([victim, ...others])].map(({ proxy }) => proxy.inject(make(dice), match));
    return () => heals.forEach((heal) => heal());
  };
  return { name, area: 'api', inject };
}

function steered(name: string, steering: Steering): ChaosFault {
  const inject = ({ victim: { pod } }: Strike): Heal => {
    pod.imex.steer(steering);
    return () => pod.imex.steer(Object.fromEntries(Object.keys(steering).map((key) => [key, undefined])));
  };
  return node(name, inject);
}

/**
 * A living member's pod turns unready while a spare that cannot reach it waits for a slot. `isolate` cuts all but one
 * of the other ways in which the member could show life, for longer than it takes to replace a dead one.
 */
function partition(name: string, isolate: (strike: Strike) => Heal): ChaosFault {
  const inject = async (strike: Strike): Promise<Heal> => {
    const { fleet, victim } = strike;
    const reconnect = isolate(strike);
    victim.pod.kubelet.stopProbing();
    await victim.pod.kubelet.publishReady(false);
    const spares = await fleet.overfill(victim.pod);
    await delay(PARTITION_MS);
    return async () => {
      await Promise.all(spares.map((spare) => fleet.dismiss(spare)));
      reconnect();
      void victim.pod.kubelet.probe(fleet.domain.probePeriodMs);
    };
  };
  return { name, area: 'network', disablesVictim: true, inject };
}

/** Resolves once the keeper has started another. */
async function endSupervisor(member: Member, signal: 'SIGKILL' | 'SIGSTOP'): Promise<void> {
  const { pod } = member;
  const pid = await until(() => pod.supervisorPid(), `a supervisor on ${pod.nodeName}`);
  member.supervisorsEnded += 1;
  process.kill(pid, signal);
  const replaced = (): boolean => (pod.supervisorPid() ?? pid) !== pid;
  await until(replaced, `the keeper on ${pod.nodeName} to replace its supervisor`, { timeoutMs: 90_000 });
}

/** Freezes the supervisor first, so that it cannot write the record again before it is killed. */
async function damageRecord({ victim, dice }: Strike): Promise<void> {
  const { pod } = victim;
  process.kill(await until(() => pod.supervisorPid(), `a supervisor on ${pod.nodeName}`), 'SIGSTOP');
  const path = join(pod.runtimeDir, 'imex.json');
  const text = readIfPresent(path);
  const { index: at = 0 } = dice.pick([...text.matchAll(/\d|$/g)]);
  const wrongDigit = text.slice(0, at) + ((Number(text[at]) + 1) % 10) + text.slice(at + 1);
  writeFileSync(path, dice.pick([wrongDigit, text.slice(0, at), '', '\0'.repeat(text.length)]));
  await endSupervisor(victim, 'SIGKILL');
}

/** The victim leaves, and its replacement starts with no link to one of the other members. */
async function joinAcrossCut({ fleet, victim, dice }: Strike): Promise<Heal> {
  await fleet.dismiss(victim);
  const peer = dice.pick(fleet.members).pod;
  let mend: Heal | undefined;
  await fleet.add(undefined, (pod) => (mend = cutLink(pod, peer)));
  await delay(CUT_MS);
  return () => mend?.();
}

async function dieAndBeReplaced({ fleet, victim }: Strike, gapMs: number): Promise<void> {
  await fleet.powerOff(victim);
  await delay(gapMs);
  await fleet.add();
}

function node(name: string, inject: ChaosFault['inject']): ChaosFault {
  return { name, area: 'node', disablesVictim: true, inject };
}

/** A fault of a node whose IMEX runs on, so that its entry must stay Ready. */
const aroundImex = (name: string, inject: ChaosFault['inject']): ChaosFault => ({ name, area: 'node', inject });

/** Takes the victim's entry out of the list, or every entry if it is one of the wipes. */
function list(name: string, change: (strike: Strike) => Promise<void>): ChaosFault {
  const inject = async (strike: Strike): Promise<void> => {
    const { fleet, victim } = strike;
    await change(strike);
    for (const { pod } of WIPES.includes(name) ? fleet.everyone : [victim]) fleet.unlisted.add(pod.address);
  };
  return { name, area: 'list', inject };
}

export const WIPES = ['list wiped', 'clique deleted'];

export const FAULTS: ChaosFault[] = [
  api('connections dropped', () => ({ kind: 'drop' })),
  api('connections reset', () => ({ kind: 'reset' })),
  api('requests delayed', (dice) => ({ kind: 'delay', ms: dice.between(200, 3000) })),
  api('connections stalled', () => ({ kind: 'stall' })),
  api('requests throttled', (dice) => ({ kind: 'throttle', retryAfterSeconds: dice.between(1, 3) })),
  api('writes refused', (dice) => ({ kind: 'refuse', code: dice.pick([409, 500, 503]) }), isWrite),
  api('writes misreported', () => ({ kind: 'misreport', code: 504 }), isListWrite),
  api('watches expired', () => ({ kind: 'expire' })),
  api('pod patches refused', (dice) => ({ kind: 'refuse', code: dice.pick([403, 422, 500]) }), isPodWrite),
  { name: 'open watches stalled', area: 'api', inject: ({ victim }) => victim.proxy.stallOpenConnections() },

  list('list wiped', ({ fleet }) => rewriteList(fleet.domain, () => [])),
  list('clique deleted', async ({ fleet: { domain } }) => {
    await domain.plane.request('DELETE', domain.cliquePath()).catch(tolerate(404));
  }),
  list('entry pruned', ({ fleet, victim }) =>
    rewriteList(fleet.domain, (entries) => entries.filter(({ nodeName }) => nodeName !== victim.pod.nodeName)),
  ),
  // The thief has no pod. The victim must get its index back, with the IMEX that it has.
  list('index stolen', async ({ fleet, victim }) => {
    const { pod } = victim;
    const thief = { nodeName: `thief-of-${pod.nodeName}`, ipAddress: await claimAddress() };
    await rewriteList(fleet.domain, (entries) =>
      entries.map((entry) => (entry.nodeName === pod.nodeName ? { ...entry, ...thief } : entry)),
    );
  }),

  steered('IMEX hung', { hang: true }),
  steered('IMEX not READY', { state: 'WAITING_FOR_RECOVERY' }),
  node('IMEX stopped', ({ victim: { pod } }) => {
    pod.imex.signal('SIGSTOP');
    return () => pod.imex.pid() && pod.imex.signal('SIGCONT');
  }),
  node('IMEX killed', ({ fleet, victim }) => {
    fleet.doom(victim);
    victim.pod.imex.signal('SIGKILL');
  }),
  aroundImex('supervisor stopped', async ({ victim: { pod } }) => {
    const pid = await until(() => pod.supervisorPid(), `a supervisor on ${pod.nodeName}`);
    process.kill(pid, 'SIGSTOP');
    return () => process.kill(pid, 'SIGCONT');
  }),
  aroundImex('supervisor frozen for good', ({ victim }) => endSupervisor(victim, 'SIGSTOP')),
  aroundImex('supervisor killed', ({ victim }) => endSupervisor(victim, 'SIGKILL')),
  aroundImex('record damaged', damageRecord),
  aroundImex('supervisor killed as it starts', async ({ victim, dice }) => {
    for (let kills = 0; kills < 3; kills++) {
      await endSupervisor(victim, 'SIGKILL');
      await delay(dice.between(0, 800));
    }
  }),
  node('container killed', async ({ fleet, victim }) => {
    fleet.doom(victim);
    await victim.pod.kill();
    victim.supervisorsEnded = 0;
    return () => victim.pod.start();
  }),
  aroundImex('hosts file rewritten', ({ victim: { pod } }) => writeFileSync(pod.hostsFile, kubeletHosts(pod))),
  node('node leaves, another joins', async ({ fleet, victim }) => {
    await fleet.dismiss(victim);
    await fleet.add();
  }),
  node('pod force-deleted', async ({ fleet, victim }) => {
    fleet.retire(victim);
    await victim.pod.delete({ force: true });
    await fleet.add(victim.pod.nodeName);
  }),
  node('node dies, another joins', (strike) => dieAndBeReplaced(strike, 0)),
  node('node dies, another joins late', (strike) => dieAndBeReplaced(strike, 1.5 * DEAD_MEMBER_TIMEOUT_MS)),
  node('node dies while a spare waits', async ({ fleet, victim }) => {
    await fleet.overfill();
    return () => fleet.powerOff(victim);
  }),

  { name: 'node joins across a cut link', area: 'network', disablesVictim: true, inject: joinAcrossCut },
  {
    name: 'link cut between released nodes',
    area: 'network',
    inject: ({ fleet, victim, dice }) =>
      cutLink(victim.pod, dice.pick(fleet.members.filter((member) => member !== victim)).pod),
  },
  partition('member reaches only the API server', ({ fleet, victim }) => {
    const others = fleet.members.filter((member) => member !== victim);
    const mends = others.map(({ pod }) => cutOneWay(pod, victim.pod));
    return () => mends.forEach((mend) => mend());
  }),
  partition('member is reached only by its peers', ({ victim }) => victim.proxy.inject({ kind: 'drop' })),
];
