import type { ClusterState } from './core/entry-state.ts';
import type { MemberList } from './core/entry.ts';
import { readPod, type PodFacts } from './core/pod.ts';
import type { KubeClient } from '../kube/client.ts';
import { resourcePath, type Pod } from '../kube/objects.ts';
import { Watcher } from '../kube/watcher.ts';
import type { ListObject, ListStore } from './list-store.ts';

/** What the driver's DaemonSet calls the claim in the pod's spec. */
const CLAIM_IN_POD = 'compute-domain-daemon';

/** Follows the member list and the pods of those who write it. */
export class Watches {
  readonly list: Watcher<ListObject>;
  readonly pods: Watcher<Pod, PodFacts & { claim: string | undefined }>;
  readonly #client: KubeClient;
  readonly #store: ListStore;
  #followsPods = false;
  #read: { object: ListObject | undefined; list: MemberList } | undefined;

  constructor(client: KubeClient, store: ListStore, namespace: string, onChange: (watch: 'list' | 'pods') => void) {
    this.#client = client;
    this.#store = store;
    this.list = new Watcher(client, { ...store.selection, onChange: () => onChange('list') });
    this.pods = new Watcher(client, {
      path: resourcePath('v1', 'pods', namespace),
      labelSelector: store.podSelector,
      read: (pod) => ({
        ...readPod(pod),
        claim: pod.status?.resourceClaimStatuses?.find(({ name }) => name === CLAIM_IN_POD)?.resourceClaimName,
      }),
      onChange: () => onChange('pods'),
    });
  }

  /** The pods are listed after the own one is labelled, so that of two daemons that start together one sees the other. */
  followPods(labelled?: Pod): void {
    if (!this.#followsPods) this.pods.start(labelled?.metadata?.resourceVersion);
    else if (labelled) this.pods.offer(labelled);
    this.#followsPods = true;
  }

  stop(): void {
    this.list.stop();
    this.pods.stop();
  }

  get state(): ClusterState {
    return {
      list: this.#memberList(),
      listedAt: this.list.listedAt,
      pods: this.pods.lists > 0 ? this.pods.objects : undefined,
      inContact: !this.list.error && !this.pods.error,
      latencyMs: this.#client.writeLatencyMs,
    };
  }

  get troubles(): [list: string | undefined, pods: string | undefined] {
    return [
      this.list.error && `${this.#store.title} cannot be read: ${this.list.error.message}`,
      this.pods.error && `the domain's pods cannot be read: ${this.pods.error.message}`,
    ];
  }

  /** A long list changes far more often than it is looked at, so it is read here and not by the watcher. */
  #memberList(): MemberList {
    if (this.list.lists === 0) return { kind: 'unknown', why: this.troubles[0] ?? 'reading the member list' };
    const [object] = this.list.objects;
    if (!this.#read || this.#read.object !== object) this.#read = { object, list: this.#store.read(object) };
    return this.#read.list;
  }
}
