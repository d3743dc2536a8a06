import { layoutAsListed, layoutByNames, type Layout, type Placement } from '../../imex/core/layout.ts';
import type { InterfaceAddress } from '../../imex/interfaces.ts';
import type { PeersFileState } from '../../supervisor/core/node-view.ts';
import { HostNames, type LookUpResult } from './host-names.ts';
import { afterList, NO_PEERS, peersOfLayout, type PeersInForce } from './in-force.ts';
import { loopsBack, notListed, parsePeersFile, type PeerList } from './peers.ts';

/** Content counts once it has been the same for this long. */
export const SETTLE_MS = 300;
/** File events come in bursts, which one reading should cover. */
const TOUCH_DELAY_MS = 20;
/** No event tells of a new interface address, an edit on a network file system, or a folder that is made later. */
const REREAD_MS = 2000;

/** Two readings with one `digest` are the same. `fault` completes a sentence that begins with the file's path. */
export type PeersContent = { digest: string } & ({ text: string } | { fault: string });

export interface FollowerOptions {
  path: string;
  /** One for each slot, or `listed` to give IMEX the file's own entries. */
  names: readonly string[] | 'listed';
  nodeAddress: string | undefined;
  /** The layout of an IMEX that already runs. It serves as the last good list, and as the last good answers. */
  adopted?: Layout;
  /** What is known of an IMEX that already runs, if its layout is lost. */
  running?: { index: number | undefined; nodes: readonly string[] };
}

/**
 * Follows a peers file: says when to read it and which names to look up, and what is in force. Every decision is made
 * on a fresh reading, so whatever may change one asks for a reading.
 */
export class PeersFollower {
  placement: Placement;
  state: PeersFileState;
  readonly #options: FollowerOptions;
  readonly #hostNames: HostNames;
  #peers: PeersInForce;
  #seen: { digest: string; list: PeerList; settledAt: number } | undefined;
  /** A reload applies the content that is read next. Content that is saved after that needs another reload. */
  #reload: 'asked' | 'reading' | 'read' | undefined;
  /** The list and index of the `running` IMEX, until they are in force again or a reload drops them. */
  #lost: { index: number | undefined; list: PeerList | undefined } | undefined;
  #readAt = -Infinity;
  #isReading = false;

  constructor(options: FollowerOptions) {
    const { path, adopted, running, names } = options;
    const named = adopted ? [adopted.self, ...adopted.peers].filter(({ node, address }) => node !== address) : [];
    this.#options = options;
    this.#hostNames = new HostNames(named.map(({ node, address }) => [node, [address]]));
    this.#peers = adopted ? peersOfLayout(adopted) : NO_PEERS;
    // If no IMEX runs yet, the first content counts at once.
    this.#reload = adopted || running ? undefined : 'asked';
    this.#lost = running && {
      index: running.index,
      list: names === 'listed' ? parsePeersFile(running.nodes.join('\n'), names) : undefined,
    };
    this.placement = adopted
      ? { kind: 'placed', layout: adopted }
      : { kind: 'pending', reason: 'Joining', message: `reading ${path}` };
    this.state = { path, digest: null, lag: null };
  }

  /** Infinity while a reading is in flight. */
  get readAt(): number {
    return this.#isReading ? Infinity : this.#readAt;
  }

  get isReloading(): boolean {
    return this.#reload !== undefined;
  }

  /** The change that waits for a reload, as a sentence. */
  get pending(): string | undefined {
    return (this.#peers.isPending && this.state.lag) || undefined;
  }

  /** How many nodes the list in force has. */
  get size(): number {
    return this.#peers.good?.listed.length ?? 0;
  }

  /** One sentence for each name whose last look-up failed. */
  get lookUpFailures(): string[] {
    return this.#hostNames.failures();
  }

  /** This node's name in a list that IMEX gets as written, if that resolves only to loopback. */
  get loopbackName(): string | undefined {
    const own = this.#peers.good?.roster.self?.node ?? '';
    return this.#options.names === 'listed' && loopsBack(this.#hostNames.answers.get(own)) ? own : undefined;
  }

  /** The file may have changed. */
  touched(now: number): void {
    this.#readBy(now + TOUCH_DELAY_MS);
  }

  reload(): void {
    this.#reload = 'asked';
    this.#readBy(-Infinity);
  }

  answered(name: string, result: LookUpResult, now: number): void {
    this.#hostNames.answered(name, result, now);
    this.#readBy(now + TOUCH_DELAY_MS);
  }

  /** `read` must follow. */
  beginReading(now: number): void {
    this.#isReading = true;
    this.#readAt = now + REREAD_MS;
    if (this.#reload !== 'asked') return;
    this.#reload = 'reading';
    this.#hostNames.expire(now);
  }

  /** Takes in a reading. Returns the names to look up; `answered` must follow for each. */
  read(content: PeersContent, interfaces: readonly InterfaceAddress[], now: number): string[] {
    this.#isReading = false;
    if (content.digest !== this.#seen?.digest) {
      const { names } = this.#options;
      const list =
        'fault' in content ? content : parsePeersFile(content.text, names === 'listed' ? names : names.length);
      this.#seen = { digest: content.digest, list, settledAt: now + SETTLE_MS };
      if (this.#reload === 'read') this.#reload = undefined;
    }
    if (this.#reload === 'reading') this.#reload = 'read';
    const { digest, list, settledAt } = this.#seen;
    if (this.#reload !== 'read' && now < settledAt) {
      this.#readBy(settledAt);
      return [];
    }

    const inUse = [list, this.#peers.good, this.#lost?.list].flatMap((one) =>
      one && 'listed' in one ? one.listed : [],
    );
    const due = this.#hostNames.follow(new Set(inUse.flatMap(({ host, isName }) => (isName ? [host] : []))), now);
    const isAwaiting = this.#hostNames.isAwaiting(now);
    if (!isAwaiting) this.#decide(digest, list, interfaces);
    if (isAwaiting) this.#readBy(now + SETTLE_MS);
    return due;
  }

  #readBy(time: number): void {
    this.#readAt = Math.min(this.#readAt, time);
  }

  #decide(digest: string, list: PeerList, interfaces: readonly InterfaceAddress[]): void {
    const { path, names, nodeAddress } = this.#options;
    const reloaded = this.#reload === 'read';
    if (reloaded) this.#reload = undefined;
    const network = { nodeAddress, interfaces, answers: this.#hostNames.answers };
    const rules = { reloaded, isListed: names === 'listed' };
    if (this.#lost && !reloaded) {
      const found = afterList(NO_PEERS, this.#lost.list ?? list, network, rules);
      const index = found.good?.roster.self?.index;
      if (index === undefined || index !== (this.#lost.index ?? index)) {
        const message = `${path} does not give this node the place of its running IMEX: mend it, or run 'systemctl reload compute-domain-daemon'`;
        this.state = { path, digest, lag: message };
        this.placement = { kind: 'pending', reason: 'WaitingForSlot', message };
        return;
      }
      this.#peers = found;
    }
    this.#lost = undefined;
    this.#peers = afterList(this.#peers, list, network, rules);

    const { good } = this.#peers;
    const lag = this.#peers.lag ? `${path} ${this.#peers.lag}` : null;
    this.state = { path, digest, lag };
    if (good?.roster.self) {
      const { self, peers } = good.roster;
      const entries = good.listed.map(({ written }) => written);
      const layout = names === 'listed' ? layoutAsListed(self, peers, entries) : layoutByNames(self, peers, names);
      this.placement = { kind: 'placed', layout };
    } else {
      const unlisted = `${path} ${notListed(network)}`;
      // A file that has never been good ends no IMEX that was found running.
      this.placement = { kind: good ? 'unplaced' : 'pending', reason: 'WaitingForSlot', message: lag ?? unlisted };
    }
  }
}
