import { CONNECTED } from '../../imex/core/matrix.ts';
import { KIB, parseJsonOrUndefined } from '../../text/limits.ts';
import { shortened } from '../../text/printable.ts';
import type { NodeView, PeerView } from '../../supervisor/core/node-view.ts';

export const INDEX_ANNOTATION = 'compute-domain-daemon/index';
export const REPLACED_ANNOTATION = 'compute-domain-daemon/replaced';
export const REPORT_ANNOTATION = 'compute-domain-daemon/report';

/** Kubernetes allows 256 KiB for all of a pod's annotations. A report takes about 100 bytes for each peer. */
const REPORT_LIMITS = { maxLength: 256 * KIB, maxDepth: 8, maxValues: 20_000 };
const MAX_TEXT_LENGTH = 2000;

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
  /** How often the kubelet had restarted the container. Releases up to 0.2.0 write none of the fields from here on. */
  containerRestarts?: number;
  /** Whether the node's entry has been Ready with this IMEX. */
  released?: boolean;
  /** Why the gate keeps the entry NotReady. It names no peers while the clique is merely forming. */
  hold?: { peers: string[]; culprit: string | null; message: string };
  /** Why the node was released although IMEX had not shown all its links. */
  unproved?: string;
}

/** Anyone who may patch pods can write the annotation, so whatever has the wrong shape is left out. */
export function parsePodReport(annotation: string | undefined): PodReport | undefined {
  const value = parseJsonOrUndefined(annotation, REPORT_LIMITS) as
    Partial<Record<keyof PodReport, unknown>> | null | undefined;
  if (typeof value?.reason !== 'string') return undefined;
  return {
    reason: shortened(value.reason, MAX_TEXT_LENGTH),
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
    imexRestarts: count(value.imexRestarts),
    containerRestarts: count(value.containerRestarts),
    history: records(value.history, 'at', 'reason')?.map(({ at, reason, message }) => ({
      at,
      reason,
      message: text(message) ?? '',
    })),
    connected: records(value.connected, 'node', 'address')?.map(({ node, address }) => ({ node, address })),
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
  return typeof value === 'string' ? shortened(value, MAX_TEXT_LENGTH) : undefined;
}

function count(value: unknown): number | undefined {
  return Number.isSafeInteger(value) && Number(value) >= 0 ? Number(value) : undefined;
}

/** The items of a list that have text under each of the keys. */
function records<Key extends string>(
  list: unknown,
  ...keys: Key[]
): (Record<Key, string> & Record<string, unknown>)[] | undefined {
  return Array.isArray(list)
    ? list.filter((item) => keys.every((key) => typeof item?.[key] === 'string' && item[key].length <= MAX_TEXT_LENGTH))
    : undefined;
}

export function reportOf(view: NodeView, more: Pick<PodReport, 'released' | 'containerRestarts'>): PodReport {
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
      .filter(({ connection }) => connection === CONNECTED)
      .map(({ node, address }) => ({ node, address })),
    connectionsUnknown: view.connectionsUnknown ?? undefined,
    ...more,
    hold: view.hold ?? undefined,
    unproved: view.unproved ?? undefined,
  };
}

/** The start of the IMEX that the report calls connected to somebody. */
export function vouchesFor(report: PodReport | undefined): string | undefined {
  return report?.connected?.length ? (report.imexStartedAt ?? '') : undefined;
}

/** The peers that the stored report calls connected, and IMEX no longer does. */
export function wronglyConnected(stored: PodReport | undefined, { peers }: NodeView): PeerView[] {
  return peers.filter((peer) => peer.connection !== CONNECTED && storedWord(stored, peer) === CONNECTED);
}

/**
 * Whether somebody may be waiting for what the stored report lacks: a broken link, a change at the gate, or IMEX's word
 * on all links. The last is no news while more members are on their way, because it would be outdated at once.
 */
export function hasNews(stored: PodReport | undefined, report: PodReport, view: NodeView, forming: boolean): boolean {
  if ((stored?.containerRestarts ?? report.containerRestarts) !== report.containerRestarts) return true;
  // The entry of a daemon whose IMEX is not ready says so already.
  if (!view.imexReady) return false;
  if (stored?.hold?.message !== report.hold?.message) return true;
  const changed = view.peers.filter((peer) => storedWord(stored, peer) !== peer.connection);
  if (changed.some(({ connection }) => isBroken(connection)) || stored?.unproved !== report.unproved) return true;
  return changed.length > 0 && !forming && view.peers.every(({ connection }) => connection !== null);
}

function storedWord(stored: PodReport | undefined, peer: PeerView): string | null {
  const isPeer = ({ node, address }: { node: string; address?: string }): boolean =>
    node === peer.node && address === peer.address;
  const vouches = stored?.reason === 'IMEXReady' || stored?.reason === 'WaitingForMesh';
  return vouches && stored.connected?.some(isPeer) ? CONNECTED : (stored?.unconnected.find(isPeer)?.status ?? null);
}

function isBroken(connection: string | null): connection is string {
  return connection !== null && connection !== CONNECTED;
}
