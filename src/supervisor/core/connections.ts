// What IMEX says of its connections to the peers, and when to ask it.
import type { MatrixAnswer } from '../../imex/core/answers.ts';
import type { Layout, PlacedMember } from '../../imex/core/layout.ts';
import { CONNECTED, isGivenUp, rowAt, withMembers, type Matrix, type MatrixRow } from '../../imex/core/matrix.ts';
import { isSlotName } from '../../imex/core/names.ts';
import { EMPTY_SLOT_ADDRESS } from '../../text/address.ts';
import { quoted, someOf } from '../../text/printable.ts';
import { backoff, LINK_PATIENCE_MS, MATRIX_GAP_MS, MATRIX_PERIOD_MS, MATRIX_RETRY } from '../../timing.ts';
import type { LinkWords, PeerView } from './node-view.ts';

/** Time for IMEX to connect after a start or a signal. */
const FIRST_GAP_MS = 100;

/** One direction of a link. A word other than CONNECTED is shown only once it has lasted until `patientUntil`. */
interface Direction {
  word: string;
  patientUntil: number;
  isShown: boolean;
}

interface Link {
  outbound: Direction | undefined;
  inbound: Direction | undefined;
  /** Undefined once IMEX has failed to answer. */
  latest: LinkWords | undefined;
}

/** By `peerKey`. */
type Peers = ReadonlyMap<string, PlacedMember>;

export interface Connections {
  version: string | undefined;
  /** By `peerKey`. */
  links: ReadonlyMap<string, Link>;
  /** Why the last query told nothing. */
  unknown: string | undefined;
  /** The peers whose addresses IMEX has been told. Undefined while it does not answer. */
  peers: Peers | undefined;
  /** Until when links may be on their way up, after a start, a signal or a change of a peer. */
  formingUntil: number;
  retries: number;
  askedAt: number;
  /** An answer counts only for the peers in `about`, which have not changed since the query began. */
  query: { kind: 'due'; at: number } | { kind: 'in-flight'; id: number; position: number; about: ReadonlySet<string> };
}

export const NO_CONNECTIONS: Connections = {
  version: undefined,
  links: new Map(),
  unknown: undefined,
  peers: undefined,
  formingUntil: -Infinity,
  retries: 0,
  askedAt: -Infinity,
  query: { kind: 'due', at: Infinity },
};

/** A link's state holds for one address at one position, and not for whoever comes there next. */
function peerKey({ position, address }: PlacedMember): string {
  return `${position} ${address}`;
}

export function linkTo(
  peer: PlacedMember,
  { links }: Connections,
): Pick<PeerView, 'connection' | 'inbound' | 'latest'> {
  const link = links.get(peerKey(peer));
  const shown = (direction: Direction | undefined): string | null => (direction?.isShown ? direction.word : null);
  return { connection: shown(link?.outbound), inbound: shown(link?.inbound), latest: link?.latest ?? null };
}

/** The matrix with the names and addresses of this layout's members, and without its empty slots. */
export function namedMatrix(matrix: Matrix, { self, peers, nodes }: Layout): Matrix {
  const addresses = new Map(nodes.filter(isSlotName).map((name) => [name.toLowerCase(), EMPTY_SLOT_ADDRESS]));
  for (const { position, address } of [self, ...peers]) addresses.set(nodes[position]?.toLowerCase() ?? '', address);
  return withMembers(matrix, addresses, [self, ...peers]);
}

export function describeConnection({ node, address }: { node: string; address: string }, state: string): string {
  return `IMEX's connection to ${quoted(node)} at ${address} is ${state}`;
}

/** Why `check --imex-peers` fails, if it does. */
export function describeGivenUp(peers: readonly PeerView[]): string | undefined {
  const lost = peers.flatMap(({ node, address, connection, inbound }) => {
    const word = [connection, inbound].find(isGivenUp);
    return word ? [`${quoted(node)} at ${address} (${word})`] : [];
  });
  return lost.length > 0 ? `PeerUnconnected: IMEX has given up on ${someOf(lost)}` : undefined;
}

/** Without a fresh answer, a connected link becomes unknown. A broken link stays broken. */
function unconfirmed({ outbound, inbound }: Link): Link {
  const ifBroken = (direction: Direction | undefined): Direction | undefined =>
    direction?.word === CONNECTED ? undefined : direction;
  return { outbound: ifBroken(outbound), inbound: ifBroken(inbound), latest: undefined };
}

function allUnconfirmed(links: Connections['links']): Map<string, Link> {
  return new Map([...links].map(([key, link]) => [key, unconfirmed(link)]));
}

/** Some rows cannot be read from here although their IMEX is connected, so a missing inbound word is no fault. */
function isUp(link: Link | undefined): boolean {
  return link?.latest?.outbound === CONNECTED && (link.latest.inbound ?? CONNECTED) === CONNECTED;
}

export function whileSilent(connections: Connections): Connections {
  if (!connections.peers) return connections;
  return { ...connections, links: allUnconfirmed(connections.links), peers: undefined, query: NO_CONNECTIONS.query };
}

/** Follows the peers that IMEX has been told of. `signalIsDue` puts the next query off, since more are to come. */
export function withPeers(
  connections: Connections,
  told: Layout['peers'],
  signalIsDue: boolean,
  now: number,
): Connections {
  const { peers: before, query } = connections;
  const peers = new Map(told.map((peer) => [peerKey(peer), peer]));
  const changed = [...peers].filter(([key, peer]) => !before?.has(key) || before.get(key)?.ready !== peer.ready);
  if (changed.length === 0 && before?.size === peers.size) return connections;

  // A peer that turns NotReady may have lost its IMEX, so what was said of it before no longer counts.
  const stillCounts = (key: string): boolean => peers.has(key) && !(before?.get(key)?.ready && !peers.get(key)?.ready);
  const kept = [...connections.links].filter(([key]) => peers.has(key));
  const links = new Map(kept.map(([key, link]) => [key, stillCounts(key) ? link : unconfirmed(link)]));
  // A query in flight goes on, or a peer that flaps would keep a slow IMEX from ever answering.
  const going = query.kind === 'due' ? query : { ...query, about: new Set([...query.about].filter(stillCounts)) };
  const next = { ...connections, peers, links, query: going };
  if (before && changed.every(([key]) => isUp(links.get(key)))) return next;
  return dueBy(whileForming(next, now), now + (signalIsDue ? MATRIX_RETRY.longestMs : FIRST_GAP_MS));
}

/** Links go down and up for a while after a peer has come, and after a SIGUSR1, which restarts the outgoing ones. */
export function whileForming(connections: Connections, now: number): Connections {
  return { ...connections, formingUntil: now + LINK_PATIENCE_MS.forming, retries: 0 };
}

/** Brings the next query forward, though never to less than `MATRIX_GAP_MS` after the last. */
export function dueBy(connections: Connections, time: number): Connections {
  const { query, askedAt } = connections;
  if (query.kind !== 'due') return connections;
  return { ...connections, query: { kind: 'due', at: Math.min(query.at, Math.max(time, askedAt + MATRIX_GAP_MS)) } };
}

/** `position` is this node's line in the nodes file. */
export function withMatrixQuery(connections: Connections, id: number, position: number, now: number): Connections {
  const about = new Set(connections.peers?.keys());
  return { ...connections, askedAt: now, query: { kind: 'in-flight', id, position, about } };
}

export function afterMatrix(connections: Connections, id: number, answer: MatrixAnswer, now: number): Connections {
  const { query } = connections;
  if (query.kind !== 'in-flight' || query.id !== id) return connections;
  const ownRow = 'matrix' in answer ? rowAt(answer.matrix, query.position) : undefined;
  if ('why' in answer || !ownRow) {
    const unknown = 'why' in answer ? answer.why : NO_OWN_ROW;
    return withNextQuery({ ...connections, links: allUnconfirmed(connections.links), unknown }, now);
  }
  const links = new Map(connections.links);
  const rows = peerRows(answer.matrix, connections.peers);
  const patienceMs = now < connections.formingUntil ? LINK_PATIENCE_MS.forming : LINK_PATIENCE_MS.formed;
  const direction = (word: string | null, before: Direction | undefined): Direction | undefined =>
    word === null ? undefined : directionOf(word, before?.word === CONNECTED ? undefined : before, patienceMs, now);
  for (const [key, peer] of connections.peers ?? []) {
    if (!query.about.has(key)) continue;
    const latest = wordsAbout(peer, ownRow, rows);
    const before = links.get(key);
    const outbound = direction(latest.outbound, before?.outbound);
    links.set(key, { outbound, inbound: direction(latest.inbound, before?.inbound), latest });
  }
  const version = ownRow.version ?? connections.version;
  return withNextQuery({ ...connections, links, version, unknown: undefined }, now);
}

const NO_OWN_ROW =
  "nvidia-imex-ctl -N could not reach this node's IMEX (its row is UNAVAILABLE or missing), so it says nothing of the peers";

/** The rows of the peers that the command has reached, by their index. */
function peerRows(matrix: Matrix, peers: Peers | undefined): Map<number, MatrixRow> {
  const rows = new Map<number, MatrixRow>();
  for (const { index, position } of peers?.values() ?? []) {
    const row = rowAt(matrix, position);
    if (row) rows.set(index, row);
  }
  return rows;
}

function wordsAbout({ index, position }: PlacedMember, ownRow: MatrixRow, rows: Map<number, MatrixRow>): LinkWords {
  const hasLost = ({ connections }: MatrixRow): boolean => (connections[position] ?? CONNECTED) !== CONNECTED;
  return {
    outbound: ownRow.connections[position] ?? null,
    inbound: rows.get(index)?.connections[ownRow.position] ?? null,
    lostBy: [...rows].filter(([, row]) => hasLost(row)).map(([other]) => other),
  };
}

/** `broken` is the same direction in the last answer, unless it was connected then. */
function directionOf(word: string, broken: Direction | undefined, patienceMs: number, now: number): Direction {
  if (word === CONNECTED || isGivenUp(word)) return { word, patientUntil: now, isShown: true };
  const patientUntil = broken?.patientUntil ?? now + patienceMs;
  return { word, patientUntil, isShown: now >= patientUntil };
}

function withNextQuery(connections: Connections, now: number): Connections {
  const { peers, links, unknown, formingUntil } = connections;
  const keys = [...(peers?.keys() ?? [])];
  if (!unknown && keys.every((key) => isUp(links.get(key)))) {
    return {
      ...connections,
      retries: 0,
      query: { kind: 'due', at: keys.length > 0 ? now + MATRIX_PERIOD_MS : Infinity },
    };
  }
  const retries = connections.retries + 1;
  const longestMs = now < formingUntil ? MATRIX_RETRY.formingMs : MATRIX_RETRY.longestMs;
  const at = now + backoff(retries, { firstMs: MATRIX_RETRY.firstMs, longestMs });
  return { ...connections, retries, query: { kind: 'due', at } };
}
