import type { ClaimState, DeviceStatus } from './core/device-status.ts';
import type { ApiError, KubeClient } from '../kube/client.ts';
import { resourcePath, type KubeObject } from '../kube/objects.ts';
import { Watcher } from '../kube/watcher.ts';

/** The status has the same shape in all of them. Kubernetes 1.34 is the first to serve `v1`. */
const API_VERSIONS = ['resource.k8s.io/v1', 'resource.k8s.io/v1beta2', 'resource.k8s.io/v1beta1'] as const;
const FIELD_MANAGER = 'compute-domain-daemon';

export interface Claim extends KubeObject {
  status?: ClaimState;
}

/** Watches one ResourceClaim and applies to its status. After a failure it rests until it is opened again. */
export class OwnClaim {
  /** As last seen. */
  object: Claim | undefined;
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #name: string;
  readonly #onChange: () => void;
  #apiVersion: string = API_VERSIONS[0];
  #watcher: Watcher<Claim> | undefined;
  #failure: ApiError | undefined;

  constructor(client: KubeClient, namespace: string, name: string, onChange: () => void) {
    this.#client = client;
    this.#namespace = namespace;
    this.#name = name;
    this.#onChange = onChange;
  }

  get isOpen(): boolean {
    return this.#watcher !== undefined;
  }

  /** Resolves after the first list. What ended the last watch is thrown once, so that the caller pauses. */
  async open(): Promise<void> {
    for (const apiVersion of this.#failure ? [] : API_VERSIONS) {
      this.#apiVersion = apiVersion;
      if ((await this.#watch())?.code !== 404) break;
    }
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure;
  }

  close(): void {
    this.#watcher?.stop();
    this.#watcher = undefined;
  }

  /** With no device, this removes all that our field manager has written, and nothing else. */
  async apply(device: DeviceStatus | undefined): Promise<Claim> {
    const path = resourcePath(this.#apiVersion, 'resourceclaims', this.#namespace, this.#name);
    const answer = await this.#client.request<Claim>({
      verb: 'patch',
      patchType: 'apply',
      path: `${path}/status?fieldManager=${FIELD_MANAGER}&force=true`,
      body: {
        apiVersion: this.#apiVersion,
        kind: 'ResourceClaim',
        metadata: { name: this.#name, uid: this.object?.metadata?.uid },
        status: device && { devices: [device] },
      },
    });
    this.#watcher?.offer(answer);
    this.object = this.#watcher?.objects[0] ?? answer;
    return answer;
  }

  #watch(): Promise<ApiError | undefined> {
    return new Promise((resolve) => {
      const watcher: Watcher<Claim> = new Watcher(this.#client, {
        path: resourcePath(this.#apiVersion, 'resourceclaims', this.#namespace),
        fieldSelector: `metadata.name=${this.#name}`,
        onChange: () => {
          // Left to itself, a watcher would try again within seconds, even after a refusal.
          if (watcher.error) this.close();
          else [this.object] = watcher.objects;
          resolve((this.#failure = watcher.error));
          this.#onChange();
        },
      });
      this.#watcher = watcher.start();
    });
  }
}
