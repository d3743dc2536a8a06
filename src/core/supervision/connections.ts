// What IMEX says of its connections to the peers, and when to ask. Readiness never depends on it.
import { quoted } from '../../text/printable.ts';
import type { Layout, PlacedMember } from '../model/layout.ts';
import { backoff, CONNECTIONS_PERIOD_MS, NEW_PEER_PATIENCE_MS } from '../timing.ts';

/** Time for IMEX to connect after a start or a signal. */
const FIRST_GAP_MS = 2000;
const RETRY = { firstMs: 4000, longestMs: CONNECTIONS_PERIOD_MS };
/** One slow answer should not make a broken connection look mended, but an old answer must not stand for ever. */
const FAILURES_BEFORE_UNKNOWN = 2;

/** This node's row of IMEX's matrix. */
export interface OwnRow {
  version: string | undefined;
  /** IMEX's word for each connection, by the line of the nodes file. */
  words: ReadonlyMap<number, string>;
}

export type RowAnswer = OwnRow | { why: string };

export interface Connections {
  version: string | undefined;
  /** By `peerKey`. A word is no news before `countsAt`. */
  links: ReadonlyMap<string, { word: string; countsAt: number }>;
  /** Why nothing is known, after failures. */
  unknown: string | undefined;
  failures: number;
  retries: number;
  /** The peers that the schedule was made for. Undefined while IMEX cannot be asked. */
  subject: string | undefined;
  query:
    | { kind: 'due'; at: number; lastEndedAt: number }
    | { kind: 'in-flight'; id: number; layout: Layout; subject: string | undefined };
}

export const NO_CONNECTIONS: Connections = {
  version: undefined,
  links: new Map(),
  unknown: undefined,
  failures: 0,
  retries: 0,
  subject: undefined,
  query: { kind: 'due', at: Infinity, lastEndedAt: -Infinity },
};

/** A connection's state holds for one address at one position, and not for whoever comes there next. */
function peerKey({ position, address }: PlacedMember): string {
  return `${position} ${address}`;
}

export function connectionTo(peer: PlacedMember, { links }: Connections, now: number): string | null {
  const link = links.get(peerKey(peer));
  return link && link.countsAt <= now ? link.word : null;
}

export function describeConnection({ node, address }: { node: string; address: string }, state: string): string {
  return `IMEX's connection to ${quoted(node)} at ${address} is ${state}`;
}

/** Plans a query when the peers have changed. `layout` is undefined while IMEX has yet to answer or to be told. */
export function following(connections: Connections, layout: Layout | undefined, now: number): Connections {
  // A peer that changes its readiness has often lost or regained its connection too.
  const subject = layout?.peers.map((peer) => `${peerKey(peer)} ${peer.ready}`).join();
  if (subject === connections.subject) return connections;
  const { query } = connections;
  const next = { ...connections, subject, retries: 0 };
  // A query in flight goes on, or a peer that flaps would keep a slow IMEX from ever answering.
  if (layout && query.kind === 'in-flight') return next;
  const lastEndedAt = query.kind === 'due' ? query.lastEndedAt : -Infinity;
  const at = layout ? Math.max(now + FIRST_GAP_MS, lastEndedAt + RETRY.firstMs) : Infinity;
  return { ...next, query: { kind: 'due', at, lastEndedAt } };
}

export function afterRow(connections: Connections, id: number, answer: RowAnswer, now: number): Connections {
  const { query } = connections;
  if (query.kind !== 'in-flight' || query.id !== id) return connections;
  const { peers } = query.layout;
  const next = 'why' in answer ? unanswered(connections, answer.why) : answered(connections, peers, answer, now);
  const whole = next.failures === 0 && peers.every((peer) => connectionTo(peer, next, now) === 'CONNECTED');
  const retries = whole && query.subject === next.subject ? 0 : next.retries + 1;
  const at = now + (backoff(retries, RETRY) || CONNECTIONS_PERIOD_MS);
  return { ...next, retries, query: { kind: 'due', at, lastEndedAt: now } };
}

function answered(connections: Connections, peers: Layout['peers'], row: OwnRow, now: number): Connections {
  const links = new Map<string, { word: string; countsAt: number }>();
  for (const peer of peers) {
    const word = row.words.get(peer.position);
    const before = connections.links.get(peerKey(peer));
    const countsAt = word === 'NEVER_CONNECTED' ? now + NEW_PEER_PATIENCE_MS : now;
    if (word) links.set(peerKey(peer), before?.word === word ? before : { word, countsAt });
  }
  return { ...connections, links, version: row.version ?? connections.version, failures: 0, unknown: undefined };
}

function unanswered(connections: Connections, why: string): Connections {
  const failures = connections.failures + 1;
  if (failures < FAILURES_BEFORE_UNKNOWN) return { ...connections, failures };
  return { ...connections, failures, links: new Map(), unknown: connections.unknown ?? why };
}

/**
 * Reads the output of `nvidia-imex-ctl -N -j`. Empty slots make the domain look degraded, so only the own row
 * counts. Undefined if the output has no such row.
 */
export function readOwnRow(output: string, position: number): OwnRow | undefined {
  let row: { version?: unknown; connections?: Record<string, { status?: unknown } | null> | null } | undefined;
  try {
    row = JSON.parse(output.slice(output.indexOf('{'), output.lastIndexOf('}') + 1)).nodes[position];
  } catch {
    return undefined;
  }
  if (!row?.connections || typeof row.connections !== 'object') return undefined;
  const isWord = (value: unknown): value is string => typeof value === 'string' && /^[\w.+-]{1,40}$/.test(value);
  const words = new Map<number, string>();
  for (const [line, link] of Object.entries(row.connections))
    if (isWord(link?.status)) words.set(Number(line), link.status);
  return { version: isWord(row.version) ? row.version : undefined, words };
}
