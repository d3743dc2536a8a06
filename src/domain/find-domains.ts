import { DAEMONSET_LABEL, DOMAIN_LABEL, type Entry } from '../cluster/core/entry.ts';
import { readPod, type PodFacts } from '../cluster/core/pod.ts';
import { NVIDIA_API, readEntries, resourcePath, type ComputeDomain } from '../kube/objects.ts';
import { compareText } from '../text/grouping.ts';
import { InputError } from '../text/input-error.ts';
import { quoted, someOf } from '../text/printable.ts';
import { checkName } from '../commands/connect.ts';
import { listFailures, within, type List, type ReadFailure } from './lists.ts';

/** The name that the user has: a domain's, or that of one of its pods. */
export interface DomainTarget {
  kind: 'domain' | 'pod';
  name: string;
}

/** What the ComputeDomain object itself says. */
export interface DomainObject {
  namespace: string;
  name: string;
  uid: string;
  createdAt: string;
  deleting: boolean;
  numNodes: number;
  /** The ResourceClaimTemplate that its workload pods name. */
  claimTemplate: string | undefined;
  /** `status.status`. */
  controllerStatus: string | null;
  statusEntries: readonly Entry[];
}

export const NO_OBJECT = readDomain({});

export interface FoundDomains {
  /** By namespace and name. */
  domains: DomainObject[];
  failures: ReadFailure[];
  /** Why a pod has led to no domain. */
  whyNone?: string | undefined;
}

/** Reads `NAME`, and `pod/NAME` and `computedomain/NAME` in the spellings that kubectl prints and accepts. */
export function readTarget(text: string): DomainTarget {
  const pod = /^(?:pods?|po)(?:\.v1\.?)?\/(.*)$/is.exec(text)?.[1];
  const name = pod ?? text.replace(/^computedomains?(?:(?:\.v\w+)?\.resource\.nvidia\.com)?\//i, '');
  const setting = pod === undefined ? 'DOMAIN' : 'pod/NAME';
  if (name.includes('/')) {
    throw new InputError(
      `${setting}: ${quoted(text)} is neither a ComputeDomain nor a pod: give NAME or pod/NAME, and the namespace with -n`,
    );
  }
  checkName(setting, name, 'name');
  return { kind: pod === undefined ? 'domain' : 'pod', name };
}

/** With no target, all domains of the namespace; with no namespace either, all of the cluster. */
export async function findDomains(
  list: List,
  namespace: string | undefined,
  target: DomainTarget | undefined,
): Promise<FoundDomains> {
  if (target?.kind !== 'pod') return listDomains(list, namespace, target?.name);
  const pods = await list(
    { path: resourcePath('v1', 'pods', namespace), fieldSelector: `metadata.name=${target.name}` },
    readPod,
  );
  const failures = listFailures(`pods${within(namespace)}`, pods);
  const [pod] = pods.items;
  if (!pod) return { domains: [], failures, whyNone: `there is no pod ${quoted(target.name)}${within(namespace)}` };
  const found = await domainOfPod(list, pod);
  return { ...found, failures: [...failures, ...found.failures] };
}

async function domainOfPod(list: List, pod: PodFacts): Promise<FoundDomains> {
  const refusal = (why: string): InputError => new InputError(`pod/NAME: the pod ${quoted(pod.name)} ${why}`);
  if (pod.labels[DAEMONSET_LABEL]) {
    throw refusal('is a static daemon, which serves every domain: give a domain, or try `status -A --by node`');
  }
  const uid = pod.labels[DOMAIN_LABEL];
  if (!uid && pod.claimTemplates.length === 0) {
    throw refusal("names no ResourceClaimTemplate, so it is not a domain's: give a pod that claims a channel");
  }
  const near = await listDomains(list, pod.namespace);
  const claimed = near.domains.filter((domain) => claims(pod, domain));
  if (claimed.length > 1) {
    throw refusal(`claims the domains ${someOf(claimed.map(({ name }) => name))}: give one of these names`);
  }
  if (claimed.length > 0 || !uid) {
    const templates = someOf(pod.claimTemplates);
    const whyNone = `no ComputeDomain${within(pod.namespace)} has a claim template that the pod names (${templates})`;
    return { ...near, domains: claimed, whyNone };
  }
  // A daemon pod is in the driver's namespace, and knows its domain by UID alone.
  const all = await listDomains(list, undefined);
  const whyNone = `the domain of the daemon pod ${quoted(pod.name)} has been deleted`;
  return { ...all, domains: all.domains.filter((domain) => domain.uid === uid), whyNone };
}

/** For a pod in the domain's namespace. */
export function claims(pod: PodFacts, { claimTemplate }: DomainObject): boolean {
  return claimTemplate !== undefined && pod.claimTemplates.includes(claimTemplate);
}

async function listDomains(list: List, namespace: string | undefined, name?: string): Promise<FoundDomains> {
  const listing = await list(
    { path: resourcePath(NVIDIA_API, 'computedomains', namespace), fieldSelector: name && `metadata.name=${name}` },
    readDomain,
  );
  return {
    domains: listing.items.sort((a, b) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name)),
    failures: listFailures(`computedomains${within(namespace)}`, listing),
  };
}

function readDomain({
  metadata,
  spec,
  status,
}: ComputeDomain & { spec?: { channel?: { resourceClaimTemplate?: { name?: string } } } }): DomainObject {
  return {
    namespace: metadata?.namespace ?? '',
    name: metadata?.name ?? '',
    uid: metadata?.uid ?? '',
    createdAt: metadata?.creationTimestamp ?? '',
    deleting: Boolean(metadata?.deletionTimestamp),
    numNodes: spec?.numNodes ?? 0,
    claimTemplate: spec?.channel?.resourceClaimTemplate?.name,
    controllerStatus: status?.status ?? null,
    statusEntries: readEntries(status?.nodes),
  };
}
