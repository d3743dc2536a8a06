import type { PeerChange } from '../supervision/signals.ts';

export type SignalReason = PeerChange | 'certificates';
export type SkipReason = 'removal' | 'readiness' | 'fresh_process' | 'merged';
export type RestartReason = 'exited' | 'identity' | 'unresponsive';

/** Something that happened and is counted. */
export type Measurement =
  | { kind: 'signal-sent'; reason: SignalReason }
  | { kind: 'signal-skipped'; reason: SkipReason }
  | { kind: 'restart'; reason: RestartReason }
  | { kind: 'query'; seconds: number }
  /** `code` is 0 when no answer came. */
  | { kind: 'api-request'; verb: string; code: number }
  | { kind: 'dead-member'; action: 'marked' | 'removed' };

export type Measure = (measurement: Measurement) => void;
