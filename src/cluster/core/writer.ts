import { apiBackoff } from '../../kube/core/backoff.ts';
import { backoff } from '../../timing.ts';
import { SAME_VERSION_WAIT_MS, type Clock } from './timing.ts';

const FIRST_REPEAT_WAIT_MS = 200;
/** How long `heldUntil` can put a request off: while the daemon runs, and once it is shutting down. */
const LONGEST_HOLD_MS = 30_000;
const LONGEST_FINAL_HOLD_MS = 8000;
/** The server itself gives a request a minute. */
const LONGEST_DEADLINE_MS = 60_000;
/** A subject that nobody has asked about for this long starts afresh, once its last wait is over. */
const FORGET_SUBJECT_MS = 120_000;

export type Outcome =
  | { kind: 'applied' }
  /** The object was not as the write expected. */
  | { kind: 'conflict'; message: string }
  /** Asking again soon would get the same answer. */
  | { kind: 'forbidden'; message: string }
  /** The server has asked us to wait, and has applied nothing. */
  | { kind: 'throttled'; message: string; retryAfterMs: number }
  /** It may have been applied all the same. */
  | { kind: 'failed'; message: string; retryAfterMs: number };

/** What the writer needs to know of a request. */
export interface Pacing {
  /** Requests about one subject go one at a time. */
  subject: string;
  /**
   * What the write is to bring about. If the same goal is wanted again soon after it was reached, somebody has undone
   * it or it keeps changing. Each such repeat waits twice as long as the last, up to `slowestMs`.
   */
  goal?: { name: string; slowestMs: number };
  /** The version from which the write was planned. After a conflict, a write from a newer version need not wait. */
  version?: string;
  /** It withdraws something that has become false, so it does not wait behind a write that was not urgent. */
  urgent?: boolean;
  /** It can wait until this time, which may move on from turn to turn. */
  heldUntil?: number;
  /** The least time since the subject's last request. */
  gapMs?: number;
  /** The wait after `forbidden`, in place of the usual backoff. */
  forbiddenPauseMs?: number;
  /**
   * It races another daemon's timeout, so it is given up after this much silence and sent again. Each failure in a row
   * doubles the time, in case the server is only slow.
   */
  deadlineMs?: number;
  /** At shutdown it is tried until the end. Any other request is given up at its first failure. */
  essential?: boolean;
}

/** How a request has ended, with what only the writer knows. */
export interface Ending {
  outcome: Outcome;
  sentAt: number;
  /** In a row, this one included. */
  failures: number;
  /** How often in a row the same goal had been reached before, with no other in between. */
  undone: number;
}

interface Subject {
  /** Set while a request is in flight. */
  sentAt: number | undefined;
  heldSince: number | undefined;
  wantedAt: number;
  /** When the first request was sent of those that have not succeeded yet. */
  behindSince: number | undefined;
  last: { pacing: Pacing; outcome: Outcome; endedAt: number; chance: number } | undefined;
  failures: number;
  undone: number;
  /** The goals that were reached lately, the latest last. */
  goals: Map<string, { count: number; at: number; forgetAt: number }>;
}

/** Decides when each request to the API server may go. Callers ask again in every turn for all that they still want. */
export class Writer {
  /** After the last `begin`, nothing was in flight or waiting. */
  idle = true;
  readonly #subjects = new Map<string, Subject>();
  readonly #chance: () => number;
  #finishingSince = Infinity;

  /** `chance` gives numbers in [0, 1), which keep the daemons of a domain from trying again together. */
  constructor(chance: () => number) {
    this.#chance = chance;
  }

  /** Returns the requests that go now, at most one for each subject. Each must be answered by `end`. */
  begin<Request extends Pacing>(wanted: readonly Request[], clock: Clock): Request[] {
    const { now } = clock;
    const begun: Request[] = [];
    let waiting = false;
    for (const request of wanted) {
      const subject = this.#subjects.get(request.subject) ?? newSubject();
      this.#subjects.set(request.subject, subject);
      subject.wantedAt = now;
      if (subject.sentAt !== undefined) continue;
      subject.heldSince ??= now;
      const at = this.#permittedAt(request, subject);
      if (!clock.reached(at)) {
        waiting ||= at < Infinity;
        continue;
      }
      if (isOvertaken(request, subject)) Object.assign(subject, { failures: 0, behindSince: undefined });
      Object.assign(subject, { sentAt: now, heldSince: undefined, behindSince: subject.behindSince ?? now });
      begun.push(withLongerDeadline(request, subject));
    }
    this.#forgetUnwanted(new Set(wanted.map(({ subject }) => subject)), now);
    this.idle = !waiting && [...this.#subjects.values()].every(({ sentAt }) => sentAt === undefined);
    return begun;
  }

  end(pacing: Pacing, outcome: Outcome, now: number): Ending {
    const subject = this.#subjects.get(pacing.subject);
    if (subject?.sentAt === undefined) throw new Error(`no request about ${pacing.subject} is in flight`);
    const { sentAt } = subject;
    const applied = outcome.kind === 'applied';
    subject.sentAt = undefined;
    subject.last = { pacing, outcome, endedAt: now, chance: this.#chance() };
    subject.failures = applied ? 0 : subject.failures + 1;
    if (applied) subject.behindSince = undefined;
    if (applied && pacing.goal) noteReached(subject, pacing.goal, now);
    return { outcome, sentAt, failures: subject.failures, undone: subject.undone };
  }

  /** Tells the writer that the daemon is shutting down. Every subject gets a try without its backoff. */
  finish(now: number): void {
    this.#finishingSince = Math.min(this.#finishingSince, now);
  }

  isInFlight(subject: string): boolean {
    return this.#subjects.get(subject)?.sentAt !== undefined;
  }

  /** Since when the subject has been tried without success. Infinity if it has not. */
  behindSince(subject: string): number {
    return this.#subjects.get(subject)?.behindSince ?? Infinity;
  }

  /** Why a subject that is still wanted cannot be written. One conflict only means that somebody else was first. */
  trouble(name: string): string | undefined {
    const { last, failures = 0, behindSince } = this.#subjects.get(name) ?? {};
    if (!last || last.outcome.kind === 'applied' || behindSince === undefined) return undefined;
    return last.outcome.kind === 'conflict' && failures < 3 ? undefined : last.outcome.message;
  }

  #permittedAt(request: Pacing, subject: Subject): number {
    const { last, heldSince = Infinity } = subject;
    const heldUntil = Math.min(
      request.heldUntil ?? -Infinity,
      heldSince + LONGEST_HOLD_MS,
      this.#finishingSince + LONGEST_FINAL_HOLD_MS,
    );
    if (!last) return heldUntil;
    if (this.#finishingSince < Infinity) {
      const triedSince = last.endedAt >= this.#finishingSince;
      if (request.essential) return triedSince ? retryAt(request, subject) : -Infinity;
      const paused = last.outcome.kind === 'forbidden' && request.forbiddenPauseMs !== undefined;
      return paused || (triedSince && last.outcome.kind !== 'applied') ? Infinity : heldUntil;
    }
    if (request.urgent && !last.pacing.urgent) return heldUntil;
    return Math.max(heldUntil, retryAt(request, subject), repeatAt(request, subject));
  }

  #forgetUnwanted(wanted: ReadonlySet<string>, now: number): void {
    for (const [name, subject] of this.#subjects) {
      if (wanted.has(name) || subject.sentAt !== undefined) continue;
      Object.assign(subject, { heldSince: undefined, behindSince: undefined });
      const waitsUntil = subject.last ? retryAt(subject.last.pacing, subject) : -Infinity;
      if (now >= Math.max(subject.wantedAt + FORGET_SUBJECT_MS, waitsUntil)) this.#subjects.delete(name);
    }
  }
}

function newSubject(): Subject {
  const unset = { sentAt: undefined, heldSince: undefined, behindSince: undefined, last: undefined };
  return { ...unset, wantedAt: -Infinity, failures: 0, undone: 0, goals: new Map() };
}

function withLongerDeadline<Request extends Pacing>(request: Request, { failures }: Subject): Request {
  const { deadlineMs: firstMs } = request;
  if (!firstMs) return request;
  return { ...request, deadlineMs: backoff(failures + 1, { firstMs, longestMs: LONGEST_DEADLINE_MS }) };
}

/** The last write lost a race, and this one is planned from what the winner wrote. */
function isOvertaken({ version }: Pacing, { last }: Subject): boolean {
  return last?.outcome.kind === 'conflict' && version !== last.pacing.version;
}

/** When the subject's last request lets the next one go. */
function retryAt(request: Pacing, subject: Subject): number {
  const { last, failures } = subject;
  if (!last || isOvertaken(request, subject)) return -Infinity;
  const { outcome, endedAt, chance } = last;
  const { version, gapMs = 0, forbiddenPauseMs } = request;
  if (outcome.kind === 'forbidden' && forbiddenPauseMs) return endedAt + forbiddenPauseMs * (1 + chance / 2);
  const answered = outcome.kind === 'applied' || outcome.kind === 'conflict';
  const outdated = answered && version !== undefined && version === last.pacing.version;
  // The server's Retry-After was about the last write, and does not put off a withdrawal that has come up since.
  const isNewWithdrawal = request.urgent && subject.behindSince === undefined;
  const retryAfterMs = 'retryAfterMs' in outcome && !isNewWithdrawal ? outcome.retryAfterMs : 0;
  const backoffMs = apiBackoff(failures, chance, retryAfterMs);
  return endedAt + Math.max(gapMs, backoffMs, outdated ? SAME_VERSION_WAIT_MS : 0);
}

/** When the request's goal may be written again. */
function repeatAt({ goal }: Pacing, { goals }: Subject): number {
  const reached = goal && goals.get(goal.name);
  if (!goal || !reached) return -Infinity;
  return reached.at + backoff(reached.count - 1, { firstMs: FIRST_REPEAT_WAIT_MS, longestMs: goal.slowestMs });
}

function noteReached(subject: Subject, { name, slowestMs }: NonNullable<Pacing['goal']>, now: number): void {
  const { goals } = subject;
  for (const [other, { forgetAt }] of goals) if (forgetAt < now) goals.delete(other);
  subject.undone = [...goals.keys()].at(-1) === name ? subject.undone + 1 : 0;
  const count = (goals.get(name)?.count ?? 0) + 1;
  goals.delete(name);
  goals.set(name, { count, at: now, forgetAt: now + 2 * slowestMs });
}
