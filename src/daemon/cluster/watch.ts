import type { MemberList } from '../../core/model/entry.ts';
import type { ClusterView } from '../../core/membership/seat.ts';
import type { KubeClient } from '../../kube/client.ts';
import { readDaemonPod } from './daemon-pods.ts';
import type { ListObject, ListStore } from './list-store.ts';
import { resourcePath, type Pod } from '../../kube/objects.ts';
import { labelOwnPod, type PodIdentity } from './own-pod.ts';
import { Watcher } from '../../kube/watcher.ts';

/** The pods tell a joiner its turn and the noted indices, but a join is safe without them. */
const PODS_PATIENCE_MS = 3000;
const POD_IP_PATIENCE_MS = 5000;

export interface ClusterWatchOptions {
  client: KubeClient;
  store: ListStore;
  pod: PodIdentity;
  clique: string;
  /** In a domain's status, the controller prunes an entry whose address no pod shows. */
  awaitPodIp: boolean;
  onChange: () => void;
  gatherMs: (of: 'list' | 'pods') => number;
}

/** Labels the own pod, and follows the member list and the pods of those who write it. */
export class ClusterWatch {
  readonly list: Watcher<ListObject>;
  /** The own pod, as last seen. */
  pod: Pod | undefined;
  readonly #pods: Watcher<Pod>;
  readonly #options: ClusterWatchOptions;
  readonly #stop = new AbortController();
  #label: { pending: true; failure?: string } | { pending: false; at: number } = { pending: true };
  #watchedOwnPod = false;
  #read: { object: ListObject | undefined; list: MemberList } | undefined;

  constructor(options: ClusterWatchOptions) {
    const { client, store, pod, onChange, gatherMs } = options;
    this.#options = options;
    this.list = new Watcher(client, { ...store.selection, onChange, gatherMs: () => gatherMs('list') });
    this.#pods = new Watcher(client, {
      path: resourcePath('v1', 'pods', pod.namespace),
      labelSelector: store.podSelector,
      onChange: () => this.#onPods(),
      gatherMs: () => gatherMs('pods'),
    });
  }

  start(): void {
    void this.#labelPod();
    this.list.start();
  }

  stop(): void {
    this.#stop.abort();
    this.list.stop();
    this.#pods.stop();
  }

  get troubles(): (string | undefined)[] {
    return [
      this.#label.pending ? this.#label.failure : undefined,
      this.#listTrouble(),
      this.#pods.error && `the domain's pods cannot be read: ${this.#pods.error.message}`,
    ];
  }

  view(now: number): ClusterView {
    return {
      list: this.#memberList(),
      reads: this.list.lists,
      pods: this.#pods.lists > 0 ? this.#pods.objects.map(readDaemonPod) : undefined,
      podUid: this.pod?.metadata?.uid ?? '',
      latencyMs: this.#options.client.writeLatencyMs,
      barred: this.#barred(now),
    };
  }

  #listTrouble(): string | undefined {
    return this.list.error && `${this.#options.store.title} cannot be read: ${this.list.error.message}`;
  }

  #memberList(): MemberList {
    if (this.list.lists === 0) return { kind: 'unknown', why: this.#listTrouble() ?? 'reading the member list' };
    const [object] = this.list.objects;
    if (!this.#read || this.#read.object !== object) this.#read = { object, list: this.#options.store.read(object) };
    return this.#read.list;
  }

  #barred(now: number): string | undefined {
    if (this.#label.pending) return this.#label.failure ?? 'labelling the pod';
    const waited = now - this.#label.at;
    if (this.#pods.lists === 0 && waited < PODS_PATIENCE_MS) return "reading the domain's pods";
    const lacksIp = this.#options.awaitPodIp && !this.pod?.status?.podIP;
    return lacksIp && waited < POD_IP_PATIENCE_MS ? 'waiting for the kubelet to publish the pod IP' : undefined;
  }

  async #labelPod(): Promise<void> {
    const { client, pod, clique, onChange } = this.#options;
    const first = this.pod === undefined;
    this.#label = { pending: true };
    const identity = { ...pod, uid: pod.uid ?? this.pod?.metadata?.uid };
    const labelled = await labelOwnPod(client, identity, clique, this.#stop.signal, (failure) => {
      this.#label = { pending: true, failure };
      onChange();
    });
    if (!labelled || this.#stop.signal.aborted) return;
    this.pod = labelled;
    this.#label = { pending: false, at: performance.now() };
    // Listed after the label, so that of two daemons that start together at least one sees the other.
    if (first) this.#pods.start(labelled.metadata?.resourceVersion);
    for (const patience of [PODS_PATIENCE_MS, POD_IP_PATIENCE_MS]) setTimeout(onChange, patience + 10).unref();
    onChange();
  }

  #onPods(): void {
    const own = this.#pods.objects.find(({ metadata }) => metadata?.uid === this.pod?.metadata?.uid);
    // Either the label or the pod has been removed. Labelling again mends the first and shows the second.
    if (!own && this.#watchedOwnPod && !this.#label.pending) void this.#labelPod();
    this.#watchedOwnPod = own !== undefined;
    this.pod = own ?? this.pod;
    this.#options.onChange();
  }
}
