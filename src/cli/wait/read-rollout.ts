import type { V1DaemonSet, V1Node } from '@kubernetes/client-node';
import type { Rollout } from './rollout-gate.ts';
import type { NodeFacts } from './usable-nodes.ts';
import type { Read, Reading } from '../cluster/cluster-reader.ts';
import { resourcePath, type KubeObject, type Pod, type Wire } from '../../kube/objects.ts';
import { readPod } from '../../core/model/pod.ts';
import { failureOf, refusedWith, type Sighting } from '../cluster/sighting.ts';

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

export function readRollout(read: Read, { namespace, name, driver }: RolloutQuery): Sighting<Rollout | undefined> {
  const sets = read<Wire<V1DaemonSet>>({
    path: resourcePath('apps/v1', 'daemonsets', namespace),
    fieldSelector: `metadata.name=${name}`,
  });
  const slices = driver ? { driver, reading: readSlices(read, driver) } : undefined;
  const failures = [
    ...failureOf(`daemonsets in the namespace ${namespace}`, sets),
    ...(slices ? failureOf('resourceslices', slices.reading) : []),
  ];
  const [set] = sets.objects;
  if (!set) return { value: undefined, failures, notes: [] };

  const { metadata, spec, status } = set;
  const placement = spec?.template.spec ?? { nodeSelector: {} };
  const nodes = read<Wire<V1Node>>({ path: resourcePath('v1', 'nodes'), labelSelector: equal(placement.nodeSelector) });
  const pods = read<Pod>({
    path: resourcePath('v1', 'pods', namespace),
    labelSelector: equal(spec?.selector.matchLabels),
  });
  failures.push(...failureOf('nodes', nodes), ...failureOf(`pods in the namespace ${namespace}`, pods));
  const value: Rollout = {
    deleting: Boolean(metadata?.deletionTimestamp),
    generation: metadata?.generation ?? 1,
    observedGeneration: status?.observedGeneration ?? 0,
    desired: status?.desiredNumberScheduled ?? 0,
    updated: status?.updatedNumberScheduled ?? 0,
    onDelete: spec?.updateStrategy?.type === 'OnDelete',
    placement,
    nodes: nodes.objects.map(readNode),
    pods: pods.objects
      .filter((pod) => pod.metadata?.ownerReferences?.some(({ uid }) => uid === metadata?.uid))
      .map(readPod),
    slices: slices && { driver: slices.driver, nodes: nodesWithSlice(slices.reading.objects) },
  };
  return { value, failures, notes: [] };
}

function readSlices(read: Read, driver: string): Reading<ResourceSlice> {
  const inVersion = (version: string): Reading<ResourceSlice> =>
    read({
      path: resourcePath(`resource.k8s.io/${version}`, 'resourceslices'),
      fieldSelector: `spec.driver=${driver}`,
    });
  return OLDER_SLICE_VERSIONS.reduce(
    (newer, version) => (refusedWith(404, newer) ? inVersion(version) : newer),
    inVersion('v1'),
  );
}

function nodesWithSlice(slices: readonly ResourceSlice[]): Set<string> {
  return new Set(slices.flatMap(({ metadata, spec }) => (metadata?.deletionTimestamp ? [] : (spec?.nodeName ?? []))));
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
