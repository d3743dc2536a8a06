import type { NodeView, PeerView } from '../../supervisor/core/node-view.ts';

export const INDEX_ANNOTATION = 'compute-domain-daemon/index';
export const REPLACED_ANNOTATION = 'compute-domain-daemon/replaced';
export const REPORT_ANNOTATION = 'compute-domain-daemon/report';

/**
 * What a daemon tells `status` through its pod's annotation, because an entry cannot hold it.
 * Times are RFC 3339, by the node's clock. The first release writes none of the fields from `version` on.
 */
export interface PodReport {
  /** A `Reason`, or one that a later release has added. */
  reason: string;
  message: string;
  /** When the reason last changed. */
  since: string;
  imexVersion?: string;
  /** Peers to which this node's IMEX has no connection, with IMEX's word for the connection. */
  unconnected: { node: string; status: string; address?: string }[];
  /** The daemon's own. */
  version?: string;
  /** The start of the IMEX that `connected` and `unconnected` speak of. */
  imexStartedAt?: string;
  imexRestarts?: number;
  /** The last few changes, oldest first. */
  history?: { at: string; reason: string; message: string }[];
  /** Peers that this IMEX calls CONNECTED, each at the address that it was asked about. */
  connected?: { node: string; address: string }[];
  /** Why there is no fresh evidence about connections. */
  connectionsUnknown?: string;
  /** Whether the node's entry has been Ready with this IMEX. Releases up to 0.2.0 write none of the next three. */
  released?: boolean;
  /** Why the gate keeps the entry NotReady. It names no peers while the clique is merely forming. */
  hold?: { peers: string[]; culprit: string | null; message: string };
  /** Why the node was released although IMEX had not shown all its links. */
  unproved?: string;
}

/** Anyone who may patch pods can write the annotation, so whatever has the wrong shape is left out. */
export function parsePodReport(annotation: string | undefined): PodReport | undefined {
  let value: Partial<Record<keyof PodReport, unknown>> | null;
  try {
    value = JSON.parse(annotation ?? '');
  } catch {
    return undefined;
  }
  if (typeof value?.reason !== 'string') return undefined;
  const { imexRestarts } = value;
  return {
    reason: value.reason,
    message: text(value.message) ?? '',
    since: text(value.since) ?? '',
    imexVersion: text(value.imexVersion),
    unconnected: (records(value.unconnected, 'node', 'status') ?? []).map(({ node, status, address }) => ({
      node,
      status,
      address: text(address),
    })),
    version: text(value.version),
    imexStartedAt: text(value.imexStartedAt),
    imexRestarts: Number.isSafeInteger(imexRestarts) && Number(imexRestarts) >= 0 ? Number(imexRestarts) : undefined,
    history: records(value.history, 'at', 'reason')?.map(({ at, reason, message }) => ({
      at,
      reason,
      message: text(message) ?? '',
    })),
    connected: records(value.connected, 'node', 'address'),
    connectionsUnknown: text(value.connectionsUnknown),
    released: typeof value.released === 'boolean' ? value.released : undefined,
    hold: readHold(value.hold),
    unproved: text(value.unproved),
  };
}

function readHold(value: unknown): PodReport['hold'] {
  const [hold] = records([value], 'message') ?? [];
  if (!hold) return undefined;
  const peers = Array.isArray(hold['peers']) ? hold['peers'].flatMap((peer) => text(peer) ?? []) : [];
  return { peers, culprit: text(hold['culprit']) ?? null, message: hold.message };
}

function text(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

/** The items of a list that have text under each of the keys. */
function records<Key extends string>(
  list: unknown,
  ...keys: Key[]
): (Record<Key, string> & Record<string, unknown>)[] | undefined {
  return Array.isArray(list) ? list.filter((item) => keys.every((key) => typeof item?.[key] === 'string')) : undefined;
}

export function reportOf(view: NodeView): PodReport {
  const { reason, message, since, child, peers, version, imexRestarts, history } = view;
  return {
    reason,
    message,
    since,
    imexVersion: child?.version ?? undefined,
    unconnected: peers.flatMap(({ node, address, connection }) =>
      isBroken(connection) ? [{ node, status: connection, address }] : [],
    ),
    version,
    imexStartedAt: child?.startedAt,
    imexRestarts,
    history,
    connected: peers
      .filter(({ connection }) => connection === 'CONNECTED')
      .map(({ node, address }) => ({ node, address })),
    connectionsUnknown: view.connectionsUnknown ?? undefined,
  };
}

/** The start of the IMEX that the report calls connected to somebody. */
export function vouchesFor(report: PodReport | undefined): string | undefined {
  return report?.connected?.length ? (report.imexStartedAt ?? '') : undefined;
}

/**
 * Whether a job's gate is waiting for what the stored report lacks: a link that has broken or is no longer certain,
 * or IMEX's word on all links. While more members are on their way, that would be outdated at once.
 */
export function hasNews(stored: PodReport | undefined, { peers, ready }: NodeView, forming: boolean): boolean {
  const storedWord = (peer: PeerView): string | null => {
    const isPeer = ({ node, address }: { node: string; address?: string }): boolean =>
      node === peer.node && address === peer.address;
    const vouched = stored?.reason === 'IMEXReady' && stored.connected?.some(isPeer);
    return vouched ? 'CONNECTED' : (stored?.unconnected.find(isPeer)?.status ?? null);
  };
  // The entry of a daemon that is not ready says so already.
  const changed = ready ? peers.filter((peer) => storedWord(peer) !== peer.connection) : [];
  if (changed.some((peer) => isBroken(peer.connection) || storedWord(peer) === 'CONNECTED')) return true;
  return changed.length > 0 && !forming && peers.every(({ connection }) => connection !== null);
}

function isBroken(connection: string | null): connection is string {
  return connection !== null && connection !== 'CONNECTED';
}
