// Plays one daemon's part in a list: copies in, writes out. The daemon is `z`.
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
  view = { ready: false, serving: true, reason: 'Joining', message: '', child: null, signalPending: false, peers: [] };
  /** Each write to a suspicion, as `time kind node`. */
  suspicions = [];
  /** How such a write ends. It may also change the pods, as others would. */
  onSuspicion = () => 'applied';
  #version = 0;

  constructor(rules) {
    const defaults = { self: SELF, pod: { name: 'z', uid: 'z' }, slots: 3, names: slotNames(3), store: 'clique' };
    this.membership = new Membership({ ...defaults, deadMemberTimeoutMs: 60_000, ...rules }, () => 0);
    if (!rules?.adopted) this.membership.pod.labelled(this.pods[0], 0);
  }

  see(...entries) {
    this.list = { kind: 'stored', version: String(++this.#version), entries, owners: ['z'], expectedNodes: 0 };
    this.observe();
    return this;
  }

  ready(ready) {
    this.view = { ...this.view, ready };
    return this;
  }

  observe() {
    const { list, pods, latencyMs, inContact, now } = this;
    this.placement = this.membership.observe({ list, listedAt: -1, pods, latencyMs, inContact }, now);
  }

  turn(now = this.now) {
    this.now = now;
    this.observe();
    const plan = this.membership.plan(this.view);
    return { ...plan, ...plan.list, ...plan.ownPod, ...plan.suspects };
  }

  /** Lets time pass until the next write to the list, and describes it. Undefined if none comes by `end`. */
  next(end = this.now + 300_000) {
    while (this.now < end) {
      const { write, probes, suspicions, wakeAt } = this.turn();
      for (const probe of probes) this.membership.probed(probe, this.ports, this.now);
      for (const change of suspicions) this.#serve(change);
      this.write = write;
      const words = write && [this.now, write.kind, write.entry?.index ?? write.ready, write.dead?.node];
      if (words) return words.filter((word) => word !== undefined).join(' ');
      if (probes.length + suspicions.length === 0) this.now = Math.min(wakeAt, end);
    }
    return undefined;
  }

  settle(kind, more) {
    this.membership.settle(this.write, { kind, message: kind, retryAfterMs: 0, ...more }, this.now);
    return this;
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

  #serve(write) {
    const { kind, pod: target, suspicion } = write;
    this.suspicions.push(`${this.now} ${kind} ${target.node}`);
    const outcome = this.onSuspicion(write);
    this.membership.settleSuspicion(write, { kind: outcome.replace('refuted', 'applied'), message: '' }, this.now);
    if (outcome === 'applied' || outcome === 'refuted') this.setSuspicion(target.node, suspicion);
    if (outcome === 'refuted') this.setSuspicion(target.node, undefined);
  }
}
