import { entriesOf } from '../model/entry.ts';
import type { Placement } from '../model/layout.ts';
import type { NodeView } from '../model/node-view.ts';
import type { PodFacts } from '../model/pod.ts';
import { REPLACED_ANNOTATION } from '../model/pod-report.ts';
import { AbsentPeers } from './absent-peers.ts';
import { DeadMembers, type Probe, type ProbeResult } from './dead-members.ts';
import { noticeOfWrite, Notices, type Notice } from './events.ts';
import type { ListWrite, WriteOutcome } from './list-write.ts';
import { OwnEntry, type ListPlan } from './own-entry.ts';
import { OwnPod, type Annotations } from './own-pod.ts';
import { Clock } from './pacing.ts';
import { restMs } from './queue.ts';
import { readPeers } from './slots.ts';
import { placementOf, type Copies, type MembershipRules, type Situation } from './standing.ts';

const QUIET_MS = 3000;

/** All that one turn wants done. */
export interface Plan extends ListPlan {
  /** Each to be answered by `probed`. */
  probes: Probe[];
  /** The own pod needs its clique label. To be answered by `labelled`. */
  label: boolean;
  annotations: Annotations | undefined;
  /** What has happened in the list, for the log. The node's view does not show it. */
  warnings: Notice[];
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
  readonly #rules: MembershipRules;
  readonly #entry: OwnEntry;
  readonly #pod: OwnPod;
  readonly #dead: DeadMembers;
  readonly #absent = new AbsentPeers();
  readonly #notices = new Notices();
  readonly #warnings: Notice[] = [];
  #observed: { situation: Situation; clock: Clock; skipped: string[] } | undefined;
  #lastChange: { list: unknown; ready: boolean; at: number } | undefined;
  /** The dead member that this daemon has replaced. One replacement stands in for one member only. */
  #replaced: string | undefined;

  /** `chance` gives numbers in [0, 1), for jitter. */
  constructor(rules: MembershipRules, chance: () => number) {
    this.#rules = rules;
    this.#entry = new OwnEntry(rules, chance);
    this.#pod = new OwnPod(rules);
    this.#dead = new DeadMembers(rules.self, rules.deadMemberTimeoutMs);
  }

  /** As last seen. */
  get ownPod(): PodFacts | undefined {
    return this.#pod.facts;
  }

  observe(copies: Copies, now: number): Placement {
    const { self, slots, names, title } = this.#rules;
    const { list, pods } = copies;
    const entry = this.#entry;
    const clock = new Clock(now);
    this.#pod.observe(pods);
    const situation = { ...copies, ownPod: this.#pod.facts, barred: this.#pod.barred(pods !== undefined, clock) };
    if (entry.observe(situation, now) && !entry.leaving) {
      const message = `this node's entry in ${title} was removed or changed by somebody else`;
      this.#warnings.push({ type: 'Warning', reason: 'EntryLost', message });
    }

    const { peers, skipped } = readPeers(entriesOf(list), self, slots);
    const own = { index: entry.held, lost: entry.held !== undefined && entry.standing.kind !== 'listed' };
    const expected = this.#absent.include(peers, pods ?? [], own, now);
    clock.reached(this.#absent.nextExpiry);
    this.#dead.observe(pods ? entriesOf(list) : [], pods ?? [], entry.held, now);
    this.#observed = { situation, clock, skipped };
    return placementOf(entry.standing, names ? expected : peers, list, this.#rules, entry.pacing.trouble);
  }

  /** For the time of the last `observe`. */
  plan(view: NodeView, wallClock: number): Plan {
    if (!this.#observed) throw new Error('a turn observes before it plans');
    const { situation, clock, skipped } = this.#observed;
    const { leaving, standing, pacing } = this.#entry;
    const { label } = this.#pod;
    const dead = leaving ? undefined : this.#dead.judge((...of) => this.#replaces(situation, ...of), clock, wallClock);
    const listPlan = this.#entry.plan(situation, view.ready, dead ?? {}, clock);
    const lastAnnotations = listPlan.left ? this.#pod.lastAnnotations() : undefined;
    const warnings = this.#warnings.splice(0);
    return {
      ...listPlan,
      probes: dead?.probes ?? [],
      label: label.kind === 'due' && !leaving,
      annotations: leaving ? lastAnnotations : this.#pod.annotations(view, standing, this.#replaced),
      warnings,
      events: [...warnings, ...this.#notices.after(view, clock.now)],
      troubles: {
        api: [
          label.kind === 'due' ? label.failure : undefined,
          pacing.trouble && `${this.#rules.title} cannot be written: ${pacing.trouble}`,
        ],
        entries: skipped,
        owner:
          this.#entry.ownership === 'refused'
            ? 'the cluster forbids this pod to own the clique, which may be deleted before the pod is'
            : undefined,
      },
      quietAt: this.#quietAt(situation, view.ready, clock.now),
      restMs: this.#restMs(situation),
      wakeAt: clock.wakeAt,
    };
  }

  settle(write: ListWrite, outcome: WriteOutcome, now: number): void {
    this.#entry.settle(write, outcome, now);
    const perhapsApplied = outcome.kind === 'applied' || outcome.kind === 'failed';
    if (perhapsApplied && write.kind !== 'mark-dead' && 'dead' in write && write.dead) this.#replaced = write.dead.node;
    const notice = outcome.kind === 'applied' && noticeOfWrite(write);
    if (notice) this.#warnings.push(notice);
  }

  probed(probe: Probe, result: ProbeResult, now: number): void {
    this.#dead.record(probe, result, now);
  }

  /** With the pod that the server has answered, or with why it has not. */
  labelled(result: PodFacts | string, now: number): void {
    if (typeof result === 'string') this.#pod.label = { kind: 'due', failure: result };
    else this.#pod.labelled(result, now);
  }

  /** With the pod that the server has answered. */
  annotated(pod: PodFacts): void {
    this.#pod.facts = pod;
  }

  leave(): void {
    this.#entry.leave();
  }

  #quietAt({ list }: Situation, ready: boolean, now: number): number {
    const version = list.kind === 'stored' ? list.version : list.kind;
    const last = this.#lastChange;
    this.#lastChange = last?.list === version && last.ready === ready ? last : { list: version, ready, at: now };
    return this.#lastChange.at + QUIET_MS;
  }

  /** Only a joiner near the head of the queue, and a writer that awaits its answer, are in a hurry. */
  #restMs({ pods = [], barred }: Situation): Plan['restMs'] {
    const { leaving, pacing, standing, ahead } = this.#entry;
    if (leaving || barred) return { list: 0, pods: 0 };
    const usual = restMs(pods.length - 1);
    if (pacing.awaitsCopy) return { list: 0, pods: usual };
    return { list: standing.kind === 'listed' ? usual : restMs(ahead - 1), pods: usual };
  }

  #replaces({ pods = [], ownPod }: Situation, node: string, pod: PodFacts, unreadySince: number): boolean {
    const { kind } = this.#entry.standing;
    if (kind === 'full') return true;
    if (!ownPod || kind !== 'listed') return false;
    const replaced = this.#replaced ?? ownPod.annotations[REPLACED_ANNOTATION] ?? node;
    // After a server's error, two replacements can both believe that they removed one member. The first by UID did.
    const shared = pods.some(
      ({ annotations, uid }) => annotations[REPLACED_ANNOTATION] === replaced && uid < ownPod.uid,
    );
    if (replaced !== node && !shared) return false;
    return Date.parse(ownPod.createdAt) >= unreadySince && ownPod.createdAt > pod.createdAt;
  }
}
