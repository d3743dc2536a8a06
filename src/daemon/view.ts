import type { Health, Reason } from '../core/model/health.ts';
import type { NodeView } from '../core/model/node-view.ts';
import { answerOf } from '../core/supervision/child.ts';
import { connectionTo, describeConnection, NO_CONNECTIONS } from '../core/supervision/connections.ts';
import { dueSignal } from '../core/supervision/signals.ts';
import type { Supervision } from '../core/supervision/supervision.ts';
import { Troubles, type Log } from '../text/log.ts';
import { VERSION } from '../version.ts';
import type { Observation } from './source.ts';

const FAULTS: Reason[] = [
  'WaitingForSlot',
  'IMEXNotReady',
  'IMEXStopped',
  'IMEXUnresponsive',
  'IMEXExited',
  'FilesUnwritable',
];

export interface ViewerOptions {
  /** What never changes. */
  fixed: Pick<NodeView, 'node' | 'domain' | 'configDir'>;
  lastSignal: () => NodeView['lastSignal'];
  log: Log;
}

/** Puts the node's view together, and logs what has changed in it. */
export class Viewer {
  readonly #options: ViewerOptions;
  readonly #unconnected: Troubles;
  readonly #unknown: Troubles;
  #last: NodeView | undefined;

  constructor(options: ViewerOptions) {
    this.#options = options;
    this.#unconnected = new Troubles(options.log, 'PeerUnconnected');
    this.#unknown = new Troubles(options.log, 'ConnectionsUnknown');
  }

  update({ child, layout, foreign }: Supervision, health: Health, observed: Observation, now: number): NodeView {
    const { fixed, lastSignal } = this.#options;
    const last = this.#last;
    const connections = child.phase === 'running' ? child.connections : NO_CONNECTIONS;
    const view: NodeView = {
      version: VERSION,
      ...fixed,
      index: layout?.self.index ?? null,
      address: layout?.self.address ?? null,
      ...health,
      since: last?.reason === health.reason ? last.since : new Date().toISOString(),
      secondsToReady: last?.secondsToReady ?? (health.ready ? Math.round(now) / 1000 : null),
      child:
        'pid' in child
          ? {
              pid: child.pid,
              startedAt: new Date(performance.timeOrigin + child.startedAt).toISOString(),
              state: answerOf(child)?.state ?? null,
              version: connections.version ?? null,
            }
          : null,
      foreignImex: foreign,
      peers: (layout?.peers ?? []).map((peer) => ({
        index: peer.index,
        node: peer.node,
        address: peer.address,
        status: peer.ready === undefined ? 'Unknown' : peer.ready ? 'Ready' : 'NotReady',
        connection: connectionTo(peer, connections, now),
      })),
      lastSignal: lastSignal(),
      signalPending: child.phase === 'running' && dueSignal(child.signals) !== undefined,
      lastApiContact: observed.lastApiContact === undefined ? null : new Date(observed.lastApiContact).toISOString(),
      peersFile: observed.peersFile ?? null,
    };
    this.#logChanges(view, connections.unknown);
    return (this.#last = view);
  }

  #logChanges({ reason, message, ready, peers }: NodeView, unknown: string | undefined): void {
    const { log } = this.#options;
    if (reason !== this.#last?.reason || message !== this.#last.message) {
      // The steps of a join are details, and the source itself warns of what holds one up.
      const line = reason === 'Joining' ? log.debug : FAULTS.includes(reason) ? log.warn : log.info;
      line(reason, message, { ready });
    }
    this.#unknown.set([unknown && `${unknown}; this does not affect readiness`]);
    this.#unconnected.set(
      peers.map((peer) =>
        peer.connection && peer.connection !== 'CONNECTED' ? describeConnection(peer, peer.connection) : undefined,
      ),
    );
  }
}
