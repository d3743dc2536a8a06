import { canonicalAddress } from '../model/address.ts';
import type { DaemonPod, Entry, MemberList, Self } from '../model/entry.ts';
import { chooseSlot, slotHolders, type SlotChoice } from './slots.ts';

export interface MembershipRules {
  self: Self;
  slots: number;
  /** The slots' names; undefined when peers are named by address. */
  names: readonly string[] | undefined;
  /** A clique is owned by its pods. A domain's status is not, and all cliques share it. */
  store: 'clique' | 'status';
  deadMemberTimeoutMs: number;
}

export interface ClusterView {
  list: MemberList;
  /** How often the list has been read afresh, as opposed to followed. */
  reads: number;
  /** Undefined until they have been read. */
  pods: readonly DaemonPod[] | undefined;
  podUid: string;
  /** How long the server took over this daemon's last write. */
  latencyMs: number;
  /** Why this daemon may not take an entry now, such as a pod that is not labelled yet. */
  barred: string | undefined;
}

/** Where this node stands in one copy of the list. */
export type Seat =
  | { kind: 'unknown'; why: string }
  | { kind: 'seated'; own: Entry; index: number }
  /** Its entry has the right index, but an earlier pod's address or owner. */
  | { kind: 'outdated'; own: Entry; index: number }
  | { kind: 'available'; own: Entry | undefined; slot: SlotChoice }
  | { kind: 'full'; own: Entry | undefined };

export function entriesOf(list: MemberList): readonly Entry[] {
  return list.kind === 'stored' ? list.entries : [];
}

export function hasOwnAddress(entry: Entry, self: Self): boolean {
  return canonicalAddress(entry.address) === self.address;
}

/** A force-deleted pod can run on for a moment beside its successor, and must leave the entry to it. */
export function hasSuccessor({ pods = [], podUid }: ClusterView, self: Self): boolean {
  const own = pods.find((pod) => pod.uid === podUid && !pod.terminating);
  return pods.some(
    (pod) =>
      pod.node === self.node && pod.uid !== podUid && !pod.terminating && pod.createdAt > (own?.createdAt ?? -Infinity),
  );
}

/** `held` is the index that this daemon last had, and `needsOwner` whether its pod has yet to own the list. */
export function findSeat(
  view: ClusterView,
  rules: MembershipRules,
  held: number | undefined,
  needsOwner: boolean,
): Seat {
  const { self, slots } = rules;
  if ('why' in view.list) return { kind: 'unknown', why: view.barred ?? view.list.why };
  const entries = entriesOf(view.list);
  const own = entries.find((entry) => entry.node === self.node);
  const slot = chooseSlot({ entries, pods: view.pods ?? [], self, slots, held });
  const keepsIndex = own && slot && slotHolders(entries, self.clique, slots).get(slot.index) === own;

  if (keepsIndex && hasOwnAddress(own, self) && (held !== undefined || (!needsOwner && !view.barred))) {
    return { kind: 'seated', own, index: slot.index };
  }
  if (view.barred) return { kind: 'unknown', why: view.barred };
  if (hasSuccessor(view, self)) return { kind: 'unknown', why: 'a newer daemon pod runs on this node' };
  if (keepsIndex) return { kind: 'outdated', own, index: slot.index };
  return slot ? { kind: 'available', own, slot } : { kind: 'full', own };
}
