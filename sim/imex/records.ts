// The files through which a test and a simulated IMEX talk. All lie in the folder that SIM_IMEX_DIR names.

export const STEERING_FILE = 'steering.json';
export const JOURNAL_FILE = 'journal.jsonl';
export const LINKS_FILE = 'links.jsonl';
/** Stands for /var/run/nvidia-imex/persist.dat, unless SIM_IMEX_RECOVERY_FILE names another. */
export const RECOVERY_FILE = 'persist.dat';

/** Has IMEX read its steering at once. A process that has no handler for it yet ignores it. */
export const STEERING_SIGNAL = 'SIGWINCH';

/** How IMEX is to misbehave. It reads this at each event, so a change reaches a running process. */
export interface Steering {
  /** Accepts queries and answers none until this is lifted. The process is not stopped. */
  hang?: boolean;
  /** What `-q` prints in place of READY. */
  state?: string;
  /** Closes each query's connection unanswered, so that the query fails at once. */
  dropQueries?: boolean;
  /** Every answer takes this long. */
  queryMs?: number;
  /** Every answer is output without end. */
  floodQueries?: boolean;
  /** The host has no IPv6, so `nvidia-imex-ctl` fails if the config has no command address. */
  noIpv6?: boolean;
  crashAtStart?: boolean;
  /** Prints this on stderr and exits with 1: the running process, and each new one until this is lifted. */
  exitWith?: string;
  /** Printed with a line end at the start, and whenever it changes. */
  stdout?: string;
  stderr?: string;
  /** Prints this many bytes of log lines ten times a second, on both streams. It blocks if they are not read. */
  chatterBytes?: number;
  ignoreSigterm?: boolean;
  /** From the start of the process until it listens and handles SIGUSR1. Default 200. */
  startupMs?: number;
  /** Peers with different versions report VERSION_MISMATCH. */
  version?: string;
  /** What its row says of the peer of an index, such as `{ 2: 'RECOVERING' }`. The peer's row is not changed. */
  connections?: Record<number, string>;
  /** Addresses of peers with which it has no contact, in either direction. */
  cut?: string[];
  /** It has no contact with any peer, and does not listen on its peer port. `Pod.isolate` steers this. */
  isolated?: boolean;
  /** `-N` waits for a peer that is cut, as for any address that drops packets. Otherwise it is refused at once. */
  cutDropsPackets?: boolean;
  /** How long `-N` waits for an address that drops packets. Default 20,000. */
  droppedMs?: number;
  /** How long a link that a SIGUSR1 has restarted stays down. Default 100. */
  redialMs?: number;
  /** For tests that list made-up members: its `-N` shows each peer that runs no IMEX as READY and connected. */
  pretendPeers?: boolean;
  /** Retries a lost peer after 15, 31, 62 and 125 s, in place of 0.5 to 3 s. */
  slowRetries?: boolean;
  /** Indices of the peers that import its memory while connected. After an unclean end it waits for them. */
  importers?: number[];
  /** `-N` cannot reach it, from here or from a peer: its row is UNAVAILABLE, with every connection INVALID. */
  rowUnavailable?: boolean;
  /** As `queryMs`, for `-N` alone. */
  domainQueryMs?: number;
  /** As `hang`, for `-N` alone. */
  hangDomainQuery?: boolean;
  /** What `-N -j` prints, in place of the truth. */
  domainReply?: string;
}

/** What IMEX learned at its start, or from a SIGUSR1. */
export interface View {
  /** Its identity. */
  index: number;
  /** The nodes file, as it was at the start. */
  names: string[];
  /** By index. `null` is a name that the hosts file lacks, for which the real IMEX would ask DNS. */
  addresses: (string | null)[];
  /** With mTLS on, a SHA-256 over its key and certificate files. */
  tls?: string;
}

export type Happening =
  | { event: 'start' }
  /** `serving` ends the start-up; `reload` is a SIGUSR1 that was handled. */
  | ({ event: 'serving' | 'reload' } & View)
  /** A SIGUSR1 inside the five-second window, and one before the handler was installed. */
  | { event: 'dropped' | 'killed-early' }
  | { event: 'query' | 'domain-query' }
  | { event: 'isolated' | 'rejoined' }
  | { event: 'dump' | 'ignored' | 'shutdown'; signal: string }
  | { event: 'failed'; reason: string };

export type JournalEntry = Happening & { pid: number; at: number };

/** A change in the true state of its connection to the peer of an index. */
export interface LinkChange {
  at: number;
  pid: number;
  index: number;
  state: string;
}
