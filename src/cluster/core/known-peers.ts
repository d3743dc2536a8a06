import type { Member } from '../../imex/core/layout.ts';
import { quoted } from '../../text/printable.ts';
import type { Facts, MembershipRules } from './entry-state.ts';
import { entriesOf, type Entry } from './entry.ts';
import type { Move } from './list-write.ts';
import { parsePodReport, REPORT_ANNOTATION } from './pod-report.ts';
import { currentPod, type PodFacts } from './pod.ts';
import { notedIndex, slotHolders } from './slots.ts';
import { PRUNE_PATIENCE_MS, RETURN_GRACE_MS, type Clock } from './timing.ts';

interface Absence {
  peer: Member;
  /** Our own entry was gone too, so the list was wiped. */
  wiped: boolean;
}

/**
 * Remembers the index under which each peer's IMEX runs, which stays true when somebody wipes or prunes the list.
 * An IMEX cannot change its index without a restart, so it is the list that has to be put right.
 */
export class KnownPeers {
  readonly #rules: MembershipRules;
  #listed: readonly Member[];
  #absences: Absence[] = [];
  /** When the list last lacked this node's entry, and since when it has done so without a break. */
  #ownLostAt = -Infinity;
  #ownLostSince = Infinity;

  constructor(rules: MembershipRules) {
    this.#rules = rules;
    this.#listed = rules.adopted?.layout?.peers ?? [];
  }

  /** Takes in whether the list still has this node under `held`, the index that it last had. */
  observe({ list }: Facts, held: number | undefined, now: number): void {
    const { self, slots } = this.#rules;
    if (held === undefined || list.kind === 'unknown') return;
    const isLost = slotHolders(entriesOf(list), self.clique, slots).get(held)?.node !== self.node;
    if (isLost) this.#ownLostAt = now;
    this.#ownLostSince = isLost ? Math.min(this.#ownLostSince, now) : Infinity;
  }

  /**
   * Why this node does not give up `running`, the index of its IMEX, just yet. The controller prunes an entry that has
   * no pod. If it does not, that node may be a member whose pod we cannot see.
   */
  barred({ list, cliquePods }: Facts, running: number | undefined, clock: Clock): string | undefined {
    const { self, slots } = this.#rules;
    if (running === undefined || this.#ownLostSince === Infinity) return undefined;
    const holder = slotHolders(entriesOf(list), self.clique, slots).get(running);
    const isOrphan =
      holder && (this.#indexOf(holder) ?? running) === running && !cliquePods?.some(({ node }) => node === holder.node);
    if (!isOrphan || clock.reached(this.#ownLostSince + PRUNE_PATIENCE_MS)) return undefined;
    return `waiting for the controller to prune the entry of ${quoted(holder.node)}, which has this node's index and no pod`;
  }

  /**
   * The changes to other nodes' entries that give each running IMEX its index back, soon after a wipe. A Go daemon
   * needs this, because it returns under the lowest free index. `running` is the index of our own IMEX, if one runs.
   */
  moves({ list, cliquePods, ownPod }: Facts, running: number | undefined, clock: Clock): Move[] {
    const { self, slots, names } = this.#rules;
    // By addresses, an index means nothing to IMEX.
    if (!names || !cliquePods || running === undefined || clock.reached(this.#ownLostAt + RETURN_GRACE_MS)) return [];
    const holders = slotHolders(entriesOf(list), self.clique, slots);
    const podOf = ({ node }: Entry): PodFacts | undefined => currentPod(cliquePods.filter((pod) => pod.node === node));
    const misplaced = new Map<Entry, number>();
    for (const [index, entry] of holders) {
      const known = this.#indexOf(entry) ?? index;
      const pod = podOf(entry);
      if (known !== index && !(pod && notedIndex(pod) === index)) misplaced.set(entry, known);
    }

    const moves = new Map<Entry, number | undefined>();
    const vacate = (index: number, claimant: PodFacts | undefined): boolean => {
      const holder = holders.get(index);
      if (!holder || holder.node === self.node) return true;
      if (!misplaced.has(holder) && !mustYield(holder, podOf(holder), claimant, holders.size < slots)) return false;
      if (!moves.has(holder)) moves.set(holder, undefined);
      return true;
    };
    if (!vacate(running, ownPod)) return [];
    for (const [entry, index] of misplaced)
      if (index !== running && vacate(index, podOf(entry))) moves.set(entry, index);
    return [...moves].map(([entry, index]) => ({ entry, index }));
  }

  /**
   * Takes in the listed peers, and returns them with those that are expected back. Dropping such a peer from the hosts
   * file would cost a SIGUSR1 on its return, though nothing has changed for IMEX.
   */
  update(
    listed: readonly Member[],
    pods: readonly PodFacts[] | undefined,
    held: number | undefined,
    clock: Clock,
  ): Member[] {
    const nodes = new Set(listed.map(({ node }) => node));
    const vanished = this.#listed.filter(({ node }) => !nodes.has(node));
    const isSuperseded = (peer: Member): boolean =>
      nodes.has(peer.node) ||
      peer.index === held ||
      listed.some(({ index, address }) => index === peer.index || address === peer.address);
    const isExpected = ({ peer, wiped }: Absence): boolean => {
      const pod = pods?.find(
        ({ addresses, ready, terminating }) => addresses[0] === peer.address && ready && !terminating,
      );
      // A daemon that leaves takes the note of its index off its pod. The Go daemon makes none.
      if (!pods || (pod && (wiped || notedIndex(pod) === peer.index))) return true;
      return wiped && !clock.reached(this.#ownLostAt + RETURN_GRACE_MS);
    };

    const wiped = this.#ownLostAt === clock.now;
    this.#listed = listed;
    this.#absences = [...this.#absences, ...vanished.map((peer) => ({ peer, wiped }))].filter(
      (absence) => !isSuperseded(absence.peer) && isExpected(absence),
    );
    return [...listed, ...this.#absences.map(({ peer }) => peer)];
  }

  #indexOf({ node, address }: Entry): number | undefined {
    const known = [...this.#listed, ...this.#absences.map(({ peer }) => peer)];
    return known.find((peer) => peer.node === node && peer.address === address)?.index;
  }
}

/**
 * Whether a newcomer must give up an index under which the claimant's IMEX runs. Of two daemons at most one gets the
 * answer yes, because only the younger pod yields.
 */
function mustYield(
  holder: Entry,
  pod: PodFacts | undefined,
  claimant: PodFacts | undefined,
  hasRoom: boolean,
): boolean {
  if (!pod || !claimant || currentPod([pod, { ...claimant, terminating: pod.terminating }]) !== pod) return false;
  // A job may run on a member that has rightly replaced the claimant.
  const released = holder.ready || parsePodReport(pod.annotations[REPORT_ANNOTATION])?.released;
  return !released || (hasRoom && notedIndex(pod) !== holder.index);
}
