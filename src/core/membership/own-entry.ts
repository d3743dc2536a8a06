import { entriesOf, type Entry, type StoredList } from '../model/entry.ts';
import type { ListWrite, WriteOutcome } from './list-write.ts';
import { EntryLosses, RETURN_GRACE_MS, WritePacing, type Clock } from './pacing.ts';
import { joinWait, leaveWait, podsAhead } from './queue.ts';
import {
  findStanding,
  hasOwnAddress,
  hasSuccessor,
  type MembershipRules,
  type Situation,
  type Standing,
} from './standing.ts';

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
  readonly #losses = new EntryLosses();
  #length = { value: -1, since: 0 };
  #ready = false;
  /** When a write failed that may have added the entry. */
  #doubtedAt = -Infinity;

  constructor(rules: MembershipRules, chance: () => number) {
    this.#rules = rules;
    this.pacing = new WritePacing(chance);
  }

  /** True if the entry has just been lost. */
  observe(situation: Situation, now: number): boolean {
    const { list, pods = [], ownPod } = situation;
    const wasListed = this.standing.kind === 'listed';
    const standing = (this.standing = findStanding(situation, this.#rules, this.held, this.#needsOwner(situation)));
    const length = standing.kind === 'unknown' ? -1 : entriesOf(list).length;
    if (length !== this.#length.value) this.#length = { value: length, since: now };
    this.ahead = standing.kind !== 'listed' && ownPod ? podsAhead(ownPod, pods, list, this.#rules.slots) : 0;
    if (standing.kind === 'listed') this.held = standing.index;
    else if (wasListed) this.#losses.note(now);
    return wasListed && standing.kind !== 'listed';
  }

  leave(): void {
    this.leaving ??= { refusedAt: -Infinity, relisted: false };
    this.pacing.hurry();
  }

  plan(situation: Situation, ready: boolean, dead: DeadEntries, clock: Clock): ListPlan {
    const { pacing, leaving } = this;
    const { list } = situation;
    if (ready !== this.#ready) pacing.hurry();
    this.#ready = ready;
    const plan: ListPlan = { write: undefined, relist: false, left: false };
    if (list.kind === 'unknown') return plan;

    const version = list.kind === 'stored' ? list.version : 'absent';
    plan.relist = pacing.isCopyOverdue(version, clock);
    const next = leaving ? this.#removal(situation, leaving.refusedAt) : this.#nextWrite(situation, dead);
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

  settle(write: ListWrite, outcome: WriteOutcome, now: number): void {
    const { trouble } = this.pacing;
    this.pacing.settle(outcome, now);
    if (write.kind === 'leave' && outcome.kind === 'refused' && this.leaving) this.leaving.refusedAt = now;
    if (!('owner' in write)) return;

    if (outcome.kind === 'failed') this.#doubtedAt = now;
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

  #needsOwner({ list, ownPod }: Situation): boolean {
    const owns = list.kind === 'stored' && list.owners.includes(ownPod?.uid ?? '');
    return this.#rules.store === 'clique' && this.ownership === 'wanted' && !owns;
  }

  #nextWrite(situation: Situation, { mark, remove }: DeadEntries): TimedWrite | undefined {
    const { standing } = this;
    const { self, slots } = this.#rules;
    const ready = this.#ready;
    const owner = this.#needsOwner(situation);
    const entryAt = (index: number): Entry => ({ ...self, index, ready: ready && index === this.held });
    // Only an unlisted node can stand before a list that does not exist.
    const list = situation.list as StoredList;
    const marking: TimedWrite | undefined = mark && { write: { kind: 'mark-dead', list, dead: mark } };

    switch (standing.kind) {
      case 'unknown':
        return undefined;
      case 'listed':
        if (standing.own.ready !== ready) return { write: { kind: 'set-status', list, own: standing.own, ready } };
        return remove ? { write: { kind: 'remove-dead', list, dead: remove } } : marking;
      case 'outdated': {
        const write: ListWrite = { kind: 'take-over', list, old: standing.own, entry: entryAt(standing.index), owner };
        return { write, notBefore: this.#losses.returnAt };
      }
      case 'unlisted': {
        const entry = entryAt(standing.slot.index);
        const waitMs = joinWait(this.ahead, situation.latencyMs) + (standing.slot.lastResort ? RETURN_GRACE_MS : 0);
        const notBefore = Math.max(this.#length.since + waitMs, this.#losses.returnAt);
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
