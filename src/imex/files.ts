import { existsSync, rmSync } from 'node:fs';
import { parseConfig, type ImexConfig } from './core/config.ts';
import type { AddressMap, Layout } from './core/layout.ts';
import { addressesIn } from './core/matrix.ts';
import { isSlotName } from './core/names.ts';
import { MIB } from '../text/limits.ts';
import type { Log } from '../text/log.ts';
import { messageOf, someOf } from '../text/printable.ts';
import { ensureFile, fileHolds } from './replace-file.ts';
import { HostsFile, readHosts } from './hosts-file.ts';
import { hasPrivateHosts, PrivateHosts, privateHostsPath } from './private-hosts.ts';
import { imexFilePaths } from './programs.ts';

/** For the files that we have written ourselves, when they are read back. */
export const MAX_CONFIG_BYTES = 2 * MIB;

/** An IMEX that was running before this supervisor, and the text of the config that it was started with, if that is known. */
export interface AdoptedImex {
  pid: number;
  config: string | undefined;
}

export interface ImexFilesOptions {
  configDir: string;
  runtimeDir: string;
  hostsFile: string;
  /** Renders the config for the next IMEX, or throws. */
  makeConfig(): ImexConfig;
  /** Whether slot names go to a hosts file that only IMEX sees. An adopted IMEX keeps the file that it has. */
  keepsNamesPrivate(): boolean;
}

/** The three files that IMEX reads. The constructor renders the config, and writes nothing. */
export class ImexFiles {
  readonly configPath: string;
  readonly nodesPath: string;
  readonly #hosts: HostsFile | PrivateHosts;
  readonly #runtimeDir: string;
  readonly #log: Log;
  /** For the next IMEX to be started. */
  readonly #config: ImexConfig;
  #adopted: { pid: number; config: ImexConfig } | undefined;
  #written: Layout | undefined;
  #configWrites = 0;

  constructor(options: ImexFilesOptions, log: Log, adopted?: AdoptedImex) {
    const { configPath, nodesPath } = imexFilePaths(options.configDir);
    this.configPath = configPath;
    this.nodesPath = nodesPath;
    this.#runtimeDir = options.runtimeDir;
    this.#log = log;
    const running = adopted?.config && configIfSound(configPath, adopted.config);
    if (running) this.#adopted = { pid: adopted.pid, config: running };
    this.#config = nextConfig(options, log, this.#adopted?.config);
    const isPrivate = adopted ? hasPrivateHosts(options.runtimeDir, adopted.pid) : options.keepsNamesPrivate();
    this.#hosts = isPrivate ? new PrivateHosts(options.runtimeDir) : new HostsFile(options.hostsFile);
  }

  /** While an adopted IMEX runs, this is its config, because queries find IMEX through the config. */
  get config(): ImexConfig {
    return this.#adopted?.config ?? this.#config;
  }

  /** The file in which IMEX finds the slots' names. */
  get hostsPath(): string {
    return this.#hosts.path;
  }

  hostsTouched(imexPid?: number): boolean {
    return this.#hosts.touched(imexPid);
  }

  /**
   * The addresses that a running IMEX finds for the names of `layout`. A slot's name has the one in the hosts file.
   * Any other name is not ours to write, so IMEX is assumed to have resolved it as we have.
   */
  addressesKnownTo(imexPid: number, { hosts }: { hosts: Iterable<readonly [string, string]> | undefined }): AddressMap {
    // The copy that is mounted for IMEX alone lasts even if its file has been deleted.
    const path = this.#hosts instanceof PrivateHosts ? `/proc/${imexPid}/root/etc/hosts` : this.#hosts.path;
    let written: AddressMap;
    try {
      written = addressesIn(readHosts(path));
    } catch {
      written = new Map();
    }
    const isKnown = (name: string, address: string): boolean =>
      !isSlotName(name) || written.get(name.toLowerCase()) === address;
    return new Map([...(hosts ?? [])].filter(([name, address]) => isKnown(name, address)));
  }

  /**
   * A query finds its IMEX through the config file, which another pod of this node may overwrite with its own. Call
   * this before a query, and what it returns afterwards: that says why the file cannot be trusted, if it cannot.
   */
  guardConfig(): (wasAnswered: boolean) => string | undefined {
    const writes = this.#configWrites;
    return (wasAnswered) => {
      try {
        const isOurs = writes === this.#configWrites && fileHolds(this.configPath, this.config.text);
        return isOurs ? undefined : `${this.configPath} was changed by somebody else`;
      } catch (error) {
        return wasAnswered ? undefined : messageOf(error);
      }
    };
  }

  /** Writes those that differ from what they should be. Returns the first error, having tried them all. */
  write(layout: Layout, imexPid?: number): unknown {
    if (this.#adopted && this.#adopted.pid !== imexPid) this.#adopted = this.#written = undefined;
    const writers: [string, () => boolean][] = [
      [this.#hosts.path, () => this.#writeHosts(layout, imexPid)],
      [this.nodesPath, () => ensureFile(this.nodesPath, asLines(layout.nodes))],
      [this.configPath, () => this.#writeConfig()],
    ];
    let failure: unknown;
    for (const [path, write] of writers) {
      try {
        if (write() && layout === this.#written) this.#log.warn('FileRepaired', `${path} was changed by somebody else`);
      } catch (error) {
        failure ??= error;
      }
    }
    this.#written = failure ? undefined : layout;
    return failure;
  }

  #writeConfig(): boolean {
    const written = ensureFile(this.configPath, this.config.text);
    if (written) this.#configWrites += 1;
    return written;
  }

  #writeHosts(layout: Layout, imexPid: number | undefined): boolean {
    // IMEX is started with a private hosts file if there is one, so that of an earlier run must go.
    const stale = privateHostsPath(this.#runtimeDir);
    if (stale !== this.#hosts.path && existsSync(stale)) rmSync(stale);
    if (this.#hosts instanceof PrivateHosts) return this.#hosts.follow(layout, imexPid);
    const { nodes, hosts } = layout;
    return hosts !== undefined && nodes.every(isSlotName) && this.#hosts.ensure(nodes, hosts);
  }
}

const asLines = (nodes: readonly string[]): string => nodes.map((node) => `${node}\n`).join('');

function configIfSound(path: string, text: string): ImexConfig | undefined {
  try {
    return parseConfig({ path, text });
  } catch {
    return undefined;
  }
}

/** While an adopted IMEX runs, a template that has become unusable is only a warning. */
function nextConfig({ makeConfig }: ImexFilesOptions, log: Log, running: ImexConfig | undefined): ImexConfig {
  if (!running) return makeConfig();
  try {
    const next = makeConfig();
    const keys = new Set([...running.settings.keys(), ...next.settings.keys()]);
    const changed = [...keys].filter((key) => running.settings.get(key) !== next.settings.get(key));
    if (changed.length > 0) {
      log.warn('IMEXConfigChanged', `the running IMEX keeps its old ${someOf(changed, 8)} until it is next started`);
    }
    return next;
  } catch (error) {
    log.warn('IMEXConfigChanged', `the running IMEX's config stays in use: ${messageOf(error)}`);
    return running;
  }
}
