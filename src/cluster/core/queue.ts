// The order in which daemons that join, turn Ready or leave together write, so that their writes do not hinder each other.
import { entriesOf, type Entry, type MemberList } from './entry.ts';
import type { PodFacts } from './pod.ts';
import { notedIndex } from './slots.ts';

const SHORTEST_JOIN_TURN_MS = 400;
/** A turn must outlast a write and its event. If it did not, a slow server would get everybody's write at once. */
const LATENCIES_PER_TURN = 2;
const LONGEST_JOIN_TURN_MS = 2000;
const LONGEST_JOIN_WAIT_MS = 45_000;
/** Long enough that a slow server does not get the next release too. */
export const RELEASE_TURN_MS = 2000;
const RELEASES_AT_ONCE = 3;
const REST_PER_MEMBER_MS = 30;
const LONGEST_REST_MS = 2000;
/** The one write that shows the latency may have met a burst. */
const SLOWEST_QUEUE_STEP_MS = 100;
const LONGEST_QUEUE_REST_MS = 3000;
const LEAVE_TURN_MS = 40;
const LONGEST_LEAVE_WAIT_MS = 4000;

/**
 * How long to hold a join back, counted from when the list last changed length. Of joins that race, all but one are
 * refused, so the pods without an entry queue: those with a running IMEX first, the rest as they were labelled.
 * The wait matters only when a pod ahead is stuck, because each join moves the queue on at once.
 */
export function joinWait(ahead: number, latencyMs: number): number {
  const turn = Math.min(Math.max(SHORTEST_JOIN_TURN_MS, latencyMs * LATENCIES_PER_TURN), LONGEST_JOIN_TURN_MS);
  return Math.min(ahead * turn, LONGEST_JOIN_WAIT_MS);
}

/** Every member sees every change, so those in a long list take the changes in batches. */
export function restMs(members: number): number {
  return Math.min(Math.max(members, 0) * REST_PER_MEMBER_MS, LONGEST_REST_MS);
}

/** The same for a daemon that waits its turn. It looks again before those ahead of it can all have written. */
export function queueRestMs(ahead: number, latencyMs: number): number {
  return Math.min(
    Math.max(ahead - 1, 0) * Math.min(Math.max(latencyMs, REST_PER_MEMBER_MS), SLOWEST_QUEUE_STEP_MS),
    LONGEST_QUEUE_REST_MS,
  );
}

export function podsAhead(own: PodFacts, pods: readonly PodFacts[], list: MemberList, slots: number): number {
  const entries = entriesOf(list);
  const listed = new Set(entries.map(({ node }) => node));
  const sizes = new Map<string, number>();
  for (const { clique } of entries) sizes.set(clique, (sizes.get(clique) ?? 0) + 1);

  return pods.filter(
    (pod) =>
      pod.clique &&
      !listed.has(pod.node) &&
      pod.node !== own.node &&
      !pod.terminating &&
      !isFormerMember(pod) &&
      (sizes.get(pod.clique) ?? 0) < slots &&
      goesBefore(pod, own),
  ).length;
}

/**
 * How many turns of the clique go before this member's release. A whole mesh opens all its gates at once, and the server
 * applies each of the patches that race again for every one that wins, until it chokes. So they go in the order of the
 * list. A member that does not take its turn is overtaken, and from then on nobody waits for it.
 */
export function releasesAhead(own: Entry, entries: readonly Entry[], unconnected: readonly string[]): number {
  const earlier = entries
    .slice(0, entries.indexOf(own))
    .filter(({ clique, node }) => clique === own.clique && !unconnected.includes(node));
  const waiting = earlier.length - 1 - earlier.findLastIndex(({ ready }) => ready);
  // In a shared status, each clique has a queue, and all of them write at once.
  const isOnlyQueue = entries.every(({ clique, ready }) => ready || clique === own.clique);
  return isOnlyQueue ? Math.floor(waiting / RELEASES_AT_ONCE) : waiting;
}

/** The pod of a dead node stays after its entry has gone, and would hold up every later join. */
function isFormerMember(pod: PodFacts): boolean {
  return notedIndex(pod) !== undefined && !pod.ready;
}

function goesBefore(pod: PodFacts, other: PodFacts): boolean {
  return pod.ready === other.ready ? pod.version < other.version : pod.ready;
}

/** How long to wait after a refused removal. The last entry goes first, since that moves no other entry. */
export function leaveWait(position: number, length: number): number {
  return (length - 1 - position) * Math.min(LEAVE_TURN_MS, LONGEST_LEAVE_WAIT_MS / length);
}
