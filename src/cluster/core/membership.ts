import { entriesOf } from './entry.ts';
import type { Placement } from '../../imex/core/layout.ts';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { AbsentPeers } from './absent-peers.ts';
import { Arrivals } from './arrivals.ts';
import { DeadMembers, type DeadMembersPlan } from './dead-members.ts';
import { noticeOfSuspicion, noticeOfWrite, Notices, type Notice } from './events.ts';
import type { ListWrite, WriteOutcome } from './list-write.ts';
import { OwnEntry, type DeadEntries, type ListPlan } from './own-entry.ts';
import { OwnPod, type PodPlan } from './own-pod.ts';
import { Clock } from './pacing.ts';
import type { Probe, ProbeResult } from './port-evidence.ts';
import { restMs } from './queue.ts';
import { Replacement } from './replacement.ts';
import { readPeers } from './slots.ts';
import { placementOf, type Copies, type MembershipRules, type Situation } from './standing.ts';
import type { SuspicionWrite } from './suspicion-write.ts';

const QUIET_MS = 3000;
const NO_DEAD_MEMBERS: DeadMembersPlan = {
  probes: [],
  suspicions: [],
  relistPods: false,
  mark: undefined,
  remove: undefined,
};

/** All that one turn wants done. */
export interface Plan {
  list: ListPlan;
  ownPod: PodPlan;
  suspects: Omit<DeadMembersPlan, keyof DeadEntries>;
  /** List the domain's pods that have no clique label. To be answered by `arrivals.looked`. */
  lookForArrivals: boolean;
  /** What has happened among the members, for the log. The node's view does not show it. */
  notices: Notice[];
  events: Notice[];
  /** Troubles that last, each in a sentence. */
  troubles: { api: (string | undefined)[]; entries: readonly string[]; owner: string | undefined };
  /** Writes that can wait do so until then, so that they never compete with a join. */
  quietAt: number;
  /** How long further changes may gather before the next turn. */
  restMs: { list: number; pods: number };
  wakeAt: number;
}

/**
 * One daemon's part in a member list, with no I/O. In each turn, `observe` makes a placement of the watches' copies,
 * and `plan` makes writes of the node's view that follows from it.
 */
export class Membership {
  readonly pod: OwnPod;
  readonly arrivals: Arrivals;
  readonly #rules: MembershipRules;
  readonly #entry: OwnEntry;
  readonly #dead: DeadMembers;
  readonly #absent: AbsentPeers;
  readonly #replacement = new Replacement();
  readonly #changes: Notices;
  readonly #notices: Notice[] = [];
  #observed: { situation: Situation; clock: Clock; skipped: string[] } | undefined;
  #lastChange: { version: string; ready: boolean; at: number } | undefined;

  /** `chance` gives numbers in [0, 1), for jitter. */
  constructor(rules: MembershipRules, chance: () => number) {
    this.#rules = rules;
    this.pod = new OwnPod(rules);
    this.arrivals = new Arrivals(rules);
    this.#entry = new OwnEntry(rules, chance);
    this.#dead = new DeadMembers(rules, chance);
    this.#absent = new AbsentPeers(rules.adopted?.peers ?? []);
    this.#changes = new Notices(rules.adopted !== undefined);
  }

  observe(copies: Copies, now: number): Placement {
    const { self, slots, names, title, adopted } = this.#rules;
    const { list, pods } = copies;
    const entry = this.#entry;
    const clock = new Clock(now);
    this.pod.observe(pods);
    const situation = {
      ...copies,
      cliquePods: pods?.filter(({ clique }) => clique === self.clique),
      ownPod: this.pod.facts,
      barred: this.pod.barred(pods !== undefined, clock),
    };
    if (entry.observe(situation, now) && !entry.leaving) {
      const message = `this node's entry in ${title} was removed or changed by somebody else`;
      this.#notices.push({ type: 'Warning', reason: 'EntryLost', message });
    }
    this.#dead.observe(situation, entry.held, now);
    this.#replacement.observe(situation);
    this.arrivals.observe(situation);

    const { peers, skipped } = readPeers(entriesOf(list), self, slots);
    this.#observed = { situation, clock, skipped };
    if (adopted && list.kind === 'unknown') return { kind: 'placed', layout: adopted };
    const own = { index: entry.held, lost: entry.held !== undefined && entry.standing.kind !== 'listed' };
    const expected = names ? this.#absent.include(peers, situation.cliquePods, own, clock) : peers;
    return placementOf(entry.standing, expected, list, this.#rules, entry.pacing.trouble);
  }

  /** For the time of the last `observe`. */
  plan(view: NodeView): Plan {
    if (!this.#observed) throw new Error('a turn observes before it plans');
    const { situation, clock, skipped } = this.#observed;
    const { ownPod } = situation;
    const { leaving, standing } = this.#entry;
    const suspects = leaving
      ? NO_DEAD_MEMBERS
      : this.#dead.plan(ownPod, (pod) => this.#replacement.replaces(pod, standing), clock);
    // With an earlier IMEX's connections on the pod, a Ready entry would make the domain look connected.
    const ready = view.ready && !this.pod.hasStaleEvidence(view);
    const listPlan = this.#entry.plan(situation, ready, suspects, clock);
    const podPlan = leaving
      ? this.pod.lastPlan(listPlan.left)
      : this.pod.plan(view, standing, this.#replacement.annotations(ownPod), this.arrivals.forming, clock);
    const notices = this.#notices.splice(0);
    return {
      list: listPlan,
      ownPod: podPlan,
      suspects,
      lookForArrivals: !leaving && this.arrivals.needsLook(view.signalPending),
      notices,
      events: [...notices, ...this.#changes.after(view, clock.now)],
      troubles: this.#troubles(skipped),
      quietAt: this.#quietAt(situation, view.ready, clock.now),
      restMs: this.#restMs(situation),
      wakeAt: clock.wakeAt,
    };
  }

  settle(write: ListWrite, outcome: WriteOutcome, now: number): void {
    if (this.#entry.settle(write, outcome, now)) {
      const message = `a webhook or a controller keeps undoing this node's entry in ${this.#rules.title}, which is now written more slowly`;
      this.#notices.push({ type: 'Warning', reason: 'EntryUndone', message });
    }
    if (outcome.kind !== 'applied') return;
    if (write.kind === 'mark-dead') this.#dead.marked(write.dead, now);
    this.#notices.push(...noticeOfWrite(write));
  }

  settleSuspicion(write: SuspicionWrite, outcome: WriteOutcome, now: number): void {
    this.#dead.settle(write, outcome, now);
    if (outcome.kind === 'applied') this.#notices.push(...noticeOfSuspicion(write, this.#rules.self.node));
  }

  probed(probe: Probe, result: ProbeResult, now: number): void {
    this.#dead.record(probe, result, now);
  }

  leave(): void {
    this.#entry.leave();
  }

  #troubles(skipped: string[]): Plan['troubles'] {
    const { pacing, ownership } = this.#entry;
    const { label } = this.pod;
    const unowned = 'the cluster does not let this pod own the clique, which may be deleted before the pod is';
    return {
      api: [
        label.kind === 'due' ? label.failure : undefined,
        pacing.trouble && `${this.#rules.title} cannot be written: ${pacing.trouble}`,
        this.#dead.trouble,
      ],
      entries: skipped,
      owner: ownership === 'refused' ? unowned : undefined,
    };
  }

  #quietAt({ list }: Situation, ready: boolean, now: number): number {
    const version = list.kind === 'stored' ? list.version : list.kind;
    const last = this.#lastChange;
    this.#lastChange = last?.version === version && last.ready === ready ? last : { version, ready, at: now };
    return this.#lastChange.at + QUIET_MS;
  }

  /** In a hurry are a writer that awaits its answer, and whoever waits for the next few joins: to join, or to signal. */
  #restMs({ pods = [], barred }: Situation): Plan['restMs'] {
    const { leaving, pacing, standing, ahead } = this.#entry;
    if (leaving || barred) return { list: 0, pods: 0 };
    const usual = restMs(pods.length - 1);
    if (pacing.awaitsCopy) return { list: 0, pods: usual };
    // A status also changes with every other clique's members.
    const arriving = this.#rules.store === 'clique' ? this.arrivals.count : 0;
    const awaited = standing.kind === 'listed' ? arriving || pods.length : ahead;
    return { list: restMs(awaited - 1), pods: usual };
  }
}
