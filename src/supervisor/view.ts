import type { Health, Reason } from './core/health.ts';
import type { NodeView } from './core/node-view.ts';
import { answerOf } from './core/child.ts';
import { describeConnection, linkTo, NO_CONNECTIONS } from './core/connections.ts';
import type { Remembered } from './core/record.ts';
import { dueSignal } from './core/signals.ts';
import type { Supervision } from './core/supervision.ts';
import { Troubles, type Log } from '../text/log.ts';
import { shortened } from '../text/printable.ts';
import type { StderrLog } from '../text/stderr-log.ts';
import { VERSION } from '../version.ts';
import type { Actions } from './actions.ts';
import type { Metrics } from './metrics.ts';
import type { Observation } from './source.ts';

const FAULTS: Reason[] = [
  'WaitingForSlot',
  'IMEXNotReady',
  'IMEXStopped',
  'IMEXUnresponsive',
  'IMEXExited',
  'FilesUnwritable',
];

const LONGEST_HISTORY = 6;
const LONGEST_REMEMBERED_MESSAGE = 400;

export interface ViewerOptions {
  /** What never changes. */
  fixed: Pick<NodeView, 'node' | 'domain' | 'configDir' | 'hostsFile' | 'supervisorRestarts'>;
  /** From the last supervisor. */
  remembered: Remembered | undefined;
  actions: Pick<Actions, 'lastSignal' | 'imexStartedAt'>;
  metrics: Pick<Metrics, 'imexRestarts'>;
  log: Log & Pick<StderrLog, 'dropped'>;
}

/** Puts the node's view together, and logs what has changed in it. */
export class Viewer {
  readonly #options: ViewerOptions;
  readonly #unconnected: Troubles;
  readonly #unknown: Troubles;
  #last: (Remembered & { message?: string }) | undefined;

  constructor(options: ViewerOptions) {
    this.#options = options;
    this.#unconnected = new Troubles(options.log, 'PeerUnconnected');
    this.#unknown = new Troubles(options.log, 'ConnectionsUnknown');
    this.#last = options.remembered;
  }

  update({ child, layout, foreign }: Supervision, health: Health, observed: Observation, now: number): NodeView {
    const { fixed, actions, metrics, log } = this.#options;
    const last = this.#last;
    const { reason, message } = health;
    const changed = last?.reason !== reason;
    const at = new Date().toISOString();
    const change = { at, reason, message: shortened(message, LONGEST_REMEMBERED_MESSAGE) };
    const history = last?.history ?? [];
    const connections = child.phase === 'running' ? child.connections : NO_CONNECTIONS;
    const view: NodeView = {
      version: VERSION,
      ...fixed,
      index: layout?.self.index ?? null,
      position: layout?.self.position ?? null,
      address: layout?.self.address ?? null,
      ...health,
      since: changed ? at : last.since,
      hold: (reason === 'WaitingForMesh' && observed.hold) || null,
      unproved: observed.unproved ?? null,
      unpublished: observed.unpublished ?? null,
      pending: observed.pending ?? null,
      secondsToReady: last?.secondsToReady ?? (health.ready ? Math.round(now) / 1000 : null),
      child:
        'pid' in child
          ? {
              pid: child.pid,
              startedAt: actions.imexStartedAt ?? last?.child?.startedAt ?? at,
              state: answerOf(child)?.state ?? null,
              version: connections.version ?? null,
            }
          : null,
      foreignImex: foreign,
      peers: (layout?.peers ?? []).map((peer) => ({
        index: peer.index,
        position: peer.position,
        node: peer.node,
        address: peer.address,
        status: peer.ready === undefined ? 'Unknown' : peer.ready ? 'Ready' : 'NotReady',
        ...linkTo(peer, connections),
      })),
      connectionsUnknown: connections.unknown ?? null,
      imexRestarts: metrics.imexRestarts,
      history: changed && reason !== 'Joining' ? [...history, change].slice(-LONGEST_HISTORY) : history,
      droppedLogLines: log.dropped(),
      lastSignal: actions.lastSignal ?? last?.lastSignal ?? null,
      signalPending: child.phase === 'running' && dueSignal(child.signals) !== undefined,
      lastApiContact: observed.lastApiContact === undefined ? null : new Date(observed.lastApiContact).toISOString(),
      peersFile: observed.peersFile ?? null,
    };
    this.#logChanges(view);
    return (this.#last = view);
  }

  #logChanges({ reason, message, ready, hold, peers, connectionsUnknown: unknown }: NodeView): void {
    const { log } = this.#options;
    if (reason !== this.#last?.reason || message !== this.#last.message) {
      // The steps of a join are details, and the source itself warns of what holds one up.
      const usual = reason === 'Joining' ? log.debug : log.info;
      const line = FAULTS.includes(reason) || hold?.peers.length ? log.warn : usual;
      line(reason, message, { ready });
    }
    this.#unknown.set(unknown ? [unknown] : []);
    this.#unconnected.set(
      peers.map((peer) =>
        peer.connection && peer.connection !== 'CONNECTED' ? describeConnection(peer, peer.connection) : undefined,
      ),
    );
  }
}
