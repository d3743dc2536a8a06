import { someOf } from '../../text/printable.ts';
import { layoutByNames, type Placement } from '../model/layout.ts';
import type { PeersFileState } from '../model/node-view.ts';
import { HostNames, type LookUpResult } from './host-names.ts';
import { afterList, NO_PEERS } from './in-force.ts';
import { parsePeersFile, type PeerList } from './parse.ts';
import type { InterfaceAddress } from './roster.ts';

/** Content counts once it has been the same for this long. */
export const SETTLE_MS = 300;
/** Events come in bursts. */
const TOUCH_DELAY_MS = 20;
/** For what no event shows: a new interface address, a network file system, a folder that is made later. */
const REREAD_MS = 2000;

/** Two readings with one `digest` are the same. `fault` completes a sentence that begins with the file's path. */
export type PeersContent = { digest: string } & ({ text: string } | { fault: string });

export interface FollowerOptions {
  path: string;
  /** One for each slot. */
  names: readonly string[];
  nodeAddress: string | undefined;
}

/**
 * Follows a peers file: says when to read it and which names to look up, and what is in force. Every decision is made
 * on a fresh reading, so whatever may change one asks for a reading.
 */
export class PeersFollower {
  placement: Placement;
  state: PeersFileState;
  readonly #options: FollowerOptions;
  readonly #hostNames = new HostNames();
  #peers = NO_PEERS;
  #seen: { digest: string; list: PeerList; settledAt: number } | undefined;
  /** A reload vouches for the content that is read next, and for no later one. The start counts as one. */
  #reload: 'asked' | 'reading' | 'read' | undefined = 'asked';
  #readAt = -Infinity;
  #isReading = false;

  constructor(options: FollowerOptions) {
    this.#options = options;
    this.placement = { kind: 'pending', reason: 'Joining', message: `reading ${options.path}` };
    this.state = { path: options.path, digest: null, lag: null };
  }

  /** Infinity while a reading is in flight. */
  get readAt(): number {
    return this.#isReading ? Infinity : this.#readAt;
  }

  get isReloading(): boolean {
    return this.#reload !== undefined;
  }

  /** How many nodes the list in force has. */
  get size(): number {
    return this.#peers.good?.listed.length ?? 0;
  }

  get lookUpFailures(): string[] {
    return this.#hostNames.failures();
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
      const list = 'fault' in content ? content : parsePeersFile(content.text, this.#options.names.length);
      this.#seen = { digest: content.digest, list, settledAt: now + SETTLE_MS };
      if (this.#reload === 'read') this.#reload = undefined;
    }
    if (this.#reload === 'reading') this.#reload = 'read';
    const { digest, list, settledAt } = this.#seen;
    if (this.#reload !== 'read' && now < settledAt) {
      this.#readBy(settledAt);
      return [];
    }

    const inUse = [...('listed' in list ? list.listed : []), ...(this.#peers.good?.listed ?? [])];
    const due = this.#hostNames.follow(new Set(inUse.flatMap(({ host, isName }) => (isName ? [host] : []))), now);
    const isAwaiting = this.#hostNames.isAwaiting(now);
    if (!isAwaiting) this.#decide(digest, list, interfaces, now);
    if (isAwaiting || this.#peers.held) this.#readBy(now + SETTLE_MS);
    return due;
  }

  #readBy(time: number): void {
    this.#readAt = Math.min(this.#readAt, time);
  }

  #decide(digest: string, list: PeerList, interfaces: readonly InterfaceAddress[], now: number): void {
    const { path, names, nodeAddress } = this.#options;
    const reloaded = this.#reload === 'read';
    if (reloaded) this.#reload = undefined;
    const around = { nodeAddress, interfaces, answers: this.#hostNames.answers };
    this.#peers = afterList(this.#peers, list, around, { now, reloaded });

    const { good } = this.#peers;
    const lag = this.#peers.lag ? `${path} ${this.#peers.lag}` : null;
    const own = someOf(nodeAddress ? [nodeAddress] : interfaces.map(({ address }) => address), 6);
    const unlisted = `${path} does not list this node (${own}): add it, or check NODE_ADDRESS`;
    this.state = { path, digest, lag };
    this.placement = good?.roster.self
      ? { kind: 'placed', layout: layoutByNames(good.roster.self, good.roster.peers, names) }
      : { kind: 'unplaced', reason: 'WaitingForSlot', message: lag ?? unlisted };
  }
}
