import { entriesOf } from './entry.ts';
import type { PodFacts } from './pod.ts';
import { notedIndex } from './slots.ts';
import { isDeclaredDead } from './suspicion.ts';
import type { Clock } from './timing.ts';
import type { Request } from './actions.ts';
import type { Facts, MembershipRules } from './entry-state.ts';

/** Pods that were made this much earlier than the clique's newest, and still have no entry, are stuck. */
const SAME_BATCH_MS = 10_000;
const LIST_GAP_MS = 300;
/** A pod that is labelled for another clique gives our watch no event. */
const LIST_AGAIN_MS = 1000;
/** What keeps a container from running on its way up. */
const PASSING_OBSTACLES = ['Pending', 'ContainerCreating', 'PodInitializing'];

/** Counts the daemons that may be expected to join soon, so that IMEX's signal and the gate can wait for them. */
export class Arrivals {
  count = 0;
  /** Daemons of other cliques are about to join the same list. */
  othersJoin = false;
  /** Some daemon may still join the clique, or return to it. Unlike `count`, this is true while we have yet to ask. */
  expectsMore = false;
  readonly #rules: MembershipRules;
  /** A pod shows its clique only once its daemon runs, and the watch does not see it before. */
  #unlabelled: readonly PodFacts[] = [];
  #members = '';
  #listWanted = false;
  #listedAt = -Infinity;
  #queued = 0;

  constructor(rules: MembershipRules) {
    this.#rules = rules;
  }

  observe({ list, pods = [], cliquePods = [] }: Facts): void {
    const { self, slots } = this.#rules;
    const entries = entriesOf(list);
    const members = entries.filter(({ clique }) => clique === self.clique);
    const room = Math.max(slots - members.length, 0);
    const listed = new Set(entries.map(({ node }) => node));
    // Both times are the API server's.
    const newest = Math.max(...cliquePods.map(({ createdAt }) => Date.parse(createdAt)));
    const isExpected = (pod: PodFacts): boolean =>
      !listed.has(pod.node) &&
      pod.scheduled &&
      !pod.terminating &&
      notedIndex(pod) === undefined &&
      PASSING_OBSTACLES.includes(pod.obstacle?.reason ?? 'Pending') &&
      Date.parse(pod.createdAt) >= newest - SAME_BATCH_MS;

    const queued = pods.filter((pod) => pod.clique && isExpected(pod));
    const ours = queued.filter(({ clique }) => clique === self.clique).length;
    this.#unlabelled = this.#unlabelled.filter((pod) => isExpected(pod) && !pods.some(({ uid }) => uid === pod.uid));
    this.count = Math.min(ours + this.#unlabelled.length, room);
    this.othersJoin = queued.length > ours;

    const addresses = members.map(({ address }) => address).join();
    this.#listWanted = (this.#listWanted || addresses !== this.#members) && room > 0;
    this.#members = addresses;
    this.#queued = ours;
    const wasMember = (pod: PodFacts): boolean => pod.ready || (notedIndex(pod) !== undefined && !isDeclaredDead(pod));
    const returning = cliquePods.some((pod) => !listed.has(pod.node) && !pod.terminating && wasMember(pod));
    this.expectsMore = room > 0 && (this.count > 0 || this.#listWanted || returning);
  }

  /** Asks for the unlabelled pods after a change of members if a signal waits, and for as long as they hold the gate. */
  requests(waiting: { signal: boolean; gate: boolean }, clock: Clock): Request[] {
    if (this.#queued > 0) return [];
    const due = this.#listWanted
      ? waiting.signal || waiting.gate
      : waiting.gate && this.count > 0 && clock.reached(this.#listedAt + LIST_AGAIN_MS);
    return due ? [{ kind: 'list-unlabelled-pods', subject: 'unlabelled pods', gapMs: LIST_GAP_MS }] : [];
  }

  listed(unlabelled: readonly PodFacts[], now: number): void {
    this.#unlabelled = unlabelled;
    this.#listWanted = false;
    this.#listedAt = now;
  }
}
