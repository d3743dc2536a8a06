import type { V1DaemonSet, V1Node } from '@kubernetes/client-node';
import { readPod } from '../cluster/core/pod.ts';
import { resourcePath, type KubeObject, type Wire } from '../kube/objects.ts';
import { Gaps, inDraVersion, within, type List, type Listing, type Reading } from './lists.ts';
import type { NodeFacts, Rollout } from './core/rollout.ts';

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
  const gaps = new Gaps();
  const [set] = gaps.required(`daemonsets${within(namespace)}`, sets);
  const nodesWithSlice = new Set(slices && gaps.required('resourceslices', slices));
  if (!set) return gaps.reading(undefined);

  const { metadata, spec, status } = set;
  const scheduling = spec?.template.spec ?? { nodeSelector: {} };
  const [nodes, pods] = await Promise.all([
    list({ path: resourcePath('v1', 'nodes'), labelSelector: equal(scheduling.nodeSelector) }, readNode),
    list({ path: resourcePath('v1', 'pods', namespace), labelSelector: equal(spec?.selector.matchLabels) }, readPod),
  ]);
  return gaps.reading({
    deleting: Boolean(metadata?.deletionTimestamp),
    generation: metadata?.generation ?? 1,
    observedGeneration: status?.observedGeneration ?? 0,
    desired: status?.desiredNumberScheduled ?? 0,
    updated: status?.updatedNumberScheduled ?? 0,
    onDelete: spec?.updateStrategy?.type === 'OnDelete',
    scheduling,
    nodes: gaps.required('nodes', nodes),
    pods: gaps.required(`pods${within(namespace)}`, pods).filter(({ owners }) => owners.includes(metadata?.uid ?? '')),
    slices: driver ? { driver, nodes: nodesWithSlice } : undefined,
  });
}

function listNodesWithSlice(list: List, driver: string): Promise<Listing<string>> {
  return inDraVersion((apiVersion) =>
    list(
      { path: resourcePath(apiVersion, 'resourceslices'), fieldSelector: `spec.driver=${driver}` },
      ({ metadata, spec }: ResourceSlice) => (metadata?.deletionTimestamp ? undefined : spec?.nodeName),
    ),
  );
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
