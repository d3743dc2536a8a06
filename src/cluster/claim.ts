import {
  afterView,
  devicePatch,
  isUpToDate,
  networkData,
  ownDevice,
  storedStatus,
  wantedStatus,
  type ClaimState,
  type DeviceKey,
  type DeviceStatus,
  type Interfaces,
  type NetworkData,
  type Transition,
} from './core/device-status.ts';
import type { NodeView } from '../supervisor/core/node-view.ts';
import type { PodFacts } from './core/pod.ts';
import { ApiError, asApiError, type KubeClient } from '../kube/client.ts';
import { listAll, type Selection } from '../kube/list.ts';
import { resourcePath, type KubeObject } from '../kube/objects.ts';
import { Watcher } from '../kube/watcher.ts';
import { isRefusal } from './optional-write.ts';

/** The status has the same shape in all of them. Kubernetes 1.34 is the first to serve `v1`. */
const API_VERSIONS = ['resource.k8s.io/v1', 'resource.k8s.io/v1beta2', 'resource.k8s.io/v1beta1'] as const;

interface Claim extends KubeObject {
  status?: ClaimState;
}

/** Makes one request. */
type Send = () => Promise<void>;

export interface ClaimStatusOptions {
  client: KubeClient;
  address: string;
  interfaces: () => Interfaces;
  wake: () => void;
}

/** Keeps the daemon's device up to date in its own ResourceClaim's `status.devices`. */
export class ClaimStatus {
  readonly #options: ClaimStatusOptions;
  #claim: OwnClaim | undefined;
  #transition: Transition | undefined;
  #network: { addresses: string; data: NetworkData } | undefined;
  /** Our last write. If the server stored something else, the same write would not mend that. */
  #applied: { body: string; version: string | undefined } | undefined;
  /** A write that got no answer may have been applied. */
  #inDoubt = false;
  #removed = false;

  constructor(options: ClaimStatusOptions) {
    this.#options = options;
  }

  /** The request that is due, if any. `name` is that of the pod's claim, once the pod's status shows one. */
  next(pod: PodFacts, name: string | undefined, view: NodeView): Send | undefined {
    const { client, wake } = this.#options;
    const transition = (this.#transition = afterView(this.#transition, view));
    if (name) this.#claim ??= new OwnClaim(client, pod.namespace, name, wake);
    const claim = this.#claim;
    if (!claim) return undefined;
    if (!claim.isOpen) return () => claim.open();

    const { status = {}, metadata } = claim.object ?? {};
    const key = ownDevice(status, pod.uid);
    if (!key) return undefined;
    const stored = storedStatus(status, key);
    const wanted = wantedStatus(key, view, transition, this.#networkData(pod), stored);
    const tried =
      this.#applied?.version === metadata?.resourceVersion && this.#applied?.body === JSON.stringify(wanted);
    return tried || isUpToDate(stored, wanted) ? undefined : () => this.#apply(claim, wanted);
  }

  /** The request for shutdown, which takes the device out if it may be there. */
  last(pod: PodFacts): Send | undefined {
    const claim = this.#claim;
    const status = claim?.object?.status ?? {};
    const key = ownDevice(status, pod.uid);
    if (!claim || !key || this.#removed || !(this.#inDoubt || storedStatus(status, key))) return undefined;
    return async () => {
      this.#removed = true;
      if (this.#inDoubt) await claim.readAgain();
      if (!storedStatus(claim.object?.status ?? {}, key)) return;
      await claim.write(key, undefined).catch((thrown: unknown) => {
        if (asApiError(thrown).code !== 404) throw thrown;
      });
    };
  }

  close(): void {
    this.#claim?.close();
  }

  #networkData(pod: PodFacts): NetworkData {
    const { address, interfaces } = this.#options;
    const all = [address, ...pod.addresses];
    const addresses = all.join();
    if (this.#network?.addresses !== addresses) this.#network = { addresses, data: networkData(all, interfaces()) };
    return this.#network.data;
  }

  async #apply(claim: OwnClaim, wanted: DeviceStatus): Promise<void> {
    const { metadata, status = {} } = await claim.write(wanted, wanted).catch((thrown: unknown) => {
      this.#inDoubt ||= !isRefusal(asApiError(thrown));
      throw thrown;
    });
    this.#inDoubt = false;
    this.#applied = { body: JSON.stringify(wanted), version: metadata?.resourceVersion };
    if (storedStatus(status, wanted)) return;
    // The server has dropped the field in silence, which is as good as a refusal.
    throw new ApiError(403, 'the cluster has the feature gate DRAResourceClaimDeviceStatus off');
  }
}

/** Watches one ResourceClaim and writes to its status. After a failure it rests until it is opened again. */
class OwnClaim {
  /** As it was last seen. */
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

  /** Resolves after the first list. If the last watch failed, this throws its error once, so that the writer pauses. */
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

  /** For a writer who cannot wait for the watch. */
  async readAgain(): Promise<void> {
    [this.object] = await listAll(this.#client, this.#selection, (claim: Claim) => claim);
  }

  /**
   * Writes the device, or with `undefined` takes it out. A server-side apply would be refused: it sorts the keys of the
   * allocation's opaque parameters, which may not change.
   */
  async write(key: DeviceKey, device: DeviceStatus | undefined): Promise<Claim> {
    const { metadata, status = {} } = this.object ?? {};
    const path = `${resourcePath(this.#apiVersion, 'resourceclaims', this.#namespace, this.#name)}/status`;
    const body = [
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata?.resourceVersion },
      ...devicePatch(status, key, device),
    ];
    const answer = await this.#client
      .request<Claim>({ verb: 'patch', patchType: 'json', path, body })
      .catch((thrown: unknown) => {
        const error = asApiError(thrown);
        // The server says this of a patch whose place in the list has gone, before it looks at the version.
        throw error.code === 422 && !error.message.includes(' is invalid') ? new ApiError(409, error.message) : error;
      });
    this.#watcher?.offer(answer);
    this.object = this.#watcher?.objects[0] ?? answer;
    return answer;
  }

  get #selection(): Selection {
    const path = resourcePath(this.#apiVersion, 'resourceclaims', this.#namespace);
    return { path, fieldSelector: `metadata.name=${this.#name}` };
  }

  #watch(): Promise<ApiError | undefined> {
    return new Promise((resolve) => {
      const watcher: Watcher<Claim> = new Watcher(this.#client, {
        ...this.#selection,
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
