import type { Layout } from '../../imex/core/layout.ts';
import type { SignalReason, SkipReason } from './measurement.ts';
import { TERMINATION_GRACE_MS } from '../../timing.ts';
import { afterWaiting, answerOf, sameStart, withQuery, type Running, type StopCause } from './child.ts';
import { whileForming, withMatrixQuery } from './connections.ts';
import { dueSignal, noSignals, signalTime, skippedSignal } from './signals.ts';
import type { ChildEvent, Supervision } from './supervision.ts';

const PORT_CHECK_LIFETIME_MS = 5000;
/** After this long, a closed port is no longer trusted to show that IMEX is starting: a firewall may hide it. */
const PORT_FIRST_FOR_MS = 10_000;

export interface SupervisionRules {
  /** 0 for never. */
  unresponsiveTimeoutMs: number;
}

export type Action =
  /** Answered at once by `files-compared`. */
  | { kind: 'compare-files'; layout: Layout }
  /** Answered at once by `files-written`. */
  | { kind: 'write-files'; layout: Layout; skipped: SkipReason | undefined }
  /** Answered by `port-checked`. */
  | { kind: 'check-port' }
  /** Answered at once by `spawned`, or later by `exited`. */
  | { kind: 'spawn'; layout: Layout }
  /** Answered by `query-ended`. It fails unless the command port is as `port` demands. */
  | { kind: 'query'; id: number; pid: number; port: 'owned' | 'open' | 'any' }
  /** The query in flight is slow, and goes on. */
  | { kind: 'wait-on' }
  /** Answered by `connections-read`. */
  | { kind: 'read-connections'; id: number; position: number }
  /** `gained` has names and their new addresses. */
  | { kind: 'signal'; reason: SignalReason; gained: [string, string][] }
  | { kind: 'terminate'; cause: StopCause }
  | { kind: 'kill' };

/** An action with the state in which it has been begun, or the time at which to look again. */
export type Step = { action: Action; state: Supervision } | { action?: undefined; wakeAt: number };

/** The event for an action that threw. Without one, the child's phase would wait for ever. */
export function failureOf(action: Action, error: string): ChildEvent | undefined {
  switch (action.kind) {
    case 'compare-files':
      return { kind: 'files-compared', layout: action.layout, same: true };
    case 'write-files':
      return { kind: 'files-written', layout: action.layout, error };
    case 'check-port':
    case 'spawn':
      return { kind: 'exited', how: `could not be started (${error})` };
    case 'query':
      return { kind: 'query-ended', id: action.id, result: { kind: 'unasked', detail: error } };
    case 'read-connections':
      return { kind: 'connections-read', id: action.id, answer: { why: error } };
    case 'wait-on':
    case 'signal':
    case 'terminate':
    case 'kill':
      return undefined;
  }
}

/** Compares what is with what should be. The caller repeats it, with the same `now`, until there is no action. */
export function nextStep(state: Supervision, rules: SupervisionRules, now: number): Step {
  const { files, layout, shuttingDown } = state;
  const filesDueAt = layout && !shuttingDown ? (files.dueAt ?? Infinity) : Infinity;
  if (layout && !shuttingDown && (layout !== files.layout || filesDueAt <= now)) return writeFiles(state, layout);
  const step = childStep(state, rules, now);
  return step.action ? step : { wakeAt: Math.min(step.wakeAt, filesDueAt) };
}

function writeFiles(state: Supervision, layout: Layout): Step {
  const { files, child } = state;
  if (child.phase === 'running' && !child.startedWith) return { action: { kind: 'compare-files', layout }, state };
  const skipped = skippedSignal(files.layout, layout, child.phase === 'running' ? child.signals : undefined);
  return { action: { kind: 'write-files', layout, skipped }, state };
}

function childStep(state: Supervision, rules: SupervisionRules, now: number): Step {
  const { child, files, layout } = state;
  const mayStart = layout !== undefined && !files.error && !state.shuttingDown;
  const preparing: Supervision = { ...state, child: { phase: 'preparing' } };
  const checkPort: Step = { action: { kind: 'check-port' }, state: preparing };
  switch (child.phase) {
    case 'absent':
      if (!mayStart) return { wakeAt: Infinity };
      return child.startAt > now ? { wakeAt: child.startAt } : checkPort;
    case 'preparing':
      return { wakeAt: Infinity };
    case 'prepared':
      if (!mayStart) return { wakeAt: Infinity };
      if (now - child.at > PORT_CHECK_LIFETIME_MS) return checkPort;
      if (files.checkedAt < now) return writeFiles(state, layout);
      return { action: { kind: 'spawn', layout }, state: preparing };
    case 'running':
      return runningStep(state, child, rules, now);
    case 'terminating':
      if (child.killAt === undefined || child.killAt > now) return { wakeAt: child.killAt ?? Infinity };
      return { action: { kind: 'kill' }, state: { ...state, child: { ...child, killAt: undefined } } };
  }
}

function runningStep(state: Supervision, child: Running, rules: SupervisionRules, now: number): Step {
  const { files, layout, placement } = state;
  const { pid, startedAt, signals, query, connections } = child;
  const begin = (action: Action, next: Running): Step => ({ action, state: { ...state, child: next } });
  const terminate = (cause: StopCause): Step => ({
    action: { kind: 'terminate', cause },
    state: { ...state, child: { phase: 'terminating', pid, startedAt, cause, killAt: now + TERMINATION_GRACE_MS } },
  });
  if (state.shuttingDown) return terminate('shutdown');
  if (placement.kind === 'unplaced') return terminate('no-slot');
  // While the files cannot be written, no other child could start, and a signal would tell this one nothing.
  const written = files.error ? undefined : layout;
  if (written && !sameStart(child.startedWith, written)) return terminate('identity');
  const givenUpAt = written ? restartTime(child, rules) : Infinity;
  if (givenUpAt <= now) return terminate('unresponsive');

  const reason = answerOf(child) && dueSignal(signals);
  const signalAt = written && reason ? signalTime(signals, written, state.arriving) : Infinity;
  if (written && reason && signalAt <= now) {
    // The hosts file may have been overwritten since we last saw it, and IMEX is about to read it.
    if (files.checkedAt < now) return writeFiles(state, written);
    const gained = [...(written.hosts ?? [])].filter(([name]) => signals.untold.has(name));
    const next = query.kind === 'due' ? { ...query, at: now } : query;
    return begin(
      { kind: 'signal', reason, gained },
      {
        ...child,
        signals: noSignals({ afterQuery: state.queries }),
        query: next,
        connections: whileForming(connections, now),
      },
    );
  }

  const queryAt = query.kind === 'due' ? query.at : query.overdueAt;
  if (queryAt <= now && query.kind === 'in-flight') return begin({ kind: 'wait-on' }, afterWaiting(child, now));
  if (queryAt <= now) {
    const id = state.queries + 1;
    const young = child.stage === 'spawned' && now - startedAt < PORT_FIRST_FOR_MS;
    return {
      // Any IMEX that has the port would answer, so beside a foreign one, ours must be seen to own it. While IMEX
      // starts, we first try to connect, which costs far less than a process.
      action: { kind: 'query', id, pid, port: state.foreign ? 'owned' : young ? 'open' : 'any' },
      state: { ...state, queries: id, child: withQuery(child, id, now) },
    };
  }

  const readAt = layout && connections.query.kind === 'due' ? connections.query.at : Infinity;
  if (layout && readAt <= now) {
    const action = { kind: 'read-connections', id: now, position: layout.self.position } as const;
    return begin(action, { ...child, connections: withMatrixQuery(connections, now, layout.self.position, now) });
  }
  return { wakeAt: Math.min(givenUpAt, signalAt, queryAt, readAt) };
}

/** When a silent IMEX is to be restarted. Each turn sees a stop afresh, but other silence takes a query to confirm. */
function restartTime({ silence, contact }: Running, { unresponsiveTimeoutMs }: SupervisionRules): number {
  if (!silence || unresponsiveTimeoutMs === 0) return Infinity;
  const at = silence.since + unresponsiveTimeoutMs;
  return contact.kind === 'stopped' || silence.seenAt >= at ? at : Infinity;
}
