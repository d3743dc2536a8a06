import type { DaemonPod, Entry, StoredList } from '../model/entry.ts';
import type { Placement } from '../model/layout.ts';
import { AbsentPeers } from './absent-peers.ts';
import { DeadMembers, type Probe, type ProbeResult, type Verdict } from './dead-members.ts';
import { EntryLosses, RETURN_GRACE_MS } from './entry-losses.ts';
import type { ListWrite, WriteOutcome } from './list-write.ts';
import { placementOf } from './placement.ts';
import {
  entriesOf,
  findSeat,
  hasOwnAddress,
  hasSuccessor,
  type ClusterView,
  type MembershipRules,
  type Seat,
} from './seat.ts';
import { readPeers } from './slots.ts';
import { joinWait, leaveWait, podsAhead, slack } from './turns.ts';
import { WritePacing } from './write-pacing.ts';

export interface Plan {
  /** To be answered by `settle`. */
  write: ListWrite | undefined;
  /** Each to be answered by `probed`. */
  probes: Probe[];
  relist: boolean;
  /** After `leave`: the entry is known to be gone. */
  left: boolean;
  wakeAt: number;
}

type Wish = { write: ListWrite; at: number } | undefined;

/**
 * One daemon's part in a member list, with no I/O: copies of the list go in, and writes come out.
 * Each turn is `observe`, then `report` with the readiness that follows from its placement, then `plan`.
 */
export class Membership {
  seat: Seat = { kind: 'unknown', why: 'the member list has not been read' };
  /** A sentence for each entry of the clique that cannot be given to IMEX. */
  skipped: readonly string[] = [];
  /** The index under which this daemon was last seated. */
  held: number | undefined;
  /** The dead member that this daemon has replaced. One replacement stands in for one member only. */
  replaced: string | undefined;
  /** `doubted`: a write with an owner reference was forbidden, and the next one goes without. */
  ownership: 'wanted' | 'doubted' | 'refused' = 'wanted';
  readonly pacing: WritePacing;
  readonly #rules: MembershipRules;
  readonly #dead: DeadMembers;
  readonly #losses = new EntryLosses();
  readonly #absent = new AbsentPeers();
  #view: ClusterView | undefined;
  #length = { value: -1, since: 0 };
  #ready = false;
  #leaving: { refusedAt: number; relisted: boolean } | undefined;
  /** `reads` when a write failed that may have added the entry. */
  #doubtAtRead: number | undefined;

  /** `chance` gives numbers in [0, 1), for jitter. */
  constructor(rules: MembershipRules, chance: () => number) {
    this.#rules = rules;
    this.#dead = new DeadMembers(rules.self, rules.deadMemberTimeoutMs);
    this.pacing = new WritePacing(chance);
  }

  /** How long the next changes can wait to be looked at. Only a joiner near the head of the queue is in a hurry. */
  slackMs(of: 'list' | 'pods'): number {
    const view = this.#view;
    if (!view || this.#leaving || view.barred) return 0;
    if (of === 'list' && this.pacing.awaitsCopy) return 0;
    const queues = of === 'list' && this.seat.kind !== 'seated';
    return slack(queues ? podsAhead(view, this.#rules.slots) - 1 : (view.pods?.length ?? 0) - 1);
  }

  observe(view: ClusterView, now: number): Placement {
    const { self, slots } = this.#rules;
    const entries = entriesOf(view.list);
    const wasSeated = this.seat.kind === 'seated';
    this.#view = view;
    this.seat = findSeat(view, this.#rules, this.held, this.#needsOwner(view));
    if (this.seat.kind === 'seated') this.held = this.seat.index;
    else if (wasSeated) this.#losses.note(now);
    const length = this.seat.kind === 'unknown' ? -1 : entries.length;
    if (length !== this.#length.value) this.#length = { value: length, since: now };

    const { peers, skipped } = readPeers(entries, self, slots);
    this.skipped = skipped;
    const own = { index: this.held, lost: this.held !== undefined && this.seat.kind !== 'seated' };
    const expected = this.#absent.include(peers, view.pods ?? [], own, now);
    this.#dead.observe(view.pods ? entries : [], view.pods ?? [], this.held, now);
    return placementOf(this.seat, this.#rules.names ? expected : peers, view, this.#rules, this.pacing.trouble);
  }

  report(ready: boolean): void {
    if (ready !== this.#ready) this.pacing.hurry();
    this.#ready = ready;
  }

  leave(): void {
    this.#leaving ??= { refusedAt: -Infinity, relisted: false };
    this.pacing.hurry();
  }

  probed(probe: Probe, result: ProbeResult, now: number): void {
    this.#dead.record(probe, result, now);
  }

  plan(now: number, wallClock: number): Plan {
    const plan: Plan = { write: undefined, probes: [], relist: false, left: false, wakeAt: this.#absent.nextExpiry };
    const view = this.#view;
    if (!view || view.list.kind === 'unknown') return plan;

    const version = view.list.kind === 'stored' ? view.list.version : 'absent';
    const review = this.pacing.review(version, now);
    plan.relist = review.relist;
    plan.wakeAt = Math.min(plan.wakeAt, review.wakeAt);

    let wish: Wish;
    if (this.#leaving) {
      wish = this.#leaveWish(view, this.#leaving.refusedAt);
      if (!wish && !this.pacing.inFlight) {
        plan.left = this.#doubtAtRead !== view.reads;
        plan.relist ||= !plan.left && !this.#leaving.relisted;
        this.#leaving.relisted ||= plan.relist;
      }
    } else {
      const verdict = this.#dead.judge((...member) => this.#replaces(view, ...member), now, wallClock);
      plan.probes = verdict.probes;
      plan.wakeAt = Math.min(plan.wakeAt, verdict.wakeAt);
      wish = this.#wish(view, verdict);
    }
    if (!wish) {
      if (!this.pacing.inFlight) this.pacing.trouble = undefined;
      return plan;
    }

    const at = Math.max(wish.at, this.pacing.permittedAt);
    if (at > now) return { ...plan, wakeAt: Math.min(plan.wakeAt, at) };
    this.pacing.begin(version);
    return { ...plan, write: wish.write };
  }

  settle(write: ListWrite, outcome: WriteOutcome, now: number): void {
    const { trouble } = this.pacing;
    this.pacing.settle(outcome, now);
    const perhapsApplied = outcome.kind === 'applied' || outcome.kind === 'failed';
    if (perhapsApplied && write.kind !== 'mark-dead' && 'dead' in write && write.dead) this.replaced = write.dead.node;
    if (write.kind === 'leave' && outcome.kind === 'refused' && this.#leaving) this.#leaving.refusedAt = now;
    if (!('owner' in write)) return;

    if (outcome.kind === 'failed') this.#doubtAtRead = this.#view?.reads;
    if (outcome.kind === 'forbidden' && write.owner) {
      this.ownership = 'doubted';
      // No trouble yet: the next write shows whether the owner reference was the cause.
      this.pacing.trouble = trouble;
      this.pacing.hurry();
    } else if (this.ownership === 'doubted') {
      if (outcome.kind === 'applied') this.ownership = 'refused';
      if (outcome.kind === 'forbidden') this.ownership = 'wanted';
    }
  }

  #needsOwner({ list, podUid }: ClusterView): boolean {
    const owns = list.kind === 'stored' && list.owners.includes(podUid);
    return this.#rules.store === 'clique' && this.ownership === 'wanted' && !owns;
  }

  #replaces({ pods, podUid }: ClusterView, node: string, pod: DaemonPod, unreadySince: number): boolean {
    if (this.seat.kind === 'full') return true;
    const own = pods?.find(({ uid }) => uid === podUid);
    if (!own || this.seat.kind !== 'seated') return false;
    const replaced = this.replaced ?? own.replaced ?? node;
    // After a server's error, two replacements can both believe that they removed one member. The first by UID did.
    const shared = pods?.some((other) => other.replaced === replaced && other.uid < podUid);
    if (replaced !== node && !shared) return false;
    return own.createdAt >= unreadySince && own.createdAt > pod.createdAt;
  }

  #wish(view: ClusterView, { mark, remove }: Verdict): Wish {
    const { seat } = this;
    const { self, slots } = this.#rules;
    const owner = this.#needsOwner(view);
    const entryAt = (index: number): Entry => ({ ...self, index, ready: this.#ready && index === this.held });
    // Only an available seat can be in a list that does not exist.
    const list = view.list as StoredList;
    const atOnce = (write: ListWrite): Wish => ({ write, at: -Infinity });
    const marking = mark && atOnce({ kind: 'mark-dead', list, dead: mark });

    switch (seat.kind) {
      case 'unknown':
        return undefined;
      case 'seated':
        if (seat.own.ready !== this.#ready) return atOnce({ kind: 'report', list, own: seat.own, ready: this.#ready });
        return remove ? atOnce({ kind: 'remove-dead', list, dead: remove }) : marking;
      case 'outdated': {
        const write: ListWrite = { kind: 'take-over', list, old: seat.own, entry: entryAt(seat.index), owner };
        return { write, at: this.#losses.returnAt };
      }
      case 'available': {
        const entry = entryAt(seat.slot.index);
        const turn = joinWait(view, slots);
        const at = Math.max(
          this.#length.since + turn + (seat.slot.lastResort ? RETURN_GRACE_MS : 0),
          this.#losses.returnAt,
        );
        if (view.list.kind === 'absent') return { write: { kind: 'create', entry, owner }, at };
        return { write: { kind: 'join', list, entry, owner, stale: seat.own }, at };
      }
      case 'full': {
        if (!remove) return marking;
        const { index = -1 } = remove;
        const sharers = list.entries.filter((entry) => entry.clique === self.clique && entry.index === index);
        if (index < 0 || index >= slots || sharers.length > 1)
          return atOnce({ kind: 'remove-dead', list, dead: remove });
        // One write, so that the domain never looks whole without either of the two.
        return atOnce({ kind: 'join', list, entry: entryAt(index), owner, stale: seat.own, dead: remove });
      }
    }
  }

  #leaveWish(view: ClusterView, refusedAt: number): Wish {
    const { self } = this.#rules;
    const { list } = view;
    if (list.kind !== 'stored') return undefined;
    const own = list.entries.find(({ node }) => node === self.node);
    // Another address is a predecessor's if we never got as far as replacing it, and otherwise a successor's.
    if (!own || (!hasOwnAddress(own, self) && (this.held !== undefined || hasSuccessor(view, self)))) return undefined;
    const at = refusedAt + leaveWait(list.entries.indexOf(own), list.entries.length);
    return { write: { kind: 'leave', list, own }, at };
  }
}
