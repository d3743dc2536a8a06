import { canonicalAddress } from '../core/model/address.ts';
import { CLIQUE_LABEL } from '../core/model/entry.ts';
import type { Cause, PodFacts } from '../core/model/pod.ts';
import { parsePodReport, REPORT_ANNOTATION } from '../core/model/pod-report.ts';
import type { Pod } from './objects.ts';
import { cachedPerObject } from './per-object.ts';

const DAEMON_CONTAINER = 'compute-domain-daemon';

export const readPod: (pod: Pod) => PodFacts = cachedPerObject(factsOf);

function factsOf(pod: Pod): PodFacts {
  const { metadata, spec, status } = pod;
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  const container = spec?.containers.find(({ name }) => name === DAEMON_CONTAINER) ?? spec?.containers[0];
  return {
    namespace: metadata?.namespace ?? '',
    name: metadata?.name ?? '',
    node: spec?.nodeName || intendedNode(pod),
    addresses: (status?.podIPs ?? []).flatMap(({ ip }) => canonicalAddress(ip) ?? []),
    clique: metadata?.labels?.[CLIQUE_LABEL],
    image: container?.image ?? '',
    createdAt: metadata?.creationTimestamp ?? '',
    terminating: Boolean(metadata?.deletionTimestamp),
    ready: ready?.status === 'True' && !hasEnded(pod),
    readySince: ready?.lastTransitionTime ?? null,
    obstacle: obstacleOf(pod),
    report: parsePodReport(metadata?.annotations?.[REPORT_ANNOTATION]),
  };
}

/** Until it is scheduled, a DaemonSet's pod names its node in its affinity. */
function intendedNode({ spec }: Pod): string {
  const [term] = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const field = term?.matchFields?.find(({ key, operator }) => key === 'metadata.name' && operator === 'In');
  return field?.values?.[0] ?? '';
}

function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Failed' || status?.phase === 'Succeeded';
}

function obstacleOf(pod: Pod): Cause | undefined {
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
