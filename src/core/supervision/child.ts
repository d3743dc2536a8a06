import type { RestartReason, SignalReason } from '../model/measurement.ts';

export const QUERY_PERIOD_MS = 2000;
export const QUERY_DEADLINE_MS = 3000;
/** IMEX drops a SIGUSR1 that comes within five seconds of the last one that it handled. */
export const SIGNAL_WINDOW_MS = 5050;
const SHORTEST_QUERY_GAP_MS = 10;
const LONGEST_EAGER_GAP_MS = 500;
const LATE_MS = 1000;
const EAGER_FOR_MS = 60_000;

export type QueryResult =
  | { kind: 'answer'; state: string }
  | { kind: 'timeout' }
  | { kind: 'failure'; detail: string }
  /** The query could not be made, which says nothing about IMEX. */
  | { kind: 'unasked'; detail: string };

/** What we last saw of a running child. */
export type Sight =
  | { kind: 'starting' }
  | { kind: 'answered'; state: string }
  | { kind: 'stopped' }
  | { kind: 'resumed' }
  | { kind: 'silent'; detail: string };

export interface Running {
  phase: 'running';
  pid: number;
  identity: string;
  startedAt: number;
  /** Something else held the command port at the spawn, and the child has not been seen to own it since. */
  foreign: boolean;
  sight: Sight;
  /** An answer proves that its SIGUSR1 handler is installed. */
  hasAnswered: boolean;
  hasBeenReady: boolean;
  readySince: number | undefined;
  /** From the first query without an answer to the last, or the moment of a stop. */
  silence: { since: number; seenAt: number } | undefined;
  failedOnce: boolean;
  /** The query in flight. The result of any other is stale. */
  query: { id: number; startedAt: number } | undefined;
  nextQueryAt: number;
  /** When it started or resumed, for as long as it has not answered READY since. */
  eagerSince: number | undefined;
  /** The names whose address it has not been told, and why. */
  untold: ReadonlyMap<string, SignalReason>;
  newCertificates: boolean;
  /**
   * IMEX's window runs from when it handles a signal, which a stop or a busy machine can delay.
   * So ours runs from its answer to a query that was begun after the signal.
   */
  window: { opensAt: number } | { afterQuery: number };
}

export type StopCause = Exclude<RestartReason, 'exited'> | 'no-slot' | 'shutdown';

export type Child =
  | { phase: 'absent'; startAt: number }
  /** Waiting for the check of the command port, or for the outcome of a spawn. */
  | { phase: 'preparing' }
  | { phase: 'prepared'; at: number }
  | Running
  | { phase: 'terminating'; pid: number; startedAt: number; cause: StopCause; killAt: number | undefined };

export function started(pid: number, identity: string, foreign: boolean, now: number): Running {
  return {
    phase: 'running',
    pid,
    identity,
    startedAt: now,
    foreign,
    sight: { kind: 'starting' },
    hasAnswered: false,
    hasBeenReady: false,
    readySince: undefined,
    silence: undefined,
    failedOnce: false,
    query: undefined,
    nextQueryAt: now + 25,
    eagerSince: now,
    untold: new Map(),
    newCertificates: false,
    window: { opensAt: now },
  };
}

/** Takes in whether `/proc` shows the child as stopped. */
export function afterRunState(child: Running, stopped: boolean, now: number): Running {
  if (stopped === (child.sight.kind === 'stopped')) return child;
  const reset = { ...child, query: undefined, readySince: undefined, failedOnce: false };
  return stopped
    ? { ...reset, sight: { kind: 'stopped' }, silence: child.silence ?? { since: now, seenAt: now } }
    : { ...reset, sight: { kind: 'resumed' }, silence: undefined, eagerSince: now, nextQueryAt: now };
}

export function afterQuery(child: Running, id: number, result: QueryResult, now: number): Running {
  if (child.query?.id !== id) return child;
  const { startedAt } = child.query;
  const next =
    result.kind === 'answer' ? answered(child, id, result.state, now) : unanswered(child, result, startedAt, now);
  const atOnce = next.failedOnce || ('afterQuery' in next.window && result.kind === 'answer');
  return { ...next, query: undefined, nextQueryAt: atOnce ? now : nextQueryTime(next, startedAt, now) };
}

function answered(child: Running, id: number, state: string, now: number): Running {
  const ready = state === 'READY';
  const handled = 'afterQuery' in child.window && id > child.window.afterQuery;
  return {
    ...child,
    sight: { kind: 'answered', state },
    foreign: false,
    hasAnswered: true,
    hasBeenReady: child.hasBeenReady || ready,
    readySince: ready ? (child.readySince ?? now) : undefined,
    silence: undefined,
    failedOnce: false,
    eagerSince: ready ? undefined : child.eagerSince,
    window: handled ? { opensAt: now + SIGNAL_WINDOW_MS } : child.window,
  };
}

function unanswered(
  child: Running,
  result: Exclude<QueryResult, { kind: 'answer' }>,
  startedAt: number,
  now: number,
): Running {
  const since = child.silence?.since ?? Math.max(startedAt, now - QUERY_DEADLINE_MS);
  const silence = result.kind === 'unasked' ? undefined : { since, seenAt: now };
  if (result.kind === 'failure' && !child.hasAnswered) {
    return { ...child, silence, sight: { kind: 'starting' }, failedOnce: false };
  }
  // A deadline that fires late shows that the supervisor was frozen, and says nothing about IMEX.
  const late = now - startedAt > QUERY_DEADLINE_MS + LATE_MS;
  const doubtful = late || (result.kind !== 'timeout' && child.sight.kind !== 'silent');
  if (doubtful && !child.failedOnce) return { ...child, failedOnce: true };
  const detail = result.kind === 'timeout' ? `no answer within ${QUERY_DEADLINE_MS / 1000} s` : result.detail;
  return { ...child, sight: { kind: 'silent', detail }, silence, readySince: undefined, failedOnce: false };
}

function nextQueryTime({ eagerSince, hasAnswered, sight }: Running, startedAt: number, now: number): number {
  if (eagerSince === undefined || now - eagerSince > EAGER_FOR_MS) return startedAt + QUERY_PERIOD_MS;
  // Until the port opens, a query is only a TCP connect. After that it costs a process.
  const share = hasAnswered || sight.kind === 'silent' ? 4 : 32;
  return now + Math.min(Math.max((now - eagerSince) / share, SHORTEST_QUERY_GAP_MS), LONGEST_EAGER_GAP_MS);
}

export function answersReady(child: Child): boolean {
  return child.phase === 'running' && child.sight.kind === 'answered' && child.sight.state === 'READY';
}

/** Why a SIGUSR1 is due, if one is. */
export function dueSignal(child: Child): SignalReason | undefined {
  if (child.phase !== 'running') return undefined;
  const [first] = child.untold.values();
  return first ?? (child.newCertificates ? 'certificates' : undefined);
}
