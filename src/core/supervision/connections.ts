import type { Layout, PlacedMember } from '../model/layout.ts';
import { quoted } from '../../text/printable.ts';

const UNKNOWN = 'UNKNOWN';

export interface Connections {
  version: string | undefined;
  /** By `peerKey`. `UNKNOWN` where IMEX gave no word. */
  states: ReadonlyMap<string, string>;
}

/** A connection's state holds for one address at one position, and not for whoever comes there next. */
export function peerKey({ position, address }: PlacedMember): string {
  return `${position} ${address}`;
}

export function describeConnection({ node, address }: { node: string; address: string }, state: string): string {
  return `IMEX's connection to ${quoted(node)} at ${address} is ${state}`;
}

/** A new peer may get its own SIGUSR1 only when its five-second window ends. */
const NEW_PEER_PATIENCE_MS = 10_000;

/** Leaves out what is no news: `UNKNOWN`, and a fresh `NEVER_CONNECTED`, which most are while a clique forms. */
export class ConnectionSieve {
  #foundAt = new Map<string, number>();

  sift(states: Connections['states'], now: number): Connections['states'] {
    const waiting = [...states].filter(([, state]) => state === 'NEVER_CONNECTED');
    this.#foundAt = new Map(waiting.map(([key]) => [key, this.#foundAt.get(key) ?? now]));
    const isFresh = (key: string): boolean => now - (this.#foundAt.get(key) ?? -Infinity) < NEW_PEER_PATIENCE_MS;
    return new Map([...states].filter(([key, state]) => state !== UNKNOWN && !isFresh(key)));
  }
}

interface Row {
  version?: unknown;
  connections?: Record<string, { status?: unknown } | null> | null;
}

/**
 * Reads the output of `nvidia-imex-ctl -N -j`. Empty slots make the domain look degraded, so only the own row
 * counts, and in it only the filled slots. Undefined if the output has no such row.
 */
export function readConnections(output: string, { self, peers }: Layout): Connections | undefined {
  let row: Row | undefined;
  try {
    row = JSON.parse(output.slice(output.indexOf('{'), output.lastIndexOf('}') + 1)).nodes[self.position];
  } catch {
    return undefined;
  }
  if (!row?.connections || typeof row.connections !== 'object') return undefined;
  const { version, connections } = row;
  const word = (value: unknown): string | undefined =>
    typeof value === 'string' && /^[\w.+-]{1,40}$/.test(value) ? value : undefined;
  const states = peers.map((peer) => [peerKey(peer), word(connections[peer.position]?.status) ?? UNKNOWN] as const);
  return { version: word(version), states: new Map(states) };
}
