import { quoted, someOf } from '../../text/printable.ts';
import type { Action, Request } from './actions.ts';
import type { DeadEntries } from './dead-members.ts';
import {
  findEntryState,
  hasOwnAddress,
  hasSuccessor,
  type EntryState,
  type Facts,
  type MembershipRules,
} from './entry-state.ts';
import { entriesOf, type Entry, type MemberList, type StoredList } from './entry.ts';
import type { Opening } from './gate.ts';
import { afterMoves, type ListWrite, type Move } from './list-write.ts';
import { joinWait, leaveWait, podsAhead, RELEASE_TURN_MS, releasesAhead } from './queue.ts';
import { slotHolders } from './slots.ts';
import { RETURN_GRACE_MS, SLOWEST_RETURN_MS, WATCH_PATIENCE_MS, type Clock } from './timing.ts';
import type { Ending } from './writer.ts';

/** The writer's subject for every write to the member list. */
export const LIST = 'the member list';
const UNDOINGS_BEFORE_WARNING = 3;
const SLOWEST_MARK_MS = 60_000;

type ListRequest = Request & { kind: 'write-list' };

/** What the list should say. */
export interface Wanted extends DeadEntries {
  ready: boolean;
  /** Set while the gate lets an entry that is not to be Ready yet become so. */
  opening?: Opening | undefined;
  /** Daemons of other cliques are joining the same list. */
  othersJoin?: boolean;
}

/** Gets this node an entry, keeps it true and removes it. */
export class OwnEntry {
  state: EntryState = { kind: 'unknown', why: 'the member list has not been read' };
  /** The index under which this daemon was last listed. */
  held: number | undefined;
  /** How many pods join before this one. */
  ahead = 0;
  /** The place of its release in the queue, and since when it has had that place. */
  releaseTurn: { ahead: number; since: number } | undefined;
  /** `doubted`: a write with an owner reference was forbidden, and the next one goes without. */
  ownership: 'wanted' | 'doubted' | 'refused' = 'wanted';
  leaving = false;
  /** The version that the last write was planned from, for as long as the watch has brought no newer one. */
  awaited: { version: string | undefined; until: number } | undefined;
  readonly #rules: MembershipRules;
  #moves: readonly Move[] = [];
  #ownerSent = false;
  #length = { value: -1, since: 0 };
  #removalConflictAt = -Infinity;
  /** When a write failed that may have added the entry. */
  #doubtedAt = -Infinity;
  #relistedToLeave = false;

  constructor(rules: MembershipRules) {
    this.#rules = rules;
    this.held = rules.adopted?.index;
  }

  /** `moves` repair the list. The state is what the list will have for this node after them. */
  observe(facts: Facts, moves: readonly Move[], clock: Clock): Action[] {
    const { list, pods = [], ownPod } = facts;
    const entries = afterMoves(entriesOf(list), moves);
    this.#moves = moves;
    const wasListed = this.state.kind === 'listed';
    const needsOwner = this.#needsOwner(facts);
    const state = findEntryState(facts, entries, this.#rules, this.held, needsOwner && !this.#ownerSent);
    this.state = state;
    // A webhook has taken the reference off.
    if (state.kind === 'listed' && !wasListed && needsOwner && this.#ownerSent) this.ownership = 'refused';
    const length = state.kind === 'unknown' ? -1 : entriesOf(list).length;
    if (length !== this.#length.value) this.#length = { value: length, since: clock.now };
    this.ahead = state.kind !== 'listed' && ownPod ? podsAhead(ownPod, pods, list, this.#rules.slots) : 0;
    if (state.kind === 'listed') this.held = state.index;

    const actions = this.#checkWatch(facts, clock);
    if (!wasListed || state.kind === 'listed' || this.leaving) return actions;
    const message = `this node's entry in ${this.#rules.title} was removed or changed by somebody else`;
    return [...actions, { kind: 'notify', notice: { type: 'Warning', reason: 'EntryLost', message } }];
  }

  /** The writes that are due, the most important first. */
  requests(facts: Facts, wanted: Wanted, clock: Clock): Request[] {
    this.#queueRelease(facts, wanted.opening, clock.now);
    const writes = this.leaving ? this.#removal(facts, clock) : this.#writes(facts, wanted, clock);
    return writes.map((write) => requestFor(write, facts.list));
  }

  /** Whether the list is known to have no entry of this daemon's. */
  isGone(facts: Facts): boolean {
    return facts.list.kind !== 'unknown' && !this.#entryToRemove(facts) && facts.listedAt >= this.#doubtedAt;
  }

  writeEnded({ write, version }: ListRequest, { outcome, undone }: Ending, now: number): Action[] {
    // A server that asks us to wait must not be sent a list instead.
    const mayHaveChanged =
      outcome.kind === 'failed'
        ? outcome.retryAfterMs <= 0
        : outcome.kind !== 'forbidden' && outcome.kind !== 'throttled';
    if (mayHaveChanged) this.awaited ??= { version, until: now + WATCH_PATIENCE_MS };
    if (write.kind === 'leave' && outcome.kind === 'conflict') this.#removalConflictAt = now;
    if ('owner' in write) this.#joinEnded(write.owner, outcome.kind, now);
    if (outcome.kind !== 'applied') return [];
    if ('dead' in write && write.dead) return [deadNotice(write.dead, write.kind === 'mark-dead')];
    if ('moves' in write && write.moves?.length) return [repairNotice(write.moves, this.#rules.title)];
    if (undone !== UNDOINGS_BEFORE_WARNING || write.kind === 'leave') return [];
    const message = `a webhook or a controller keeps undoing this node's entry in ${this.#rules.title}, which is now written more slowly`;
    return [{ kind: 'notify', notice: { type: 'Warning', reason: 'EntryUndone', message } }];
  }

  /** Lists again if the watch has not shown the result of a write, or if we might otherwise leave an entry behind. */
  #checkWatch({ list, listedAt }: Facts, clock: Clock): Action[] {
    if (this.awaited?.version !== versionOf(list)) this.awaited = undefined;
    const overdue = this.awaited !== undefined && clock.reached(this.awaited.until);
    if (overdue) this.awaited = undefined;
    const unsure = this.leaving && listedAt < this.#doubtedAt && !this.#relistedToLeave;
    this.#relistedToLeave ||= unsure;
    return overdue || unsure ? [{ kind: 'relist', watch: 'list' }] : [];
  }

  #queueRelease({ list }: Facts, opening: Opening | undefined, now: number): void {
    const { state } = this;
    if (!opening || state.kind !== 'listed') return void (this.releaseTurn = undefined);
    const ahead = releasesAhead(state.own, entriesOf(list), opening.unconnected);
    if (ahead !== this.releaseTurn?.ahead) this.releaseTurn = { ahead, since: now };
  }

  #joinEnded(withOwner: boolean, outcome: Ending['outcome']['kind'], now: number): void {
    if (outcome === 'failed') {
      this.#doubtedAt = now;
      this.#relistedToLeave = false;
    }
    this.#ownerSent ||= outcome === 'applied' && withOwner;
    if (outcome === 'forbidden' && withOwner) this.ownership = 'doubted';
    else if (this.ownership === 'doubted' && outcome === 'applied') this.ownership = 'refused';
    else if (this.ownership === 'doubted' && outcome === 'forbidden') this.ownership = 'wanted';
  }

  #needsOwner({ list, ownPod }: Facts): boolean {
    const owns = list.kind === 'stored' && list.owners.includes(ownPod?.uid ?? '');
    return this.#rules.store === 'clique' && this.ownership === 'wanted' && !owns;
  }

  #writes(facts: Facts, { ready, opening, othersJoin, mark, remove }: Wanted, clock: Clock): ListWrite[] {
    const moves = this.#moves;
    const { state } = this;
    const { self, slots } = this.#rules;
    const owner = this.#needsOwner(facts);
    const entryAt = (index: number): Entry => ({ ...self, index, ready: ready && index === this.held });
    // A write that names an entry is planned only from a list that exists.
    const list = facts.list as StoredList;
    const aboutOthers: ListWrite[] = moves.length > 0 ? [{ kind: 'repair', list, moves }] : [];
    if (remove) aboutOthers.push({ kind: 'remove-dead', list, dead: remove });
    if (mark) aboutOthers.push({ kind: 'mark-dead', list, dead: mark });

    switch (state.kind) {
      case 'unknown':
        return [];
      case 'listed': {
        const { own } = state;
        if (!opening || !this.releaseTurn)
          return own.ready === ready ? aboutOthers : [{ kind: 'set-status', list, own, ready }, ...aboutOthers];
        const isFull = slotHolders(list.entries, self.clique, slots).size === slots;
        // In a clique with room, any join to the list refuses the release, so it goes after the queue of joiners.
        const joinersAt = !isFull && othersJoin ? this.#length.since + joinWait(2, facts.latencyMs) : -Infinity;
        const turnAt = this.releaseTurn.since + this.releaseTurn.ahead * RELEASE_TURN_MS;
        if (!clock.reached(Math.max(joinersAt, turnAt))) return aboutOthers;
        return [{ kind: 'release', list, own, opening, isFull }, ...aboutOthers];
      }
      case 'outdated':
        return [{ kind: 'take-over', list, old: state.own, entry: entryAt(state.index), owner }];
      case 'unlisted': {
        const entry = entryAt(state.slot.index);
        const waitMs = joinWait(this.ahead, facts.latencyMs) + (state.slot.lastResort ? RETURN_GRACE_MS : 0);
        if (!clock.reached(this.#length.since + waitMs)) return [];
        if (facts.list.kind === 'absent') return [{ kind: 'create', entry, owner }];
        return [{ kind: 'join', list, entry, owner, stale: state.own, moves }];
      }
      case 'full': {
        const index = remove?.index ?? -1;
        const sharers = entriesOf(list).filter((entry) => entry.clique === self.clique && entry.index === index);
        if (!remove || sharers.length > 1) return aboutOthers;
        // One write, so that the domain never looks whole without either of the two.
        return [{ kind: 'join', list, entry: entryAt(index), owner, stale: state.own, dead: remove }];
      }
    }
  }

  #removal(facts: Facts, clock: Clock): ListWrite[] {
    const { list } = facts;
    const own = this.#entryToRemove(facts);
    if (!own || list.kind !== 'stored') return [];
    const due = clock.reached(this.#removalConflictAt + leaveWait(list.entries.indexOf(own), list.entries.length));
    return due ? [{ kind: 'leave', list, own }] : [];
  }

  #entryToRemove(facts: Facts): Entry | undefined {
    const { self } = this.#rules;
    const own = entriesOf(facts.list).find(({ node }) => node === self.node);
    if (!own || hasOwnAddress(own, self)) return own;
    // Another address is a predecessor's if we never got as far as replacing it, and otherwise a successor's.
    return this.held === undefined && !hasSuccessor(facts, self) ? own : undefined;
  }
}

export function versionOf(list: MemberList): string {
  return list.kind === 'stored' ? list.version : list.kind;
}

function requestFor(write: ListWrite, list: MemberList): ListRequest {
  const request = { kind: 'write-list', subject: LIST, write, version: versionOf(list), essential: true } as const;
  if (write.kind === 'leave') return { ...request, urgent: true };
  if (write.kind === 'mark-dead' || write.kind === 'remove-dead') {
    return { ...request, goal: { name: `${write.kind} ${write.dead.node}`, slowestMs: SLOWEST_MARK_MS } };
  }
  if (write.kind === 'repair') return { ...request, goal: { name: 'repair', slowestMs: SLOWEST_RETURN_MS } };
  const ready = 'entry' in write ? write.entry.ready : write.kind === 'release' || write.ready;
  const goal = { name: ready ? 'Ready' : 'NotReady', slowestMs: SLOWEST_RETURN_MS };
  // While IMEX keeps turning unready, only Ready waits, so the entry errs on the safe side.
  return { ...request, goal, urgent: write.kind === 'set-status' && !ready };
}

function repairNotice(moves: readonly Move[], title: string): Action {
  const changes = moves.map(({ entry, index }) =>
    index === undefined
      ? `removed ${quoted(entry.node)} from index ${entry.index}`
      : `moved ${quoted(entry.node)} back to index ${index}`,
  );
  const message = `repaired ${title} to match the indices under which IMEX runs: ${someOf(changes)}`;
  return { kind: 'notify', notice: { type: 'Warning', reason: 'ListRepaired', message } };
}

function deadNotice({ node, index }: Entry, marked: boolean): Action {
  const [reason, message] = marked
    ? [
        'MemberMarkedNotReady',
        `marked ${quoted(node)} NotReady: its pod is unready or missing, and its peer port has accepted no connection for 10 s`,
      ]
    : [
        'MemberRemoved',
        `removed ${quoted(node)} from index ${index}: it has been declared dead, its address is silent, and this node replaces it`,
      ];
  return { kind: 'notify', notice: { type: 'Warning', reason, message, about: node } };
}
