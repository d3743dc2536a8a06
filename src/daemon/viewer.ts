import { dueSignal } from '../core/supervision/child.ts';
import { peerKey, type Connections } from '../core/supervision/connections.ts';
import type { Log } from '../text/log.ts';
import type { NodeView } from '../core/model/node-view.ts';
import type { Health, Reason } from '../core/model/health.ts';
import type { Supervision } from '../core/supervision/supervision.ts';
import { VERSION } from '../version.ts';
import type { MemberSource } from './source.ts';

const FAULTS: Reason[] = [
  'WaitingForSlot',
  'IMEXNotReady',
  'IMEXStopped',
  'IMEXUnresponsive',
  'IMEXExited',
  'FilesUnwritable',
];

export interface ViewerOptions {
  role: MemberSource;
  configDir: string;
  log: Log;
  connections: () => Connections | undefined;
  lastSignal: () => NodeView['lastSignal'];
}

/** Logs each change of health, and puts the node's view together. */
export class Viewer {
  readonly #options: ViewerOptions;
  #health: Health = { reason: 'Joining', message: '', ready: false, serving: false };
  #since = new Date().toISOString();
  #secondsToReady: number | null = null;

  constructor(options: ViewerOptions) {
    this.#options = options;
  }

  note(health: Health): void {
    const { log } = this.#options;
    const { reason, message, ready } = health;
    const before = this.#health;
    this.#health = health;
    if (reason !== before.reason) this.#since = new Date().toISOString();
    if (ready) this.#secondsToReady ??= Math.round(performance.now()) / 1000;
    if (reason === before.reason && message === before.message) return;
    // The steps of a join are details, and the source itself warns of what holds one up.
    const line = reason === 'Joining' ? log.debug : FAULTS.includes(reason) ? log.warn : log.info;
    line(reason, message, { ready });
  }

  view({ child, layout, foreign }: Supervision): NodeView {
    const { role, lastSignal } = this.#options;
    const connections = this.#options.connections();
    const contact = role.observe(0).lastApiContact;
    const answer = child.phase === 'running' && child.sight.kind === 'answered' ? child.sight.state : null;
    return {
      version: VERSION,
      node: role.node,
      domain: role.domain,
      index: layout?.self.index ?? null,
      address: layout?.self.address ?? null,
      ...this.#health,
      since: this.#since,
      secondsToReady: this.#secondsToReady,
      child:
        'pid' in child
          ? {
              pid: child.pid,
              startedAt: new Date(performance.timeOrigin + child.startedAt).toISOString(),
              state: answer,
              version: connections?.version ?? null,
            }
          : null,
      foreignImex: foreign,
      peers: (layout?.peers ?? []).map((peer) => ({
        index: peer.index,
        node: peer.node,
        address: peer.address,
        status: peer.ready === undefined ? 'Unknown' : peer.ready ? 'Ready' : 'NotReady',
        connection: connections?.states.get(peerKey(peer)) ?? null,
      })),
      lastSignal: lastSignal(),
      peersFile: role.observe(0).peersFile ?? null,
      configDir: this.#options.configDir,
      signalPending: dueSignal(child) !== undefined,
      lastApiContact: contact === undefined ? null : new Date(contact).toISOString(),
    };
  }
}
