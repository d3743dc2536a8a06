import { dueSignal, type Running, type StopCause } from './child.ts';
import type { Layout } from '../model/layout.ts';
import type { SignalReason } from '../model/measurement.ts';
import type { Supervision } from './supervision.ts';

export const TERMINATION_GRACE_MS = 15_000;
const PORT_CHECK_LIFETIME_MS = 5000;

export interface SupervisionRules {
  /** 0 for never. */
  unresponsiveTimeoutMs: number;
}

export type Action =
  /** Answered at once by `files-written`. */
  | { kind: 'write-files'; layout: Layout }
  /** Answered by `port-checked`. */
  | { kind: 'check-port' }
  /** Answered at once by `spawned`, or later by `exited`. */
  | { kind: 'spawn'; identity: string }
  /** Answered by `query-ended`. */
  | { kind: 'query'; id: number; child: Running }
  | { kind: 'signal'; reason: SignalReason; names: string[] }
  | { kind: 'terminate'; cause: StopCause }
  | { kind: 'kill' };

/** An action with the state in which it has been begun, or the time at which to look again. */
export type Step = { action: Action; state: Supervision } | { action?: undefined; wakeAt: number };

/** Compares what is with what should be. The caller repeats it, with the same `now`, until there is no action. */
export function nextStep(state: Supervision, rules: SupervisionRules, now: number): Step {
  const { files, layout, shuttingDown } = state;
  const filesDueAt = layout && !shuttingDown ? (files.dueAt ?? Infinity) : Infinity;
  if (layout && !shuttingDown && (layout !== files.layout || filesDueAt <= now)) return writeFiles(state, layout);
  const step = childStep(state, rules, now);
  return step.action ? step : { wakeAt: Math.min(step.wakeAt, filesDueAt) };
}

function writeFiles(state: Supervision, layout: Layout): Step {
  return { action: { kind: 'write-files', layout }, state };
}

function childStep(state: Supervision, rules: SupervisionRules, now: number): Step {
  const { child, files, layout } = state;
  const mayStart = layout !== undefined && !files.error && !state.shuttingDown;
  const checkPort: Step = { action: { kind: 'check-port' }, state: { ...state, child: { phase: 'preparing' } } };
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
      return { action: { kind: 'spawn', identity: layout.identity }, state: checkPort.state };
    case 'running':
      return runningStep(state, child, rules, now);
    case 'terminating':
      if (child.killAt === undefined || child.killAt > now) return { wakeAt: child.killAt ?? Infinity };
      return { action: { kind: 'kill' }, state: { ...state, child: { ...child, killAt: undefined } } };
  }
}

function runningStep(state: Supervision, child: Running, rules: SupervisionRules, now: number): Step {
  const { files, layout } = state;
  const terminate = (cause: StopCause): Step => {
    const { pid, startedAt } = child;
    const killAt = now + TERMINATION_GRACE_MS;
    return {
      action: { kind: 'terminate', cause },
      state: { ...state, child: { phase: 'terminating', pid, startedAt, cause, killAt } },
    };
  };
  if (state.shuttingDown) return terminate('shutdown');
  if (!layout) return terminate('no-slot');
  // While the files cannot be written, no other child could start, and a signal would tell this one nothing.
  const filesGood = !files.error;
  if (filesGood && layout.identity !== child.identity) return terminate('identity');

  const silence = filesGood && rules.unresponsiveTimeoutMs > 0 ? child.silence : undefined;
  const patienceEndsAt = (silence?.since ?? Infinity) + rules.unresponsiveTimeoutMs;
  // A stop is seen afresh in each turn. Other silence takes a query to confirm, since time also passes in a freeze.
  const givenUpAt =
    child.sight.kind === 'stopped' || (silence?.seenAt ?? 0) >= patienceEndsAt ? patienceEndsAt : Infinity;
  if (givenUpAt <= now) return terminate('unresponsive');

  const reason = filesGood && child.sight.kind === 'answered' ? dueSignal(child) : undefined;
  const signalAt = reason && 'opensAt' in child.window ? child.window.opensAt : Infinity;
  if (reason && signalAt <= now) {
    // The hosts file may have been overwritten since we last saw it, and IMEX is about to read it.
    if (files.checkedAt < now) return writeFiles(state, layout);
    const told = { untold: new Map(), newCertificates: false, window: { afterQuery: state.queries }, nextQueryAt: now };
    return {
      action: { kind: 'signal', reason, names: [...child.untold.keys()] },
      state: { ...state, child: { ...child, ...told } },
    };
  }

  const queryAt = child.query || child.sight.kind === 'stopped' ? Infinity : child.nextQueryAt;
  if (queryAt > now) return { wakeAt: Math.min(givenUpAt, signalAt, queryAt) };
  const id = state.queries + 1;
  return {
    action: { kind: 'query', id, child },
    state: { ...state, queries: id, child: { ...child, query: { id, startedAt: now } } },
  };
}
