import { layoutByNames, type Placement } from '../../core/model/layout.ts';
import type { PeersFileState } from '../../core/model/node-view.ts';
import { afterLook, NO_PEERS } from '../../core/peers-file/in-force.ts';
import { parsePeersFile, type PeerList } from '../../core/peers-file/parse.ts';
import type { InterfaceAddress } from '../../core/peers-file/roster.ts';
import { Troubles, type Log } from '../../text/log.ts';
import { counted, someOf } from '../../text/printable.ts';
import { watchFiles } from '../file-watch.ts';
import { HostNames, type LookUp } from './host-names.ts';
import { readPeersFile } from './peers-file.ts';

/** Content counts once it has been the same for this long. */
const SETTLE_MS = 300;
const TOUCH_DELAY_MS = 20;
/** For what no event shows: a new interface address, a network file system, a folder that is made later. */
const REREAD_MS = 2000;

export interface PeersSourceOptions {
  path: string;
  /** One for each slot. */
  names: readonly string[];
  nodeAddress: string | undefined;
  interfaces: () => InterfaceAddress[];
  lookUp: LookUp;
  /** Called when a reload begins. `isReloading` tells when it has ended. */
  onReload: () => void;
  log: Log;
}

/** The members of a plain host: the lines of a file. */
export class PeersSource {
  state: PeersFileState;
  readonly #options: PeersSourceOptions;
  readonly #hostNames: HostNames;
  readonly #troubles: Troubles;
  #onPlacement: ((placement: Placement) => void) | undefined;
  #stopWatching: Promise<() => Promise<void>> | undefined;
  #peers = NO_PEERS;
  #seen: { digest: string; list: PeerList; settledAt: number } | undefined;
  #loggedDigest: string | undefined;
  /** A reload vouches for the content that is read next, and for no later one. */
  #reload: 'asked' | 'read' | undefined;
  #next: { at: number; timer: NodeJS.Timeout } | undefined;
  #looking = false;

  constructor(options: PeersSourceOptions) {
    this.#options = options;
    this.#hostNames = new HostNames(options.lookUp, options.log, () => this.#lookIn(TOUCH_DELAY_MS));
    this.#troubles = new Troubles(options.log, 'PeersFileNotInForce');
    this.state = { path: options.path, digest: null, lag: null };
  }

  start(onPlacement: (placement: Placement) => void): void {
    const { path, log } = this.#options;
    this.#onPlacement = onPlacement;
    onPlacement({ kind: 'pending', reason: 'Joining', message: `reading ${path}` });
    this.#readAfresh();
    this.#stopWatching = watchFiles([path], log, () => this.#lookIn(TOUCH_DELAY_MS));
  }

  report(): void {}

  get isReloading(): boolean {
    return this.#reload !== undefined;
  }

  reload(): void {
    this.#readAfresh();
    this.#options.onReload();
  }

  async leave(): Promise<void> {
    this.#onPlacement = undefined;
    clearTimeout(this.#next?.timer);
    this.#hostNames.stop();
    await this.#stopWatching?.then((stop) => stop()).catch(() => {});
  }

  #readAfresh(): void {
    this.#reload = 'asked';
    this.#hostNames.expire(performance.now());
    this.#lookIn(0);
  }

  #lookIn(delayMs: number): void {
    const at = performance.now() + delayMs;
    if (!this.#onPlacement || (this.#next && this.#next.at <= at)) return;
    clearTimeout(this.#next?.timer);
    const timer = setTimeout(() => {
      this.#next = undefined;
      this.#lookIn(this.#looking ? SETTLE_MS : REREAD_MS);
      if (!this.#looking) void this.#look();
    }, delayMs);
    this.#next = { at, timer };
  }

  async #look(): Promise<void> {
    const { path, names, nodeAddress, interfaces } = this.#options;
    const asked = this.#reload === 'asked';
    if (asked) this.#reload = 'read';
    this.#looking = true;
    const content = await readPeersFile(path);
    this.#looking = false;
    if (!this.#onPlacement) return;

    const now = performance.now();
    if (content.digest !== this.#seen?.digest) {
      const list = 'fault' in content ? content : parsePeersFile(content.text, names.length);
      this.#seen = { digest: content.digest, list, settledAt: now + SETTLE_MS };
      if (!asked && this.#reload === 'read') this.#reload = undefined;
    }
    const { digest, list, settledAt } = this.#seen;
    const reloaded = this.#reload === 'read';
    if (!reloaded && now < settledAt) return this.#lookIn(settledAt - now);

    const inUse = [...('listed' in list ? list.listed : []), ...(this.#peers.good?.listed ?? [])];
    const hostNames = new Set(inUse.flatMap(({ host, isName }) => (isName ? [host] : [])));
    if (this.#hostNames.follow(hostNames, now)) return this.#lookIn(SETTLE_MS);
    if (reloaded) this.#reload = undefined;
    const around = { nodeAddress, interfaces: interfaces(), answers: this.#hostNames.answers };
    this.#peers = afterLook(this.#peers, list, around, { now, reloaded });
    if (this.#peers.held) this.#lookIn(SETTLE_MS);
    this.#publish(digest, around.interfaces);
  }

  #publish(digest: string, interfaces: readonly InterfaceAddress[]): void {
    const { path, names, nodeAddress, log } = this.#options;
    const { good } = this.#peers;
    const lag = this.#peers.lag && `${path} ${this.#peers.lag}`;
    this.state = { path, digest, lag: lag ?? null };
    const mended = this.#troubles.set([lag]);
    if (good && !lag && (mended || digest !== this.#loggedDigest)) {
      this.#loggedDigest = digest;
      log.info('PeersFileInForce', `${path} lists ${counted(good.listed.length, 'node')}`);
    }
    if (good?.roster.self) {
      return this.#onPlacement?.({ kind: 'placed', layout: layoutByNames(good.roster.self, good.roster.peers, names) });
    }
    const own = someOf(nodeAddress ? [nodeAddress] : interfaces.map(({ address }) => address), 6);
    const unlisted = `${path} does not list this node (${own}): add it, or check NODE_ADDRESS`;
    this.#onPlacement?.({ kind: 'unplaced', reason: 'WaitingForSlot', message: lag ?? unlisted });
  }
}
