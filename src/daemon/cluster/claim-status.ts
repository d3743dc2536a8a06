import {
  afterView,
  isUpToDate,
  ownDevice,
  storedStatus,
  wantedStatus,
  type DeviceStatus,
  type Transition,
} from '../../core/membership/device-status.ts';
import { networkData, type Interfaces, type NetworkData } from '../../core/membership/network-data.ts';
import type { NodeView } from '../../core/model/node-view.ts';
import { asApiError } from '../../kube/client.ts';
import { Troubles } from '../../text/log.ts';
import { isRefusal, OptionalWork, type OptionalContext } from './optional-work.ts';
import { OwnClaim } from './own-claim.ts';

/** What the driver's DaemonSet calls the claim in the pod's spec. */
const CLAIM_IN_POD = 'compute-domain-daemon';
const SHORTEST_GAP_MS = 2000;
const REASON = 'ClaimStatusUnavailable';
const LOSS = "the ResourceClaim's status is not reported";

export interface ClaimStatusOptions extends OptionalContext {
  address: string;
  interfaces: () => Interfaces;
}

/** Keeps the daemon's device up to date in its own ResourceClaim's `status.devices`. */
export class ClaimStatus {
  readonly #options: ClaimStatusOptions;
  readonly #work: OptionalWork;
  readonly #dropped: Troubles;
  #claim: OwnClaim | undefined;
  #node: { view: NodeView; transition: Transition } | undefined;
  #network: { addresses: string; data: NetworkData } | undefined;
  /** Our last write. If the server stored something else, the same write would not mend that. */
  #applied: { body: string; version: string | undefined } | undefined;
  /** A write that got no answer may have been applied. */
  #inDoubt = false;

  constructor(options: ClaimStatusOptions) {
    this.#options = options;
    this.#dropped = new Troubles(options.log, REASON);
    this.#work = new OptionalWork(options, {
      reason: REASON,
      loss: LOSS,
      isDue: () => this.#claim !== undefined && (!this.#claim.isOpen || this.#change() !== undefined),
      step: (signal) => this.#step(signal),
    });
  }

  update(view: NodeView): void {
    this.#node = { view, transition: afterView(this.#node?.transition, view) };
    const { metadata, status } = this.#options.pod() ?? {};
    const name = status?.resourceClaimStatuses?.find((claim) => claim.name === CLAIM_IN_POD)?.resourceClaimName;
    if (name) this.#claim ??= new OwnClaim(this.#options.client, metadata?.namespace, name, () => this.#work.wake());
    this.#work.wake();
  }

  async finish(): Promise<void> {
    await this.#work.stop();
    const claim = this.#claim;
    claim?.close();
    const status = claim?.object?.status ?? {};
    const key = ownDevice(status, this.#options.pod()?.metadata?.uid);
    if (!claim || !(this.#inDoubt || (key && storedStatus(status, key)))) return;
    await this.#work.last((signal) =>
      claim.apply(undefined, signal).catch((thrown: unknown) => {
        if (asApiError(thrown).code !== 404) throw thrown;
      }),
    );
  }

  /** What to apply, if the claim says something else. */
  #change(): DeviceStatus | undefined {
    const { status = {}, metadata } = this.#claim?.object ?? {};
    const key = ownDevice(status, this.#options.pod()?.metadata?.uid);
    if (!key || !this.#node) return undefined;
    const stored = storedStatus(status, key);
    const wanted = wantedStatus(key, this.#node.view, this.#node.transition, this.#networkData(), stored);
    const tried =
      this.#applied?.version === metadata?.resourceVersion && this.#applied?.body === JSON.stringify(wanted);
    return tried || isUpToDate(stored, wanted) ? undefined : wanted;
  }

  #networkData(): NetworkData {
    const { address, pod, interfaces } = this.#options;
    const all = [address, ...(pod()?.status?.podIPs ?? []).map(({ ip }) => ip)];
    const addresses = all.join();
    if (this.#network?.addresses !== addresses) this.#network = { addresses, data: networkData(all, interfaces()) };
    return this.#network.data;
  }

  async #step(signal: AbortSignal): Promise<number> {
    const claim = this.#claim;
    if (!claim?.isOpen) await claim?.open(signal);
    else {
      const wanted = this.#change();
      if (wanted) return this.#apply(claim, wanted, signal);
    }
    return 0;
  }

  async #apply(claim: OwnClaim, wanted: DeviceStatus, signal: AbortSignal): Promise<number> {
    const { metadata, status = {} } = await claim.apply(wanted, signal).catch((thrown: unknown) => {
      this.#inDoubt ||= !isRefusal(asApiError(thrown));
      throw thrown;
    });
    this.#inDoubt = false;
    this.#applied = { body: JSON.stringify(wanted), version: metadata?.resourceVersion };
    const kept = storedStatus(status, wanted) !== undefined;
    this.#dropped.set(kept ? [] : [`${LOSS}: the cluster has the feature gate DRAResourceClaimDeviceStatus off`]);
    return kept ? SHORTEST_GAP_MS : this.#work.rarePauseMs;
  }
}
