import type { StateAnswer } from '../../imex/core/answers.ts';
import type { Layout } from '../../imex/core/layout.ts';
import type { RestartReason } from './measurement.ts';
import { LONGEST_UNASKED_MS, QUERY_DEADLINE_MS, QUERY_PATIENCE_MS, QUERY_PERIOD_MS } from '../../timing.ts';
import { NO_CONNECTIONS, type Connections } from './connections.ts';
import { afterAnswer, noSignals, type Signals } from './signals.ts';

const FIRST_QUERY_GAP_MS = 25;
const LONGEST_EAGER_GAP_MS = 500;
/** The last part of the wait for an answer. It starts only in a turn of ours, so an answer that has come is read first. */
const GRACE_MS = 500;
const EAGER_FOR_MS = 60_000;
/** Each answer shrinks `slowestMs` by this factor, so that one slow answer is forgotten in time. */
const SLOWNESS_KEPT = 0.9;

export interface Answer {
  state: string;
  /** Since when every answer has been READY. */
  readySince: number | undefined;
}

/** What we last saw of a running child. */
export type Contact =
  | { kind: 'starting' }
  /** Taken over from an earlier supervisor, with the last answer that it has noted, and not asked yet. */
  | { kind: 'adopted'; answer: Answer | undefined }
  | { kind: 'answered'; answer: Answer }
  /** One query has failed. The last answer still counts while we ask again at once. */
  | { kind: 'doubted'; answer: Answer }
  /** We cannot run the query. That says nothing about IMEX, so its last answer still counts. */
  | { kind: 'unasked'; answer: Answer; detail: string; since: number }
  /** The same, for so long that the entry turns NotReady. */
  | { kind: 'long-unasked'; answer: Answer; detail: string }
  | { kind: 'silent'; detail: string }
  | { kind: 'stopped' }
  | { kind: 'resumed' };

export interface Running {
  phase: 'running';
  pid: number;
  /** What it fixed at its start. Undefined for one that was adopted with no record, until a layout has been compared with it. */
  startedWith: Pick<Layout, 'identity' | 'nodes'> | undefined;
  startedAt: number;
  /** The furthest that it has come. An answer proves that its SIGUSR1 handler is installed. */
  stage: 'spawned' | 'answering' | 'ready';
  contact: Contact;
  /** From the first query without an answer to the last, or the moment of a stop. */
  silence: { since: number; seenAt: number } | undefined;
  /** The result of any query but the one in flight is stale. */
  query:
    | { kind: 'due'; at: number }
    | { kind: 'in-flight'; id: number; startedAt: number; overdueAt: number; isInGrace: boolean; spansPause: boolean };
  /** How long recent answers have taken. A slow IMEX gets longer to answer. */
  slowestMs: number;
  /** When it started or resumed, until it answers READY. During that time it is asked more often. */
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

/** Stands for the start of a child that has another place than the wanted one. */
export const NO_LAYOUT = { identity: '', nodes: [] };

export function sameStart(
  before: Running['startedWith'],
  { identity, nodes }: Pick<Layout, 'identity' | 'nodes'>,
): boolean {
  return before?.identity === identity && (before.nodes === nodes || before.nodes.join() === nodes.join());
}

export function started(pid: number, startedWith: Running['startedWith'], now: number): Running {
  return {
    phase: 'running',
    pid,
    startedWith,
    startedAt: now,
    stage: 'spawned',
    contact: { kind: 'starting' },
    silence: undefined,
    query: { kind: 'due', at: now + FIRST_QUERY_GAP_MS },
    slowestMs: 0,
    eagerSince: now,
    signals: noSignals({ opensAt: now }),
    connections: NO_CONNECTIONS,
  };
}

/** The last answer, if it still counts. */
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

export function withQuery(child: Running, id: number, now: number): Running {
  const isAwaited = answerOf(child) && child.contact.kind !== 'adopted';
  const overdueAt = isAwaited ? now + patienceOf(child) - GRACE_MS : Infinity;
  return { ...child, query: { kind: 'in-flight', id, startedAt: now, overdueAt, isInGrace: false, spansPause: false } };
}

function patienceOf({ slowestMs }: Running): number {
  return Math.max(QUERY_PATIENCE_MS, 2 * slowestMs);
}

/** After the grace the child is not Ready, but the query goes on, since a slow answer is still an answer. */
export function afterWaiting(child: Running, now: number): Running {
  const { query } = child;
  if (query.kind !== 'in-flight') return child;
  if (!query.isInGrace) return { ...child, query: { ...query, overdueAt: now + GRACE_MS, isInGrace: true } };
  return { ...child, contact: silentFor(patienceOf(child)), query: { ...query, overdueAt: Infinity } };
}

/** Time in which we did not run is no silence of IMEX, which may have been frozen with us. So the count starts again. */
export function afterPause(child: Running, now: number): Running {
  const { query, contact } = child;
  const silence = contact.kind === 'stopped' ? { since: now, seenAt: now } : undefined;
  if (query.kind !== 'in-flight') return { ...child, silence };
  const overdueAt = query.overdueAt === Infinity ? Infinity : now + patienceOf(child) - GRACE_MS;
  return { ...child, silence, query: { ...query, overdueAt, isInGrace: false, spansPause: true } };
}

function silentFor(ms: number): Contact {
  return { kind: 'silent', detail: `no answer within ${Math.round(ms / 1000)} s` };
}

export function afterQuery(child: Running, id: number, result: StateAnswer, now: number): Running {
  if (child.query.kind !== 'in-flight' || child.query.id !== id) return child;
  const { startedAt, spansPause } = child.query;
  if (spansPause && result.kind !== 'answer') return { ...child, query: { kind: 'due', at: now } };
  const next = afterResult(child, id, result, spansPause ? now : startedAt, now);
  const atOnce = next.contact.kind === 'doubted' || ('afterQuery' in next.signals.window && result.kind === 'answer');
  return { ...next, query: { kind: 'due', at: atOnce ? now : nextQueryTime(next, startedAt, now) } };
}

function afterResult(child: Running, id: number, result: StateAnswer, startedAt: number, now: number): Running {
  switch (result.kind) {
    case 'answer':
      return answered(child, id, result.state, now - startedAt, now);
    case 'unasked':
      return { ...child, contact: unasked(child, result.detail, now), silence: undefined };
    case 'failure':
      if (child.stage === 'spawned') return { ...child, contact: { kind: 'starting' } };
      return doubted(child) ?? silent(child, { kind: 'silent', detail: result.detail }, startedAt, now);
    case 'timeout':
      return silent(
        child,
        child.contact.kind === 'silent' ? child.contact : silentFor(QUERY_DEADLINE_MS),
        startedAt,
        now,
      );
  }
}

function answered(child: Running, id: number, state: string, tookMs: number, now: number): Running {
  const ready = state === 'READY';
  const readySince = ready ? (answerOf(child)?.readySince ?? now) : undefined;
  return {
    ...child,
    stage: ready || child.stage === 'ready' ? 'ready' : 'answering',
    contact: { kind: 'answered', answer: { state, readySince } },
    silence: undefined,
    slowestMs: Math.max(Math.min(tookMs, QUERY_DEADLINE_MS), child.slowestMs * SLOWNESS_KEPT),
    eagerSince: ready ? undefined : child.eagerSince,
    signals: afterAnswer(child.signals, id, now),
  };
}

/** A first failure after an answer only gets a second query. Returns undefined for any other failure. */
function doubted(child: Running): Running | undefined {
  const answer = answerOf(child);
  if (!answer || child.contact.kind === 'doubted' || child.contact.kind === 'long-unasked') return undefined;
  return { ...child, contact: { kind: 'doubted', answer } };
}

function silent(child: Running, contact: Contact, startedAt: number, now: number): Running {
  // An IMEX that has never answered is still starting, and is not restarted however long that takes.
  if (child.stage === 'spawned') return { ...child, contact };
  const since = child.silence?.since ?? startedAt;
  return { ...child, contact, silence: { since, seenAt: now } };
}

function unasked(child: Running, detail: string, now: number): Contact {
  const { contact } = child;
  const answer = answerOf(child);
  if (!answer) return { kind: 'silent', detail };
  if (contact.kind === 'answered') return { kind: 'doubted', answer };
  const since = contact.kind === 'unasked' ? contact.since : now;
  if (contact.kind === 'long-unasked' || now - since >= LONGEST_UNASKED_MS)
    return { kind: 'long-unasked', answer, detail };
  return { kind: 'unasked', answer, detail, since };
}

function nextQueryTime({ eagerSince, contact }: Running, startedAt: number, now: number): number {
  if (eagerSince === undefined || now - eagerSince > EAGER_FOR_MS) return startedAt + QUERY_PERIOD_MS;
  // Until the port opens, a query is only a TCP connect. After that it costs a process.
  const share = contact.kind === 'starting' ? 16 : 4;
  return now + Math.min(Math.max((now - eagerSince) / share, FIRST_QUERY_GAP_MS), LONGEST_EAGER_GAP_MS);
}
