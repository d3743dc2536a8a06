import type { NodeView, PeersFileState } from './node-view.ts';

/** What `check --wait` needs to know beyond the state file. */
export interface WaitRecord extends Pick<NodeView, 'ready' | 'reason' | 'message' | 'signalPending'> {
  /** Null in a pod. */
  peersFile: PeersFileState | null;
  configDir: string;
  imexPid: number | null;
  self: { index: number; address: string } | null;
  peers: { index: number; node: string; address: string }[];
}

export function waitRecordOf(view: NodeView, configDir: string, peersFile: PeersFileState | null): WaitRecord {
  const { ready, reason, message, signalPending, index, address } = view;
  return {
    ready,
    reason,
    message,
    signalPending,
    peersFile,
    configDir,
    imexPid: view.child?.pid ?? null,
    self: index === null || address === null ? null : { index, address },
    peers: view.peers.map((peer) => ({ index: peer.index, node: peer.node, address: peer.address })),
  };
}
