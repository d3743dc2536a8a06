import type { NodeView, PeerView } from '../../supervisor/core/node-view.ts';
import type { PodReport } from './pod-report.ts';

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
