// Plays one daemon's part in a list: copies in, writes out. The daemon is `z`.
import { Membership } from '../../../../src/core/membership/membership.ts';
import { slotNames } from '../../../../src/core/model/names.ts';

export const addressOf = (node) => `10.0.0.${node.charCodeAt(0)}`;
export const entry = (node, index, more) => ({
  node,
  index,
  address: addressOf(node),
  clique: 'c',
  ready: false,
  ...more,
});
const time = (ms) => new Date(ms).toISOString();

/** Ready unless it has `unreadySince`. `notes` are its annotations without their prefix. */
export const pod = (node, { createdAt = 0, unreadySince, notes = {}, ...more } = {}) => ({
  name: node,
  uid: node,
  node,
  clique: 'c',
  addresses: [addressOf(node)],
  version: 9n,
  createdAt: time(createdAt),
  ready: unreadySince === undefined,
  readySince: time(unreadySince ?? 0),
  annotations: Object.fromEntries(
    Object.entries(notes).map(([key, value]) => [`compute-domain-daemon/${key}`, `${value}`]),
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
  view = { ready: false, reason: 'Joining', message: '', child: null, peers: [] };
  #version = 0;

  constructor(rules) {
    const defaults = { self: SELF, pod: { name: 'z', uid: 'z' }, slots: 3, names: slotNames(3), store: 'clique' };
    this.membership = new Membership({ ...defaults, deadMemberTimeoutMs: 60_000, ...rules }, () => 0);
    this.membership.labelled(this.pods[0], 0);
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
    const { list, pods, latencyMs, now } = this;
    this.placement = this.membership.observe({ list, listedAt: -1, pods, latencyMs }, now);
  }

  turn(now = this.now) {
    this.now = now;
    this.observe();
    return this.membership.plan(this.view, now);
  }

  /** Lets time pass until the next write, and describes it. Undefined if none comes in five minutes. */
  next() {
    for (const end = this.now + 300_000; this.now < end;) {
      const { write, probes, wakeAt } = this.turn();
      for (const probe of probes) this.membership.probed(probe, this.ports, this.now);
      this.write = write;
      const words = write && [this.now, write.kind, write.entry?.index ?? write.ready, write.dead?.node];
      if (words) return words.filter((word) => word !== undefined).join(' ');
      if (probes.length === 0) this.now = Math.min(wakeAt, end);
    }
    return undefined;
  }

  settle(kind, more) {
    this.membership.settle(this.write, { kind, message: kind, retryAfterMs: 0, ...more }, this.now);
    return this;
  }
}
