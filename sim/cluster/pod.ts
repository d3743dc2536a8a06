import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { tolerate } from '../control-plane/api.ts';
import type { Credentials } from '../control-plane/control-plane.ts';
import { hostAndPort } from '../host/claims.ts';
import { isAlive } from '../host/processes.ts';
import { lastLines, Program, readIfPresent, type Exit } from '../host/program.ts';
import { silence } from '../host/silence.ts';
import { SimulatedImex } from '../imex/imex.ts';
import type { Steering } from '../imex/records.ts';
import { until } from '../until.ts';
import type { Domain } from './domain.ts';
import { Kubelet, type Probes } from './kubelet.ts';
import { PODS, type Entry, type PodObject, type Readiness } from './objects.ts';
import { runProbe, type ProbeResult } from './prober.ts';
import { kubeletHosts, STOCK_FLAGS, stockVariables } from './pod-spec.ts';

/** The built command. */
export const DAEMON = fileURLToPath(new URL('../../bin/compute-domain-daemon', import.meta.url));

export interface PodOptions {
  /** Default: the domain's `clique`. Empty for a node without NVLink. */
  clique?: string;
  /** A loopback address. Default: one that nothing else uses. */
  address?: string;
  /** Laid over the stock variables. `undefined` removes one. */
  env?: NodeJS.ProcessEnv;
  /** In place of `-v 4`, before the subcommand. */
  flags?: string[];
  /** Another URL for the API server, such as a proxy's. */
  server?: string;
  imex?: Steering;
  image?: string;
  /** Default: the domain's. */
  probes?: Probes;
  /** Run it under the keeper, as a container's first process does. `pid` and `signal` are then the keeper's. */
  keeper?: boolean;
  /** Another build of the command. */
  command?: string;
  /** False: create the pod and its files, and leave it to `start()` to run the daemon. */
  start?: boolean;
  /** False: leave it to `kubelet.publishAddress()` to show the pod's IP. */
  publishAddress?: boolean;
}

export interface Placement {
  name: string;
  uid: string;
  nodeName: string;
  address: string;
  configDir: string;
  credentials: Credentials;
}

/** A daemon pod: its object, its files, the real daemon's process, its IMEX and its kubelet. */
export class Pod {
  readonly name: string;
  readonly uid: string;
  readonly nodeName: string;
  readonly address: string;
  readonly clique: string;
  readonly configDir: string;
  readonly hostsFile: string;
  readonly runtimeDir: string;
  readonly logFile: string;
  readonly url: string;
  readonly credentials: Credentials;
  /** The daemon's whole environment. A change counts from the next `start()`. */
  readonly env: NodeJS.ProcessEnv;
  readonly imex: SimulatedImex;
  readonly kubelet: Kubelet;
  readonly #domain: Domain;
  readonly #command: string;
  readonly #flags: string[];
  readonly #programs: Program[] = [];
  #endSilence: (() => Promise<void>) | undefined;

  constructor(domain: Domain, placement: Placement, options: PodOptions) {
    this.name = placement.name;
    this.uid = placement.uid;
    this.nodeName = placement.nodeName;
    this.address = placement.address;
    this.configDir = placement.configDir;
    this.credentials = placement.credentials;
    this.clique = options.clique ?? domain.clique;
    this.#domain = domain;
    this.#command = options.command ?? DAEMON;
    this.#flags = options.flags ?? STOCK_FLAGS;

    const folder = join(domain.folder, 'pods', this.name);
    mkdirSync(folder, { recursive: true });
    this.hostsFile = join(folder, 'hosts');
    this.runtimeDir = join(folder, 'run');
    this.logFile = join(folder, 'log');
    writeFileSync(this.hostsFile, kubeletHosts(this));
    this.imex = new SimulatedImex(join(folder, 'imex'), this.address, options.imex);
    const endpoint = hostAndPort(this.address, domain.ports.http);
    this.url = `http://${endpoint}`;
    this.env = {
      ...stockVariables(domain, this),
      ...this.imex.env,
      CONFIG_DIR: this.configDir,
      HOSTS_FILE: this.hostsFile,
      RUNTIME_DIR: this.runtimeDir,
      KUBECONFIG: this.credentials.kubeconfig,
      HTTP_ENDPOINT: endpoint,
      ...(options.keeper && { KEEP_SUPERVISOR: 'true' }),
      ...options.env,
    };
    this.kubelet = new Kubelet(domain.plane.api, domain.caches.pods, this, options.probes ?? domain.probes);
  }

  /** The supervisor's. */
  get pid(): number | undefined {
    return this.#programs.at(-1)?.pid;
  }

  /** With or without a keeper, once it has claimed its folder, and for as long as it lives. */
  supervisorPid(): number | undefined {
    const pid = Number.parseInt(readIfPresent(join(this.runtimeDir, 'supervisor')), 10);
    return pid && isAlive(pid) ? pid : undefined;
  }

  /** How the supervisor ended, if it has. Nothing starts it again unasked, so a test sees every crash. */
  get exit(): Exit | undefined {
    return this.#programs.at(-1)?.exit;
  }

  get running(): boolean {
    return this.#programs.length > 0 && !this.exit;
  }

  /** Runs the daemon, amid whatever files and processes an earlier one left. */
  start(): void {
    if (this.running) throw new Error(`The daemon of ${this.nodeName} is running already`);
    this.#programs.push(new Program(this.#command, [...this.#flags, 'run'], this.logFile, this.env));
    void this.kubelet.probe(this.#domain.probePeriodMs);
  }

  /** To the supervisor alone. */
  signal(signal: NodeJS.Signals): void {
    this.#programs.at(-1)?.signal(signal);
  }

  async exited(): Promise<Exit | undefined> {
    return this.#programs.at(-1)?.exited;
  }

  /** Ends the container: every process gets SIGKILL, and the runtime folder goes. */
  async kill(): Promise<void> {
    await Promise.all(this.#programs.map((program) => program.kill()));
    await until(() => this.imex.pids().length === 0, `the IMEX of ${this.nodeName} to die with its container`);
    rmSync(this.runtimeDir, { recursive: true, force: true });
  }

  /** Runs `check`, with flags such as `--live`. */
  check(...flags: string[]): Promise<ProbeResult> {
    return runProbe(this.#command, [...this.#flags, 'check', ...flags], this.env);
  }

  /** From the daemon's HTTP endpoint. */
  async get(path: string): Promise<{ status: number; body: string }> {
    // The server closes a kept connection after 5 s, which a request from a busy process can meet.
    const headers = { connection: 'close' };
    const response = await fetch(this.url + path, { headers, signal: AbortSignal.timeout(30_000) });
    return { status: response.status, body: await response.text() };
  }

  log(): string {
    return readIfPresent(this.logFile);
  }

  object(): Promise<PodObject | undefined> {
    return this.#domain.plane.request<PodObject>('GET', `${PODS}/${this.name}`).catch(tolerate(404));
  }

  /** The entry under this node's name. */
  async entry(): Promise<Entry | undefined> {
    return (await this.#domain.entries()).find(({ nodeName }) => nodeName === this.nodeName);
  }

  untilEntry(status: Readiness, timeoutMs?: number): Promise<Entry> {
    const matching = async (): Promise<Entry | false> => {
      const entry = await this.entry();
      return entry?.status === status && entry.ipAddress === this.address && entry;
    };
    return until(matching, `the entry of ${this.nodeName} to be ${status}`, { timeoutMs });
  }

  /** Deletes the object. On a node with power, also waits until the kubelet has ended the daemon. */
  async delete({ force = false } = {}): Promise<void> {
    const path = `${PODS}/${this.name}${force ? '?gracePeriodSeconds=0' : ''}`;
    await this.#domain.plane.request('DELETE', path).catch(tolerate(404));
    await until(() => !this.kubelet.alive, `the pod on ${this.nodeName} to go`);
  }

  /**
   * The processes die, the address goes silent, and the pod object stays. It turns unready at once, as the node
   * controller would make it some 50 s later; with `noticed: false`, call `kubelet.publishReady(false)` for that.
   */
  async powerOff({ noticed = true } = {}): Promise<void> {
    this.kubelet.alive = false;
    this.kubelet.stopProbing();
    await this.kill();
    await this.#endSilence?.();
    this.#endSilence = await silence(this.address, Object.values(this.#domain.ports));
    if (noticed) await this.kubelet.publishReady(false);
  }

  async powerOn(): Promise<void> {
    await this.#endSilence?.();
    this.#endSilence = undefined;
    this.kubelet.alive = true;
    const object = await this.object();
    if (object && !object.metadata.deletionTimestamp) this.start();
    this.kubelet.noticeDeletion();
  }

  /**
   * Until the returned function is called, no other node can reach this one, while its supervisor and its IMEX run on.
   * A port that a process holds cannot be silenced without root, so the pod must have an empty HTTP_ENDPOINT.
   */
  async isolate(): Promise<() => Promise<void>> {
    if (this.env.HTTP_ENDPOINT) throw new Error(`Give the pod of ${this.nodeName} an empty HTTP_ENDPOINT`);
    const before = this.imex.journal('isolated').length;
    this.imex.steer({ isolated: true });
    await until(() => this.imex.journal('isolated').length > before, `the IMEX of ${this.nodeName} to free its port`);
    this.#endSilence = await silence(this.address, [this.#domain.ports.peer, this.#domain.ports.http]);
    return async () => {
      await this.#endSilence?.();
      this.#endSilence = undefined;
      this.imex.steer({ isolated: undefined });
    };
  }

  /** Ends all that runs for this pod, without a word to the API server. */
  async stop(): Promise<void> {
    this.kubelet.stop();
    await this.kill();
    await this.#endSilence?.();
  }

  describe(): string {
    const state = this.exit
      ? `exited with ${this.exit.signal ?? this.exit.code}`
      : this.running
        ? 'running'
        : 'not started';
    const heading = `--- ${this.nodeName} (pod ${this.name}, ${this.address}): ${state}`;
    return [heading, lastLines(this.logFile, 25), this.imex.describe()].filter(Boolean).join('\n');
  }
}
