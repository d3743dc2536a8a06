import { DAEMONSET_LABEL, DOMAIN_LABEL, type Entry } from '../cluster/core/entry.ts';
import type { PodFacts } from '../cluster/core/pod.ts';
import { groupBy } from '../text/grouping.ts';
import {
  listCliques,
  listOwnDaemons,
  listStaticPods,
  listWorkloads,
  workloadsOf,
  type Clique,
  type Daemons,
} from './domain-lists.ts';
import { findDomains, NO_OBJECT, type DomainObject, type DomainTarget } from './find-domains.ts';
import {
  describeFailure,
  listFailures,
  refusedWith,
  within,
  type List,
  type Listing,
  type ReadFailure,
  type Reading,
} from './lists.ts';

export interface DomainQuery {
  /** Undefined for all of them. */
  namespace: string | undefined;
  target: DomainTarget | undefined;
  /** Where the cliques and the daemon pods are. Undefined to look everywhere. */
  driverNamespace: string | undefined;
  /** Also reads what does not decide a gate, and only says why a node is missing. */
  explain: boolean;
  /** Also reads the static daemons that no domain uses. */
  allStatics?: boolean;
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
  /** With `allStatics`: all static daemons, as if one domain spanned them. */
  statics?: DomainFacts | undefined;
  /** Why a pod has led to no domain. */
  whyNone: string | undefined;
  /** Failed lists of pods. `status` makes do with the notes about them, but a gate cannot pass. */
  podFailures: ReadFailure[];
}

/** What a list that has failed means for the answer. */
type Gaps = Omit<Reading<unknown>, 'value'>;

export async function readDomains(list: List, query: DomainQuery): Promise<Reading<DomainsSeen>> {
  const { target, driverNamespace, withCliques, allStatics } = query;
  const { domains: objects, failures, whyNone } = await findDomains(list, query.namespace, target);
  const [first] = objects;
  if (!first && !allStatics) return { value: { domains: [], whyNone, podFailures: [] }, failures, notes: [] };

  let [own, workloads] = await Promise.all([
    listOwnDaemons(list, driverNamespace, target ? `${DOMAIN_LABEL}=${first?.uid}` : DOMAIN_LABEL),
    query.explain ? listWorkloads(list, objects) : undefined,
  ]);
  const cliquesOf = groupBy(own.cliques.items, ({ labels }) => labels[DOMAIN_LABEL]);
  const podsOf = groupBy(own.pods.items, ({ labels }) => labels[DOMAIN_LABEL]);
  for (const { uid } of objects) if (cliquesOf.has(uid)) withCliques.add(uid);

  // A domain with no daemons of its own may be served by static ones.
  const bare = new Set(objects.filter(({ uid }) => !withCliques.has(uid) && !podsOf.has(uid)));
  let statics: Daemons | undefined;
  if ((bare.size > 0 || allStatics) && own.cliques.listed) {
    const cliques = await listCliques(list, own.cliquesIn, DAEMONSET_LABEL);
    if (!own.cliques.error) failures.push(...listFailures('computedomaincliques', cliques));
    if (cliques.items.length > 0) workloads ??= await listWorkloads(list, objects);
    const nodes = new Set([...bare].flatMap((domain) => nodesOf(workloadsOf(domain, workloads))));
    const pods = await listStaticPods(list, query, cliques.items, nodes);
    if (cliques.items.length + pods.items.length > 0) statics = { cliques, pods };
  }

  const daemonSetUid = (statics?.cliques.items[0] ?? statics?.pods.items[0])?.labels[DAEMONSET_LABEL];
  const domains = objects.map((object) => {
    const claimants = workloadsOf(object, workloads);
    if (statics && bare.has(object)) {
      return factsOf(object, onNodes(statics, new Set(nodesOf(claimants))), claimants, daemonSetUid, query);
    }
    const cliques = { ...own.cliques, items: cliquesOf.get(object.uid) ?? [] };
    const pods = { ...own.pods, items: podsOf.get(object.uid) ?? [] };
    return factsOf(object, { cliques, pods }, claimants, undefined, query);
  });

  const inCliques = objects.some(({ uid }) => withCliques.has(uid));
  const podLists = statics ? [statics.pods, ...(bare.size < objects.length ? [own.pods] : [])] : [own.pods];
  const ofCliques = cliqueGaps(own.cliques, inCliques, driverNamespace);
  const ofPods = [
    ...podLists.map((pods) => daemonPodGaps(pods, driverNamespace)),
    ...Array.from(workloads ?? [], ([namespace, pods]) => workloadGaps(pods, namespace, statics !== undefined)),
  ];
  const notes = [ofCliques, ...ofPods].flatMap((gaps) => gaps.notes);
  const foundNothing = own.pods.listed && own.pods.items.length + own.cliques.items.length === 0 && !statics;
  if (driverNamespace && foundNothing && domains.some((one) => one.statusEntries.length || one.workloads?.length)) {
    notes.push(`no daemon pod or clique was found${within(driverNamespace)}: check that --driver-namespace is right`);
  }
  return {
    value: {
      domains,
      statics: allStatics && statics ? factsOf(NO_OBJECT, statics, [], daemonSetUid, query) : undefined,
      whyNone,
      podFailures: ofPods.flatMap((gaps) => gaps.failures),
    },
    failures: [...failures, ...ofCliques.failures],
    notes,
  };
}

function factsOf(
  object: DomainObject,
  { cliques, pods }: Daemons,
  workloads: PodFacts[] | undefined,
  daemonSetUid: string | undefined,
  query: DomainQuery,
): DomainFacts {
  // Anyone can put the driver's label on a pod, but daemons run where their cliques are.
  const homes = new Set(cliques.items.map(({ namespace }) => namespace));
  const inCliques = daemonSetUid !== undefined || query.withCliques.has(object.uid);
  return {
    ...object,
    daemonSetUid,
    cliques: cliques.items.map(({ namespace, name }) => ({ namespace, name })),
    cliqueEntries: inCliques ? cliques.items.flatMap(({ entries }) => entries) : undefined,
    pods: pods.listed ? pods.items.filter(({ namespace }) => homes.size === 0 || homes.has(namespace)) : undefined,
    whyNoPods: pods.listed ? undefined : whyUnread('pods', pods, query.driverNamespace),
    workloads,
    seenAt: query.now(),
  };
}

function onNodes({ cliques, pods }: Daemons, nodes: ReadonlySet<string>): Daemons {
  const involved = cliques.items.flatMap((clique) => {
    const entries = clique.entries.filter(({ node }) => nodes.has(node));
    return entries.length > 0 ? { ...clique, entries } : [];
  });
  return {
    cliques: { ...cliques, items: involved },
    pods: { ...pods, items: pods.items.filter(({ node }) => nodes.has(node)) },
  };
}

/** The node of a pod that is leaving must neither stand in for its successor's, nor hold the job back. */
function nodesOf(pods: readonly PodFacts[] = []): string[] {
  return pods.flatMap(({ node, scheduled, terminating }) => (scheduled && !terminating ? node : []));
}

/** An older driver has no cliques, and a tenant may not see them. Any other failure hides what is true. */
function cliqueGaps(cliques: Listing<Clique>, seenBefore: boolean, driverNamespace: string | undefined): Gaps {
  if (!seenBefore && refusedWith(403, cliques)) {
    const why = whyUnread('computedomaincliques', cliques, driverNamespace);
    const note = `${why}, so the members are those in the domain's status, which can trail the cliques and has no static daemons`;
    return { failures: [], notes: [note] };
  }
  const unserved = !seenBefore && refusedWith(404, cliques);
  return { failures: unserved ? [] : listFailures('computedomaincliques', cliques), notes: [] };
}

function daemonPodGaps(pods: Listing<PodFacts>, driverNamespace: string | undefined): Gaps {
  const why = whyUnread('pods', pods, driverNamespace);
  return {
    failures: refusedWith(403, pods) ? [] : listFailures('pods', pods),
    notes: why ? [`${why}, so reasons and connections are unknown, and whether a daemon is behind each entry`] : [],
  };
}

/** Under static daemons, the workload pods decide who the members are. */
function workloadGaps(pods: Listing<PodFacts>, namespace: string | undefined, deciding: boolean): Gaps {
  const what = `pods${within(namespace) || ' in all namespaces'}`;
  const failures = listFailures(what, pods);
  const why = refusedWith(403, pods) ? [`you may not list ${what}`] : failures.map(describeFailure);
  return {
    failures: deciding ? failures : [],
    notes: why.map((text) => `${text}, so the workload's pods and nodes are unknown`),
  };
}

function whyUnread(
  resource: string,
  listing: Listing<unknown>,
  driverNamespace: string | undefined,
): string | undefined {
  if (!refusedWith(403, listing)) return listFailures(resource, listing).map(describeFailure)[0];
  return `you may not list ${resource}${within(driverNamespace) || ' in all namespaces (--driver-namespace asks in one)'}`;
}
