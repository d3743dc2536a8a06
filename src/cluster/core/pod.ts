import { canonicalAddress } from '../../text/address.ts';
import { CLIQUE_LABEL, DOMAIN_LABEL } from './entry.ts';

export const DAEMON_CONTAINER = 'compute-domain-daemon';
const OUR_ANNOTATIONS = 'compute-domain-daemon/';

/** Why something is as it is. `since` is RFC 3339. */
export interface Cause {
  reason: string;
  message: string;
  since: string | null;
}

/** What the daemon and the commands know of a pod. It is a small part of the object, and holds no reference to it. */
export interface PodFacts {
  namespace: string;
  name: string;
  uid: string;
  /** The object's resourceVersion, which gives all readers one order of the pods. */
  version: bigint;
  /** UIDs of its owners. */
  owners: readonly string[];
  /** The node that it runs on or is meant for. Empty if there is none. */
  node: string;
  scheduled: boolean;
  /** Canonical, with the primary one first. Empty until the kubelet has published them. */
  addresses: readonly string[];
  /** The driver's labels. */
  labels: Readonly<Record<string, string>>;
  /** Undefined until the daemon has labelled it. */
  clique: string | undefined;
  /** Those under `compute-domain-daemon/`, as they are stored. */
  annotations: Readonly<Record<string, string>>;
  image: string;
  createdAt: string;
  /** When the running container started, by its node's clock. */
  startedAt: string | null;
  /** How often the kubelet has started that container again. */
  restarts: number;
  /** How its last run ended. */
  lastEnd?: Cause | undefined;
  terminating: boolean;
  /** Its phase is Succeeded or Failed. */
  ended: boolean;
  ready: boolean;
  /** When the Ready condition last changed. */
  readySince: string | null;
  /** Why its container is not running, such as ImagePullBackOff. */
  obstacle: Cause | undefined;
}

/** The fields of a v1 Pod that are read. */
export interface PodObject {
  metadata?: {
    namespace?: string;
    name?: string;
    uid?: string;
    resourceVersion?: string;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    ownerReferences?: { uid: string }[];
  };
  spec?: {
    nodeName?: string;
    containers: { name: string; image?: string }[];
    affinity?: {
      nodeAffinity?: {
        requiredDuringSchedulingIgnoredDuringExecution?: {
          nodeSelectorTerms: { matchFields?: { key: string; operator: string; values?: string[] }[] }[];
        };
      };
    };
  };
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    podIP?: string;
    podIPs?: { ip: string }[];
    conditions?: { type: string; status: string; reason?: string; message?: string; lastTransitionTime?: string }[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

interface ContainerState {
  running?: { startedAt?: string };
  waiting?: { reason?: string; message?: string };
  terminated?: { exitCode: number; reason?: string; message?: string; finishedAt?: string };
}

export function readPod(pod: PodObject): PodFacts {
  const { metadata = {}, spec, status } = pod;
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  const container = spec?.containers.find(({ name }) => name === DAEMON_CONTAINER) ?? spec?.containers[0];
  const run = status?.containerStatuses?.find(({ name }) => name === container?.name);
  const ended = run?.lastState?.terminated;
  const addresses = status?.podIPs?.map(({ ip }) => ip) ?? [status?.podIP ?? ''];
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? '',
    uid: metadata.uid ?? '',
    version: BigInt(/^\d{1,40}$/.exec(metadata.resourceVersion ?? '')?.[0] ?? 0),
    owners: metadata.ownerReferences?.map(({ uid }) => uid) ?? [],
    node: spec?.nodeName || intendedNode(pod),
    scheduled: Boolean(spec?.nodeName),
    addresses: addresses.flatMap((address) => canonicalAddress(address) ?? []),
    labels: withPrefix(DOMAIN_LABEL, metadata.labels),
    clique: metadata.labels?.[CLIQUE_LABEL],
    annotations: withPrefix(OUR_ANNOTATIONS, metadata.annotations),
    image: container?.image ?? '',
    createdAt: metadata.creationTimestamp ?? '',
    startedAt: run?.state?.running?.startedAt ?? null,
    restarts: run?.restartCount ?? 0,
    lastEnd: ended && {
      reason: ended.reason || 'Terminated',
      message: `the container ended with code ${ended.exitCode}${ended.message ? `: ${ended.message.trim()}` : ''}`,
      since: ended.finishedAt ?? null,
    },
    terminating: Boolean(metadata.deletionTimestamp),
    ended: hasEnded(pod),
    ready: ready?.status === 'True' && !hasEnded(pod),
    readySince: ready?.lastTransitionTime ?? null,
    obstacle: obstacleOf(pod),
  };
}

/** What Kubernetes has against a pod, if anything. */
export function podTrouble(pod: PodFacts): Cause | undefined {
  if (pod.terminating) return { reason: 'Terminating', message: `pod ${pod.name} is being deleted`, since: null };
  if (pod.ready) return undefined;
  return pod.obstacle ?? { reason: 'PodNotReady', message: `pod ${pod.name} is not Ready`, since: pod.readySince };
}

/** Of the pods on one node, the one that is there to stay. */
export function currentPod(pods: readonly PodFacts[]): PodFacts | undefined {
  const rank = (pod: PodFacts): string => `${pod.terminating ? 0 : 1} ${pod.createdAt} ${pod.name}`;
  return pods.reduce<PodFacts | undefined>((best, pod) => (best && rank(best) > rank(pod) ? best : pod), undefined);
}

function withPrefix(prefix: string, all: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(all).filter(([key]) => key.startsWith(prefix)));
}

/** Until it is scheduled, a DaemonSet's pod names its node in its affinity. */
function intendedNode({ spec }: PodObject): string {
  const [term] = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const field = term?.matchFields?.find(({ key, operator }) => key === 'metadata.name' && operator === 'In');
  return field?.values?.[0] ?? '';
}

function hasEnded({ status }: PodObject): boolean {
  return status?.phase === 'Failed' || status?.phase === 'Succeeded';
}

function obstacleOf(pod: PodObject): Cause | undefined {
  const { metadata, status } = pod;
  const cause = (reason: string, detail: string | undefined, since?: string): Cause => ({
    reason,
    message: `pod ${metadata?.name}${detail ? `: ${detail.trim()}` : ' is not running'}`,
    since: since ?? null,
  });
  if (hasEnded(pod)) return cause(status?.reason || `Pod${status?.phase}`, status?.message);
  const scheduled = status?.conditions?.find(({ type }) => type === 'PodScheduled');
  if (scheduled?.status === 'False') {
    return cause(scheduled.reason || 'Unschedulable', scheduled.message, scheduled.lastTransitionTime);
  }
  const since = status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime;
  const initializing = (status?.initContainerStatuses ?? []).filter(({ state }) => state?.terminated?.exitCode !== 0);
  for (const { state, lastState } of [...initializing, ...(status?.containerStatuses ?? [])]) {
    const { waiting, terminated } = state ?? {};
    // A daemon that cannot start leaves its error as the termination message.
    if (waiting) return cause(waiting.reason || 'Waiting', lastState?.terminated?.message || waiting.message, since);
    if (terminated) {
      return cause(terminated.reason || 'Terminated', terminated.message || `exit code ${terminated.exitCode}`, since);
    }
  }
  const started = status?.phase !== 'Pending' || status.containerStatuses?.length;
  return started ? undefined : cause('Pending', undefined, metadata?.creationTimestamp);
}
