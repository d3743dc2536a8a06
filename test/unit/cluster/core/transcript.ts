// Plays one daemon's part in a list: events in, actions out. The daemon is `z`.
import { Membership } from '../../../../src/cluster/core/membership.ts';
import { slotNames } from '../../../../src/imex/core/names.ts';
import { SUSPICION_ANNOTATION } from '../../../../src/cluster/core/suspicion.ts';

export const addressOf = (node) => `10.0.0.${node.charCodeAt(0)}`;
export const entry = (node, index, more) => ({
  node,
  index,
  address: addressOf(node),
  clique: 'c',
  ready: false,
  ...more,
});
export const time = (ms) => new Date(ms).toISOString();

/** Ready unless it has `unreadySince`. `notes` are its annotations without their prefix. */
export const pod = (node, { createdAt = 0, unreadySince, notes = {}, ...more } = {}) => ({
  name: node,
  uid: node,
  node,
  scheduled: true,
  clique: 'c',
  addresses: [addressOf(node)],
  version: 9n,
  createdAt: time(createdAt),
  ready: unreadySince === undefined,
  readySince: time(unreadySince ?? 0),
  annotations: Object.fromEntries(
    Object.entries(notes).map(([key, value]) => [
      `compute-domain-daemon/${key}`,
      typeof value === 'object' ? JSON.stringify(value) : `${value}`,
    ]),
  ),
  ...more,
});

export const SELF = { node: 'z', address: addressOf('z'), clique: 'c' };
export const SILENT = { peerPort: 'silent', httpPort: 'silent', witnessed: true };

export class Transcript {
  now = 0;
  pods = [pod('z', { unreadySince: 0 })];
  ports = SILENT;
  latencyMs = 10;
  inContact = true;
  /** The answer to a list of the unlabelled pods. Without it, the test ends that request. */
  unlabelled;
  view = {
    ready: false,
    imexReady: false,
    serving: true,
    reason: 'Joining',
    message: '',
    child: null,
    signalPending: false,
    peers: [],
  };
  /** Each write to a suspicion, as `time kind node`. */
  suspicions = [];
  /** How such a write ends. It may also change the pods, as others would. */
  onSuspicion = () => 'applied';
  /** The reason of each notice so far. */
  notices = [];
  /** Each watch that was to be listed again, as `time watch`. */
  relists = [];
  /** The requests in flight, by kind. */
  sent = {};
  #version = 0;

  constructor(rules) {
    const defaults = { self: SELF, pod: { name: 'z', uid: 'z' }, slots: 3, names: slotNames(3), store: 'clique' };
    this.membership = new Membership({ ...defaults, deadMemberTimeoutMs: 60_000, ...rules }, () => 0);
    if (rules?.adopted) return;
    // The label comes before all else, and before the pods are watched.
    this.step({ kind: 'cluster-seen', cluster: { list: { kind: 'unknown' } } });
    this.step({ kind: 'node-seen', view: this.view, optional: [] });
    this.end('label-pod', 'applied', { pods: this.pods });
  }

  get placement() {
    return this.membership.observation.placement;
  }

  see(...entries) {
    this.list = { kind: 'stored', version: String(++this.#version), entries, owners: ['z'], expectedNodes: 0 };
    this.observe();
    return this;
  }

  ready(ready) {
    this.view = { ...this.view, ready, imexReady: ready };
    return this;
  }

  step(event) {
    const actions = this.membership.step(event, this.now);
    for (const { request, notice, watch } of actions) {
      if (request) this.sent[request.kind] = request;
      if (notice) this.notices.push(notice.reason);
      if (watch) this.relists.push(`${this.now} ${watch}`);
    }
    return actions;
  }

  observe() {
    const { list, pods, latencyMs, inContact } = this;
    this.step({ kind: 'cluster-seen', cluster: { list, listedAt: -1, pods, latencyMs, inContact } });
  }

  /** Returns the actions. */
  turn(now = this.now) {
    this.now = now;
    this.observe();
    return this.step({ kind: 'node-seen', view: this.view, optional: [] });
  }

  /** Lets time pass until a request of this kind begins, and returns it. Undefined if none does by `end`. */
  until(kind, end = this.now + 300_000) {
    for (;;) {
      const actions = this.turn();
      for (const { probe, request } of actions) {
        if (probe) this.step({ kind: 'probe-ended', probe, result: this.ports });
        if (request?.kind === 'list-unlabelled-pods' && this.unlabelled)
          this.end(request.kind, 'applied', { pods: this.unlabelled });
        if (request?.kind === 'write-suspicion') this.#serve(request);
      }
      const begun = actions.find(({ request }) => request?.kind === kind);
      if (begun) return begun.request;
      if (actions.length > 0) continue;
      this.now = Math.min(this.membership.wakeAt, end);
      if (this.now === end) return undefined;
    }
  }

  /** The same for the next write to the list, which it describes. */
  next(end) {
    const { write } = this.until('write-list', end) ?? {};
    this.write = write;
    const words = write && [this.now, write.kind, write.entry?.index ?? write.ready, write.dead?.node];
    return words?.filter((word) => word !== undefined).join(' ');
  }

  /** Ends the request of this kind that is in flight. */
  end(kind, outcome, { retryAfterMs = 0, ...answer } = {}) {
    const request = this.sent[kind];
    delete this.sent[kind];
    this.step({
      kind: 'request-ended',
      request,
      outcome: { kind: outcome, message: outcome, retryAfterMs },
      ...answer,
    });
    return this;
  }

  settle(outcome, more) {
    return this.end('write-list', outcome, more);
  }

  /** Waits for the own pod's annotations to be written, applies them, and returns them. */
  annotate() {
    const { annotations } = this.sent['annotate-pod'] ?? this.until('annotate-pod');
    const [own, ...others] = this.pods;
    this.pods = [{ ...own, annotations: { ...own.annotations, ...annotations } }, ...others];
    this.end('annotate-pod', 'applied', { pods: this.pods });
    return annotations;
  }

  /** Undefined removes it. */
  setSuspicion(node, suspicion) {
    const annotated = ({ annotations, version, ...rest }) => ({
      ...rest,
      version: version + 1n,
      annotations: { ...annotations, [SUSPICION_ANNOTATION]: JSON.stringify(suspicion) },
    });
    this.pods = this.pods.map((other) => (other.node === node ? annotated(other) : other));
    this.observe();
    return this;
  }

  #serve(request) {
    const { kind, pod: target, suspicion } = request.write;
    this.suspicions.push(`${this.now} ${kind} ${target.node}`);
    const outcome = this.onSuspicion(request.write);
    this.step({
      kind: 'request-ended',
      request,
      outcome: { kind: outcome.replace('refuted', 'applied'), message: outcome },
    });
    if (outcome === 'applied' || outcome === 'refuted') this.setSuspicion(target.node, suspicion);
    if (outcome === 'refuted') this.setSuspicion(target.node, undefined);
  }
}
