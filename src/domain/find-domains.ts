// From the name that a user has to the domains, and to the job that was meant.
import { DAEMONSET_LABEL, DOMAIN_LABEL, NVIDIA_API } from '../cluster/core/entry.ts';
import { DAEMON_CONTAINER } from '../cluster/core/pod.ts';
import { resourcePath, type KubeObject, type Pod } from '../kube/objects.ts';
import { compareText } from '../text/grouping.ts';
import { InputError } from '../text/input-error.ts';
import { quoted, someOf } from '../text/printable.ts';
import { readDomainObject, type DomainObject } from './core/facts.ts';
import {
  claimsAnything,
  isStaying,
  JOB_LABEL,
  JOBSET_LABEL,
  KUBEFLOW_LABEL,
  podOfTemplate,
  readPodSets,
  readWorkloadPod,
  sizedOwnerOf,
  sizeOf,
  type Claims,
  type Job,
  type OwnerObject,
  type WorkloadPod,
} from './core/jobs.ts';
import { inDraVersion, namespacesOf, within, type Gaps, type List } from './lists.ts';

/** The label by which each kind of job names itself on its pods. */
const NAME_LABELS = { job: JOB_LABEL, jobset: JOBSET_LABEL, mpijob: KUBEFLOW_LABEL };

export interface Target {
  kind: 'domain' | 'pod' | keyof typeof NAME_LABELS;
  name: string;
}

export interface FoundDomains {
  /** By namespace and name. */
  domains: DomainObject[];
  /** If the target is a job, or a pod of one. With no domain, it has all the pods that claim anything. */
  job?: Job | undefined;
  /** Why a pod or a job has led to no domain. */
  whyNone?: string | undefined;
}

/** The domains whose channels a pod or a template in this namespace claims. */
export type ClaimedDomains = (namespace: string, claims: Claims) => DomainObject[];

interface ResourceClaim extends KubeObject {
  spec?: { devices?: { config?: { opaque?: { parameters?: { domainID?: unknown } } }[] } };
}

/** With no target, all domains of the namespace; with no namespace either, all of the cluster. */
export async function findDomains(
  list: List,
  gaps: Gaps,
  namespace: string | undefined,
  target: Target | undefined,
): Promise<FoundDomains> {
  if (!target || target.kind === 'domain') return { domains: await listDomains(list, gaps, namespace, target?.name) };
  const { kind, name } = target;
  if (kind !== 'pod') {
    const pod = await podOfJob(list, gaps, namespace, kind, name);
    const whyNone = `there is no pod of the ${kind} ${quoted(name)}${within(namespace)}`;
    return pod ? findJob(list, gaps, pod, target) : { domains: [], whyNone };
  }
  const pods = await list({ path: resourcePath('v1', 'pods', namespace), fieldSelector: named(name) }, (pod: Pod) => ({
    workload: readWorkloadPod(pod),
    daemonLabels: isDaemonPod(pod) ? pod.metadata?.labels : undefined,
  }));
  const [pod] = gaps.required(`pods${within(namespace)}`, pods);
  if (!pod) return { domains: [], whyNone: `there is no pod ${quoted(name)}${within(namespace)}` };
  if (pod.daemonLabels?.[DAEMONSET_LABEL]) {
    throw refusal(target, 'is a static daemon, which serves every domain: give a domain, or try `status -A --by node`');
  }
  const uid = pod.daemonLabels?.[DOMAIN_LABEL];
  if (!uid) return findJob(list, gaps, pod.workload, target);
  // A daemon pod is in the driver's namespace, and knows its domain by UID alone.
  const domains = (await listDomains(list, gaps, undefined)).filter((domain) => domain.uid === uid);
  return { domains, whyNone: `the domain of the daemon pod ${quoted(name)} has been deleted` };
}

/** Anybody can put the driver's labels on a pod, and some tools copy them onto workloads. */
export function isDaemonPod({ spec }: Pod): boolean {
  return spec?.containers.some(({ name }) => name === DAEMON_CONTAINER) ?? false;
}

export function readClaimant(pod: Pod): WorkloadPod | undefined {
  return pod.spec?.resourceClaims?.length ? readWorkloadPod(pod) : undefined;
}

/** Reads the ResourceClaims that these pods name directly, if they name any. */
export async function resolveClaims(
  list: List,
  gaps: Gaps,
  domains: readonly DomainObject[],
  pods: readonly WorkloadPod[],
): Promise<ClaimedDomains> {
  const byTemplate = new Map(
    domains.flatMap((domain) => domain.claimTemplates.map((name) => [`${domain.namespace}/${name}`, domain] as const)),
  );
  const byUid = new Map(domains.map((domain) => [domain.uid, domain]));
  const byClaim = new Map<string, DomainObject>();
  for (const namespace of namespacesOf(pods.filter(({ claimNames }) => claimNames.length > 0))) {
    const listing = await inDraVersion((apiVersion) =>
      list({ path: resourcePath(apiVersion, 'resourceclaims', namespace) }, readChannelClaim),
    );
    const loss = 'a pod that names its claim directly is not seen to use a domain';
    for (const claim of gaps.ifAllowed(`resourceclaims${within(namespace)}`, listing, loss) ?? []) {
      const domain = byUid.get(claim.domainUid);
      if (domain?.namespace === claim.namespace) byClaim.set(`${claim.namespace}/${claim.name}`, domain);
    }
  }
  return (namespace, { claimTemplates, claimNames }) => [
    ...new Set([
      ...claimTemplates.flatMap((name) => byTemplate.get(`${namespace}/${name}`) ?? []),
      ...claimNames.flatMap((name) => byClaim.get(`${namespace}/${name}`) ?? []),
    ]),
  ];
}

function readChannelClaim({
  metadata,
  spec,
}: ResourceClaim): { namespace: string; name: string; domainUid: string } | undefined {
  const ids = spec?.devices?.config?.map(({ opaque }) => opaque?.parameters?.domainID) ?? [];
  const domainUid = ids.find((id) => typeof id === 'string');
  return domainUid ? { namespace: metadata?.namespace ?? '', name: metadata?.name ?? '', domainUid } : undefined;
}

/** The newest pod, because a job that has been restarted may still have those of its last attempt. */
async function podOfJob(
  list: List,
  gaps: Gaps,
  namespace: string | undefined,
  kind: keyof typeof NAME_LABELS,
  name: string,
): Promise<WorkloadPod | undefined> {
  const selection = { path: resourcePath('v1', 'pods', namespace), labelSelector: `${NAME_LABELS[kind]}=${name}` };
  const pods = gaps.required(`pods${within(namespace)}`, await list(selection, readWorkloadPod));
  const newest = pods
    .toSorted((a, b) => Number(isStaying(a)) - Number(isStaying(b)) || compareText(a.createdAt, b.createdAt))
    .at(-1);
  if (newest || kind !== 'job') return newest;
  const jobs = await list({ path: resourcePath('batch/v1', 'jobs', namespace), fieldSelector: named(name) }, readOwner);
  return gaps.ifAllowed(`jobs${within(namespace)}`, jobs)?.[0]?.templatePod;
}

/** The pod itself need claim nothing, as the launcher of an MPIJob does not. */
async function findJob(list: List, gaps: Gaps, pod: WorkloadPod, target: Target): Promise<FoundDomains> {
  const { namespace, job } = pod;
  if (job.name === null && !claimsAnything(pod)) {
    throw refusal(target, "has no claim and no owner, so it is not a domain's: give a pod that claims a channel");
  }
  const { labelSelector } = job;
  const [listing, near] = await Promise.all([
    list(
      { path: resourcePath('v1', 'pods', namespace), labelSelector },
      labelSelector ? readWorkloadPod : readClaimant,
    ),
    listDomains(list, gaps, namespace),
  ]);
  const pods = gaps.required(`pods${within(namespace)}`, listing).filter((one) => one.job.name === job.name);
  const claimedBy = await resolveClaims(list, gaps, near, [pod, ...pods]);
  const own = target.kind === 'pod' ? claimedBy(namespace, pod) : [];
  const ofJob = job.name === null ? [] : [pod, ...pods].flatMap((one) => claimedBy(namespace, one));
  const domains = [...new Set(own.length > 0 ? own : ofJob)];
  if (domains.length > 1) {
    throw refusal(target, `claims the domains ${someOf(domains.map(({ name }) => name))}: give one of these names`);
  }
  const [domain] = domains;
  if (!domain) {
    const claimants = job.name === null ? [pod] : [pod, ...pods].filter(claimsAnything);
    const claimed = [...new Set(claimants.flatMap((one) => [...one.claimTemplates, ...one.claimNames]))];
    const whyNone = claimed.length
      ? `none of its claims (${someOf(claimed)}) is a channel of a ComputeDomain${within(namespace)}`
      : `no pod of ${job.name} claims anything`;
    return { domains, job: { name: job.name, pods: claimants, size: undefined }, whyNone };
  }
  const claimsDomain = (claims: Claims): boolean => claimedBy(namespace, claims).includes(domain);
  const size = await readSize(list, gaps, [pod, ...pods], claimsDomain);
  return { domains, job: { name: job.name, pods: pods.filter(claimsDomain), size } };
}

/** How many pods that claim the domain the job's owner wants. `pods` are all the job's, and may repeat. */
async function readSize(
  list: List,
  gaps: Gaps,
  pods: readonly WorkloadPod[],
  claimsDomain: (claims: Claims) => boolean,
): Promise<number | undefined> {
  const pod = pods.find(claimsDomain);
  if (pod?.groupSize !== undefined) {
    const others = new Set(pods.filter((one) => isStaying(one) && !claimsDomain(one)).map(({ name }) => name));
    return pod.groupSize - others.size;
  }
  const owner = sizedOwnerOf(pods.filter(claimsDomain));
  if (!pod || !owner) return undefined;
  const { namespace, job } = pod;
  const resource = `${owner.kind.toLowerCase()}s`;
  // The Jobs of a JobSet carry the same labels as its pods.
  const which = job.labelSelector?.startsWith(JOBSET_LABEL)
    ? { labelSelector: job.labelSelector }
    : { fieldSelector: named(owner.name) };
  const listing = await list({ path: resourcePath(owner.apiVersion, resource, namespace), ...which }, readOwner);
  const owners = gaps.ifAllowed(`${resource}${within(namespace)}`, listing, "the job's size is unknown") ?? [];
  const sets = owners.flatMap(({ podSets }) => podSets);
  return sizeOf(sets, claimsDomain);
}

function readOwner(owner: OwnerObject): { podSets: ReturnType<typeof readPodSets>; templatePod: WorkloadPod } {
  return { podSets: readPodSets(owner), templatePod: podOfTemplate(owner) };
}

async function listDomains(
  list: List,
  gaps: Gaps,
  namespace: string | undefined,
  name?: string,
): Promise<DomainObject[]> {
  const path = resourcePath(NVIDIA_API, 'computedomains', namespace);
  const listing = await list({ path, fieldSelector: name && named(name) }, readDomainObject);
  const domains = gaps.required(`computedomains${within(namespace)}`, listing);
  return domains.sort((a, b) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name));
}

/** The name in an owner reference is not checked by the API server, so it may hold what a selector must escape. */
function named(name: string): string {
  return `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
}

function refusal({ kind, name }: Target, why: string): InputError {
  return new InputError(`${kind}/NAME: the ${kind} ${quoted(name)} ${why}`);
}
