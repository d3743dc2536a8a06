export const REASONS = [
  'Joining',
  'WaitingForSlot',
  'WaitingForPeers',
  'WaitingForMesh',
  'IMEXStarting',
  'IMEXNotReady',
  'IMEXStopped',
  'IMEXUnresponsive',
  'IMEXExited',
  'FilesUnwritable',
  'ShuttingDown',
  'NoClique',
  'IMEXReady',
] as const;

/** Why a node is Ready or not. The same word is in the log, the metrics, the Events and the output of `check`. */
export type Reason = (typeof REASONS)[number];

export interface Health {
  reason: Reason;
  /** It changes only when the facts do, because a change is logged and published. */
  message: string;
  /** What the entry says. */
  ready: boolean;
  /** What the entry would say without the gate. */
  imexReady: boolean;
  /** What the probes say. It can be true while `ready` is false, because failing probes get IMEX killed. */
  serving: boolean;
}
