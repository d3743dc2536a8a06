import type { PodReport } from './pod-report.ts';

/** Why something is as it is. `since` is RFC 3339. */
export interface Cause {
  reason: string;
  message: string;
  since: string | null;
}

/** A pod, as `wait` and `status` see it. */
export interface PodFacts {
  namespace: string;
  name: string;
  /** The node that it runs on or is meant for. Empty if there is none. */
  node: string;
  /** Canonical. */
  addresses: readonly string[];
  /** Undefined until the daemon has labelled it. */
  clique: string | undefined;
  image: string;
  createdAt: string;
  terminating: boolean;
  ready: boolean;
  /** When the Ready condition last changed. */
  readySince: string | null;
  /** Why its container is not running, such as ImagePullBackOff. */
  obstacle: Cause | undefined;
  report: PodReport | undefined;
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
