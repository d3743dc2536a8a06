import type { V1DaemonSet, V1Node } from '@kubernetes/client-node';
import { readPod } from '../cluster/core/pod.ts';
import { resourcePath, type KubeObject, type Wire } from '../kube/objects.ts';
import { listFailures, refusedWith, type List, type Listing, type Reading } from './lists.ts';
import type { Rollout } from './core/rollout-gate.ts';
import type { NodeFacts } from './core/usable-nodes.ts';

/** Kubernetes 1.33 and 1.32 serve only these. */
const OLDER_SLICE_VERSIONS = ['v1beta2', 'v1beta1'];

interface ResourceSlice extends KubeObject {
  spec?: { nodeName?: string };
}

export interface RolloutQuery {
  namespace: string;
  name: string;
  driver: string | undefined;
}

export async function readRollout(list: List, query: RolloutQuery): Promise<Reading<Rollout | undefined>> {
  const { namespace, name, driver } = query;
  const [sets, slices] = await Promise.all([
    list(
      { path: resourcePath('apps/v1', 'daemonsets', namespace), fieldSelector: `metadata.name=${name}` },
      (set: Wire<V1DaemonSet>) => set,
    ),
    driver ? listNodesWithSlice(list, driver) : undefined,
  ]);
  const failures = [
    ...listFailures(`daemonsets in the namespace ${namespace}`, sets),
    ...(slices ? listFailures('resourceslices', slices) : []),
  ];
  const [set] = sets.items;
  if (!set) return { value: undefined, failures, notes: [] };

  const { metadata, spec, status } = set;
  const scheduling = spec?.template.spec ?? { nodeSelector: {} };
  const [nodes, pods] = await Promise.all([
    list({ path: resourcePath('v1', 'nodes'), labelSelector: equal(scheduling.nodeSelector) }, readNode),
    list({ path: resourcePath('v1', 'pods', namespace), labelSelector: equal(spec?.selector.matchLabels) }, readPod),
  ]);
  failures.push(...listFailures('nodes', nodes), ...listFailures(`pods in the namespace ${namespace}`, pods));
  const value: Rollout = {
    deleting: Boolean(metadata?.deletionTimestamp),
    generation: metadata?.generation ?? 1,
    observedGeneration: status?.observedGeneration ?? 0,
    desired: status?.desiredNumberScheduled ?? 0,
    updated: status?.updatedNumberScheduled ?? 0,
    onDelete: spec?.updateStrategy?.type === 'OnDelete',
    scheduling,
    nodes: nodes.items,
    pods: pods.items.filter(({ owners }) => owners.includes(metadata?.uid ?? '')),
    slices: driver ? { driver, nodes: new Set(slices?.items) } : undefined,
  };
  return { value, failures, notes: [] };
}

async function listNodesWithSlice(list: List, driver: string): Promise<Listing<string>> {
  const inVersion = (version: string): Promise<Listing<string>> =>
    list(
      { path: resourcePath(`resource.k8s.io/${version}`, 'resourceslices'), fieldSelector: `spec.driver=${driver}` },
      ({ metadata, spec }: ResourceSlice) => (metadata?.deletionTimestamp ? undefined : spec?.nodeName),
    );
  let slices = await inVersion('v1');
  for (const version of OLDER_SLICE_VERSIONS) if (refusedWith(404, slices)) slices = await inVersion(version);
  return slices;
}

function readNode({ metadata, spec, status }: Wire<V1Node>): NodeFacts {
  return {
    name: metadata?.name ?? '',
    labels: metadata?.labels ?? {},
    cordoned: spec?.unschedulable ?? false,
    taints: spec?.taints ?? [],
    ready: status?.conditions?.find(({ type }) => type === 'Ready')?.status,
  };
}

function equal(labels: Record<string, string> = {}): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}
