import {
  afterView,
  isUpToDate,
  networkData,
  ownDevice,
  storedStatus,
  wantedStatus,
  type DeviceStatus,
  type Interfaces,
  type NetworkData,
  type Transition,
} from './core/device-status.ts';
import type { NodeView } from '../supervisor/core/node-view.ts';
import type { PodFacts } from './core/pod.ts';
import { asApiError, type ApiError, type KubeClient } from '../kube/client.ts';
import { Troubles, type Log } from '../text/log.ts';
import { isRefusal, type BackgroundWrite } from './background-writer.ts';
import { explainRefusals, OPTIONAL_REFUSED_PAUSE_MS } from './optional-role.ts';
import { OwnClaim } from './own-claim.ts';

const SHORTEST_GAP_MS = 2000;
const REASON = 'ClaimStatusUnavailable';
const LOSS = "the ResourceClaim's status is not reported";

export interface ClaimStatusOptions {
  client: KubeClient;
  log: Log;
  address: string;
  interfaces: () => Interfaces;
  wake: () => void;
}

/** Keeps the daemon's device up to date in its own ResourceClaim's `status.devices`. */
export class ClaimStatus {
  readonly #options: ClaimStatusOptions;
  readonly #explain: (error: ApiError) => void;
  readonly #dropped: Troubles;
  #claim: OwnClaim | undefined;
  #transition: Transition | undefined;
  #network: { addresses: string; data: NetworkData } | undefined;
  /** Our last write. If the server stored something else, the same write would not mend that. */
  #applied: { body: string; version: string | undefined } | undefined;
  /** A write that got no answer may have been applied. */
  #inDoubt = false;
  #removed = false;
  #gapMs = 0;

  constructor(options: ClaimStatusOptions) {
    this.#options = options;
    this.#explain = explainRefusals(options.log, REASON, LOSS);
    this.#dropped = new Troubles(options.log, REASON);
  }

  /** `name` is that of the pod's claim, once its status shows one. */
  next(pod: PodFacts, name: string | undefined, view: NodeView): BackgroundWrite | undefined {
    const { client, wake } = this.#options;
    const transition = (this.#transition = afterView(this.#transition, view));
    if (name) this.#claim ??= new OwnClaim(client, pod.namespace, name, wake);
    const claim = this.#claim;
    if (!claim) return undefined;
    if (!claim.isOpen) return this.#write(() => claim.open());

    const { status = {}, metadata } = claim.object ?? {};
    const key = ownDevice(status, pod.uid);
    if (!key) return undefined;
    const stored = storedStatus(status, key);
    const wanted = wantedStatus(key, view, transition, this.#networkData(pod), stored);
    const tried =
      this.#applied?.version === metadata?.resourceVersion && this.#applied?.body === JSON.stringify(wanted);
    return tried || isUpToDate(stored, wanted) ? undefined : this.#write(() => this.#apply(claim, wanted));
  }

  /** At shutdown: takes the device out, if it may be there. */
  last(pod: PodFacts): BackgroundWrite | undefined {
    const claim = this.#claim;
    const status = claim?.object?.status ?? {};
    const key = ownDevice(status, pod.uid);
    if (!claim || this.#removed || !(this.#inDoubt || (key && storedStatus(status, key)))) return undefined;
    return this.#write(async () => {
      this.#removed = true;
      await claim.apply(undefined).catch((thrown: unknown) => {
        if (asApiError(thrown).code !== 404) throw thrown;
      });
    });
  }

  close(): void {
    this.#claim?.close();
  }

  #write(send: () => Promise<void>): BackgroundWrite {
    const failed = this.#explain;
    return { subject: 'claim', gapMs: this.#gapMs, refusedPauseMs: OPTIONAL_REFUSED_PAUSE_MS, send, failed };
  }

  #networkData(pod: PodFacts): NetworkData {
    const { address, interfaces } = this.#options;
    const all = [address, ...pod.addresses];
    const addresses = all.join();
    if (this.#network?.addresses !== addresses) this.#network = { addresses, data: networkData(all, interfaces()) };
    return this.#network.data;
  }

  async #apply(claim: OwnClaim, wanted: DeviceStatus): Promise<void> {
    const { metadata, status = {} } = await claim.apply(wanted).catch((thrown: unknown) => {
      this.#inDoubt ||= !isRefusal(asApiError(thrown));
      throw thrown;
    });
    this.#inDoubt = false;
    this.#applied = { body: JSON.stringify(wanted), version: metadata?.resourceVersion };
    const kept = storedStatus(status, wanted) !== undefined;
    this.#dropped.set(kept ? [] : [`${LOSS}: the cluster has the feature gate DRAResourceClaimDeviceStatus off`]);
    this.#gapMs = kept ? SHORTEST_GAP_MS : OPTIONAL_REFUSED_PAUSE_MS;
  }
}
