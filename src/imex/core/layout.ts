import { canonicalAddress, compareAddresses } from '../../text/address.ts';

/** Name to canonical address, for the names in the nodes file that have one. */
export type AddressMap = ReadonlyMap<string, string>;

export interface Member {
  index: number;
  /** The Kubernetes node, or the line of the peers file. */
  node: string;
  /** Canonical. */
  address: string;
  /** Undefined where members do not report it, as with a peers file. */
  ready: boolean | undefined;
}

export interface PlacedMember extends Member {
  /** The member's line in the nodes file, from 0. IMEX numbers its peers by it. */
  position: number;
}

/** Everything that IMEX is told about its clique. */
export interface Layout {
  /** IMEX fixes this at its start, so a change needs a restart. */
  identity: string;
  self: PlacedMember;
  /** The other members. */
  peers: readonly PlacedMember[];
  /** The lines of the nodes file. */
  nodes: readonly string[];
  /** IMEX needs a signal to hear of a change in these. Undefined when the nodes file is made of addresses. */
  hosts: AddressMap | undefined;
}

export function layoutByNames(self: Member, peers: readonly Member[], names: readonly string[]): Layout {
  const place = (member: Member): PlacedMember => ({ ...member, position: member.index });
  const members = [self, ...peers].sort((a, b) => a.index - b.index);
  return {
    identity: `index ${self.index} at ${self.address}`,
    self: place(self),
    peers: members.filter((member) => member !== self).map(place),
    nodes: names,
    hosts: new Map(members.map(({ index, address }) => [names[index] ?? '', address])),
  };
}

/** IMEX gets `entries` as they are, so any other list is another identity. */
export function layoutAsListed(self: Member, peers: readonly Member[], entries: readonly string[]): Layout {
  const layout = layoutByNames(self, peers, entries);
  const hosts = new Map([...(layout.hosts ?? [])].filter(([entry]) => !canonicalAddress(entry)));
  return { ...layout, identity: `${layout.identity} among ${entries.join(' ')}`, hosts };
}

export function layoutByAddresses(self: Member, peers: readonly Member[]): Layout {
  const nodes = [...new Set([self, ...peers].map(({ address }) => address))].sort(compareAddresses);
  const place = (member: Member): PlacedMember => ({ ...member, position: nodes.indexOf(member.address) });
  return { identity: `nodes ${nodes.join(' ')}`, self: place(self), peers: peers.map(place), nodes, hosts: undefined };
}

export function sameLayout(a: Layout | undefined, b: Layout | undefined): boolean {
  if (a === b || !a || !b) return a === b;
  const same = (one: PlacedMember, other: PlacedMember | undefined): boolean =>
    one.index === other?.index && one.node === other.node && one.address === other.address && one.ready === other.ready;
  return (
    a.identity === b.identity &&
    same(a.self, b.self) &&
    a.peers.length === b.peers.length &&
    a.peers.every((peer, at) => same(peer, b.peers[at]))
  );
}

export type Placement =
  /** Run IMEX with this layout. */
  | { kind: 'placed'; layout: Layout }
  /** The members are not known yet. An IMEX that runs keeps its layout. */
  | { kind: 'pending'; reason: 'Joining' | 'WaitingForPeers' | 'WaitingForSlot'; message: string }
  /** This node has no slot: run no IMEX. */
  | { kind: 'unplaced'; reason: 'WaitingForSlot' | 'NoClique'; message: string };
