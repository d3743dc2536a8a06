import { setTimeout as sleep } from 'node:timers/promises';
import { apiBackoff } from '../../core/timing.ts';
import { asApiError, type KubeClient } from '../../kube/client.ts';
import type { Pod } from '../../kube/objects.ts';
import { Troubles, type Log } from '../../text/log.ts';
import { patchOwnPod } from './own-pod.ts';
import type { QuietGate } from './quiet-gate.ts';

const SHORTEST_GAP_MS = 2000;
const REFUSED_GAP_MS = 300_000;

/** Annotations; null for one that should not be there. */
export type Notes = Record<string, string | null>;

/** Keeps the daemon's annotations on its pod up to date: on change only, and off the path to Ready. */
export class PodNotes {
  readonly #client: KubeClient;
  readonly #gate: QuietGate;
  readonly #pod: () => Pod | undefined;
  readonly #troubles: Troubles;
  readonly #stop = new AbortController();
  #wanted: Notes = {};
  /** The answer to our last write, which counts until the watch shows another pod. */
  #written: { basis: Pod; answer: Pod } | undefined;
  #writer: Promise<void> | undefined;

  constructor(client: KubeClient, gate: QuietGate, pod: () => Pod | undefined, log: Log) {
    this.#client = client;
    this.#gate = gate;
    this.#pod = pod;
    this.#troubles = new Troubles(log, 'AnnotationFailed');
  }

  set(notes: Notes): void {
    Object.assign(this.#wanted, notes);
    if (this.#writer || this.#stop.signal.aborted || !this.#differs()) return;
    this.#writer = this.#keepWriting().finally(() => (this.#writer = undefined));
  }

  /** Stops, with one attempt to write these notes. A pod that is being deleted needs none. */
  async finish(notes: Notes): Promise<void> {
    this.#stop.abort();
    await this.#writer;
    this.#wanted = notes;
    if (this.#differs() && !this.#pod()?.metadata?.deletionTimestamp) await this.#write().catch(() => {});
  }

  #differs(): boolean {
    const watched = this.#pod();
    const pod = this.#written && this.#written.basis === watched ? this.#written.answer : watched;
    const present = pod?.metadata?.annotations ?? {};
    return pod !== undefined && Object.entries(this.#wanted).some(([key, value]) => (present[key] ?? null) !== value);
  }

  async #write(): Promise<void> {
    const basis = this.#pod() ?? {};
    const { name = '', namespace = '', uid } = basis.metadata ?? {};
    const answer = await patchOwnPod(this.#client, { name, namespace, uid }, { annotations: { ...this.#wanted } });
    this.#written = { basis, answer };
  }

  async #keepWriting(): Promise<void> {
    const { signal } = this.#stop;
    for (let failures = 0; ;) {
      await this.#gate.pass(signal);
      if (signal.aborted || !this.#differs()) return;
      let gap = SHORTEST_GAP_MS;
      try {
        await this.#write();
        failures = 0;
        this.#troubles.set([]);
      } catch (thrown) {
        const { code, message, retryAfterMs } = asApiError(thrown);
        this.#troubles.set([
          `the pod's annotations cannot be written, so \`status\` lacks this node's reason: ${message}`,
        ]);
        failures += 1;
        gap += code === 403 || code === 404 ? REFUSED_GAP_MS : apiBackoff(failures, Math.random(), retryAfterMs);
      }
      await sleep(gap, undefined, { signal }).catch(() => {});
    }
  }
}
