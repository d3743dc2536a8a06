import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tolerate } from '../control-plane/api.ts';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import { DOMAIN_LABEL } from '../control-plane/driver.ts';
import { claimAddress } from '../host/claims.ts';
import { CONFIG_TEMPLATE } from '../imex/install.ts';
import type { Steering } from '../imex/records.ts';
import { reportOnFailure, until } from '../until.ts';
import { Controller, type Caches } from './controller.ts';
import type { Probes } from './kubelet.ts';
import { CLIQUES, domainsIn, PODS } from './objects.ts';
import type { CliqueObject, DomainObject, Entry, Mode, PodObject, Readiness } from './objects.ts';
import { podManifest } from './pod-spec.ts';
import { Pod, type PodOptions } from './pod.ts';

export interface Ports {
  peer: number;
  command: number;
  http: number;
}

export interface DomainOptions {
  /** Default: a generated one. */
  name?: string;
  namespace?: string;
  numNodes?: number;
  mode?: Mode;
  /**
   * Its pods are static daemons, and `uid` stands for the ComputeDomainDaemonSet's. The ComputeDomain has no daemons
   * or entries of its own, and the controller leaves it alone.
   */
  isStatic?: boolean;
  /** Slots in a clique. Default 18. */
  maxNodes?: number;
  /** For every pod, under its own `env`. */
  env?: NodeJS.ProcessEnv;
  /** For every pod's IMEX, under the pod's own steering. */
  imex?: Steering;
  /** Use free ports instead of 50000, 50005 and 8080. A pod on ::1 needs this, since all tests share that address. */
  freePorts?: boolean;
  /** False: the controller starts out paused. */
  controller?: boolean;
  /** Default 2000, as the driver's. */
  controllerPeriodMs?: number;
  /** Of the readiness probe. Default 10000, as the driver's. */
  probePeriodMs?: number;
  /** Which probes its pods have. Default: the stock pod's. */
  probes?: Probes;
}

/** A ComputeDomain with its controller and its daemon pods. */
export class Domain {
  readonly plane: ControlPlane;
  readonly caches: Caches;
  readonly name: string;
  readonly namespace: string;
  readonly uid: string;
  /** The object's path in the API. */
  readonly path: string;
  readonly mode: Mode;
  readonly isStatic: boolean;
  /** The label that has `uid` on its pods and cliques. */
  readonly label: string;
  readonly maxNodes: number;
  readonly probePeriodMs: number;
  readonly probes: Probes;
  readonly ports: Ports;
  readonly folder: string;
  /** The clique of pods that name no other. */
  readonly clique = `${randomUUID()}.0`;
  readonly controller: Controller;
  /** Every pod that it has had, oldest first. */
  readonly pods: Pod[] = [];
  readonly #env: NodeJS.ProcessEnv | undefined;
  readonly #imex: Steering | undefined;
  readonly #stopReporting = reportOnFailure(() => this.describe());

  constructor(plane: ControlPlane, caches: Caches, { metadata }: DomainObject, ports: Ports, options: DomainOptions) {
    this.plane = plane;
    this.caches = caches;
    this.name = metadata.name;
    this.namespace = metadata.namespace ?? 'default';
    this.isStatic = options.isStatic ?? false;
    this.uid = this.isStatic ? randomUUID() : metadata.uid;
    this.label = this.isStatic ? `${DOMAIN_LABEL}DaemonSet` : DOMAIN_LABEL;
    this.path = `${domainsIn(this.namespace)}/${this.name}`;
    this.mode = options.mode ?? 'clique';
    this.maxNodes = options.maxNodes ?? 18;
    this.probePeriodMs = options.probePeriodMs ?? 10_000;
    this.probes = options.probes ?? 'stock';
    this.ports = ports;
    this.folder = join(plane.folder, 'domains', this.uid);
    this.#env = options.env;
    this.#imex = options.imex;
    this.controller = new Controller(plane.api, caches, this.uid, this.mode, options.controllerPeriodMs ?? 2000);
    this.controller.paused = options.controller === false;
  }

  /** Creates the Node if it is new, and a daemon pod on it. Does not wait for the daemon. */
  async addPod(nodeName: string, options: PodOptions = {}): Promise<Pod> {
    await this.plane.request('POST', '/api/v1/nodes', { metadata: { name: nodeName } }).catch(tolerate(409));
    const { name, uid } = (
      await this.plane.request<PodObject>('POST', PODS, podManifest(this, nodeName, options.image))
    ).metadata;
    const credentials = await this.plane.credentials({ server: options.server, pod: { name, uid } });
    const address = options.address ?? (await claimAddress());
    const placement = { name, uid, nodeName, address, credentials, configDir: this.#configDir(nodeName) };
    const [env, imex] = [
      { ...this.#env, ...options.env },
      { ...this.#imex, ...options.imex },
    ];
    const pod = new Pod(this, placement, { ...options, env, imex });
    this.pods.push(pod);
    await pod.kubelet.publishReady(false);
    if (options.publishAddress !== false) await pod.kubelet.publishAddress();
    await until(() => this.caches.pods.get(uid), `the kubelet to see the pod on ${nodeName}`, { intervalMs: 5 });
    if (options.start !== false) pod.start();
    return pod;
  }

  /** Creates all the pods first, then starts their daemons at the same moment. */
  async addPods(nodeNames: string[], options: PodOptions = {}): Promise<Pod[]> {
    const pods = await Promise.all(nodeNames.map((nodeName) => this.addPod(nodeName, { ...options, start: false })));
    if (options.start !== false) for (const pod of pods) pod.start();
    return pods;
  }

  /** The newest pod on a node. */
  pod(nodeName: string): Pod {
    const pod = this.pods.findLast((candidate) => candidate.nodeName === nodeName);
    if (!pod) throw new Error(`The domain ${this.name} has had no pod on ${JSON.stringify(nodeName)}`);
    return pod;
  }

  cliquePath(clique = this.clique): string {
    return `${CLIQUES}/${this.uid}.${clique}`;
  }

  object(): Promise<DomainObject> {
    return this.plane.request('GET', this.path);
  }

  async cliques(): Promise<CliqueObject[]> {
    return (await this.plane.request<{ items: CliqueObject[] }>('GET', this.#own(CLIQUES))).items;
  }

  /** What the daemons write, read afresh: the entries of all cliques, or the status's. */
  async entries(): Promise<Entry[]> {
    if (this.mode === 'clique') return (await this.cliques()).flatMap(({ daemons = [] }) => daemons);
    return ((await this.object()).status?.nodes ?? []).map(({ name, ...fields }) => ({ nodeName: name, ...fields }));
  }

  /** Waits until there are exactly `count` entries, all Ready. */
  untilReady(count: number, timeoutMs?: number): Promise<Entry[]> {
    const allReady = async (): Promise<Entry[] | false> => {
      const entries = await this.entries();
      return entries.length === count && entries.every(({ status }) => status === 'Ready') && entries;
    };
    return until(allReady, `${this.name} to have ${count} entries, all Ready`, { timeoutMs, intervalMs: 100 });
  }

  /** Waits for the controller's verdict, `status.status`. */
  async untilStatus(status: Readiness, timeoutMs?: number): Promise<void> {
    const reached = async (): Promise<boolean> => (await this.object()).status?.status === status;
    await until(reached, `${this.name} to be ${status}`, { timeoutMs, intervalMs: 100 });
  }

  async describe(): Promise<string> {
    const entries = await this.entries().then(
      (list) => list.map((entry) => JSON.stringify(entry)),
      (error: Error) => [`The entries cannot be read: ${error.message}`],
    );
    const verdict = this.caches.domains.get(this.uid)?.status?.status ?? 'no status';
    const controller = this.controller.lastError
      ? [`The controller's last error: ${String(this.controller.lastError)}`]
      : [];
    const pods = this.pods.slice(-20).map((pod) => pod.describe());
    return [
      `=== ComputeDomain ${this.namespace}/${this.name} (${this.mode}): ${verdict}`,
      ...entries,
      ...controller,
      ...pods,
    ].join('\n');
  }

  /** Kills its processes, without a word to the API server. */
  async stop(): Promise<void> {
    this.#stopReporting();
    this.controller.stop();
    await Promise.all(this.pods.map((pod) => pod.stop()));
  }

  /** Kills its processes and deletes its objects, so that the next test finds none. */
  async delete(): Promise<void> {
    await this.stop();
    await this.plane.request('DELETE', `${this.#own(PODS)}&gracePeriodSeconds=0`);
    await this.plane.request('DELETE', this.#own(CLIQUES));
    await this.plane.request('DELETE', this.path).catch(tolerate(404));
  }

  #own(collection: string): string {
    return `${collection}?labelSelector=${encodeURIComponent(`${this.label}=${this.uid}`)}`;
  }

  /** Stands for `/imexd`, which belongs to the node and outlives its pods. */
  #configDir(nodeName: string): string {
    const folder = join(this.folder, 'nodes', nodeName);
    if (!existsSync(folder)) {
      mkdirSync(folder, { recursive: true });
      const { peer, command } = this.ports;
      const template = CONFIG_TEMPLATE.replace(/(?<=^SERVER_PORT=).*/m, `${peer}`).replace(
        /(?<=^IMEX_CMD_PORT=).*/m,
        `${command}`,
      );
      writeFileSync(join(folder, 'imexd.cfg.tmpl'), template);
    }
    return folder;
  }
}
