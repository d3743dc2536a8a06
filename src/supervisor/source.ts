import type { ImexConfig } from '../imex/core/config.ts';
import type { Layout, Placement } from '../imex/core/layout.ts';
import type { Measure } from './core/measurement.ts';
import type { Hold, NodeView, PeersFileState } from './core/node-view.ts';
import type { Settings } from '../settings/settings.ts';
import type { Log } from '../text/log.ts';

/** Asks for a turn, and returns at once. With `restMs`, the turn may wait until that long after the last one. */
export type Wake = (restMs?: number) => void;

export interface Observation {
  placement: Placement;
  /** Daemons of this clique that have no entry yet and may be expected soon. Without it, no signal is delayed. */
  arriving?: number;
  /** On the wall clock. */
  lastApiContact?: number;
  peersFile?: PeersFileState;
  /** It counts only while IMEX is ready, so it may be given from the start. */
  hold?: Hold;
  /** These three go into the view as they are. */
  unproved?: string;
  unpublished?: string;
  pending?: string;
}

/**
 * Where the members come from, and where the node's view goes: a cluster, or a plain host's peers file and systemd.
 * Each turn calls `observe` and then `publish`. A constructor writes nothing.
 */
export interface MemberSource {
  readonly node: string;
  readonly domain: NodeView['domain'];
  start(wake: Wake): void;
  observe(now: number): Observation;
  /** Starts the writes that the view calls for, and does not wait for them. Returns when it needs the next turn. */
  publish(view: NodeView, now: number): number;
  /** Reads the members afresh. */
  reload(): void;
  /** Takes this node out while the loop goes on turning. It never rejects, and it ends in time for shutdown. */
  leave(): Promise<void>;
  /** Called at shutdown, once IMEX has ended. */
  cleanUp?(): void;
}

export interface SourceContext {
  settings: Settings;
  config: ImexConfig;
  log: Log;
  measure: Measure;
  /** The layout of an IMEX that this supervisor has taken over, unless its record is lost or out of date. */
  adopted?: Layout;
  /** Of an IMEX that has been taken over, with or without a record: its index, and the lines of its nodes file. */
  runningIndex?: number;
  runningNodes?: readonly string[];
  /** By the record, the gate was holding this node with that IMEX. */
  wasHeld?: boolean;
}
