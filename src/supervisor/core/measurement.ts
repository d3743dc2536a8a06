export const SIGNAL_REASONS = ['addition', 'replacement', 'swap', 'certificates'] as const;
export const SKIP_REASONS = ['removal', 'readiness', 'fresh_process', 'merged'] as const;
export const RESTART_REASONS = ['exited', 'identity', 'unresponsive'] as const;
const DEAD_MEMBER_ACTIONS = ['marked', 'removed', 'suspected', 'refuted', 'declared'] as const;

/** Each silent member adds up to five counts. Past this, those that have stood still for longest are forgotten. */
const MAX_COUNTS = 200;
const MAX_NODE_NAME_LENGTH = 253;

export type SignalReason = (typeof SIGNAL_REASONS)[number];
export type PeerChange = Exclude<SignalReason, 'certificates'>;
export type SkipReason = (typeof SKIP_REASONS)[number];
export type RestartReason = (typeof RESTART_REASONS)[number];

/** Something that is counted across supervisors. */
export type Counted =
  | { kind: 'signal-sent'; reason: SignalReason }
  | { kind: 'signal-skipped'; reason: SkipReason }
  | { kind: 'restart'; reason: RestartReason }
  | { kind: 'dead-member'; action: (typeof DEAD_MEMBER_ACTIONS)[number]; node?: string };

export type Measurement =
  | Counted
  /** `code` is 0 when no answer came. */
  | { kind: 'api-request'; verb: string; code: number }
  | { kind: 'query'; seconds: number };

export type Measure = (measurement: Measurement) => void;

/** As the supervisor's record stores it. */
export type Count = Counted & { count: number };

export function withCount(counts: readonly Count[], added: Count): Count[] {
  const before = counts.find((count) => keyOf(count) === keyOf(added));
  const others = counts.filter((count) => count !== before);
  return [...others, { ...added, count: added.count + (before?.count ?? 0) }].slice(-MAX_COUNTS);
}

/** The counts in an earlier supervisor's record. One that is damaged is left out. */
export function readCounts(stored: unknown): Count[] {
  if (!Array.isArray(stored)) return [];
  return stored.slice(-MAX_COUNTS).flatMap((item): Count[] => {
    const { kind, reason, action, node, count } = item ?? {};
    if (!Number.isSafeInteger(count) || count < 0) return [];
    if (kind === 'signal-sent' && SIGNAL_REASONS.includes(reason)) return [{ kind, reason, count }];
    if (kind === 'signal-skipped' && SKIP_REASONS.includes(reason)) return [{ kind, reason, count }];
    if (kind === 'restart' && RESTART_REASONS.includes(reason)) return [{ kind, reason, count }];
    if (kind !== 'dead-member' || !DEAD_MEMBER_ACTIONS.includes(action)) return [];
    // Release 0.1 stored no node.
    return [{ kind, action, node: typeof node === 'string' ? node.slice(0, MAX_NODE_NAME_LENGTH) : '', count }];
  });
}

function keyOf(count: Count): string {
  return count.kind === 'dead-member' ? `${count.action} ${count.node ?? ''}` : `${count.kind} ${count.reason}`;
}
