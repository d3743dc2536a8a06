import { existsSync, readFileSync, rmSync } from 'node:fs';
import { parseConfig, type ImexConfig } from './core/config.ts';
import type { Layout } from './core/layout.ts';
import { isSlotName, slotAddress } from './core/names.ts';
import type { Log } from '../text/log.ts';
import { messageOf, someOf } from '../text/printable.ts';
import { variableOf } from './proc.ts';
import { ensureFile } from './replace-file.ts';
import { isShortage } from './shortage.ts';
import { HostsFile, readHosts } from './hosts-file.ts';
import { PLACE_VARIABLE, placeDigest } from './identify.ts';
import { hasPrivateHosts, PrivateHosts, privateHostsPath } from './private-hosts.ts';
import { imexFilePaths } from './programs.ts';

/** An IMEX that was running before this supervisor, and the text of the config that it was started with, if that is known. */
export interface AdoptedImex {
  pid: number;
  config: string;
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

/** The three files that IMEX reads. Making this renders the config, and writes nothing. */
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

  constructor(options: ImexFilesOptions, log: Log, adopted?: AdoptedImex) {
    const { configPath, nodesPath } = imexFilePaths(options.configDir);
    this.configPath = configPath;
    this.nodesPath = nodesPath;
    this.#runtimeDir = options.runtimeDir;
    this.#log = log;
    if (adopted?.config) {
      this.#adopted = { pid: adopted.pid, config: parseConfig({ path: configPath, text: adopted.config }) };
    }
    this.#config = nextConfig(options, log, this.#adopted?.config);
    const isPrivate = adopted ? hasPrivateHosts(options.runtimeDir, adopted.pid) : options.keepsNamesPrivate();
    this.#hosts = isPrivate ? new PrivateHosts(options.runtimeDir) : new HostsFile(options.hostsFile);
  }

  /** That of an adopted IMEX for as long as it runs, because queries find it by its config. */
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

  /** Whether a running IMEX has the place that `layout` gives it. Of one from release 0.1, only the files tell. */
  holds(layout: Layout, imexPid?: number): boolean {
    const place = imexPid && variableOf(imexPid, PLACE_VARIABLE);
    if (place) return place === placeDigest(layout);
    const { nodes, self } = layout;
    const own = nodes[self.position] ?? '';
    try {
      if (readFileSync(this.nodesPath, 'utf8') !== asLines(nodes)) return false;
      return !isSlotName(own) || slotAddress(readHosts(this.#hosts.path), own) === self.address;
    } catch (error) {
      return isShortage(error);
    }
  }

  /** Whether the hosts file has all the slots' addresses of `layout`. */
  hasAddresses({ hosts }: Layout): boolean {
    try {
      const text = readHosts(this.#hosts.path);
      return [...(hosts ?? [])].every(([name, address]) => !isSlotName(name) || slotAddress(text, name) === address);
    } catch {
      return false;
    }
  }

  /** Why a query cannot have found IMEX by the config file, if it cannot. */
  configFault(): string | undefined {
    try {
      return readFileSync(this.configPath, 'utf8') === this.config.text ? undefined : `${this.configPath} has changed`;
    } catch (error) {
      return messageOf(error);
    }
  }

  /** Writes those that differ from what they should be. Returns the first failure, having tried them all. */
  write(layout: Layout, imexPid?: number): string | undefined {
    if (this.#adopted && this.#adopted.pid !== imexPid) this.#adopted = this.#written = undefined;
    const writers: [string, () => boolean][] = [
      [this.#hosts.path, () => this.#writeHosts(layout, imexPid)],
      [this.nodesPath, () => ensureFile(this.nodesPath, asLines(layout.nodes))],
      [this.configPath, () => ensureFile(this.configPath, this.config.text)],
    ];
    let failure: string | undefined;
    for (const [path, write] of writers) {
      try {
        if (write() && layout === this.#written) this.#log.warn('FileRepaired', `${path} was changed by somebody else`);
      } catch (error) {
        failure ??= messageOf(error);
      }
    }
    this.#written = failure ? undefined : layout;
    return failure;
  }

  #writeHosts({ nodes, hosts }: Layout, imexPid: number | undefined): boolean {
    // IMEX is started with a private hosts file if there is one, so that of an earlier run must go.
    const stale = privateHostsPath(this.#runtimeDir);
    if (stale !== this.#hosts.path && existsSync(stale)) rmSync(stale);
    return hosts !== undefined && nodes.every(isSlotName) && this.#hosts.ensure(nodes, hosts, imexPid);
  }
}

const asLines = (nodes: readonly string[]): string => nodes.map((node) => `${node}\n`).join('');

/** Under an adopted IMEX, no change of the template may stop the supervisor. */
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
