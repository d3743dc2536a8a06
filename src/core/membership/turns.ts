import type { DaemonPod } from '../model/entry.ts';
import { entriesOf, type ClusterView } from './seat.ts';

const SHORTEST_JOIN_TURN_MS = 400;
/** A turn must outlast a write and its event. If it did not, a slow server would get everybody's write at once. */
const LATENCIES_PER_TURN = 2;
const LONGEST_JOIN_TURN_MS = 2000;
const LONGEST_JOIN_WAIT_MS = 45_000;
const SLACK_PER_MEMBER_MS = 30;
const LONGEST_SLACK_MS = 800;
const LEAVE_TURN_MS = 40;
const LONGEST_LEAVE_WAIT_MS = 4000;

/**
 * How long to hold a join back, counted from when the list last changed length. Of joins that race, all but one are
 * refused, so the pods without an entry queue: those with a running IMEX first, the rest as they were labelled.
 * The wait matters only when a pod ahead is stuck, because each join moves the queue on at once.
 */
export function joinWait(view: ClusterView, slots: number): number {
  const turn = Math.min(Math.max(SHORTEST_JOIN_TURN_MS, view.latencyMs * LATENCIES_PER_TURN), LONGEST_JOIN_TURN_MS);
  return Math.min(podsAhead(view, slots) * turn, LONGEST_JOIN_WAIT_MS);
}

/** Every member sees every change, so those in a long list or far back in the queue take the changes in batches. */
export function slack(members: number): number {
  return Math.min(members * SLACK_PER_MEMBER_MS, LONGEST_SLACK_MS);
}

export function podsAhead({ podUid, pods = [], list }: ClusterView, slots: number): number {
  const own = pods.find((pod) => pod.uid === podUid);
  if (!own) return 0;
  const entries = entriesOf(list);
  const listed = new Set(entries.map(({ node }) => node));
  const sizes = new Map<string, number>();
  for (const { clique } of entries) sizes.set(clique, (sizes.get(clique) ?? 0) + 1);

  return pods.filter(
    (pod) =>
      !listed.has(pod.node) &&
      pod.clique !== '' &&
      pod.node !== own.node &&
      !pod.terminating &&
      !isFormerMember(pod) &&
      (sizes.get(pod.clique) ?? 0) < slots &&
      goesBefore(pod, own),
  ).length;
}

/** The pod of a dead node stays after its entry has gone, and would hold up every later join. */
function isFormerMember({ notedIndex, unreadySince }: DaemonPod): boolean {
  return notedIndex !== undefined && unreadySince !== undefined;
}

function goesBefore(pod: DaemonPod, other: DaemonPod): boolean {
  const ready = pod.unreadySince === undefined;
  return ready === (other.unreadySince === undefined) ? pod.version < other.version : ready;
}

/** How long to wait after a refused removal. The last entry goes first, since that moves no other entry. */
export function leaveWait(position: number, length: number): number {
  return (length - 1 - position) * Math.min(LEAVE_TURN_MS, LONGEST_LEAVE_WAIT_MS / length);
}
