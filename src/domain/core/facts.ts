import { readEntries, type ComputeDomain, type Entry } from '../../cluster/core/entry.ts';
import type { Fault } from '../../cluster/core/fault-record.ts';
import type { PodFacts } from '../../cluster/core/pod.ts';
import type { Job, WorkloadPod } from './jobs.ts';

/** What the ComputeDomain object itself says. */
export interface DomainObject {
  namespace: string;
  name: string;
  uid: string;
  createdAt: string;
  deleting: boolean;
  numNodes: number;
  /** The ResourceClaimTemplates of its channels, which its workload pods name. */
  claimTemplates: readonly string[];
  /** `status.status`. */
  controllerStatus: string | null;
  statusEntries: readonly Entry[];
}

/** A ComputeDomain and all that has been read about it. */
export interface DomainFacts extends DomainObject {
  /** The UID of the ComputeDomainDaemonSet, if static daemons serve the domain. */
  daemonSetUid: string | undefined;
  cliques: readonly { namespace: string; name: string }[];
  /** Undefined unless the domain is known to keep its members in cliques. */
  cliqueEntries: readonly Entry[] | undefined;
  /** Its daemon pods. Undefined if they cannot be read. */
  pods: readonly PodFacts[] | undefined;
  /** Why they cannot. */
  whyNoPods: string | undefined;
  /** The pods that claim one of its channels and have not ended. Undefined if they cannot be read. */
  workloads: readonly WorkloadPod[] | undefined;
  /** Set if the question is about one job. Then `workloads` has that job's pods alone. */
  job: Job | undefined;
  /** What its daemons have recorded in Events and on Nodes, oldest first. */
  faults: readonly Fault[];
  /** The image in its DaemonSet, which the next daemon pod will run. */
  nextImage: string | undefined;
  /** When it was read, by the API server's clock. */
  seenAt: number;
}

export function readDomainObject({ metadata, spec, status }: ComputeDomain): DomainObject {
  const channels = [spec?.channel, ...(spec?.channels ?? [])];
  return {
    namespace: metadata?.namespace ?? '',
    name: metadata?.name ?? '',
    uid: metadata?.uid ?? '',
    createdAt: metadata?.creationTimestamp ?? '',
    deleting: Boolean(metadata?.deletionTimestamp),
    numNodes: spec?.numNodes ?? 0,
    claimTemplates: channels.flatMap((channel) => channel?.resourceClaimTemplate?.name || []),
    controllerStatus: status?.status ?? null,
    statusEntries: readEntries(status?.nodes),
  };
}
