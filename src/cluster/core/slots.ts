import { peerAddress } from '../../text/address.ts';
import type { Entry, Self } from './entry.ts';
import type { Member } from '../../imex/core/layout.ts';
import type { PodFacts } from './pod.ts';
import { INDEX_ANNOTATION } from './pod-report.ts';
import { isDeclaredDead } from './suspicion.ts';
import { quoted } from '../../text/printable.ts';

/** How many skipped entries get a sentence of their own. */
const MAX_SKIPPED_TOLD = 10;

/** The index that the pod's daemon holds, by its own annotation. */
export function notedIndex({ annotations }: PodFacts): number | undefined {
  const noted = annotations[INDEX_ANNOTATION] ?? '';
  return /^\d{1,4}$/.test(noted) ? Number(noted) : undefined;
}

/** Whether the pod's daemon is a member with a running IMEX, whatever the list says. */
export function runsImex(pod: PodFacts): boolean {
  return pod.ready && !pod.terminating && notedIndex(pod) !== undefined;
}

/** Who holds each index of a clique. Where two entries claim one, all daemons agree on the earlier in the list. */
export function slotHolders(entries: readonly Entry[], clique: string, slots: number): Map<number, Entry> {
  const holders = new Map<number, Entry>();
  for (const entry of entries) {
    const { index } = entry;
    if (entry.clique !== clique || index === undefined || index < 0 || index >= slots) continue;
    if (!holders.has(index)) holders.set(index, entry);
  }
  return holders;
}

export interface SlotChoice {
  index: number;
  /** Another pod has noted this index, so its daemon gets time to come back first. */
  lastResort: boolean;
}

export interface SlotQuestion {
  entries: readonly Entry[];
  pods: readonly PodFacts[];
  self: Self;
  slots: number;
  /** The index under which this daemon's IMEX was started. */
  held: number | undefined;
}

/** The index that this node should have: the one it runs under, the one it is listed under, or the lowest free one. */
export function chooseSlot({ entries, pods, self, slots, held }: SlotQuestion): SlotChoice | undefined {
  const holders = slotHolders(entries, self.clique, slots);
  const listed = [...holders].find(([, entry]) => entry.node === self.node)?.[0];
  const isFree = (index: number): boolean => index < slots && (!holders.has(index) || index === listed);
  const noting = pods.filter((pod) => pod.clique === self.clique && !pod.terminating && notedIndex(pod) !== undefined);
  const [noted] = noting.filter((pod) => pod.node === self.node).map(notedIndex);
  const kept = [held, listed, noted].find((index) => index !== undefined && isFree(index));
  if (kept !== undefined) return { index: kept, lastResort: false };

  const free = Array.from({ length: slots }, (_, index) => index).filter(isFree);
  const unclaimed = free.find((index) => !noting.some((pod) => notedIndex(pod) === index));
  if (unclaimed !== undefined) return { index: unclaimed, lastResort: false };
  // A member that has been declared dead has had its time to come back.
  const ofDead = free.find((index) => noting.every((pod) => notedIndex(pod) !== index || isDeclaredDead(pod)));
  if (ofDead !== undefined) return { index: ofDead, lastResort: false };
  // A Ready pod runs IMEX under the index that it has noted, so taking that one would end its job.
  const idle = free.find((index) => !noting.some((pod) => notedIndex(pod) === index && pod.ready));
  return idle === undefined ? undefined : { index: idle, lastResort: true };
}

/** The other members of the clique that can be given to IMEX, and a sentence for each entry that cannot. */
export function readPeers(
  entries: readonly Entry[],
  self: Self,
  slots: number,
): { peers: Member[]; skipped: string[] } {
  const holders = slotHolders(entries, self.clique, slots);
  const peers: Member[] = [];
  const skipped: string[] = [];
  let hasMore = false;
  for (const entry of entries) {
    if (entry.clique !== self.clique || entry.node === self.node) continue;
    const { node, ready, index = -1 } = entry;
    const skip = (why: string): void => void skipped.push(`the entry of ${quoted(node)} is skipped: ${why}`);
    const holder = holders.get(index);
    if (holder !== entry && skipped.length >= MAX_SKIPPED_TOLD) {
      hasMore = true;
      continue;
    }
    const address = peerAddress(entry.address);
    if (!holder) skip(`its index is ${entry.index ?? 'missing'}, not one from 0 to ${slots - 1}`);
    else if (holder !== entry) skip(`its index ${index} belongs to ${quoted(holder.node)}`);
    else if (!address) skip(`${quoted(entry.address)} is not the address of a peer`);
    // IMEX takes its identity from the name that has its address.
    else if (address === self.address) skip(`it has this node's address, ${address}`);
    else peers.push({ index, node, address, ready });
  }
  if (hasMore) skipped.push('further entries are skipped, because they have no index of their own');
  return { peers, skipped };
}
