import ipaddr from 'ipaddr.js';
import { compareAddresses } from '../../text/address.ts';
import type { Member } from '../../imex/core/layout.ts';
import type { ListedPeer } from './parse.ts';
import { quoted } from '../../text/printable.ts';

export interface InterfaceAddress {
  /** Canonical. */
  address: string;
  prefixLength: number;
}

export interface Surroundings {
  /** NODE_ADDRESS, which takes the place of the interfaces. */
  nodeAddress: string | undefined;
  interfaces: readonly InterfaceAddress[];
  /** The last good answer for each name, as canonical addresses. */
  answers: ReadonlyMap<string, readonly string[]>;
}

/** A peers file's list, with an address for each line that has one. */
export interface Roster {
  /** Undefined while this node is not listed. */
  self: Member | undefined;
  peers: readonly Member[];
  unresolved: readonly ListedPeer[];
}

/** What hosts files give the host's own name. Debian's 127.0.1.1 is on no interface, so IMEX would not know it. */
const OWN_NAME_ADDRESSES = ['127.0.1.1', '127.0.0.1', '::1'];

export function loopsBack(addresses: readonly string[] = []): boolean {
  return addresses.length > 0 && addresses.every((address) => OWN_NAME_ADDRESSES.includes(address));
}

export function ownAddresses({ nodeAddress, interfaces }: Pick<Surroundings, 'nodeAddress' | 'interfaces'>): string[] {
  return nodeAddress ? [nodeAddress] : interfaces.map(({ address }) => address);
}

const reachesOthers = (address: string): boolean => !['loopback', 'linkLocal'].includes(ipaddr.parse(address).range());

/** Gives each line its address and finds this node. Where there is a choice, it stays with the roster `before`. */
export function rosterOf(
  listed: readonly ListedPeer[],
  around: Surroundings,
  before: Roster | undefined,
): Roster | { fault: string } {
  const own = ownAddresses(around);
  const last = new Map(before?.peers.map(({ node, address }) => [node, address]));
  if (before?.self) last.set(before.self.node, before.self.address);
  const choices = listed.map(({ host, isName }) => (isName ? (around.answers.get(host) ?? []) : [host]));
  const standIn = (): string | undefined =>
    around.nodeAddress ?? before?.self?.address ?? facing(choices.flat(), around);

  const found = new Map<string, ListedPeer>();
  const unresolved: ListedPeer[] = [];
  const ownLines: ListedPeer[] = [];
  for (const [at, entry] of listed.entries()) {
    const addresses = choices[at] ?? [];
    const isOwnName = entry.isName && loopsBack(addresses);
    const address = isOwnName ? standIn() : choose(addresses, own, last.get(entry.host));
    if (address === undefined) {
      unresolved.push(entry);
      continue;
    }
    const twin = found.get(address);
    if (twin) return { fault: `${both(twin, entry)} are both ${address}: list each node once` };
    found.set(address, entry);
    if (isOwnName || own.includes(address)) ownLines.push(entry);
  }
  const [first, second] = ownLines;
  if (first && second) return { fault: `${both(first, second)} are both this node: drop one, or set NODE_ADDRESS` };

  const members = [...found].map(([address, { index, host }]) => ({ index, node: host, address, ready: undefined }));
  // An interface that has lost its link shows no address, and that must not end IMEX.
  const self = members.find(({ index, address }) =>
    first ? index === first.index : address === before?.self?.address,
  );
  return { self, peers: members.filter((member) => member !== self), unresolved };
}

/** Sorted, so that all nodes make the same choice whatever order DNS answers in. */
function choose(addresses: readonly string[], own: readonly string[], last: string | undefined): string | undefined {
  if (last !== undefined && addresses.includes(last)) return last;
  const reaching = addresses.filter(reachesOthers);
  const sorted = (reaching.length > 0 ? reaching : addresses).toSorted(compareAddresses);
  return sorted.find((address) => own.includes(address)) ?? sorted[0];
}

/** An address of this node, for choice one on a network that it shares with a peer. */
function facing(peers: readonly string[], { interfaces }: Surroundings): string | undefined {
  const usable = interfaces.filter(({ address }) => reachesOthers(address));
  const shared = usable.find(({ address, prefixLength }) => {
    const network = ipaddr.parse(address);
    return peers
      .map((peer) => ipaddr.parse(peer))
      .some((peer) => peer.kind() === network.kind() && peer.match(network, prefixLength));
  });
  return (shared ?? usable[0])?.address;
}

function both(first: ListedPeer, second: ListedPeer): string {
  return `line ${first.line} (${quoted(first.host)}) and line ${second.line} (${quoted(second.host)})`;
}
