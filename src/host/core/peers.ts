// From the text of a peers file to the members of a domain: who has which index and address, and which is this node.
import ipaddr from 'ipaddr.js';
import type { Member } from '../../imex/core/layout.ts';
import type { InterfaceAddress } from '../../imex/interfaces.ts';
import { compareAddresses } from '../../text/address.ts';
import { quoted, someOf } from '../../text/printable.ts';
import { EMPTY_SLOT, parseNodeList, type ListedNode } from './node-list.ts';

/** In a list that IMEX gets as written. Each name costs a look-up every half minute. */
const MAX_PEERS = 4096;

export interface ListedPeer extends ListedNode {
  index: number;
}

/** `fault` completes a sentence that begins with the file's path. */
export type PeerList = { listed: readonly ListedPeer[] } | { fault: string };

/** A list that IMEX gets as written has no slots, and so no empty ones. */
export function parsePeersFile(text: string, slots: number | 'listed'): PeerList {
  const list = parseNodeList(text);
  if ('fault' in list) return list;
  // An empty file is what a reader sees between a truncation and a write.
  if (list.nodes.length === 0) {
    return { fault: 'is empty: write one address or host name a line, or - alone to list nobody' };
  }
  const listsSomebody = list.nodes.some(({ host }) => host !== EMPTY_SLOT);
  const listed = new Map<string, ListedPeer>();
  for (const [index, node] of list.nodes.entries()) {
    const refuse = (why: string): PeerList => ({ fault: `line ${node.line}: ${quoted(node.written)} ${why}` });
    if (slots === 'listed' && index >= MAX_PEERS)
      return refuse(`is past the limit of ${MAX_PEERS} nodes: list one rack`);
    if (slots !== 'listed' && index >= slots) {
      return refuse(
        `is one more than the ${slots} slots hold: list fewer, or raise MAX_NODES_PER_IMEX_DOMAIN on every node`,
      );
    }
    if (node.host === EMPTY_SLOT) {
      if (slots !== 'listed' || !listsSomebody) continue;
      return refuse('is an empty slot, which only slot names have: write the node, or take the line out');
    }
    if (node.isName && node.names.length > 0) {
      return refuse('may be another node or another name: put a comma between nodes, and # before a comment');
    }
    const first = listed.get(node.host);
    if (first) return refuse(`repeats line ${first.line}: list each node once`);
    listed.set(node.host, { ...node, index });
  }
  return { listed: [...listed.values()] };
}

/** What this node knows of addresses. */
export interface Network {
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

/** The addresses that hosts files give the host's own name. Debian's 127.0.1.1 is on no interface. */
const OWN_NAME_ADDRESSES = ['127.0.1.1', '127.0.0.1', '::1'];

export function loopsBack(addresses: readonly string[] = []): boolean {
  return addresses.length > 0 && addresses.every((address) => OWN_NAME_ADDRESSES.includes(address));
}

export function ownAddresses({ nodeAddress, interfaces }: Pick<Network, 'nodeAddress' | 'interfaces'>): string[] {
  return nodeAddress ? [nodeAddress] : interfaces.map(({ address }) => address);
}

/** Completes a sentence that begins with the path of a file in which no line is this node. */
export function notListed(network: Network): string {
  return `does not list this node (${someOf(ownAddresses(network), 6)}): add it, or check NODE_ADDRESS`;
}

const reachesOthers = (address: string): boolean => !['loopback', 'linkLocal'].includes(ipaddr.parse(address).range());

/** Gives each line its address and finds this node. A name with several addresses keeps the one it had `before`. */
export function rosterOf(
  listed: readonly ListedPeer[],
  network: Network,
  before: Roster | undefined,
): Roster | { fault: string } {
  const own = ownAddresses(network);
  const last = new Map(before?.peers.map(({ node, address }) => [node, address]));
  if (before?.self) last.set(before.self.node, before.self.address);
  const choices = listed.map(({ host, isName }) => (isName ? (network.answers.get(host) ?? []) : [host]));
  const ownAddress = (): string | undefined =>
    network.nodeAddress ?? before?.self?.address ?? addressNearPeers(choices.flat(), network);

  const found = new Map<string, ListedPeer>();
  const unresolved: ListedPeer[] = [];
  const ownLines: ListedPeer[] = [];
  for (const [at, entry] of listed.entries()) {
    const addresses = choices[at] ?? [];
    const isOwnName = entry.isName && loopsBack(addresses);
    const address = isOwnName ? ownAddress() : choose(addresses, own, last.get(entry.host));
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

/** Picks one of a name's addresses. They are sorted, so that all nodes make the same choice whatever order DNS answers in. */
function choose(addresses: readonly string[], own: readonly string[], last: string | undefined): string | undefined {
  if (last !== undefined && addresses.includes(last)) return last;
  const reaching = addresses.filter(reachesOthers);
  const sorted = (reaching.length > 0 ? reaching : addresses).toSorted(compareAddresses);
  return sorted.find((address) => own.includes(address)) ?? sorted[0];
}

/** An address of this node, preferably on a subnet that it shares with a peer. */
function addressNearPeers(peers: readonly string[], { interfaces }: Network): string | undefined {
  const usable = interfaces.filter(({ address }) => reachesOthers(address));
  const shared = usable.find(({ address, prefixLength }) => {
    const own = ipaddr.parse(address);
    return peers
      .map((peer) => ipaddr.parse(peer))
      .some((peer) => peer.kind() === own.kind() && peer.match(own, prefixLength));
  });
  return (shared ?? usable[0])?.address;
}

function both(first: ListedPeer, second: ListedPeer): string {
  return `line ${first.line} (${quoted(first.host)}) and line ${second.line} (${quoted(second.host)})`;
}
