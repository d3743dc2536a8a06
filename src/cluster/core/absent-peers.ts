import type { Member } from '../../imex/core/layout.ts';
import type { PodFacts } from './pod.ts';
import { RETURN_GRACE_MS, type Clock } from './timing.ts';
import { notedIndex } from './slots.ts';

interface Absence {
  peer: Member;
  /** Our own entry was gone too, so the list was wiped. */
  wiped: boolean;
}

/**
 * Keeps a peer whose entry was taken away under it. Dropping it from the hosts file would cost a SIGUSR1 on its
 * return, though nothing has changed for IMEX.
 */
export class AbsentPeers {
  #listed: readonly Member[];
  #absences: Absence[] = [];
  #ownLostAt = -Infinity;

  /** `known` are the peers that IMEX has already. */
  constructor(known: readonly Member[]) {
    this.#listed = known;
  }

  /** Returns the listed peers and those that are expected back. */
  include(
    listed: readonly Member[],
    pods: readonly PodFacts[] | undefined,
    own: { index: number | undefined; lost: boolean },
    clock: Clock,
  ): Member[] {
    if (own.lost) this.#ownLostAt = clock.now;
    const nodes = new Set(listed.map(({ node }) => node));
    const vanished = this.#listed.filter(({ node }) => !nodes.has(node));
    const superseded = (peer: Member): boolean =>
      nodes.has(peer.node) ||
      peer.index === own.index ||
      listed.some(({ index, address }) => index === peer.index || address === peer.address);
    const isExpected = ({ peer, wiped }: Absence): boolean => {
      const pod = pods?.find(
        ({ addresses, ready, terminating }) => addresses[0] === peer.address && ready && !terminating,
      );
      // A daemon that leaves takes the note of its index off its pod. The Go daemon makes none.
      if (!pods || (pod && (wiped || notedIndex(pod) === peer.index))) return true;
      return wiped && !clock.reached(this.#ownLostAt + RETURN_GRACE_MS);
    };

    this.#listed = listed;
    this.#absences = [...this.#absences, ...vanished.map((peer) => ({ peer, wiped: own.lost }))].filter(
      (absence) => !superseded(absence.peer) && isExpected(absence),
    );
    return [...listed, ...this.#absences.map(({ peer }) => peer)];
  }
}
