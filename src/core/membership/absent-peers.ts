import type { Member } from '../model/layout.ts';
import type { PodFacts } from '../model/pod.ts';
import { RETURN_GRACE_MS } from './pacing.ts';
import { notedIndex } from './slots.ts';

interface Absence {
  peer: Member;
  until: number;
  /** Our own entry was gone too, so the list was wiped. */
  wiped: boolean;
}

/**
 * Keeps a peer for a moment when its entry was taken away under it. Dropping it from the hosts file
 * would cost a SIGUSR1 on its return, though nothing has changed for IMEX.
 */
export class AbsentPeers {
  #listed: readonly Member[] = [];
  #absences: Absence[] = [];

  get nextExpiry(): number {
    return Math.min(...this.#absences.map(({ until }) => until));
  }

  /** Returns the listed peers and those that are expected back. */
  include(
    listed: readonly Member[],
    pods: readonly PodFacts[],
    own: { index: number | undefined; lost: boolean },
    now: number,
  ): Member[] {
    const nodes = new Set(listed.map(({ node }) => node));
    const vanished = this.#listed.filter(({ node }) => !nodes.has(node));
    const superseded = (peer: Member): boolean =>
      nodes.has(peer.node) ||
      peer.index === own.index ||
      listed.some(({ index, address }) => index === peer.index || address === peer.address);
    // A daemon that leaves takes the note of its index off its pod.
    const stillRuns = ({ address, index }: Member): boolean =>
      pods.some((pod) => pod.addresses[0] === address && notedIndex(pod) === index && !pod.terminating && pod.ready);

    this.#listed = listed;
    this.#absences = [
      ...this.#absences,
      ...vanished.map((peer) => ({ peer, until: now + RETURN_GRACE_MS, wiped: own.lost })),
    ].filter(({ peer, until, wiped }) => now < until && !superseded(peer) && (wiped || stillRuns(peer)));
    return [...listed, ...this.#absences.map(({ peer }) => peer)];
  }
}
