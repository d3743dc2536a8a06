import { describeConnection } from '../supervision/connections.ts';
import type { NodeView, PeerView } from '../model/node-view.ts';
import type { Reason } from '../model/health.ts';

/** IMEX has been seen to take two minutes to try a new peer again. */
const FIRST_CONNECTION_PATIENCE_MS = 150_000;
const START_UP: Reason[] = ['Joining', 'WaitingForPeers', 'IMEXStarting'];

/** A change that is worth an Event. */
export interface Notice {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** Finds the changes in a run of views. */
export class Notices {
  #last: NodeView | undefined;
  #faulted = false;
  /** By node and address: peers that IMEX is not connected to, and the state that was last told. */
  #unconnected = new Map<string, { since: number; told?: string }>();

  after(view: NodeView, now: number): Notice[] {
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
