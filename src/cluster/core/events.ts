import { describeConnection } from '../../supervisor/core/connections.ts';
import type { NodeView, PeerView } from '../../supervisor/core/node-view.ts';
import type { Reason } from '../../supervisor/core/health.ts';
import { quoted } from '../../text/printable.ts';
import { parseSuspicion, SUSPICION_ANNOTATION } from './suspicion.ts';
import type { Notice } from './fault-log.ts';
import type { ListWrite } from './list-write.ts';
import type { SuspicionWrite } from './suspicion-write.ts';

/** IMEX has been seen to take two minutes to try a new peer again. */
const FIRST_CONNECTION_PATIENCE_MS = 150_000;
const START_UP: Reason[] = ['Joining', 'WaitingForPeers', 'IMEXStarting'];

export type { Notice };

/** What a write that has been applied did to another member. */
export function noticeOfWrite(write: ListWrite): Notice[] {
  if (!('dead' in write) || !write.dead) return [];
  const { node, index } = write.dead;
  if (write.kind === 'mark-dead') {
    const why = 'its pod is unready or missing, and its peer port has accepted no connection for 10 s';
    return [{ type: 'Warning', reason: 'MemberMarkedNotReady', message: `marked ${quoted(node)} NotReady: ${why}` }];
  }
  const why = 'it has been declared dead, its address is silent, and this node replaces it';
  return [{ type: 'Warning', reason: 'MemberRemoved', message: `removed ${quoted(node)} from index ${index}: ${why}` }];
}

export function noticeOfSuspicion({ kind, pod }: SuspicionWrite, ownNode: string): Notice[] {
  const node = quoted(pod.node);
  switch (kind) {
    case 'suspect': {
      const message = `${node} is suspected to be dead: its pod is unready, and its ports are silent to this node`;
      return [{ type: 'Warning', reason: 'MemberSuspected', message }];
    }
    case 'declare': {
      const message = `${node} is dead: for DEAD_MEMBER_TIMEOUT, neither it nor any other daemon has refuted the suspicion`;
      return [{ type: 'Warning', reason: 'MemberDeclaredDead', message }];
    }
    case 'refute': {
      const by = quoted(parseSuspicion(pod.annotations[SUSPICION_ANNOTATION])?.by ?? '');
      const message = `${pod.node === ownNode ? 'this node' : node} is alive, though ${by} could not reach it`;
      return [{ type: 'Normal', reason: 'SuspicionRefuted', message }];
    }
    case 'confirm':
    case 'reserve':
      return [];
  }
}

/** Finds the changes in a run of views. */
export class Notices {
  #last: NodeView | undefined;
  #faulted = false;
  /** By node and address: peers that IMEX is not connected to, and the state that was last told. */
  #unconnected = new Map<string, { since: number; told?: string }>();
  #adopted: boolean;

  /** After an adoption, the first view is what the last supervisor has told already. */
  constructor(adopted = false) {
    this.#adopted = adopted;
  }

  after(view: NodeView, now: number): Notice[] {
    const notices = this.#after(view, now);
    const told = this.#adopted;
    this.#adopted = false;
    return told ? [] : notices;
  }

  #after(view: NodeView, now: number): Notice[] {
    const before = this.#last;
    this.#last = view;
    // The kubelet has an Event for that.
    if (view.reason === 'ShuttingDown') return [];
    const notices: Notice[] = [];
    const { reason, message, ready } = view;
    // A start without a fault costs no write, because a whole domain starts at once.
    const eventful = ready ? this.#faulted : before?.ready || !START_UP.includes(reason);
    if (reason !== before?.reason && eventful) {
      this.#faulted = !ready;
      notices.push({ type: ready ? 'Normal' : 'Warning', reason, message });
    }
    if (view.foreignImex && !before?.foreignImex) {
      const found = "another process listens on IMEX's command port, probably the host's own nvidia-imex";
      notices.push({ type: 'Warning', reason: 'ForeignIMEX', message: found });
    }
    return [...notices, ...this.#connections(view.peers, now)];
  }

  #connections(peers: PeerView[], now: number): Notice[] {
    const before = this.#unconnected;
    this.#unconnected = new Map();
    return peers.flatMap((peer): Notice[] => {
      const { connection } = peer;
      const key = `${peer.node} ${peer.address}`;
      const known = before.get(key);
      if (connection === 'CONNECTED') {
        const message = known?.told && describeConnection(peer, connection);
        return message ? [{ type: 'Normal', reason: 'PeerConnected', message }] : [];
      }
      if (connection === null && !known) return [];
      const trouble = known ?? { since: now };
      this.#unconnected.set(key, trouble);
      const early = connection === 'NEVER_CONNECTED' && now - trouble.since < FIRST_CONNECTION_PATIENCE_MS;
      if (connection === null || connection === trouble.told || early) return [];
      trouble.told = connection;
      return [{ type: 'Warning', reason: 'PeerUnconnected', message: describeConnection(peer, connection) }];
    });
  }
}

const BURST = 10;
const REFILL_MS = 30_000;
const MOST_SERIES = 64;

/** One Event object: a notice and its repeats. Times are on the wall clock. */
export interface Series extends Notice {
  /** Unique in this process, and the end of the object's name. */
  id: number;
  count: number;
  /** The count that the server has. */
  written: number;
  firstAt: number;
  lastAt: number;
}

/** Counts repeats, and allows ten writes at once and then one every 30 s. */
export class EventQueue {
  /** In the order of their last occurrence. */
  readonly #series = new Map<string, Series>();
  #lastId = 0;
  /** When the whole burst is allowed again, on the steady clock. */
  #refilledAt = -Infinity;

  add(notice: Notice, time: number): void {
    const key = `${notice.reason} ${notice.message}`;
    const series = this.#series.get(key) ?? this.#open(notice, time);
    series.count += 1;
    series.lastAt = time;
    this.#series.delete(key);
    this.#series.set(key, series);
    if (this.#series.size <= MOST_SERIES) return;
    const all = [...this.#series];
    const [oldest] = all.find(([, { count, written }]) => count === written) ?? all[0] ?? [key];
    this.#series.delete(oldest);
  }

  get unwritten(): Series[] {
    return [...this.#series.values()].filter(({ count, written }) => count > written);
  }

  /** The series to write now, if the rate allows one. */
  next(now: number): Series | undefined {
    return this.#refilledAt - now <= (BURST - 1) * REFILL_MS ? this.unwritten[0] : undefined;
  }

  wrote(series: Series, count: number, now: number): void {
    series.written = count;
    this.#refilledAt = Math.max(this.#refilledAt, now) + REFILL_MS;
  }

  clear(): void {
    this.#series.clear();
  }

  #open(notice: Notice, time: number): Series {
    this.#lastId = Math.max(this.#lastId + 1, time);
    return { ...notice, id: this.#lastId, count: 0, written: 0, firstAt: time, lastAt: time };
  }
}
