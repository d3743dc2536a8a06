import { CLIQUE_LABEL, DAEMONSET_LABEL, DOMAIN_LABEL, type Entry } from '../../core/model/entry.ts';
import { readPod, type PodFacts } from '../../core/model/pod.ts';
import { NVIDIA_API, readEntries, resourcePath, type ComputeDomainClique, type Pod } from '../../kube/objects.ts';
import { groupBy } from '../../text/grouping.ts';
import { claims, findDomains, type DomainObject, type DomainTarget } from './find-domains.ts';
import {
  describeFailure,
  failureOf,
  refusedWith,
  within,
  type List,
  type Listing,
  type ReadFailure,
  type Reading,
} from './lists.ts';

/** With domains in more namespaces than this, their workload pods come from one list of the whole cluster. */
const MOST_NAMESPACES = 10;

export interface DomainQuery {
  /** Undefined for all of them. */
  namespace: string | undefined;
  target: DomainTarget | undefined;
  /** Where the cliques and the daemon pods are. Undefined to look everywhere. */
  driverNamespace: string | undefined;
  /** Also reads what does not decide a gate, and only says why a node is missing. */
  explain: boolean;
  /** UIDs of domains that have been seen to have a clique. It grows with each look. */
  withCliques: Set<string>;
  /** The API server's clock. */
  now: () => number;
}

/** A ComputeDomain and what belongs to it. */
export interface DomainFacts extends DomainObject {
  /** The UID of the ComputeDomainDaemonSet, if static daemons serve the domain. */
  daemonSetUid: string | undefined;
  cliques: readonly { namespace: string; name: string }[];
  /** Undefined unless the domain is known to keep its members in cliques. */
  cliqueEntries: readonly Entry[] | undefined;
  /** Its daemon pods. Undefined if they cannot be read. */
  pods: readonly PodFacts[] | undefined;
  whyNoPods: string | undefined;
  /** The pods that claim its channel and have not ended. Undefined if they have not been read. */
  workloads: readonly PodFacts[] | undefined;
  /** By the API server's clock. */
  seenAt: number;
}

export interface DomainsSeen {
  domains: DomainFacts[];
  /** Why a pod has led to no domain. */
  whyNone: string | undefined;
  /** Failed lists of pods. `status` makes do with the notes about them, but a gate cannot pass. */
  podFailures: ReadFailure[];
}

interface Clique {
  namespace: string;
  name: string;
  labels: Readonly<Record<string, string>>;
  entries: Entry[];
}

interface Daemons {
  cliques: Listing<Clique>;
  pods: Listing<PodFacts>;
}

/** Pods that name a claim template, by the namespace that was asked for: undefined for the whole cluster. */
type Workloads = Map<string | undefined, Listing<PodFacts>>;

export async function readDomains(list: List, query: DomainQuery): Promise<Reading<DomainsSeen>> {
  const { target, driverNamespace, withCliques } = query;
  const { domains: objects, failures, whyNone } = await findDomains(list, query.namespace, target);
  const [first] = objects;
  if (!first) return { value: { domains: [], whyNone, podFailures: [] }, failures, notes: [] };

  let [own, workloads] = await Promise.all([
    listOwnDaemons(list, driverNamespace, target ? `${DOMAIN_LABEL}=${first.uid}` : DOMAIN_LABEL),
    query.explain ? listWorkloads(list, objects) : undefined,
  ]);
  const cliquesOf = groupBy(own.cliques.items, ({ labels }) => labels[DOMAIN_LABEL]);
  const podsOf = groupBy(own.pods.items, ({ labels }) => labels[DOMAIN_LABEL]);
  for (const { uid } of objects) if (cliquesOf.has(uid)) withCliques.add(uid);

  // A domain with no daemons of its own may be served by static ones.
  const bare = new Set(objects.filter(({ uid }) => !withCliques.has(uid) && !podsOf.has(uid)));
  let statics: Daemons | undefined;
  if (bare.size > 0 && own.cliques.listed) {
    const cliques = await listCliques(list, own.cliquesIn, DAEMONSET_LABEL);
    failures.push(...(own.cliques.error ? [] : failureOf('computedomaincliques', cliques)));
    if (cliques.items.length > 0) workloads ??= await listWorkloads(list, objects);
    const nodes = new Set([...bare].flatMap((domain) => nodesOf(workloadsOf(domain, workloads))));
    const pods = await listStaticPods(list, query, cliques.items, nodes);
    if (cliques.items.length + pods.items.length > 0) statics = { cliques, pods };
  }

  const whyNoPods = (pods: Listing<PodFacts>): string | undefined =>
    refusedWith(403, pods) ? forbidden('pods', driverNamespace) : failureOf('pods', pods).map(describeFailure)[0];
  const podLists = new Set<Listing<PodFacts>>();
  const domains = objects.map((object): DomainFacts => {
    const claimants = workloadsOf(object, workloads);
    const shared = bare.has(object) ? statics : undefined;
    const listing = (shared ?? own).pods;
    podLists.add(listing);
    const { cliques, pods } = shared
      ? onNodes(shared, new Set(nodesOf(claimants)))
      : { cliques: cliquesOf.get(object.uid) ?? [], pods: podsOf.get(object.uid) ?? [] };
    // Anyone can put the driver's label on a pod, but daemons run where their cliques are.
    const homes = new Set(cliques.map(({ namespace }) => namespace));
    return {
      ...object,
      daemonSetUid: (shared?.cliques.items[0] ?? shared?.pods.items[0])?.labels[DAEMONSET_LABEL],
      cliques: cliques.map(({ namespace, name }) => ({ namespace, name })),
      cliqueEntries: shared || withCliques.has(object.uid) ? cliques.flatMap(({ entries }) => entries) : undefined,
      pods: listing.listed ? pods.filter(({ namespace }) => homes.size === 0 || homes.has(namespace)) : undefined,
      whyNoPods: listing.listed ? undefined : whyNoPods(listing),
      workloads: claimants,
      seenAt: query.now(),
    };
  });

  // An older driver has no cliques, and a tenant may not see them. Any other failure hides what is true.
  const notes: string[] = [];
  const dispensable = !objects.some(({ uid }) => withCliques.has(uid));
  if (dispensable && refusedWith(403, own.cliques)) {
    notes.push(
      `${forbidden('computedomaincliques', driverNamespace)}, so the members are those in the domain's status, which can trail the cliques and has no static daemons`,
    );
  } else if (!(dispensable && refusedWith(404, own.cliques))) {
    failures.push(...failureOf('computedomaincliques', own.cliques));
  }
  const podFailures: ReadFailure[] = [];
  for (const pods of podLists) {
    if (!pods.error) continue;
    notes.push(`${whyNoPods(pods)}, so reasons and connections are unknown, and whether a daemon is behind each entry`);
    if (!refusedWith(403, pods)) podFailures.push(...failureOf('pods', pods));
  }
  for (const [namespace, pods] of workloads ?? []) {
    const failed = failureOf(`pods${within(namespace)}`, pods);
    const why = refusedWith(403, pods)
      ? [`you may not list pods${within(namespace) || ' in all namespaces'}`]
      : failed.map(describeFailure);
    notes.push(...why.map((text) => `${text}, so the workload's pods and nodes are unknown`));
    if (statics) podFailures.push(...failed);
  }
  return { value: { domains, whyNone, podFailures }, failures, notes };
}

/**
 * Cliques come before pods. A daemon withdraws what it has said of an earlier IMEX before its entry turns Ready, so in
 * this order a Ready entry is never paired with such a report.
 */
async function listOwnDaemons(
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
async function listStaticPods(
  list: List,
  { driverNamespace, explain }: DomainQuery,
  cliques: readonly Clique[],
  nodes: ReadonlySet<string>,
): Promise<Listing<PodFacts>> {
  const ids = cliques.flatMap(({ entries, labels }) =>
    entries.some(({ node }) => nodes.has(node)) ? (labels[CLIQUE_LABEL] ?? '') : [],
  );
  if (explain ? nodes.size === 0 : ids.length === 0) return { items: [], listed: true, error: undefined };
  const selector = explain ? DAEMONSET_LABEL : `${DAEMONSET_LABEL},${CLIQUE_LABEL} in (${ids.sort().join(',')})`;
  return listPods(list, onlyNamespace(cliques) ?? driverNamespace, selector);
}

function onNodes({ cliques, pods }: Daemons, nodes: ReadonlySet<string>): { cliques: Clique[]; pods: PodFacts[] } {
  return {
    cliques: cliques.items.flatMap((clique) => {
      const entries = clique.entries.filter(({ node }) => nodes.has(node));
      return entries.length > 0 ? { ...clique, entries } : [];
    }),
    pods: pods.items.filter(({ node }) => nodes.has(node)),
  };
}

async function listWorkloads(list: List, domains: readonly DomainObject[]): Promise<Workloads> {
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

function workloadsOf(domain: DomainObject, workloads: Workloads | undefined): PodFacts[] | undefined {
  const pods = workloads?.get(domain.namespace) ?? workloads?.get(undefined);
  return pods?.listed
    ? pods.items.filter((pod) => pod.namespace === domain.namespace && claims(pod, domain))
    : undefined;
}

function listCliques(list: List, namespace: string | undefined, labelSelector: string): Promise<Listing<Clique>> {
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

function nodesOf(pods: readonly PodFacts[] = []): string[] {
  return pods.flatMap(({ node, scheduled }) => (scheduled ? node : []));
}

function onlyNamespace(objects: readonly { namespace: string }[]): string | undefined {
  const [only, ...others] = new Set(objects.map(({ namespace }) => namespace));
  return others.length === 0 ? only : undefined;
}

function forbidden(resource: string, driverNamespace: string | undefined): string {
  return `you may not list ${resource}${within(driverNamespace) || ' in all namespaces (--driver-namespace asks in one)'}`;
}
