import { setMaxListeners } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import type { NodeView } from '../supervisor/core/node-view.ts';
import type { PeersContent, PeersFollower } from './core/follower.ts';
import { MOST_LOOK_UPS_AT_ONCE } from './core/host-names.ts';
import { Troubles } from '../text/log.ts';
import { counted, messageOf, quoted } from '../text/printable.ts';
import { watchFiles } from '../imex/file-watch.ts';
import { HostsFile } from '../imex/hosts-file.ts';
import { privateHostsPath } from '../imex/private-hosts.ts';
import { interfaceAddresses } from '../imex/interfaces.ts';
import type { MemberSource, Observation, SourceContext, Wake } from '../supervisor/source.ts';
import { lookUpName } from './programs.ts';
import { readListFile } from './site-files.ts';
import { SystemdNotifier } from './systemd-notifier.ts';

/** Any file in the peers file's folder can cause an event, so events share turns that are this far apart. */
const EVENT_REST_MS = 20;

/** On a plain host, the members come from the peers file, and the node's view goes to systemd. */
export class PlainHostSource implements MemberSource {
  readonly node = hostname();
  readonly domain = null;
  readonly #follower: PeersFollower;
  readonly #context: SourceContext;
  readonly #systemd: SystemdNotifier | undefined;
  readonly #lags: Troubles;
  readonly #failedLookUps: Troubles;
  readonly #leaving = new AbortController();
  #wake: Wake = () => {};
  #stopWatching: Promise<() => Promise<void>> | undefined;
  #reading: PeersContent | undefined;
  #namesDue: string[] = [];
  #loggedDigest: string | null = null;

  constructor(follower: PeersFollower, context: SourceContext) {
    this.#follower = follower;
    this.#context = context;
    this.#systemd = process.env['NOTIFY_SOCKET'] ? new SystemdNotifier(context.log) : undefined;
    this.#lags = new Troubles(context.log, 'PeersFileNotInForce');
    this.#failedLookUps = new Troubles(context.log, 'LookUpFailed');
    setMaxListeners(2 * MOST_LOOK_UPS_AT_ONCE, this.#leaving.signal);
  }

  start(wake: Wake): void {
    this.#wake = wake;
    this.#stopWatching = watchFiles([this.#follower.state.path], this.#context.log, () => {
      this.#follower.touched(performance.now());
      wake(EVENT_REST_MS);
    });
  }

  observe(now: number): Observation {
    const reading = this.#reading;
    this.#reading = undefined;
    if (reading) this.#namesDue.push(...this.#follower.read(reading, interfaceAddresses(), now));
    const { placement, state, pending } = this.#follower;
    return { placement, peersFile: state, pending };
  }

  publish(view: NodeView, now: number): number {
    this.#systemd?.update(view, this.#follower.isReloading);
    if (this.#leaving.signal.aborted) return Infinity;
    this.#logChanges();
    for (const name of this.#namesDue.splice(0)) void this.#lookUp(name);
    if (this.#follower.readAt <= now) void this.#read(now);
    return this.#follower.readAt;
  }

  reload(): void {
    this.#follower.reload();
    this.#systemd?.noteReload();
    this.#wake();
  }

  async leave(): Promise<void> {
    this.#leaving.abort();
    await Promise.allSettled([this.#stopWatching?.then((stop) => stop()), this.#systemd?.finish()]);
  }

  cleanUp(): void {
    const { settings, log } = this.#context;
    try {
      rmSync(privateHostsPath(settings.runtimeDir), { force: true });
      new HostsFile(settings.hostsFile).ensure([], new Map());
    } catch (error) {
      log.warn('FilesUnwritable', `the slots' names stay behind: ${messageOf(error)}`);
    }
  }

  async #read(now: number): Promise<void> {
    this.#follower.beginReading(now);
    this.#reading = await readListFile(this.#follower.state.path);
    this.#wake();
  }

  async #lookUp(name: string): Promise<void> {
    const result = await lookUpName(name, this.#leaving.signal);
    this.#follower.answered(name, result, performance.now());
    this.#wake(EVENT_REST_MS);
  }

  #logChanges(): void {
    const { state, size, lookUpFailures, loopbackName } = this.#follower;
    if (loopbackName && !existsSync(privateHostsPath(this.#context.settings.runtimeDir))) {
      lookUpFailures.push(
        `${quoted(loopbackName)} resolves only to loopback here, and IMEX finds itself by it: give it this node's address in /etc/hosts`,
      );
    }
    this.#failedLookUps.set(lookUpFailures);
    const mended = this.#lags.set([state.lag ?? undefined]);
    if (state.lag || !(mended || state.digest !== this.#loggedDigest)) return;
    this.#loggedDigest = state.digest;
    this.#context.log.info('PeersFileInForce', `${state.path} lists ${counted(size, 'node')}`);
  }
}
