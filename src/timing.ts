// Durations that depend on each other, in milliseconds. test/unit/timing.test.ts holds their rules.

/** Fixed by IMEX and by the driver. */
export const GIVEN = {
  /** IMEX drops a SIGUSR1 that comes this soon after the last one that it handled. */
  imexSignalWindowMs: 5000,
  /** `nvidia-imex-ctl -N` waits this long for an address that drops packets. */
  grpcDialMs: 20_000,
  /** The driver's pod. */
  gracePeriodMs: 30_000,
  probeTimeoutMs: 10_000,
} as const;

/** The loop turns at least this often, to renew the state file and to look at the hosts file. */
export const LONGEST_SLEEP_MS = 4000;
/** A state file that lapses makes each probe start Node, so a busy machine gets a wide margin. */
export const STATE_RENEWAL_MS = 1000;
export const STATE_LIFETIME_MS = 10_000;
export const LONGEST_LOOP_AGE_MS = 10_000;

/** Each query forks the supervisor, which is most of its idle cost. */
export const QUERY_PERIOD_MS = 4000;
/** An answer is overdue after this long, or after twice as long as recent ones have taken. */
export const QUERY_PATIENCE_MS = 2600;
export const QUERY_DEADLINE_MS = GIVEN.probeTimeoutMs;
/** How long the entry stays Ready on an old answer while no query can be made. */
export const LONGEST_UNASKED_MS = 60_000;
/** A turn that comes this much too late shows that the supervisor was paused. */
export const LATE_MS = 1000;
export const SIGNAL_WINDOW_MS = GIVEN.imexSignalWindowMs + 50;

/** After a new address, SIGUSR1 waits this long for more: when no other daemon is about to join, and when one is. */
export const SIGNAL_DELAY_MS = { alone: 400, arriving: 3000 } as const;
/** A signal that goes out just before the last join makes that one wait for IMEX's window, so this is as long as it can be. */
export const LONGEST_SIGNAL_DELAY_MS = 8000;

/** Between queries for the matrix, while all links are up. */
export const MATRIX_PERIOD_MS = 15_000;
/** The same while one is not. The gap doubles up to `formingMs` while links are expected, and then to `longestMs`. */
export const MATRIX_RETRY = { firstMs: 250, formingMs: 1000, longestMs: 3000 } as const;
/** However many commands ask for a fresh matrix, queries begin at least this far apart. */
export const MATRIX_GAP_MS = 250;
export const MATRIX_DEADLINE_MS = GIVEN.grpcDialMs + 5000;
/**
 * How long a link must be down to be called broken. A new peer's own SIGUSR1 may be delayed, or wait for its window. At
 * any other time, a peer's SIGUSR1 restarts its links, and IMEX dials again within 3 s.
 */
export const LINK_PATIENCE_MS = { forming: 10_000, formed: 3000 } as const;

/** The keeper's own durations are in bin/compute-domain-daemon. */
export const HEARTBEAT_MS = 3000;
/** `check` asks the supervisor when the state file is stale, and IMEX itself when that gives no answer. */
export const SOCKET_DEADLINE_MS = 2000;
export const CHECK_QUERY_DEADLINE_MS = 7000;

export const TERMINATION_GRACE_MS = 15_000;
export const LEAVE_DEADLINE_MS = 17_000;
export const SHUTDOWN_DEADLINE_MS = 19_000;

export interface BackoffRange {
  firstMs: number;
  longestMs: number;
}

/** The wait after so many failures in a row. It is 0 with none, and doubles with each. */
export function backoff(failures: number, { firstMs, longestMs }: BackoffRange): number {
  return failures > 0 ? Math.min(firstMs * 2 ** (failures - 1), longestMs) : 0;
}
