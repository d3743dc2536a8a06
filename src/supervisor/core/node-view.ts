import type { Matrix } from '../../imex/core/matrix.ts';
import type { SignalReason } from './measurement.ts';
import type { Reason } from './health.ts';

/** What one answer of `nvidia-imex-ctl -N` says about a peer. A word is null where the answer has none. */
export interface LinkWords {
  /** Our row's word about the peer. */
  outbound: string | null;
  /** The peer's row's word about us. Null if the command did not reach the peer. */
  inbound: string | null;
  /** The indices of the other peers whose rows have a word for this one, and not `CONNECTED`. */
  lostBy: number[];
}

/** Why the gate keeps this node NotReady although its IMEX is ready. */
export interface Hold {
  /** The nodes that it waits for. */
  peers: string[];
  culprit: string | null;
  message: string;
}

export interface PeerView {
  index: number;
  /** Its line in the nodes file, from 0, by which IMEX numbers it. */
  position: number;
  node: string;
  address: string;
  /** The peer's entry; `Unknown` with a peers file. */
  status: 'Ready' | 'NotReady' | 'Unknown';
  /**
   * IMEX's word for the connection to it, such as `CONNECTED`. Null unless this IMEX has said it of this address, and
   * while a link that is down may still be on its way up.
   */
  connection: string | null;
  /** The same for the peer's connection to us. */
  inbound: string | null;
  /** The last answer as it was given. Null until a query has answered that began after IMEX was told this address. */
  latest: LinkWords | null;
}

export interface PeersFileState {
  path: string;
  /** Of the content that the supervisor has last decided on; null before the first. */
  digest: string | null;
  /** Why that content is not in force, or not all of it. */
  lag: string | null;
}

/** The node as its daemon sees it: the body of `/status`, and the input of every report. Times are RFC 3339. */
export interface NodeView {
  version: string;
  node: string;
  /** Null with a peers file. */
  domain: { uid: string; name: string; namespace: string; clique: string } | null;
  index: number | null;
  position: number | null;
  address: string | null;
  ready: boolean;
  /** Ready but for the gate. */
  imexReady: boolean;
  /** Whether `check` and `/readyz` pass. */
  serving: boolean;
  reason: Reason;
  message: string;
  since: string;
  /** Set while the reason is `WaitingForMesh`. */
  hold: Hold | null;
  /** Why the gate released this node without proof of its links. */
  unproved: string | null;
  /** Why the cluster holds a report of this node that is false or cannot be renewed. It fails `check --published`. */
  unpublished: string | null;
  /** A change that would end IMEX, and waits for a reload. */
  pending: string | null;
  /** From the start of the process to the first Ready. */
  secondsToReady: number | null;
  child: { pid: number; startedAt: string; state: string | null; version: string | null } | null;
  /** Something that is not our child listens on the command port. */
  foreignImex: boolean;
  peers: PeerView[];
  /** Why IMEX has said nothing fresh of its connections. Null while links are merely on their way up. */
  connectionsUnknown: string | null;
  /** These outlast a supervisor, but not RUNTIME_DIR. The history has the last changes of the reason, oldest first. */
  imexRestarts: number;
  supervisorRestarts: number;
  history: { at: string; reason: Reason; message: string }[];
  droppedLogLines: number;
  lastSignal: { at: string; reason: SignalReason } | null;
  /** A signal is due, and waits for IMEX's window or for its first answer. */
  signalPending: boolean;
  lastApiContact: string | null;
  /** Null in a pod. */
  peersFile: PeersFileState | null;
  configDir: string;
  hostsFile: string;
}

/** The body of `/matrix` on the socket. Exactly one of `matrix` and `matrixError` is null. */
export interface FreshMatrix {
  /** It has taken in this answer. */
  view: NodeView;
  matrix: Matrix | null;
  matrixError: string | null;
}
