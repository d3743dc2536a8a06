import { canonicalAddress } from '../../text/address.ts';
import { entriesOf, type Entry, type MemberList, type Self } from './entry.ts';
import { layoutByAddresses, layoutByNames, type Layout, type Member, type Placement } from '../../imex/core/layout.ts';
import { currentPod, type PodFacts } from './pod.ts';
import { quoted } from '../../text/printable.ts';
import { chooseSlot, runsImex, slotHolders, type SlotChoice } from './slots.ts';

export interface MembershipRules {
  self: Self;
  /** Older drivers do not pass the UID. */
  pod: { name: string; uid: string | undefined };
  slots: number;
  /** The slots' names; undefined when peers are named by address. */
  names: readonly string[] | undefined;
  /** A clique is owned by its pods. A domain's status is not, and all cliques share it. */
  store: 'clique' | 'status';
  /** The object that holds the list, as messages name it. */
  title: string;
  /** 0 if nobody is ever to be declared dead. */
  deadMemberTimeoutMs: number;
  /** Whether the gate holds this node until its IMEX is connected. */
  gated: boolean;
  adopted: Adoption | undefined;
}

/** What is known of an IMEX that an earlier supervisor has started. */
export interface Adoption {
  /** Undefined if that supervisor's record is lost. */
  layout: Layout | undefined;
  index: number | undefined;
  /** The gate held it. */
  wasHeld: boolean;
}

/** What the watches hold. */
export interface ClusterState {
  list: MemberList;
  /** When the last fresh read of the list began. */
  listedAt: number;
  /** The pods whose daemons write the list; undefined until they have been read. */
  pods: readonly PodFacts[] | undefined;
  /** False while a watch is failing. */
  inContact: boolean;
  /** How long the server took over this daemon's last write. */
  latencyMs: number;
}

/** The cluster's state, and what follows from it for this daemon's pod. */
export interface Facts extends ClusterState {
  cliquePods: readonly PodFacts[] | undefined;
  /** Undefined until it has been labelled or listed. */
  ownPod: PodFacts | undefined;
  /** Why this daemon may not take an entry now, such as a pod that is not labelled yet. */
  barred: string | undefined;
}

/** What one version of the list has for this node. */
export type EntryState =
  | { kind: 'unknown'; why: string }
  | { kind: 'listed'; own: Entry; index: number }
  /** Its entry has the right index, but an earlier pod's address or owner. */
  | { kind: 'outdated'; own: Entry; index: number }
  | { kind: 'unlisted'; own: Entry | undefined; slot: SlotChoice }
  | { kind: 'full'; own: Entry | undefined };

export function hasOwnAddress(entry: Entry, self: Self): boolean {
  return canonicalAddress(entry.address) === self.address;
}

/**
 * A force-deleted pod can run on for a moment beside its successor, and must leave the entry to it. Of two pods from
 * the same second, both daemons pick the same.
 */
export function hasSuccessor({ pods = [], ownPod }: Facts, self: Self): boolean {
  const current = currentPod(
    pods.filter(({ node, terminating, ended }) => node === self.node && !terminating && !ended),
  );
  return current !== undefined && current.uid !== ownPod?.uid;
}

/**
 * `entries` are the list's, after any repair. `held` is the index that this daemon last had, and `needsOwner` whether
 * its pod has yet to own the list.
 */
export function findEntryState(
  facts: Facts,
  entries: readonly Entry[],
  { self, slots }: MembershipRules,
  held: number | undefined,
  needsOwner: boolean,
): EntryState {
  const { list, pods = [], barred } = facts;
  if ('why' in list) return { kind: 'unknown', why: barred ?? list.why };
  const own = entries.find((entry) => entry.node === self.node);
  const slot = chooseSlot({ entries, pods, self, slots, held });
  const keepsIndex = own && slot && slotHolders(entries, self.clique, slots).get(slot.index) === own;

  if (keepsIndex && hasOwnAddress(own, self) && (held !== undefined || (!needsOwner && !barred))) {
    return { kind: 'listed', own, index: slot.index };
  }
  if (barred) return { kind: 'unknown', why: barred };
  if (hasSuccessor(facts, self)) return { kind: 'unknown', why: 'a newer daemon pod runs on this node' };
  if (keepsIndex) return { kind: 'outdated', own, index: slot.index };
  return slot ? { kind: 'unlisted', own, slot } : { kind: 'full', own };
}

/** What the entry's state means for IMEX. `trouble` is why the last write failed. */
export function placementOf(
  state: EntryState,
  peers: readonly Member[],
  { list, cliquePods = [] }: Facts,
  { self, names, slots }: MembershipRules,
  trouble: string | undefined,
): Placement {
  switch (state.kind) {
    case 'unknown':
      return { kind: 'pending', reason: 'Joining', message: state.why };
    case 'outdated':
    case 'unlisted':
      return {
        kind: 'pending',
        reason: 'Joining',
        message: trouble
          ? `writing this node's entry: ${trouble}`
          : "writing this node's entry, in turn with other joiners",
      };
    case 'full':
      return {
        kind: 'unplaced',
        reason: 'WaitingForSlot',
        message: `all ${slots} slots of clique ${self.clique} are taken (MAX_NODES_PER_IMEX_DOMAIN); waiting for a member to leave or to be found dead`,
      };
    case 'listed': {
      const member = { index: state.index, node: self.node, address: self.address, ready: undefined };
      if (names) return { kind: 'placed', layout: layoutByNames(member, peers, names) };
      const expected = list.kind === 'stored' ? list.expectedNodes : 0;
      const listed = entriesOf(list).length;
      // Another set of addresses restarts IMEX, so a list that lacks a running member is not acted on.
      const running = [...peers, ...cliquePods.filter(runsImex)].map(({ node }) => node);
      const absent = running.find((node) => !entriesOf(list).some((entry) => entry.node === node));
      if (absent !== undefined) {
        return {
          kind: 'pending',
          reason: 'WaitingForPeers',
          message: `waiting for the entry of ${quoted(absent)}, whose IMEX runs, to return`,
        };
      }
      if (listed === expected) return { kind: 'placed', layout: layoutByAddresses(member, peers) };
      const message =
        expected === 0
          ? 'spec.numNodes is 0, but with IMEXDaemonsWithDNSNames=false it must be the number of nodes'
          : `the list has ${listed} ${listed === 1 ? 'entry' : 'entries'}, and IMEX starts when it has exactly ${expected} (spec.numNodes)`;
      return { kind: 'pending', reason: 'WaitingForPeers', message };
    }
  }
}
