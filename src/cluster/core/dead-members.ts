import { peerAddress } from '../../text/address.ts';
import { entriesOf, type Entry } from './entry.ts';
import { currentPod, type PodFacts } from './pod.ts';
import { SUSPICION_ANNOTATION } from './suspicion.ts';
import { apiBackoff } from '../../timing.ts';
import type { WriteOutcome } from './list-write.ts';
import type { Clock } from './pacing.ts';
import type { Probe, ProbeResult } from './port-evidence.ts';
import type { MembershipRules, Situation } from './standing.ts';
import { Suspect } from './suspect.ts';
import type { SuspicionWrite } from './suspicion-write.ts';

/** Refusals in a row after which the copy of the pods is not trusted. */
const REFUSALS_BEFORE_RELIST = 3;

export interface DeadMembersPlan {
  /** Each to be answered by `record`. */
  probes: Probe[];
  /** Each to be answered by `settle`. */
  suspicions: SuspicionWrite[];
  relistPods: boolean;
  /** Entries to be made NotReady and to be removed. */
  mark: Entry | undefined;
  remove: Entry | undefined;
}

/** Writes to one pod go one at a time, and back off while they fail. */
interface Pace {
  sentAt: number;
  failures: number;
  nextAt: number;
}

/** Finds out with the other daemons which members of the clique are dead, and objects when this one is suspected. */
export class DeadMembers {
  /** Why a suspicion could not be written. */
  trouble: string | undefined;
  readonly #rules: MembershipRules;
  readonly #chance: () => number;
  /** By pod UID. */
  readonly #paces = new Map<string, Pace>();
  #suspects = new Map<string, Suspect>();
  #witnesses: string[] = [];
  #rank = 0;
  #relistPods = false;

  constructor(rules: MembershipRules, chance: () => number) {
    this.#rules = rules;
    this.#chance = chance;
  }

  observe({ list, cliquePods, ownPod, inContact }: Situation, ownIndex: number | undefined, now: number): void {
    const { node, clique } = this.#rules.self;
    const before = this.#suspects;
    this.#suspects = new Map();
    this.#witnesses = [];
    this.#rank = 0;
    if (!cliquePods) return;
    for (const entry of entriesOf(list)) {
      if (entry.clique !== clique || entry.node === node) continue;
      const pod = currentPod(cliquePods.filter((other) => other.node === entry.node));
      const address = pod?.addresses[0] ?? peerAddress(entry.address);
      if (address === undefined) continue;
      if (pod?.ready) {
        this.#witnesses.push(address);
        if ((entry.index ?? 0) < (ownIndex ?? Infinity)) this.#rank += 1;
        continue;
      }
      const key = `${address} ${pod?.uid} ${pod?.readySince}`;
      const known = before.get(entry.node);
      const suspect = known?.key === key ? known : new Suspect(key, address, entry, now);
      suspect.observe(entry, pod, inContact, now);
      this.#suspects.set(entry.node, suspect);
    }
    for (const [uid, { nextAt }] of this.#paces) {
      const needed = uid === ownPod?.uid || [...this.#suspects.values()].some(({ pod }) => pod?.uid === uid);
      if (!needed && nextAt < Infinity) this.#paces.delete(uid);
    }
  }

  /** `replaces` says whether this daemon stands in for the member with that pod. */
  plan(ownPod: PodFacts | undefined, replaces: (pod: PodFacts) => boolean, clock: Clock): DeadMembersPlan {
    const observer = { node: this.#rules.self.node, rank: this.#rank, timeoutMs: this.#rules.deadMemberTimeoutMs };
    const suspects = [...this.#suspects.values()];
    const probes = suspects
      .filter(({ ports }) => ports.beginProbe(clock))
      .map(({ entry, key, address }) => ({
        node: entry.node,
        key,
        address,
        startedAt: clock.now,
        witnesses: this.#witnesses,
      }));

    const wanted = suspects.flatMap((suspect) => suspect.nextWrite(observer, clock) ?? []);
    if (ownPod?.annotations[SUSPICION_ANNOTATION] !== undefined) wanted.push({ kind: 'refute', pod: ownPod });
    const dead = ownPod && observer.timeoutMs > 0 ? this.#toReplace(ownPod.uid, replaces, clock) : undefined;
    const reserved = dead?.isFreshlyReserved(clock.now);
    if (dead?.pod && dead.suspicion && !reserved) {
      wanted.push({ kind: 'reserve', pod: dead.pod, suspicion: { ...dead.suspicion, replacement: ownPod?.uid } });
    }
    if (this.#paces.size === 0 || (suspects.length === 0 && wanted.length === 0)) this.trouble = undefined;

    const relistPods = this.#relistPods;
    this.#relistPods = false;
    return {
      probes,
      suspicions: wanted.filter(({ pod }) => this.#begin(pod.uid, clock)),
      relistPods,
      mark: suspects.find((suspect) => suspect.isToBeMarked(observer, clock))?.entry,
      remove: reserved ? dead?.entry : undefined,
    };
  }

  record(probe: Probe, result: ProbeResult, now: number): void {
    const suspect = this.#suspects.get(probe.node);
    if (suspect?.key === probe.key) suspect.ports.record(probe, result, now);
  }

  marked({ node }: Entry, now: number): void {
    this.#suspects.get(node)?.marks.note(now);
  }

  settle(write: SuspicionWrite, outcome: WriteOutcome, now: number): void {
    const { uid, node, name } = write.pod;
    const { sentAt = now, failures: before = 0 } = this.#paces.get(uid) ?? {};
    const applied = outcome.kind === 'applied';
    const failures = applied ? 0 : before + 1;
    const retryAfterMs = 'retryAfterMs' in outcome ? outcome.retryAfterMs : 0;
    this.#paces.set(uid, { sentAt, failures, nextAt: now + apiBackoff(failures, this.#chance(), retryAfterMs) });
    // One refusal only means that another daemon was first.
    const routine = outcome.kind === 'refused' && failures < REFUSALS_BEFORE_RELIST;
    this.#relistPods ||= outcome.kind === 'refused' && failures === REFUSALS_BEFORE_RELIST;
    this.trouble =
      applied || routine ? undefined : `the suspicion on pod ${name} cannot be written: ${outcome.message}`;
    const suspect = this.#suspects.get(node);
    if (suspect?.pod?.uid === uid) suspect.settle(write, applied, sentAt, now);
  }

  /** One member at a time: the one that this pod has reserved, or else the first that is free. */
  #toReplace(podUid: string, replaces: (pod: PodFacts) => boolean, clock: Clock): Suspect | undefined {
    const ours = [...this.#suspects.values()].filter(({ pod }) => pod && replaces(pod));
    const reserved = ours.filter(({ suspicion }) => suspicion?.replacement === podUid);
    const free = ours.filter(({ suspicion }) => suspicion?.dead && !suspicion.replacement);
    const choices = [reserved, free, ours].find(({ length }) => length > 0);
    return choices?.find((suspect) => suspect.isRemovable(podUid, clock));
  }

  #begin(uid: string, clock: Clock): boolean {
    const { failures = 0, nextAt = -Infinity } = this.#paces.get(uid) ?? {};
    if (!clock.reached(nextAt)) return false;
    this.#paces.set(uid, { sentAt: clock.now, failures, nextAt: Infinity });
    return true;
  }
}
