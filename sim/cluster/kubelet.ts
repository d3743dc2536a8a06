import { setTimeout as delay } from 'node:timers/promises';
import { tolerate, type Api } from '../control-plane/api.ts';
import type { Mirror } from './mirror.ts';
import { PODS, type PodObject } from './objects.ts';
import type { Pod } from './pod.ts';

const STARTUP_PERIOD_MS = 1000;
/** The kubelet allows this much even to a pod that was deleted by force. */
const SHORTEST_GRACE_S = 2;

/**
 * The stock pod has plain `check` for all three probes, so its liveness probe is not run again here. The chart's pod has
 * `check` for startup, `check --published` for readiness and `check --live` for liveness.
 */
export type Probes = 'stock' | 'chart';

/** The kubelet's part for one pod: probes it, publishes its status, and ends it when its object is deleted. */
export class Kubelet {
  /** False on a node without power: no probe runs, and a deleted pod stays. */
  alive = true;
  /** What each failed liveness probe printed. Nothing is restarted for it, so a test sees every one. */
  readonly livenessFailures: string[] = [];
  /** How many liveness probes have run. They run as often as the readiness probe. */
  livenessProbes = 0;
  readonly #probes: Probes;
  readonly #api: Api;
  readonly #pods: Mirror<PodObject>;
  readonly #pod: Pod;
  readonly #unsubscribe: () => void;
  #ready = false;
  #published: boolean | undefined;
  #seen = false;
  #terminating = false;
  #probing = new AbortController();
  #writes: Promise<unknown> = Promise.resolve();

  constructor(api: Api, pods: Mirror<PodObject>, pod: Pod, probes: Probes) {
    this.#probes = probes;
    this.#api = api;
    this.#pods = pods;
    this.#pod = pod;
    this.#unsubscribe = pods.onChange(() => this.noticeDeletion());
    this.noticeDeletion();
  }

  async publishAddress(): Promise<void> {
    const { address: ip } = this.#pod;
    await this.#patchStatus({ phase: 'Running', podIP: ip, podIPs: [{ ip }] });
  }

  /** Writes the Ready condition if it has changed. Calls are written in order. */
  publishReady(ready: boolean): Promise<void> {
    this.#ready = ready;
    const write = this.#writes.then(async () => {
      const newest = this.#ready;
      if (this.#published === newest) return;
      const lastTransitionTime = new Date().toISOString().replace(/\.\d+/, '');
      this.#published = undefined;
      await this.#patchStatus({
        conditions: [{ type: 'Ready', status: newest ? 'True' : 'False', lastTransitionTime }],
      });
      this.#published = newest;
    });
    this.#writes = write.catch(() => undefined);
    return write;
  }

  /** Runs the startup probe until it passes and then the other two, for as long as the node has power. */
  async probe(readinessPeriodMs: number): Promise<void> {
    this.stopProbing();
    const { signal } = (this.#probing = new AbortController());
    let started = false;
    for (;;) {
      const period = started ? readinessPeriodMs : Math.min(STARTUP_PERIOD_MS, readinessPeriodMs);
      await delay(period, undefined, { signal }).catch(() => undefined);
      const isChart = started && this.#probes === 'chart';
      const flags: string[] = isChart ? ['--published'] : [];
      const passed: boolean = !signal.aborted && this.#pod.running && (await this.#pod.check(...flags)).passed;
      if (isChart) await this.#probeLiveness(signal);
      if (signal.aborted) return;
      started ||= passed;
      // If the API server is down, the next round writes it.
      await this.publishReady(passed).catch(() => undefined);
    }
  }

  stopProbing(): void {
    this.#probing.abort();
  }

  stop(): void {
    this.alive = false;
    this.stopProbing();
    this.#unsubscribe();
  }

  noticeDeletion(): void {
    const object = this.#pods.get(this.#pod.uid);
    this.#seen ||= object !== undefined;
    const deleted = object ? object.metadata.deletionTimestamp !== undefined : this.#seen;
    if (!deleted || !this.alive || this.#terminating) return;
    this.#terminating = true;
    void this.#terminate(Math.max(object?.metadata.deletionGracePeriodSeconds ?? 0, SHORTEST_GRACE_S));
  }

  async #probeLiveness(signal: AbortSignal): Promise<void> {
    const hasContainer = (): boolean => !signal.aborted && this.#pod.running && !this.#terminating;
    if (!hasContainer()) return;
    const { passed, output } = await this.#pod.check('--live');
    if (!hasContainer()) return;
    this.livenessProbes += 1;
    if (!passed) this.livenessFailures.push(output);
  }

  async #terminate(graceSeconds: number): Promise<void> {
    if (this.#pod.running) {
      this.#pod.signal('SIGTERM');
      await Promise.race([this.#pod.exited(), delay(graceSeconds * 1000, undefined, { ref: false })]);
    }
    await this.#pod.kill();
    this.stopProbing();
    const remove = (): Promise<unknown> =>
      this.#api.request('DELETE', `${PODS}/${this.#pod.name}?gracePeriodSeconds=0`);
    while (this.alive) {
      await remove()
        .catch(tolerate(404))
        .then(
          () => this.stop(),
          () => delay(500),
        );
    }
  }

  async #patchStatus(status: object): Promise<void> {
    await this.#api.request('PATCH', `${PODS}/${this.#pod.name}/status`, { status }).catch(tolerate(404));
  }
}
