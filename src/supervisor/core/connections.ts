// What IMEX says of its connections to the peers, and when to ask. Readiness never depends on it.
import { quoted, someOf } from '../../text/printable.ts';
import type { Layout, PlacedMember } from '../../imex/core/layout.ts';
import type { PeerView } from './node-view.ts';
import { backoff, CONNECTIONS_PERIOD_MS, CONNECTIONS_RETRY, NEW_PEER_PATIENCE_MS } from '../../timing.ts';

/** Time for IMEX to connect after a start or a signal. */
const FIRST_GAP_MS = 100;
const CONNECTED = 'CONNECTED';

/** This node's row of IMEX's matrix. */
export interface OwnRow {
  version: string | undefined;
  /** IMEX's word for each connection, by the line of the nodes file. */
  words: ReadonlyMap<number, string>;
}

export type RowAnswer = OwnRow | { why: string };

/** A word is no news before `countsAt`. */
interface Link {
  word: string;
  countsAt: number;
}

export interface Connections {
  version: string | undefined;
  /** By `peerKey`. */
  links: ReadonlyMap<string, Link>;
  /** Why the last query told nothing. */
  unknown: string | undefined;
  /** The peers that IMEX can be asked about, by `peerKey`, and whether each is Ready. Undefined while it is silent. */
  peers: ReadonlyMap<string, PlacedMember> | undefined;
  /** Until when links may be on their way up, after a start, a signal or a peer's return. */
  formingUntil: number;
  retries: number;
  /** A query in flight counts only for the peers that are still as they were when it began. */
  query: { kind: 'due'; at: number } | { kind: 'in-flight'; id: number; about: ReadonlyMap<string, PlacedMember> };
}

export const NO_CONNECTIONS: Connections = {
  version: undefined,
  links: new Map(),
  unknown: undefined,
  peers: undefined,
  formingUntil: -Infinity,
  retries: 0,
  query: { kind: 'due', at: Infinity },
};

/** A connection's state holds for one address at one position, and not for whoever comes there next. */
function peerKey({ position, address }: PlacedMember): string {
  return `${position} ${address}`;
}

export function connectionTo(peer: PlacedMember, { links }: Connections, now: number): string | null {
  const link = links.get(peerKey(peer));
  return link && link.countsAt <= now ? link.word : null;
}

/** Whether IMEX has given up on a peer for good. The spelling of all but VERSION_MISMATCH has not been seen. */
function isGivenUp(word: string | null): boolean {
  return /MISMATCH|AUTH\w*_(ERROR|FAIL)/.test(word ?? '');
}

export function describeConnection({ node, address }: { node: string; address: string }, state: string): string {
  return `IMEX's connection to ${quoted(node)} at ${address} is ${state}`;
}

/** Why `check --imex-peers` fails, if it does. */
export function describeGivenUp(peers: readonly PeerView[]): string | undefined {
  const lost = peers.filter((peer) => isGivenUp(peer.connection));
  const named = someOf(lost.map(({ node, address, connection }) => `${quoted(node)} at ${address} (${connection})`));
  return lost.length > 0 ? `PeerUnconnected: IMEX has given up on ${named}` : undefined;
}

/** Silence takes away what vouches, and mends nothing. */
function withoutConnected(
  links: Connections['links'],
  applies = (_key: string): boolean => true,
): Connections['links'] {
  return new Map([...links].filter(([key, { word }]) => word !== CONNECTED || !applies(key)));
}

export function whileSilent(connections: Connections): Connections {
  const { query } = NO_CONNECTIONS;
  return { ...connections, links: withoutConnected(connections.links), peers: undefined, query };
}

/** Forgets what is not about these peers, and asks again soon if one is new or has changed its readiness. */
export function following(connections: Connections, told: Layout['peers'], now: number): Connections {
  const before = connections.peers;
  const peers = new Map(told.map((peer) => [peerKey(peer), peer]));
  const changed = told.filter((peer) => !isAsIt(before?.get(peerKey(peer)), peer));
  if (changed.length === 0 && before?.size === peers.size) return connections;
  // A peer that turns NotReady may have lost its IMEX, and our word is from before that.
  const fell = (key: string): boolean => before?.get(key)?.ready === true && peers.get(key)?.ready === false;
  const links = withoutConnected(new Map([...connections.links].filter(([key]) => peers.has(key))), fell);
  if (before && changed.length === 0) return { ...connections, peers, links };
  // A query in flight goes on, or a peer that flaps would keep a slow IMEX from ever answering.
  const { query } = connections;
  const next = query.kind === 'due' ? { ...query, at: Math.min(query.at, now + FIRST_GAP_MS) } : query;
  return { ...connections, peers, links, formingUntil: now + NEW_PEER_PATIENCE_MS, retries: 0, query: next };
}

function isAsIt(before: PlacedMember | undefined, peer: PlacedMember): boolean {
  return before !== undefined && before.ready === peer.ready;
}

export function withRowQuery(connections: Connections, id: number): Connections {
  return { ...connections, query: { kind: 'in-flight', id, about: connections.peers ?? new Map() } };
}

export function afterRow(connections: Connections, id: number, answer: RowAnswer, now: number): Connections {
  const { query, peers = new Map<string, PlacedMember>() } = connections;
  if (query.kind !== 'in-flight' || query.id !== id) return connections;
  const row = 'why' in answer ? undefined : answer;
  const links = new Map(withoutConnected(connections.links));
  let whole = row !== undefined;
  for (const [key, peer] of peers) {
    const current = isAsIt(query.about.get(key), peer);
    const before = connections.links.get(key);
    const word = row?.words.get(peer.position);
    const link = !row || current ? word && linkOf(word, before, now < connections.formingUntil, now) : before;
    if (link) links.set(key, link);
    whole &&= current && word === CONNECTED;
  }
  const retries = whole ? 0 : connections.retries + 1;
  const period = peers.size > 0 ? CONNECTIONS_PERIOD_MS : Infinity;
  return {
    ...connections,
    links,
    version: row?.version ?? connections.version,
    unknown: 'why' in answer ? answer.why : undefined,
    retries,
    query: { kind: 'due', at: now + (whole ? period : backoff(retries, CONNECTIONS_RETRY)) },
  };
}

function linkOf(word: string, before: Link | undefined, forming: boolean, now: number): Link {
  if (word === CONNECTED || isGivenUp(word)) return { word, countsAt: now };
  if (before && before.word !== CONNECTED) return { word, countsAt: before.countsAt };
  return { word, countsAt: forming ? now + NEW_PEER_PATIENCE_MS : now };
}

/**
 * Reads the output of `nvidia-imex-ctl -N -j`. Empty slots make the domain look degraded, so only the own row
 * counts. Undefined if the output has no such row.
 */
export function readOwnRow(output: string, position: number): RowAnswer | undefined {
  let row:
    (Record<'version' | 'status', unknown> & { connections?: Record<string, { status?: unknown } | null> }) | null;
  try {
    row = JSON.parse(output.slice(output.indexOf('{'), output.lastIndexOf('}') + 1)).nodes[position];
  } catch {
    return undefined;
  }
  if (row?.status === 'UNAVAILABLE') {
    return {
      why: "nvidia-imex-ctl -N could not reach this node's IMEX (its row is UNAVAILABLE), so it says nothing of the peers",
    };
  }
  if (!row?.connections || typeof row.connections !== 'object') return undefined;
  const isWord = (value: unknown): value is string => typeof value === 'string' && /^[\w.+-]{1,40}$/.test(value);
  const words = new Map<number, string>();
  for (const [line, link] of Object.entries(row.connections)) {
    if (isWord(link?.status)) words.set(Number(line), link.status);
  }
  return { version: isWord(row.version) ? row.version : undefined, words };
}
