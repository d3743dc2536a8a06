// Chooses the nodes of a burn-in, and describes the domain and the pods that it makes on them.
import type { V1Node } from '@kubernetes/client-node';
import { DOMAIN_LABEL, NVIDIA_API } from '../../cluster/core/entry.ts';
import type { Wire } from '../../kube/objects.ts';
import { groupBy } from '../../text/grouping.ts';
import { counted, someOf } from '../../text/printable.ts';

/** Sixteen racks. A selector that names more is most likely a mistake. */
const MAX_NODES = 288;
const NOBODY = 65_534;

export interface Candidate {
  name: string;
  /** The GPU Operator's word, if it has given one. */
  clique: string | undefined;
  /** Why a job cannot start on it now. */
  trouble: string | undefined;
  cordoned: boolean;
}

export interface PodOptions {
  image: string;
  pullSecrets: readonly string[];
  /** The pod ends by itself after this long, so that a burn-in that is killed holds no node for ever. */
  lifeSeconds: number;
  /** Set where the cluster has chosen a user for this namespace, as OpenShift does. */
  user: number | undefined;
}

export function readCandidate({ metadata, spec, status }: Wire<V1Node>): Candidate {
  const labels = metadata?.labels ?? {};
  const isReady = status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True');
  const inUse = labels[DOMAIN_LABEL] === undefined ? undefined : 'is in use by another domain';
  return {
    name: metadata?.name ?? '',
    clique: labels['nvidia.com/gpu.clique'],
    trouble: isReady ? inUse : 'is not Ready',
    cordoned: spec?.unschedulable ?? false,
  };
}

/** Throws if the nodes are not fit for it. Without `sample`, all are taken. */
export function chooseNodes(candidates: readonly Candidate[], sample: number | undefined): string[] {
  if (candidates.length === 0) throw new Error('no node matches the selector');
  const chosen = sample === undefined ? candidates : largestIdleClique(candidates).slice(0, sample);
  if (chosen.length === 0) throw new Error('no node that matches the selector is idle, Ready and schedulable');
  if (chosen.length > MAX_NODES) {
    throw new Error(`the selector names ${counted(chosen.length, 'node')}: narrow it to at most ${MAX_NODES}`);
  }
  const troubles = chosen.flatMap(({ name, trouble }) => (trouble ? `${name} ${trouble}` : []));
  if (troubles.length > 0) throw new Error(`${someOf(troubles)}: mend that, or leave such nodes out of the selector`);
  return chosen.map(({ name }) => name);
}

function largestIdleClique(candidates: readonly Candidate[]): Candidate[] {
  const idle = candidates.filter(({ trouble, cordoned }) => !trouble && !cordoned);
  // If some nodes are labelled with a clique, the others have no NVLink fabric.
  const usable = candidates.some(({ clique }) => clique) ? idle.filter(({ clique }) => clique) : idle;
  return [...groupBy(usable, ({ clique }) => clique).values()].sort((a, b) => b.length - a.length)[0] ?? [];
}

/** The domain's claim template has the domain's name. */
export function domainObject(name: string): object {
  return {
    apiVersion: NVIDIA_API,
    kind: 'ComputeDomain',
    metadata: { name },
    spec: { numNodes: 0, channel: { resourceClaimTemplate: { name } } },
  };
}

/** It names its node by affinity, because only the scheduler allocates a claim. */
export function podObject(
  domain: { name: string; uid: string },
  at: number,
  node: string,
  options: PodOptions,
): object {
  const onNode = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] };
  const container = {
    name: 'sleep',
    image: options.image,
    // As PID 1, sleep would ignore SIGTERM.
    command: ['sh', '-c', `trap exit TERM; sleep ${options.lifeSeconds} & wait`],
    resources: { claims: [{ name: 'channel' }] },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  return {
    metadata: {
      name: `${domain.name}-${at}`,
      ownerReferences: [{ apiVersion: NVIDIA_API, kind: 'ComputeDomain', ...domain }],
    },
    spec: {
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onNode] } } },
      tolerations: [{ operator: 'Exists' }],
      restartPolicy: 'Never',
      activeDeadlineSeconds: options.lifeSeconds,
      automountServiceAccountToken: false,
      imagePullSecrets: options.pullSecrets.map((name) => ({ name })),
      securityContext: {
        runAsNonRoot: true,
        runAsUser: options.user ?? NOBODY,
        seccompProfile: { type: 'RuntimeDefault' },
      },
      resourceClaims: [{ name: 'channel', resourceClaimTemplateName: domain.name }],
      containers: [container],
    },
  };
}
