// Gathers all that is known about the domains that a command was asked about.
import { DAEMONSET_LABEL, DOMAIN_LABEL } from '../cluster/core/entry.ts';
import {
  DOMAIN_EVENTS_SELECTOR,
  FAULTS_ANNOTATION,
  faultsInEvents,
  mergeFaults,
  parseFaults,
  type Fault,
} from '../cluster/core/fault-record.ts';
import { resourcePath, type KubeObject } from '../kube/objects.ts';
import { groupBy } from '../text/grouping.ts';
import { readDomainObject, type DomainFacts, type DomainObject } from './core/facts.ts';
import { isStaying, nodesOf, type Job, type WorkloadPod } from './core/jobs.ts';
import { lastFaultClause } from './core/summary.ts';
import { findDomains, readClaimant, resolveClaims, type Target } from './find-domains.ts';
import { Gaps, namespacesOf, within, type List, type Reading } from './lists.ts';
import {
  onlyNamespace,
  readNextImages,
  readOwnDaemons,
  readStaticDaemons,
  type Daemons,
  type OwnDaemons,
} from './read-daemons.ts';

export type { DomainFacts };

/** The GPU Operator puts each node's clique in this label. */
const NODE_CLIQUE_LABEL = 'nvidia.com/gpu.clique';

/** Kubernetes supports 5,000 nodes. Each entry costs a row and may cost a finding. */
const MAX_ENTRIES = 50_000;

export interface DomainQuery {
  /** Undefined for all of them. */
  namespace: string | undefined;
  target: Target | undefined;
  /** Where the cliques and the daemon pods are. Undefined to find that out. */
  driverNamespace: string | undefined;
  /** Also reads the record of faults. */
  withFaults?: boolean;
  /** Also reads the image that each domain will run next. */
  withNextImage?: boolean;
  /** Also reads what is known of nodes that no domain uses now. */
  withAllNodes?: boolean;
  /** UIDs of domains that have been seen to have a clique. Each reading adds to it. */
  withCliques: Set<string>;
  /** The API server's clock. */
  now: () => number;
}

export interface DomainsSeen {
  domains: DomainFacts[];
  /** Why a pod or a job has led to no domain. */
  whyNone?: string | undefined;
  /** With `withAllNodes` and no namespace: all static daemons, as if one domain spanned them. */
  statics?: DomainFacts | undefined;
  /** The recorded faults of the namespace, also those of domains that are gone. */
  faults: Fault[];
  /** The clique of each Node that was read. */
  nodeCliques: Map<string, string>;
}

type FaultRecord = Pick<DomainsSeen, 'faults' | 'nodeCliques'>;

export async function readDomains(list: List, query: DomainQuery): Promise<Reading<DomainsSeen>> {
  const { target, driverNamespace, withCliques } = query;
  const gaps = new Gaps();
  const { domains: objects, job, whyNone } = await findDomains(list, gaps, query.namespace, target);
  const allStatics = Boolean(query.withAllNodes && query.namespace === undefined);
  if (objects.length === 0 && (target || !query.withAllNodes)) {
    const last = job && query.withFaults ? await lastFaultOf(list, gaps, job, query.namespace) : [];
    const why = whyNone && [whyNone, ...last].join('; ');
    return gaps.reading({ domains: [], whyNone: why, faults: [], nodeCliques: new Map() });
  }

  const uid = target && objects[0]?.uid;
  const needsCliques = objects.some((object) => withCliques.has(object.uid));
  const own = await readOwnDaemons(list, gaps, { driverNamespace, uid, needsCliques });
  const cliquesOf = groupBy(own.cliques, ({ ownerUid }) => ownerUid);
  const podsOf = groupBy(own.pods ?? [], ({ labels }) => labels[DOMAIN_LABEL]);
  for (const object of objects) if (cliquesOf.has(object.uid)) withCliques.add(object.uid);
  const workloads = job
    ? new Map(objects.map((object) => [object, job.pods.filter(({ ended }) => !ended)]))
    : await readWorkloads(list, gaps, objects, own);
  const nodesUsedBy = (object: DomainObject): Set<string> => nodesOf(workloads.get(object)?.filter(isStaying) ?? []);

  // A domain with no daemons of its own may be served by static ones.
  const bare = new Set(objects.filter((object) => !withCliques.has(object.uid) && !podsOf.has(object.uid)));
  const bareNodes = new Set([...bare].flatMap((object) => [...nodesUsedBy(object)]));
  const wanted = allStatics || (!target && bareNodes.size > 0) ? undefined : bareNodes;
  const mayBeStatic = own.cliquesListed && (bare.size > 0 || allStatics);
  const statics = mayBeStatic ? await readStaticDaemons(list, gaps, own.listedIn, wanted) : undefined;

  // A running daemon keeps its own history, so for one domain the Nodes are read only once its daemons are gone.
  const withNodes = query.withAllNodes || (query.withFaults && target !== undefined && own.pods?.length === 0);
  const record: FaultRecord =
    query.withFaults || own.whyNoPods
      ? await readFaults(list, gaps, target ? objects[0]?.namespace : query.namespace, Boolean(withNodes))
      : { faults: [], nodeCliques: new Map() };
  const faultsOf = faultsByDomain(record.faults);

  const imageLists = query.withNextImage && !own.whyNoPods ? [uid ? `${DOMAIN_LABEL}=${uid}` : DOMAIN_LABEL] : [];
  if (statics && imageLists.length > 0) imageLists.push(DAEMONSET_LABEL);
  const images = await Promise.all(imageLists.map((selector) => readNextImages(list, gaps, own.listedIn, selector)));

  const factsOf = (object: DomainObject, { cliques, pods }: Daemons, daemonSetUid?: string): DomainFacts => {
    // Daemons run where their cliques are, so a pod that looks like one elsewhere is somebody else's.
    const homes = new Set(cliques.map(({ namespace }) => namespace));
    const inCliques = daemonSetUid !== undefined || withCliques.has(object.uid);
    return {
      ...object,
      daemonSetUid,
      cliques: cliques.map(({ namespace, name }) => ({ namespace, name })),
      cliqueEntries: inCliques ? cliques.flatMap(({ entries }) => entries) : undefined,
      pods: pods?.filter(({ namespace }) => homes.size === 0 || homes.has(namespace)),
      whyNoPods: pods ? undefined : (own.whyNoPods ?? 'the daemon pods cannot be read'),
      workloads: workloads.get(object),
      job,
      faults: faultsOf(object, daemonSetUid === undefined ? [] : nodesOf(job?.pods ?? workloads.get(object) ?? [])),
      nextImage: images.map((byUid) => byUid.get(daemonSetUid ?? object.uid)).find(Boolean),
      seenAt: query.now(),
    };
  };
  const domains = objects.map((object) =>
    statics && bare.has(object)
      ? factsOf(object, statics.on(nodesUsedBy(object)), statics.uid)
      : factsOf(object, { cliques: cliquesOf.get(object.uid) ?? [], pods: own.pods && (podsOf.get(object.uid) ?? []) }),
  );
  const foundNothing = own.pods?.length === 0 && own.cliques.length === 0 && !statics;
  if (driverNamespace && foundNothing && domains.some((one) => one.statusEntries.length || one.workloads?.length)) {
    gaps.notes.push(
      `no daemon pod or clique was found${within(driverNamespace)}: check that --driver-namespace is right`,
    );
  }
  const everyStatic = allStatics && statics && factsOf(readDomainObject({}), statics, statics.uid);
  refuseTooManyEntries(everyStatic ? [...domains, everyStatic] : domains);
  return gaps.reading({ domains, statics: everyStatic ? { ...everyStatic, workloads: [] } : undefined, ...record });
}

function refuseTooManyEntries(domains: readonly DomainFacts[]): void {
  let count = 0;
  for (const { cliqueEntries = [], statusEntries } of domains) {
    count += Math.max(cliqueEntries.length, statusEntries.length);
  }
  if (count <= MAX_ENTRIES) return;
  throw new Error(`the member lists have ${count} entries, and the limit is ${MAX_ENTRIES}: ask about fewer domains`);
}

/** The pods that claim each domain and have not ended. A domain whose pods cannot be read is left out. */
async function readWorkloads(
  list: List,
  gaps: Gaps,
  domains: readonly DomainObject[],
  own: OwnDaemons,
): Promise<Map<DomainObject, WorkloadPod[]>> {
  const workloads = new Map<DomainObject, WorkloadPod[]>();
  // Half of all pods may be daemons, which have been read already.
  const home = onlyNamespace(own.cliques);
  const skipsHome = home !== undefined && !domains.some(({ namespace }) => namespace === home);
  let pods: WorkloadPod[] = [];
  for (const namespace of namespacesOf(domains)) {
    const elsewhere = !namespace && skipsHome ? `,metadata.namespace!=${home}` : '';
    const fieldSelector = `status.phase!=Succeeded,status.phase!=Failed${elsewhere}`;
    const listing = await list({ path: resourcePath('v1', 'pods', namespace), fieldSelector }, readClaimant);
    const what = `pods${within(namespace) || ' in all namespaces'}`;
    const found = gaps.ifAllowed(what, listing, "the workload's pods and nodes are unknown");
    if (!found) continue;
    pods = pods.concat(found);
    for (const domain of domains) if ((namespace ?? domain.namespace) === domain.namespace) workloads.set(domain, []);
  }
  const claimedBy = await resolveClaims(list, gaps, domains, pods);
  for (const pod of pods) for (const domain of claimedBy(pod.namespace, pod)) workloads.get(domain)?.push(pod);
  return workloads;
}

/** Events last an hour, and tenants may read them. A Node's history lasts longer, and has the static daemons' faults. */
async function readFaults(
  list: List,
  gaps: Gaps,
  namespace: string | undefined,
  withNodes: boolean,
): Promise<FaultRecord> {
  const [events, nodes] = await Promise.all([
    list({ path: resourcePath('v1', 'events', namespace), fieldSelector: DOMAIN_EVENTS_SELECTOR }, readEvent),
    withNodes ? list({ path: resourcePath('v1', 'nodes'), metadataOnly: true }, readNode) : undefined,
  ]);
  const ofEvents = gaps.optional(`events${within(namespace)}`, events, 'the faults of the last hour are unknown') ?? [];
  const allNodes = (nodes && gaps.optional('nodes', nodes, 'faults that are older than an hour are unknown')) ?? [];
  const ofNodes = allNodes
    .flatMap(({ faults }) => faults)
    .filter(({ domain }) => namespace === undefined || domain === null || domain.startsWith(`${namespace}/`));
  return {
    faults: mergeFaults([...ofEvents, ...ofNodes]),
    nodeCliques: new Map(allNodes.flatMap(({ name, clique }) => (clique ? [[name, clique]] : []))),
  };
}

/** A tenant may write Events, so one counts only for a domain of its own namespace. */
function readEvent(event: KubeObject): Fault | undefined {
  return faultsInEvents([event]).find(({ domain }) => domain?.startsWith(`${event.metadata?.namespace}/`));
}

function readNode({ metadata }: KubeObject): { name: string; clique: string | undefined; faults: Fault[] } {
  const faults = parseFaults(metadata?.annotations?.[FAULTS_ANNOTATION]);
  return { name: metadata?.name ?? '', clique: metadata?.labels?.[NODE_CLIQUE_LABEL], faults };
}

/** Gives a domain's own faults, and those of the static daemons on `nodes`. An earlier domain may have had its name. */
function faultsByDomain(faults: readonly Fault[]): (domain: DomainObject, nodes: Iterable<string>) => Fault[] {
  const byKey = groupBy(faults, ({ domain, node }) => domain ?? node);
  return ({ namespace, name, createdAt }, nodes) => {
    const all = [`${namespace}/${name}`, ...nodes].flatMap((key) => byKey.get(key) ?? []);
    return mergeFaults(all.filter(({ ended, lastSeen }) => Date.parse(ended ?? lastSeen) >= Date.parse(createdAt)));
  };
}

/** A domain is often deleted with its job, but its Events stay. */
async function lastFaultOf(list: List, gaps: Gaps, { pods }: Job, namespace: string | undefined): Promise<string[]> {
  const { faults } = await readFaults(list, gaps, namespace, true);
  const nodes = nodesOf(pods);
  const began = pods.reduce((first, { createdAt }) => Math.min(first, Date.parse(createdAt)), Infinity);
  const involves = ({ node, peers }: Fault): boolean => [node, ...peers].some((one) => nodes.has(one));
  return lastFaultClause(faults.filter((fault) => involves(fault) && Date.parse(fault.lastSeen) >= began));
}
