import type { MatrixAnswer, StateAnswer } from '../../imex/core/answers.ts';
import { sameLayout, type AddressMap, type Layout, type Placement } from '../../imex/core/layout.ts';
import { backoff } from '../../timing.ts';
import {
  afterPause,
  afterQuery,
  afterRunState,
  answerOf,
  NO_LAYOUT,
  sameStart,
  started,
  type Child,
  type Running,
} from './child.ts';
import { afterMatrix, dueBy, whileSilent, withPeers, type Connections } from './connections.ts';
import { afterAddresses } from './signals.ts';

const CRASH_BACKOFF = { firstMs: 1000, longestMs: 30_000 };
const BACKOFF_RESET_MS = 60_000;
const FILES_RETRY_MS = 1000;

/** All that the loop knows. Times are milliseconds on a monotonic clock. */
export interface Supervision {
  placement: Placement;
  /** What IMEX should run with. It outlasts a pending placement. */
  layout: Layout | undefined;
  /** Daemons of the clique that are expected to join soon, where that can be known. */
  arriving: number | undefined;
  files: {
    /** The layout that was last written, or that we last tried to write. */
    layout: Layout | undefined;
    checkedAt: number;
    /** When the files must be looked at again, though the layout is the same. */
    dueAt: number | undefined;
    error: string | undefined;
    /** We have run out of descriptors or memory, which says nothing about the files. */
    shortage?: boolean;
  };
  child: Child;
  /** Something else held the command port at the last check, and the child has not been seen to own it since. */
  foreign: boolean;
  queries: number;
  crashes: number;
  /** How the last child ended, until one is ready again. */
  lastExit: string | undefined;
  shuttingDown: boolean;
}

export type ChildEvent =
  | { kind: 'placement'; placement: Placement; arriving?: number }
  /** Whether an IMEX that was adopted with no record has the place that `layout` gives it, and which of its addresses. */
  | { kind: 'files-compared'; layout: Layout; same: boolean; known?: AddressMap }
  | { kind: 'files-written'; layout: Layout; error: string | undefined; shortage?: boolean }
  | { kind: 'files-touched' }
  /** The supervisor itself has not run for a while. */
  | { kind: 'paused' }
  | { kind: 'certificates-changed' }
  | { kind: 'port-checked'; foreign: boolean }
  | { kind: 'spawned'; pid: number }
  /** Also the outcome of a spawn that failed. */
  | { kind: 'exited'; how: string }
  | { kind: 'run-state'; stopped: boolean }
  | { kind: 'query-ended'; id: number; result: StateAnswer }
  | { kind: 'connections-read'; id: number; answer: MatrixAnswer }
  /** A command waits for a fresh matrix. */
  | { kind: 'matrix-wanted' }
  | { kind: 'shutdown' };

export const INITIAL: Supervision = {
  placement: { kind: 'pending', reason: 'Joining', message: 'the supervisor is starting' },
  layout: undefined,
  arriving: undefined,
  files: { layout: undefined, checkedAt: -Infinity, dueAt: undefined, error: undefined },
  child: { phase: 'absent', startAt: -Infinity },
  foreign: false,
  queries: 0,
  crashes: 0,
  lastExit: undefined,
  shuttingDown: false,
};

export function afterEvent(state: Supervision, event: ChildEvent, now: number): Supervision {
  const next = takeIn(state, event, now);
  return whileRunning(next, (child) => ({ connections: connectionsOf(child, next, now) }));
}

/** What IMEX says of a peer counts only after the signal for that peer's address, and after an answer since. */
function connectionsOf(child: Running, { files, layout }: Supervision, now: number): Connections {
  const { connections, signals } = child;
  if (!layout || !answerOf(child)) return whileSilent(connections);
  if (layout !== files.layout || 'afterQuery' in signals.window) return connections;
  const told = layout.peers.filter(({ position }) => !signals.untold.has(layout.nodes[position] ?? ''));
  return withPeers(connections, told, signals.untold.size > 0, now);
}

function takeIn(state: Supervision, event: ChildEvent, now: number): Supervision {
  switch (event.kind) {
    case 'placement':
      return {
        ...state,
        placement: event.placement,
        arriving: event.arriving,
        layout: wantedLayout(state.layout, event.placement),
      };
    case 'files-compared': {
      const { layout, same, known = new Map() } = event;
      const files = { ...state.files, layout: { ...layout, hosts: known } };
      return whileRunning({ ...state, files }, () => ({ startedWith: same ? layout : NO_LAYOUT }));
    }
    case 'files-written': {
      const { layout, error, shortage } = event;
      const files = { layout, error, shortage, checkedAt: now, dueAt: error ? now + FILES_RETRY_MS : undefined };
      return whileRunning({ ...state, files }, ({ signals }) => ({
        signals: afterAddresses(signals, state.files.layout, layout, now),
      }));
    }
    case 'files-touched':
      return { ...state, files: { ...state.files, dueAt: now } };
    case 'paused':
      return whileRunning(state, (child) => afterPause(child, now));
    case 'certificates-changed':
      return whileRunning(state, ({ signals }) => ({ signals: { ...signals, newCertificates: true } }));
    case 'port-checked':
      return { ...state, foreign: event.foreign, child: { phase: 'prepared', at: now } };
    case 'spawned':
      return { ...state, child: started(event.pid, state.layout, now) };
    case 'exited':
      return afterExit(state, event.how, now);
    case 'run-state':
      return whileRunning(state, (child) => afterRunState(child, event.stopped, now));
    case 'query-ended':
      return afterResult(state, event.id, event.result, now);
    case 'connections-read':
      return whileRunning(state, ({ connections }) => ({
        connections: afterMatrix(connections, event.id, event.answer, now),
      }));
    case 'matrix-wanted':
      return whileRunning(state, ({ connections }) => ({
        connections: connections.peers ? dueBy(connections, now) : connections,
      }));
    case 'shutdown':
      return { ...state, shuttingDown: true };
  }
}

function whileRunning(state: Supervision, change: (child: Running) => Partial<Running>): Supervision {
  return state.child.phase === 'running' ? { ...state, child: { ...state.child, ...change(state.child) } } : state;
}

function wantedLayout(current: Layout | undefined, placement: Placement): Layout | undefined {
  switch (placement.kind) {
    case 'placed':
      return sameLayout(current, placement.layout) && sameStart(current, placement.layout) ? current : placement.layout;
    case 'pending':
      return current;
    case 'unplaced':
      return undefined;
  }
}

function afterExit(state: Supervision, how: string, now: number): Supervision {
  if (state.child.phase === 'terminating') return { ...state, child: { phase: 'absent', startAt: now } };
  const startAt = now + backoff(state.crashes, CRASH_BACKOFF);
  return { ...state, crashes: state.crashes + 1, lastExit: how, child: { phase: 'absent', startAt } };
}

function afterResult(state: Supervision, id: number, result: StateAnswer, now: number): Supervision {
  if (state.child.phase !== 'running') return state;
  const child = afterQuery(state.child, id, result, now);
  const readySince = answerOf(child)?.readySince;
  const answers = child.stage !== 'spawned';
  return {
    ...state,
    child,
    foreign: state.foreign && !answers,
    lastExit: readySince === undefined ? state.lastExit : undefined,
    crashes: now - (readySince ?? now) >= BACKOFF_RESET_MS ? 0 : state.crashes,
    // The query reads the config file, which somebody may have removed.
    files:
      result.kind === 'unasked' || (result.kind === 'failure' && answers)
        ? { ...state.files, dueAt: now }
        : state.files,
  };
}
