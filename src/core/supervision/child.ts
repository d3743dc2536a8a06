import type { RestartReason } from '../model/measurement.ts';
import { LATE_MS, QUERY_DEADLINE_MS, QUERY_PERIOD_MS } from '../timing.ts';
import { NO_CONNECTIONS, type Connections } from './connections.ts';
import { afterAnswer, type Signals } from './signals.ts';

export { QUERY_DEADLINE_MS };

const FIRST_QUERY_GAP_MS = 25;
const LONGEST_EAGER_GAP_MS = 500;
const EAGER_FOR_MS = 60_000;

export type QueryResult =
  | { kind: 'answer'; state: string }
  | { kind: 'timeout' }
  | { kind: 'failure'; detail: string }
  /** The query could not be made, which says nothing about IMEX. */
  | { kind: 'unasked'; detail: string };

export interface Answer {
  state: string;
  /** Since when every answer has been READY. */
  readySince: number | undefined;
}

/** What we last saw of a running child. */
export type Contact =
  | { kind: 'starting' }
  | { kind: 'answered'; answer: Answer }
  /** One query has failed. The answer stands while another is made at once. */
  | { kind: 'doubted'; answer: Answer }
  | { kind: 'silent'; detail: string }
  | { kind: 'stopped' }
  | { kind: 'resumed' };

export interface Running {
  phase: 'running';
  pid: number;
  identity: string;
  startedAt: number;
  /** The furthest that it has come. An answer proves that its SIGUSR1 handler is installed. */
  stage: 'spawned' | 'answering' | 'ready';
  contact: Contact;
  /** From the first query without an answer to the last, or the moment of a stop. */
  silence: { since: number; seenAt: number } | undefined;
  /** The result of any query but the one in flight is stale. */
  query: { kind: 'due'; at: number } | { kind: 'in-flight'; id: number; startedAt: number };
  /** When it started or resumed, for as long as it has not answered READY since. */
  eagerSince: number | undefined;
  signals: Signals;
  connections: Connections;
}

export type StopCause = Exclude<RestartReason, 'exited'> | 'no-slot' | 'shutdown';

export type Child =
  | { phase: 'absent'; startAt: number }
  /** Waiting for the check of the command port, or for the outcome of a spawn. */
  | { phase: 'preparing' }
  | { phase: 'prepared'; at: number }
  | Running
  | { phase: 'terminating'; pid: number; startedAt: number; cause: StopCause; killAt: number | undefined };

export function started(pid: number, identity: string, now: number): Running {
  return {
    phase: 'running',
    pid,
    identity,
    startedAt: now,
    stage: 'spawned',
    contact: { kind: 'starting' },
    silence: undefined,
    query: { kind: 'due', at: now + FIRST_QUERY_GAP_MS },
    eagerSince: now,
    signals: { untold: new Map(), newCertificates: false, window: { opensAt: now } },
    connections: NO_CONNECTIONS,
  };
}

/** The answer that stands, if one does. */
export function answerOf(child: Child): Answer | undefined {
  return child.phase === 'running' && 'answer' in child.contact ? child.contact.answer : undefined;
}

/** Takes in whether `/proc` shows the child as stopped. */
export function afterRunState(child: Running, stopped: boolean, now: number): Running {
  if (stopped === (child.contact.kind === 'stopped')) return child;
  if (!stopped) {
    return {
      ...child,
      contact: { kind: 'resumed' },
      silence: undefined,
      eagerSince: now,
      query: { kind: 'due', at: now },
    };
  }
  const silence = child.silence ?? { since: now, seenAt: now };
  return { ...child, contact: { kind: 'stopped' }, silence, query: { kind: 'due', at: Infinity } };
}

export function afterQuery(child: Running, id: number, result: QueryResult, now: number): Running {
  if (child.query.kind !== 'in-flight' || child.query.id !== id) return child;
  const { startedAt } = child.query;
  const next =
    result.kind === 'answer' ? answered(child, id, result.state, now) : unanswered(child, result, startedAt, now);
  const atOnce = next.contact.kind === 'doubted' || ('afterQuery' in next.signals.window && result.kind === 'answer');
  return { ...next, query: { kind: 'due', at: atOnce ? now : nextQueryTime(next, startedAt, now) } };
}

function answered(child: Running, id: number, state: string, now: number): Running {
  const ready = state === 'READY';
  const readySince = ready ? (answerOf(child)?.readySince ?? now) : undefined;
  return {
    ...child,
    stage: ready || child.stage === 'ready' ? 'ready' : 'answering',
    contact: { kind: 'answered', answer: { state, readySince } },
    silence: undefined,
    eagerSince: ready ? undefined : child.eagerSince,
    signals: afterAnswer(child.signals, id, now),
  };
}

function unanswered(
  child: Running,
  result: Exclude<QueryResult, { kind: 'answer' }>,
  startedAt: number,
  now: number,
): Running {
  const { contact, stage } = child;
  const since = child.silence?.since ?? Math.max(startedAt, now - QUERY_DEADLINE_MS);
  const silence = result.kind === 'unasked' ? undefined : { since, seenAt: now };
  if (result.kind === 'failure' && stage === 'spawned') return { ...child, silence, contact: { kind: 'starting' } };
  const late = now - startedAt > QUERY_DEADLINE_MS + LATE_MS;
  if (contact.kind === 'answered' && (late || result.kind !== 'timeout')) {
    return { ...child, contact: { ...contact, kind: 'doubted' } };
  }
  if (late && contact.kind !== 'doubted') return child;
  const detail = result.kind === 'timeout' ? `no answer within ${QUERY_DEADLINE_MS / 1000} s` : result.detail;
  return { ...child, contact: { kind: 'silent', detail }, silence };
}

function nextQueryTime({ eagerSince, contact }: Running, startedAt: number, now: number): number {
  if (eagerSince === undefined || now - eagerSince > EAGER_FOR_MS) return startedAt + QUERY_PERIOD_MS;
  // Until the port opens, a query is only a TCP connect. After that it costs a process.
  const share = contact.kind === 'starting' ? 16 : 4;
  return now + Math.min(Math.max((now - eagerSince) / share, FIRST_QUERY_GAP_MS), LONGEST_EAGER_GAP_MS);
}
