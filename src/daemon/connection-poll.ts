import type { Layout } from '../core/model/layout.ts';
import { dueSignal } from '../core/supervision/child.ts';
import { ConnectionSieve, describeConnection, peerKey, type Connections } from '../core/supervision/connections.ts';
import type { Supervision } from '../core/supervision/supervision.ts';
import { Troubles, type Log } from '../text/log.ts';
import { ConnectionQuery, type ConnectionAnswer } from './imex/connection-query.ts';

const DEADLINE_MS = 10_000;
/** Time for IMEX to connect after a start or a signal. */
const FIRST_GAP_MS = 2000;
const SHORTEST_GAP_MS = 4000;
const PERIOD_MS = 60_000;
/** One slow answer should not make a broken connection look mended, but an old answer must not stand for ever. */
const FAILURES_BEFORE_UNKNOWN = 2;

/** Follows IMEX's connections, with few queries because each is costly. Readiness never depends on them. */
export class ConnectionPoll {
  latest: Connections | undefined;
  readonly #query: ConnectionQuery;
  readonly #onResult: () => void;
  readonly #unconnected: Troubles;
  readonly #log: Log;
  #sieve = new ConnectionSieve();
  #pid: number | undefined;
  /** Undefined while IMEX cannot be asked. */
  #layout: Layout | undefined;
  /** What the schedule was made for. */
  #subject: string | undefined;
  #call: Promise<ConnectionAnswer> | undefined;
  #endedAt = -Infinity;
  #retries = 0;
  #failures = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(configPath: string, log: Log, onResult: () => void) {
    this.#query = new ConnectionQuery(configPath, DEADLINE_MS);
    this.#onResult = onResult;
    this.#unconnected = new Troubles(log, 'PeerUnconnected');
    this.#log = log;
  }

  follow({ child, layout }: Supervision): void {
    const pid = child.phase === 'running' ? child.pid : undefined;
    const answers = child.phase === 'running' && child.sight.kind === 'answered';
    if (pid !== this.#pid) {
      this.latest = undefined;
      this.#sieve = new ConnectionSieve();
    } else if (!answers) this.#forgetStates();
    this.#pid = pid;
    this.#layout = answers && !dueSignal(child) ? layout : undefined;
    // A peer that changes its readiness has often lost or regained its connection too.
    const subject = this.#layout?.peers.map((peer) => `${peerKey(peer)} ${peer.ready}`).join();
    if (subject === this.#subject) return;
    this.#subject = subject;
    this.#retries = 0;
    if (this.#layout) {
      // A call in flight goes on, or a peer that flaps would keep a slow IMEX from ever answering.
      if (!this.#call) this.#schedule(Math.max(FIRST_GAP_MS, this.#endedAt + SHORTEST_GAP_MS - performance.now()));
      return;
    }
    clearTimeout(this.#timer);
    this.#call = undefined;
    this.#query.cancel();
  }

  #schedule(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#layout && void this.#ask(this.#layout), delayMs);
  }

  async #ask(layout: Layout): Promise<void> {
    const subject = this.#subject;
    const call = (this.#call = this.#query.ask(layout));
    const result = await call;
    if (this.#call !== call) return;
    this.#call = undefined;
    this.#endedAt = performance.now();
    const settled = this.#take(result, layout) && subject === this.#subject;
    this.#schedule(settled ? PERIOD_MS : Math.min(SHORTEST_GAP_MS * 2 ** this.#retries, PERIOD_MS));
    this.#retries = settled ? 0 : this.#retries + 1;
    this.#onResult();
  }

  /** Returns whether every peer is known to be connected. */
  #take(read: ConnectionAnswer, layout: Layout): boolean {
    if ('why' in read) {
      this.#failures += 1;
      if (this.#failures >= FAILURES_BEFORE_UNKNOWN) this.#forgetStates();
      if (this.#failures === FAILURES_BEFORE_UNKNOWN) {
        this.#log.warn('ConnectionsUnknown', `${read.why}; this does not affect readiness`);
      }
      return false;
    }
    this.#failures = 0;
    const known = this.#sieve.sift(read.states, this.#endedAt);
    this.latest = { states: known, version: read.version ?? this.latest?.version };
    const states = layout.peers.map((peer) => ({ peer, state: known.get(peerKey(peer)) }));
    this.#unconnected.set(
      states.map(({ peer, state }) => (state && state !== 'CONNECTED' ? describeConnection(peer, state) : undefined)),
    );
    return states.every(({ state }) => state === 'CONNECTED');
  }

  /** The version holds for as long as the process does. */
  #forgetStates(): void {
    if (this.latest?.states.size) this.latest = { version: this.latest.version, states: new Map() };
  }
}
