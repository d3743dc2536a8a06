import { CLIQUE_LABEL, DAEMONSET_LABEL, DOMAIN_LABEL, type Entry } from '../cluster/core/entry.ts';
import { readPod, type PodFacts } from '../cluster/core/pod.ts';
import { NVIDIA_API, readEntries, resourcePath, type ComputeDomainClique, type Pod } from '../kube/objects.ts';
import { claims, type DomainObject } from './find-domains.ts';
import { refusedWith, type List, type Listing } from './lists.ts';

/** With domains in more namespaces than this, their workload pods come from one list of the whole cluster. */
const MOST_NAMESPACES = 10;

export interface Clique {
  namespace: string;
  name: string;
  labels: Readonly<Record<string, string>>;
  entries: Entry[];
}

export interface Daemons {
  cliques: Listing<Clique>;
  pods: Listing<PodFacts>;
}

/** Pods that name a claim template, by the namespace that was asked for: undefined for the whole cluster. */
export type Workloads = Map<string | undefined, Listing<PodFacts>>;

/**
 * Cliques come before pods. A daemon withdraws what it has said of an earlier IMEX before its entry turns Ready, so in
 * this order a Ready entry is never paired with such a report.
 */
export async function listOwnDaemons(
  list: List,
  driverNamespace: string | undefined,
  selector: string,
): Promise<Daemons & { cliquesIn: string | undefined }> {
  let cliquesIn = driverNamespace;
  let cliques = await listCliques(list, cliquesIn, selector);
  let pods = await listPods(list, driverNamespace, selector);
  // If only one of the two may be listed everywhere, it shows in which namespace to ask for the other.
  const home = onlyNamespace([...cliques.items, ...pods.items]);
  if (home && (refusedWith(403, cliques) || refusedWith(403, pods))) {
    if (refusedWith(403, cliques)) cliques = await listCliques(list, (cliquesIn = home), selector);
    pods = await listPods(list, home, selector);
  }
  return { cliques, pods, cliquesIn };
}

/** There is one on every node of the cluster, so a gate asks only for those in the cliques of the workload's nodes. */
export async function listStaticPods(
  list: List,
  {
    driverNamespace,
    explain,
    allStatics,
  }: { driverNamespace: string | undefined; explain: boolean; allStatics?: boolean },
  cliques: readonly Clique[],
  nodes: ReadonlySet<string>,
): Promise<Listing<PodFacts>> {
  const ids = cliques.flatMap(({ entries, labels }) =>
    entries.some(({ node }) => nodes.has(node)) ? (labels[CLIQUE_LABEL] ?? '') : [],
  );
  if (explain ? nodes.size === 0 && !allStatics : ids.length === 0)
    return { items: [], listed: true, error: undefined };
  const selector = explain ? DAEMONSET_LABEL : `${DAEMONSET_LABEL},${CLIQUE_LABEL} in (${ids.sort().join(',')})`;
  return listPods(list, onlyNamespace(cliques) ?? driverNamespace, selector);
}

export async function listWorkloads(list: List, domains: readonly DomainObject[]): Promise<Workloads> {
  const namespaces = new Set(domains.map(({ namespace }) => namespace));
  const workloads: Workloads = new Map();
  for (const namespace of namespaces.size > MOST_NAMESPACES ? [undefined] : namespaces) {
    const selection = {
      path: resourcePath('v1', 'pods', namespace),
      // The daemon pods have been read already.
      labelSelector: namespace ? undefined : `!${DOMAIN_LABEL},!${DAEMONSET_LABEL}`,
      fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed',
    };
    workloads.set(
      namespace,
      await list(selection, (pod: Pod) => (pod.spec?.resourceClaims ? readPod(pod) : undefined)),
    );
  }
  return workloads;
}

export function workloadsOf(domain: DomainObject, workloads: Workloads | undefined): PodFacts[] | undefined {
  const pods = workloads?.get(domain.namespace) ?? workloads?.get(undefined);
  return pods?.listed
    ? pods.items.filter((pod) => pod.namespace === domain.namespace && claims(pod, domain))
    : undefined;
}

export function listCliques(
  list: List,
  namespace: string | undefined,
  labelSelector: string,
): Promise<Listing<Clique>> {
  return list(
    { path: resourcePath(NVIDIA_API, 'computedomaincliques', namespace), labelSelector },
    ({ metadata, daemons }: ComputeDomainClique) => ({
      namespace: metadata?.namespace ?? '',
      name: metadata?.name ?? '',
      labels: metadata?.labels ?? {},
      entries: readEntries(daemons),
    }),
  );
}

function listPods(list: List, namespace: string | undefined, labelSelector: string): Promise<Listing<PodFacts>> {
  return list({ path: resourcePath('v1', 'pods', namespace), labelSelector }, readPod);
}

function onlyNamespace(objects: readonly { namespace: string }[]): string | undefined {
  const [only, ...others] = new Set(objects.map(({ namespace }) => namespace));
  return others.length === 0 ? only : undefined;
}
