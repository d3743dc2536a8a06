import { layoutByAddresses, layoutByNames, type Member, type Placement } from '../model/layout.ts';
import { entriesOf, type ClusterView, type MembershipRules, type Seat } from './seat.ts';

/** What a seat means for IMEX. `trouble` is why the last write failed. */
export function placementOf(
  seat: Seat,
  peers: readonly Member[],
  { list }: ClusterView,
  { self, names, slots }: MembershipRules,
  trouble: string | undefined,
): Placement {
  switch (seat.kind) {
    case 'unknown':
      return { kind: 'pending', reason: 'Joining', message: seat.why };
    case 'outdated':
    case 'available':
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
    case 'seated': {
      const member = { index: seat.index, node: self.node, address: self.address, ready: undefined };
      if (names) return { kind: 'placed', layout: layoutByNames(member, peers, names) };
      const expected = list.kind === 'stored' ? list.expectedNodes : 0;
      const listed = entriesOf(list).length;
      if (listed === expected) return { kind: 'placed', layout: layoutByAddresses(member, peers) };
      const message =
        expected === 0
          ? 'spec.numNodes is 0, but with IMEXDaemonsWithDNSNames=false it must be the number of nodes'
          : `the list has ${listed} ${listed === 1 ? 'entry' : 'entries'}, and IMEX starts when it has exactly ${expected} (spec.numNodes)`;
      return { kind: 'pending', reason: 'WaitingForPeers', message };
    }
  }
}
