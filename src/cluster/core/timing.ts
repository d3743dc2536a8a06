// Durations of membership that depend on each other, in milliseconds. timing.test.ts holds their rules.

/** Probes of a member whose pod is unready. One that accepts is most likely waiting for the kubelet's next probe. */
export const MEMBER_PROBE_DEADLINE_MS = 2000;
export const MEMBER_PROBE_PERIOD_MS = 2000;
export const MEMBER_PROBE_PERIOD_ALIVE_MS = 5000;

/** How long a daemon's own probes must agree before it changes another's entry. After a longer gap they start again. */
export const PORT_EVIDENCE_MS = 10_000;
export const PORT_EVIDENCE_GAP_MS = 5000;

/** A replacement acts on its reservation of a dead member only while that is fresh, and a rival waits for longer. */
export const RESERVATION_FRESH_MS = 5000;
export const RESERVATION_PATIENCE_MS = 15_000;

/** An entry that keeps being undone is written again at least this often, and its peers wait for longer than that. */
export const SLOWEST_RETURN_MS = 8000;
export const RETURN_GRACE_MS = 15_000;

/** How long the driver's controller gets to prune an entry that has no pod. It looks every 2 s. */
export const PRUNE_PATIENCE_MS = 7000;

/** A shorter DEAD_MEMBER_TIMEOUT counts as this, which leaves a member time to object over a new connection. */
export const SHORTEST_DEAD_MEMBER_TIMEOUT_MS = 10_000;
/** A member that can be suspected reads its own pod so often within the timeout. A read and a refutation each get one such period. */
export const OWN_POD_READS = 4;

/** How long the cluster may lack what this node has to say, before `check --published` fails. */
export const UNPUBLISHED_MS = 15_000;
/** How long a report may vouch for a broken link, before the entry is made NotReady in its place. */
export const FALSE_REPORT_MS = 30_000;

export const GATE = {
  /** How long a node waits for all members. While they keep joining, it waits up to twice as long. */
  firstWaitMs: 10_000,
  /** A node that is connected to no majority waits longer, by its share of missing links times this. */
  minorityWaitMs: 8000,
  /** How long a released member must stay NotReady to hold nobody. One that was marked wrongly returns sooner. */
  notReadyMs: 10_000,
  /** Probes of the port of a member whose link is down. */
  firstProbeMs: 7000,
  probePeriodMs: 3000,
  /** How long IMEX's word alone can hold a node. */
  longestDoubtMs: 300_000,
} as const;

/** How long the watch gets to bring the version of the list that follows a write. */
export const WATCH_PATIENCE_MS = 1000;
/** A write that is planned from the same version as the last one waits until the list has been read again. */
export const SAME_VERSION_WAIT_MS = 1500;

/** The time of one turn. It remembers the earliest time that was asked about and has not come yet. */
export class Clock {
  readonly now: number;
  wakeAt = Infinity;

  constructor(now: number) {
    this.now = now;
  }

  reached(time: number): boolean {
    if (time > this.now) this.wakeAt = Math.min(this.wakeAt, time);
    return time <= this.now;
  }
}
