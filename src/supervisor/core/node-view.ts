import type { SignalReason } from './measurement.ts';
import type { Reason } from './health.ts';

export interface PeerView {
  index: number;
  /** Its line in the nodes file, from 0, by which IMEX numbers it. */
  position: number;
  node: string;
  address: string;
  /** The peer's entry; `Unknown` with a peers file. */
  status: 'Ready' | 'NotReady' | 'Unknown';
  /** IMEX's word for the connection to it, such as `CONNECTED`; null unless this IMEX has said it of this address. */
  connection: string | null;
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
  /** Whether `check` and `/readyz` pass. */
  serving: boolean;
  reason: Reason;
  message: string;
  since: string;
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
