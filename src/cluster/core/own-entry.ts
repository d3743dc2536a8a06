import { entriesOf, type Entry, type StoredList } from './entry.ts';
import { RETURN_DELAY, RETURN_GRACE_MS } from '../../timing.ts';
import type { ListWrite, WriteOutcome } from './list-write.ts';
import { Repeats, WritePacing, type Clock } from './pacing.ts';
import { joinWait, leaveWait, podsAhead } from './queue.ts';
import {
  findStanding,
  hasOwnAddress,
  hasSuccessor,
  type MembershipRules,
  type Situation,
  type Standing,
} from './standing.ts';

/** Against a writer that takes the entry away or undoes it, such as a controller that prunes the list. */
const FIGHT = { ...RETURN_DELAY, free: 1, forgetMs: 60_000 };
const WRITES_BEFORE_WARNING = 4;
/** Against an IMEX that keeps turning unready. Only Ready waits, so the entry errs on the safe side. */
const FLAPPING = { free: 3, firstMs: 1000, longestMs: 8000, forgetMs: 5000 };

/** Other members' entries that are to be changed. */
export interface DeadEntries {
  mark?: Entry | undefined;
  remove?: Entry | undefined;
}

export interface ListPlan {
  /** To be answered by `settle`. */
  write: ListWrite | undefined;
  relist: boolean;
  /** After `leave`: the entry is known to be gone. */
  left: boolean;
}

interface TimedWrite {
  write: ListWrite;
  notBefore?: number;
}

/** Gets this node an entry, keeps it true and removes it: the next write to the list, and when it may go. */
export class OwnEntry {
  standing: Standing = { kind: 'unknown', why: 'the member list has not been read' };
  /** The index under which this daemon was last listed. */
  held: number | undefined;
  /** How many pods join before this one. */
  ahead = 0;
  /** `doubted`: a write with an owner reference was forbidden, and the next one goes without. */
  ownership: 'wanted' | 'doubted' | 'refused' = 'wanted';
  leaving: { refusedAt: number; relisted: boolean } | undefined;
  readonly pacing: WritePacing;
  readonly #rules: MembershipRules;
  readonly #losses = new Repeats(FIGHT);
  readonly #flaps = new Repeats(FLAPPING);
  /** Applied writes of the present readiness. One is enough, unless somebody undoes it. */
  #writes = new Repeats(FIGHT);
  #ownerSent = false;
  #length = { value: -1, since: 0 };
  #ready = false;
  /** When a write failed that may have added the entry. */
  #doubtedAt = -Infinity;

  constructor(rules: MembershipRules, chance: () => number) {
    this.#rules = rules;
    this.pacing = new WritePacing(chance);
    this.held = rules.adopted?.self.index;
  }

  /** True if the entry has just been lost. */
  observe(situation: Situation, now: number): boolean {
    const { list, pods = [], ownPod } = situation;
    const wasListed = this.standing.kind === 'listed';
    const needsOwner = this.#needsOwner(situation);
    const standing = findStanding(situation, this.#rules, this.held, needsOwner && !this.#ownerSent);
    this.standing = standing;
    // A webhook has taken the reference off.
    if (standing.kind === 'listed' && !wasListed && needsOwner && this.#ownerSent) this.ownership = 'refused';
    const length = standing.kind === 'unknown' ? -1 : entriesOf(list).length;
    if (length !== this.#length.value) this.#length = { value: length, since: now };
    this.ahead = standing.kind !== 'listed' && ownPod ? podsAhead(ownPod, pods, list, this.#rules.slots) : 0;
    if (standing.kind === 'listed') this.held = standing.index;
    else if (wasListed) this.#losses.note(now);
    return wasListed && standing.kind !== 'listed';
  }

  leave(): void {
    this.leaving ??= { refusedAt: -Infinity, relisted: false };
    this.pacing.endBackoff();
  }

  plan(situation: Situation, ready: boolean, dead: DeadEntries, clock: Clock): ListPlan {
    const { pacing, leaving } = this;
    const { list } = situation;
    if (ready !== this.#ready) {
      pacing.hurry(clock.now);
      this.#writes = new Repeats(FIGHT);
    }
    this.#ready = ready;
    const plan: ListPlan = { write: undefined, relist: false, left: false };
    if (list.kind === 'unknown') return plan;

    const version = list.kind === 'stored' ? list.version : 'absent';
    plan.relist = pacing.isCopyOverdue(version, clock);
    const next = leaving ? this.#removal(situation, leaving.refusedAt) : this.#nextWrite(situation, dead, clock);
    if (next && clock.reached(Math.max(next.notBefore ?? -Infinity, pacing.permittedAt))) {
      pacing.begin(version);
      plan.write = next.write;
    }
    if (next || pacing.inFlight) return plan;

    pacing.trouble = undefined;
    if (leaving) {
      plan.left = situation.listedAt >= this.#doubtedAt;
      plan.relist ||= !plan.left && !leaving.relisted;
      leaving.relisted ||= plan.relist;
    }
    return plan;
  }

  /** True, once in a fight, if the entry keeps being undone. */
  settle(write: ListWrite, outcome: WriteOutcome, now: number): boolean {
    const { trouble } = this.pacing;
    this.pacing.settle(outcome, now);
    if (write.kind === 'leave' && outcome.kind === 'refused' && this.leaving) this.leaving.refusedAt = now;
    if ('owner' in write) this.#settleJoin(write, outcome, trouble, now);
    if (outcome.kind !== 'applied' || !('entry' in write || write.kind === 'set-status')) return false;

    const ready = 'entry' in write ? write.entry.ready : write.ready;
    if (ready) this.#flaps.calmSince = now;
    else if (write.kind === 'set-status') this.#flaps.note(now);
    if (ready !== this.#ready) return false;
    this.#writes.note(now);
    return this.#writes.count === WRITES_BEFORE_WARNING;
  }

  #settleJoin(write: { owner: boolean }, outcome: WriteOutcome, trouble: string | undefined, now: number): void {
    if (outcome.kind === 'failed') this.#doubtedAt = now;
    this.#ownerSent ||= outcome.kind === 'applied' && write.owner;
    if (outcome.kind === 'forbidden' && write.owner) {
      this.ownership = 'doubted';
      // No trouble yet: the next write shows whether the owner reference was the cause.
      this.pacing.trouble = trouble;
      this.pacing.endBackoff();
    } else if (this.ownership === 'doubted') {
      if (outcome.kind === 'applied') this.ownership = 'refused';
      if (outcome.kind === 'forbidden') this.ownership = 'wanted';
    }
  }

  #needsOwner({ list, ownPod }: Situation): boolean {
    const owns = list.kind === 'stored' && list.owners.includes(ownPod?.uid ?? '');
    return this.#rules.store === 'clique' && this.ownership === 'wanted' && !owns;
  }

  #nextWrite(situation: Situation, { mark, remove }: DeadEntries, clock: Clock): TimedWrite | undefined {
    const { standing } = this;
    const { self, slots } = this.#rules;
    const ready = this.#ready;
    const owner = this.#needsOwner(situation);
    const entryAt = (index: number): Entry => ({ ...self, index, ready: ready && index === this.held });
    // Only an unlisted node can stand before a list that does not exist.
    const list = situation.list as StoredList;
    const rewriteAt = this.#writes.nextAt;
    const returnAt = Math.max(this.#losses.nextAt, rewriteAt);
    const marking: TimedWrite | undefined = mark && { write: { kind: 'mark-dead', list, dead: mark } };

    switch (standing.kind) {
      case 'unknown':
        return undefined;
      case 'listed':
        if (
          standing.own.ready !== ready &&
          clock.reached(Math.max(rewriteAt, ready ? this.#flaps.nextAt : -Infinity))
        ) {
          return { write: { kind: 'set-status', list, own: standing.own, ready } };
        }
        return remove ? { write: { kind: 'remove-dead', list, dead: remove } } : marking;
      case 'outdated': {
        const write: ListWrite = { kind: 'take-over', list, old: standing.own, entry: entryAt(standing.index), owner };
        return { write, notBefore: returnAt };
      }
      case 'unlisted': {
        const entry = entryAt(standing.slot.index);
        const waitMs = joinWait(this.ahead, situation.latencyMs) + (standing.slot.lastResort ? RETURN_GRACE_MS : 0);
        const notBefore = Math.max(this.#length.since + waitMs, returnAt);
        if (situation.list.kind === 'absent') return { write: { kind: 'create', entry, owner }, notBefore };
        return { write: { kind: 'join', list, entry, owner, stale: standing.own }, notBefore };
      }
      case 'full': {
        if (!remove) return marking;
        const { index = -1 } = remove;
        const sharers = list.entries.filter((entry) => entry.clique === self.clique && entry.index === index);
        if (index < 0 || index >= slots || sharers.length > 1) {
          return { write: { kind: 'remove-dead', list, dead: remove } };
        }
        // One write, so that the domain never looks whole without either of the two.
        return { write: { kind: 'join', list, entry: entryAt(index), owner, stale: standing.own, dead: remove } };
      }
    }
  }

  #removal(situation: Situation, refusedAt: number): TimedWrite | undefined {
    const { self } = this.#rules;
    const { list } = situation;
    if (list.kind !== 'stored') return undefined;
    const own = list.entries.find(({ node }) => node === self.node);
    if (!own) return undefined;
    // Another address is a predecessor's if we never got as far as replacing it, and otherwise a successor's.
    if (!hasOwnAddress(own, self) && (this.held !== undefined || hasSuccessor(situation, self))) return undefined;
    const notBefore = refusedAt + leaveWait(list.entries.indexOf(own), list.entries.length);
    return { write: { kind: 'leave', list, own }, notBefore };
  }
}
