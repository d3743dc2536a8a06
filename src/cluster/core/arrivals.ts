import { entriesOf } from './entry.ts';
import type { PodFacts } from './pod.ts';
import { notedIndex } from './slots.ts';
import type { Request } from './actions.ts';
import type { Facts, MembershipRules } from './entry-state.ts';

/** Pods that were made this much earlier than the clique's newest, and still have no entry, are stuck. */
const SAME_BATCH_MS = 10_000;
const LIST_GAP_MS = 300;
/** What keeps a container from running on its way up. */
const PASSING_OBSTACLES = ['Pending', 'ContainerCreating', 'PodInitializing'];

/** Counts the daemons that may be expected to join soon, so that IMEX's signal can wait for them. */
export class Arrivals {
  count = 0;
  /** Some daemon is about to write to this list, in whichever clique. */
  forming = false;
  readonly #rules: MembershipRules;
  /** A pod shows its clique only once its daemon runs, and the watch does not see it before. */
  #unlabelled: readonly PodFacts[] = [];
  #members = '';
  #listWanted = false;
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
    this.forming = this.count > 0 || queued.length > ours;

    const addresses = members.map(({ address }) => address).join();
    this.#listWanted = (this.#listWanted || addresses !== this.#members) && room > 0;
    this.#members = addresses;
    this.#queued = ours;
  }

  /** Asks for the unlabelled pods once after a change of members, and only if they decide about a signal. */
  requests(signalPending: boolean): Request[] {
    const due = this.#listWanted && signalPending && this.#queued === 0;
    return due ? [{ kind: 'list-unlabelled-pods', subject: 'unlabelled pods', gapMs: LIST_GAP_MS }] : [];
  }

  listed(unlabelled: readonly PodFacts[]): void {
    this.#unlabelled = unlabelled;
    this.#listWanted = false;
  }
}
