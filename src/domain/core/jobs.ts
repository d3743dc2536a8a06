// Workload pods: which of them form one job, and how many pods that job's owner has asked for.
import { readPod, type Cause } from '../../cluster/core/pod.ts';
import type { KubeObject, Pod } from '../../kube/objects.ts';
import { groupBy } from '../../text/grouping.ts';

export const JOB_LABEL = 'batch.kubernetes.io/job-name';
export const JOBSET_LABEL = 'jobset.sigs.k8s.io/jobset-name';
export const KUBEFLOW_LABEL = 'training.kubeflow.org/job-name';
const LWS_LABEL = 'leaderworkerset.sigs.k8s.io/name';
const LWS_SIZE_ANNOTATION = 'leaderworkerset.sigs.k8s.io/size';
const REPLICATED_JOB_LABEL = 'jobset.sigs.k8s.io/replicatedjob-name';
const REPLICATED_JOB_COUNT_LABEL = 'jobset.sigs.k8s.io/replicatedjob-replicas';

/** The pods of these jobs have several owners, so labels tell which belong together. The first label is the name. */
const LABELLED_JOBS = [
  { kind: 'LeaderWorkerSet', labels: [LWS_LABEL, 'leaderworkerset.sigs.k8s.io/group-index'] },
  { kind: 'JobSet', labels: [JOBSET_LABEL, 'jobset.sigs.k8s.io/restart-attempt'] },
  { kind: 'Kubeflow job', labels: [KUBEFLOW_LABEL] },
] as const;

/** Owners whose spec says how many pods they run at once. Kubeflow's jobs, such as MPIJob, are among them. */
const SIZED_OWNER = /^(?:batch\/v1 Job|apps\/v1 (?:StatefulSet|ReplicaSet)|kubeflow\.org\/v\w{1,9} \w{1,20}Job)$/;

/** What a pod, or a template of pods, claims. */
export interface Claims {
  claimTemplates: readonly string[];
  /** ResourceClaims that it names directly. */
  claimNames: readonly string[];
}

export interface Owner {
  apiVersion: string;
  kind: string;
  name: string;
}

/** Tells the pods of one job from the others in a namespace. */
export interface JobIdentity {
  /** Such as `JobSet training`. All pods of one job have the same, and it is null for all pods that have no owner. */
  name: string | null;
  /** Selects the job's pods, where their labels allow it. */
  labelSelector: string | undefined;
}

export interface WorkloadPod extends Claims {
  namespace: string;
  name: string;
  /** Undefined until it is scheduled. */
  node: string | undefined;
  createdAt: string;
  terminating: boolean;
  ended: boolean;
  /** One of its containers has started, so the kubelet plugin has found its node's entry Ready. */
  started: boolean;
  /** The node controller has marked it, because its kubelet has stopped reporting. */
  nodeLost: boolean;
  /** Why the scheduler has found no node for it. */
  unschedulable: Cause | undefined;
  job: JobIdentity;
  owner: Owner | undefined;
  /** How many pods its group of a LeaderWorkerSet has. */
  groupSize: number | undefined;
}

/** The job that a command was asked about. */
export interface Job {
  name: JobIdentity['name'];
  /** Its pods that claim a channel of the domain, with those that have ended. */
  pods: readonly WorkloadPod[];
  /** How many such pods its owner wants at once. Undefined if the owner does not say, or cannot be read. */
  size: number | undefined;
}

interface Template {
  metadata?: Pod['metadata'];
  spec?: Pod['spec'];
}

/** The fields of a Job, a StatefulSet, a ReplicaSet or a Kubeflow job that are read. */
export interface OwnerObject extends KubeObject {
  spec?: { template?: Template; replicas?: number; parallelism?: number; completions?: number };
  status?: { succeeded?: number };
}

/** Pods that an owner makes from one template. */
export interface PodSet extends Claims {
  pods: number;
  /** For a Job of a JobSet: the replicated job that it is a copy of, and how many copies there are. */
  copyOf?: { name: string; copies: number } | undefined;
}

export function readWorkloadPod(pod: Pod): WorkloadPod {
  const { namespace, name, node, scheduled, createdAt, terminating, ended, obstacle } = readPod(pod);
  const { metadata, status } = pod;
  const references = metadata?.ownerReferences ?? [];
  const reference = references.find(({ controller }) => controller) ?? references[0];
  const owner = reference && { apiVersion: reference.apiVersion, kind: reference.kind, name: reference.name };
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  return {
    namespace,
    name,
    node: scheduled ? node : undefined,
    createdAt,
    terminating,
    ended,
    started: status?.phase === 'Running' || containers.some(({ state }) => state?.running ?? state?.terminated),
    // A kubelet that calls a pod unready always gives a reason. The node controller only turns the status.
    nodeLost: ready !== undefined && ready.status !== 'True' && (!ready.reason || ready.reason.startsWith('Node')),
    unschedulable: scheduled || obstacle?.reason === 'Pending' ? undefined : obstacle,
    ...claimsIn(pod),
    job: identityOf(metadata?.labels ?? {}, owner),
    owner,
    groupSize: countIn(metadata?.annotations?.[LWS_SIZE_ANNOTATION]),
  };
}

/** A pod as this Job would make it. It leads to the job's domain after the Job's real pods have been deleted. */
export function podOfTemplate({ metadata, spec }: OwnerObject): WorkloadPod {
  const { namespace, name = '', uid = '', creationTimestamp } = metadata ?? {};
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name, uid }];
  const labels = spec?.template?.metadata?.labels;
  return readWorkloadPod({
    metadata: { namespace, name, creationTimestamp, labels, ownerReferences },
    spec: spec?.template?.spec,
  });
}

export function claimsAnything({ claimTemplates, claimNames }: Claims): boolean {
  return claimTemplates.length + claimNames.length > 0;
}

/** A pod that is leaving must neither stand in for its successor, nor hold the job back. */
export function isStaying({ ended, terminating }: WorkloadPod): boolean {
  return !ended && !terminating;
}

export function nodesOf(pods: readonly WorkloadPod[]): Set<string> {
  return new Set(pods.flatMap(({ node }) => node ?? []));
}

/** The owner that says how large the job of these pods is. An MPIJob's launcher has a Job of its own, which does not. */
export function sizedOwnerOf(pods: readonly WorkloadPod[]): Owner | undefined {
  const speaksForJob = ({ job, owner }: WorkloadPod): boolean =>
    SIZED_OWNER.test(`${owner?.apiVersion} ${owner?.kind}`) &&
    !(job.labelSelector?.startsWith(KUBEFLOW_LABEL) && owner?.kind === 'Job');
  return pods.find(speaksForJob)?.owner;
}

export function readPodSets({ metadata, spec = {}, status }: OwnerObject): PodSet[] {
  // Each kind of Kubeflow job has a field of its own, such as `mpiReplicaSpecs`, with a template for each role.
  const roles = Object.entries(spec).find(([key]) => key.endsWith('ReplicaSpecs'))?.[1];
  if (roles) {
    return Object.values(roles as Record<string, OwnerObject['spec']>).map((role) => ({
      ...claimsIn(role?.template),
      pods: role?.replicas ?? 1,
    }));
  }
  const atOnce = spec.parallelism ?? spec.replicas ?? 1;
  const left = (spec.completions ?? atOnce) - (status?.succeeded ?? 0);
  const name = metadata?.labels?.[REPLICATED_JOB_LABEL];
  const copies = countIn(metadata?.labels?.[REPLICATED_JOB_COUNT_LABEL]) ?? 1;
  const pods = Math.max(Math.min(atOnce, left), 0);
  return [{ ...claimsIn(spec.template), pods, copyOf: name === undefined ? undefined : { name, copies } }];
}

/** How many pods that claim the domain these sets make together. Undefined if they do not say. */
export function sizeOf(sets: readonly PodSet[], claimsDomain: (claims: Claims) => boolean): number | undefined {
  // A webhook may add the claim to each pod, so that no template has it. With one template, that leaves no doubt.
  const byTemplate = [...groupBy(sets, (set) => set.copyOf?.name ?? set).values()];
  const claiming = byTemplate.length === 1 ? byTemplate : byTemplate.filter((alike) => alike.some(claimsDomain));
  if (claiming.length === 0) return undefined;
  let size = 0;
  for (const alike of claiming) {
    // A JobSet makes its Jobs one after the other.
    const copiesToCome = Math.max((alike[0]?.copyOf?.copies ?? 1) - alike.length, 0);
    size += copiesToCome * (alike[0]?.pods ?? 0);
    for (const { pods } of alike) size += pods;
  }
  return size;
}

function claimsIn(template: Template | undefined): Claims {
  const claims = template?.spec?.resourceClaims ?? [];
  return {
    claimTemplates: claims.flatMap((claim) => claim.resourceClaimTemplateName ?? []),
    claimNames: claims.flatMap((claim) => claim.resourceClaimName ?? []),
  };
}

function identityOf(labels: Readonly<Record<string, string>>, owner: Owner | undefined): JobIdentity {
  const selectorOf = (keys: readonly string[]): string | undefined =>
    keys.flatMap((key) => (labels[key] === undefined ? [] : `${key}=${labels[key]}`)).join(',') || undefined;
  const labelled = LABELLED_JOBS.find(({ labels: [nameLabel] }) => labels[nameLabel]);
  if (!labelled) {
    const labelSelector = owner?.kind === 'Job' ? selectorOf([JOB_LABEL]) : undefined;
    return { name: owner ? `${owner.kind} ${owner.name}` : null, labelSelector };
  }
  const [name, index] = labelled.labels.map((key) => labels[key]);
  const group = labelled.kind === 'LeaderWorkerSet' && index !== undefined ? `, group ${index}` : '';
  return { name: `${labelled.kind} ${name}${group}`, labelSelector: selectorOf(labelled.labels) };
}

function countIn(text: string | undefined): number | undefined {
  return text !== undefined && /^\d{1,6}$/.test(text) ? Number(text) : undefined;
}
