import { sameLayout, type Layout, type Placement } from '../model/layout.ts';
import { afterQuery, afterRunState, started, type Child, type QueryResult, type Running } from './child.ts';
import { diffPeers, type AddressMap } from './signals.ts';

const FIRST_CRASH_DELAY_MS = 1000;
const LONGEST_CRASH_DELAY_MS = 30_000;
const HEALTH_THAT_FORGIVES_MS = 60_000;
const FILES_RETRY_MS = 1000;

/** All that the loop knows. Times are milliseconds on a monotonic clock. */
export interface Supervision {
  placement: Placement;
  /** What IMEX should run with. It outlasts a pending placement. */
  layout: Layout | undefined;
  files: {
    /** The layout that was last written, or that we last tried to write. */
    layout: Layout | undefined;
    checkedAt: number;
    /** When the files must be looked at again, though the layout is the same. */
    dueAt: number | undefined;
    error: string | undefined;
  };
  stateFileError: string | undefined;
  child: Child;
  /** Something else listened on the command port at the last check. */
  foreign: boolean;
  queries: number;
  crashes: number;
  /** How the last child ended, until one is ready again. */
  lastExit: string | undefined;
  shuttingDown: boolean;
}

export type Event =
  | { kind: 'placement'; placement: Placement }
  | { kind: 'files-written'; layout: Layout; error: string | undefined }
  | { kind: 'files-touched' }
  | { kind: 'state-file-written'; error: string | undefined }
  | { kind: 'certificates-changed' }
  | { kind: 'port-checked'; foreign: boolean }
  | { kind: 'spawned'; pid: number; identity: string }
  /** Also the outcome of a spawn that failed. */
  | { kind: 'exited'; how: string }
  | { kind: 'run-state'; stopped: boolean }
  | { kind: 'query-ended'; id: number; result: QueryResult }
  | { kind: 'shutdown' };

export const INITIAL: Supervision = {
  placement: { kind: 'pending', reason: 'Joining', message: 'the supervisor is starting' },
  layout: undefined,
  files: { layout: undefined, checkedAt: -Infinity, dueAt: undefined, error: undefined },
  stateFileError: undefined,
  child: { phase: 'absent', startAt: -Infinity },
  foreign: false,
  queries: 0,
  crashes: 0,
  lastExit: undefined,
  shuttingDown: false,
};

export function afterEvent(state: Supervision, event: Event, now: number): Supervision {
  switch (event.kind) {
    case 'placement':
      return { ...state, placement: event.placement, layout: wantedLayout(state.layout, event.placement) };
    case 'files-written': {
      const { layout, error } = event;
      const files = { layout, error, checkedAt: now, dueAt: error ? now + FILES_RETRY_MS : undefined };
      return { ...whileRunning(state, (child) => afterHosts(child, state.files.layout?.hosts, layout.hosts)), files };
    }
    case 'files-touched':
      return { ...state, files: { ...state.files, dueAt: now } };
    case 'state-file-written':
      return { ...state, stateFileError: event.error };
    case 'certificates-changed':
      return whileRunning(state, (child) => ({ ...child, newCertificates: true }));
    case 'port-checked':
      return { ...state, foreign: event.foreign, child: { phase: 'prepared', at: now } };
    case 'spawned':
      return { ...state, child: started(event.pid, event.identity, state.foreign, now) };
    case 'exited':
      return afterExit(state, event.how, now);
    case 'run-state':
      return whileRunning(state, (child) => afterRunState(child, event.stopped, now));
    case 'query-ended':
      return afterResult(state, event.id, event.result, now);
    case 'shutdown':
      return { ...state, shuttingDown: true };
  }
}

function whileRunning(state: Supervision, change: (child: Running) => Running): Supervision {
  return state.child.phase === 'running' ? { ...state, child: change(state.child) } : state;
}

function wantedLayout(current: Layout | undefined, placement: Placement): Layout | undefined {
  switch (placement.kind) {
    case 'placed':
      return sameLayout(current, placement.layout) ? current : placement.layout;
    case 'pending':
      return current;
    case 'unplaced':
      return undefined;
  }
}

function afterHosts(child: Running, before: AddressMap = new Map(), after: AddressMap = new Map()): Running {
  const untold = new Map([...child.untold].filter(([name]) => after.has(name)));
  const diff = diffPeers(before, after);
  if (diff.signal) for (const name of diff.names) untold.set(name, diff.reason);
  return { ...child, untold };
}

function afterExit(state: Supervision, how: string, now: number): Supervision {
  if (state.child.phase === 'terminating') return { ...state, child: { phase: 'absent', startAt: now } };
  const delay = state.crashes && Math.min(FIRST_CRASH_DELAY_MS * 2 ** (state.crashes - 1), LONGEST_CRASH_DELAY_MS);
  return { ...state, crashes: state.crashes + 1, lastExit: how, child: { phase: 'absent', startAt: now + delay } };
}

function afterResult(state: Supervision, id: number, result: QueryResult, now: number): Supervision {
  if (state.child.phase !== 'running') return state;
  const child = afterQuery(state.child, id, result, now);
  const healthyFor = child.readySince === undefined ? undefined : now - child.readySince;
  return {
    ...state,
    child,
    foreign: child.foreign,
    lastExit: healthyFor === undefined ? state.lastExit : undefined,
    crashes: (healthyFor ?? 0) >= HEALTH_THAT_FORGIVES_MS ? 0 : state.crashes,
    // The query reads the config file, so a failure may only mean that somebody has removed it.
    files: result.kind === 'failure' && child.hasAnswered ? { ...state.files, dueAt: now } : state.files,
  };
}
