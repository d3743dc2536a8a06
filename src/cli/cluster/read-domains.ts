import { DOMAIN_LABEL } from '../../core/model/entry.ts';
import {
  NVIDIA_API,
  resourcePath,
  readEntries,
  type ComputeDomain,
  type ComputeDomainClique,
  type KubeObject,
  type Pod,
} from '../../kube/objects.ts';
import { readPod } from '../../core/model/pod.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import type { DomainFacts } from './members.ts';
import { describeFailure, failureOf, refusedWith, type List, type Listing, type Reading } from './lists.ts';

export interface DomainQuery {
  /** Undefined for all of them. */
  namespace: string | undefined;
  name: string | undefined;
  /** Where the cliques and the daemon pods are. Undefined to look everywhere. */
  driverNamespace: string | undefined;
  withPods: boolean;
  /** UIDs of domains that have been seen to have a clique. It grows with each look. */
  withCliques: Set<string>;
}

export async function readDomains(list: List, query: DomainQuery): Promise<Reading<DomainFacts[]>> {
  const { namespace, name, withCliques } = query;
  const domains = await list(
    {
      path: resourcePath(NVIDIA_API, 'computedomains', namespace),
      fieldSelector: name && `metadata.name=${name}`,
    },
    (domain: ComputeDomain) => domain,
  );
  const failures = failureOf(`computedomains${within(namespace)}`, domains);
  const notes: string[] = [];
  const [first] = domains.items;
  if (!first) return { value: [], failures, notes };

  const { cliques, pods } = await readParts(
    list,
    query,
    name ? `${DOMAIN_LABEL}=${first.metadata?.uid}` : DOMAIN_LABEL,
  );
  const cliquesByDomain = groupBy(cliques.items, domainOf);
  const podsByDomain = groupBy(pods?.items ?? [], domainOf);
  for (const uid of cliquesByDomain.keys()) withCliques.add(uid);

  // An older driver has no cliques, and a tenant may not see them. Any other failure hides what is true.
  const dispensable = !domains.items.some(({ metadata }) => withCliques.has(metadata?.uid ?? ''));
  if (dispensable && refusedWith(403, cliques)) {
    notes.push(
      `${forbidden('computedomaincliques', query)}, so the members are those in the domain's status, which can trail the cliques`,
    );
  } else if (!(dispensable && refusedWith(404, cliques))) failures.push(...failureOf('computedomaincliques', cliques));
  if (pods && refusedWith(403, pods)) {
    notes.push(`${forbidden('pods', query)}, so reasons, connections, versions and pods with no entry are unknown`);
  } else if (pods) notes.push(...failureOf('pods', pods).map(describeFailure));

  const value = domains.items.map(({ metadata, spec, status }): DomainFacts => {
    const uid = metadata?.uid ?? '';
    const own = cliquesByDomain.get(uid) ?? [];
    // Anyone can put the domain's label on a pod, but daemons run where their cliques are.
    const homes = new Set(own.map(namespaceOf));
    const daemons = (podsByDomain.get(uid) ?? []).filter((pod) => homes.size === 0 || homes.has(namespaceOf(pod)));
    return {
      namespace: metadata?.namespace ?? '',
      name: metadata?.name ?? '',
      uid,
      createdAt: metadata?.creationTimestamp ?? '',
      deleting: Boolean(metadata?.deletionTimestamp),
      numNodes: spec?.numNodes ?? 0,
      controllerStatus: status?.status ?? null,
      statusEntries: readEntries(status?.nodes),
      cliqueEntries: withCliques.has(uid) ? own.flatMap((clique) => readEntries(clique.daemons)) : undefined,
      pods: pods?.listed ? daemons.map(readPod) : undefined,
    };
  });
  value.sort((a, b) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name));
  return { value, failures, notes };
}

/** If only one of the two may be listed everywhere, it shows in which namespace to ask for the other. */
async function readParts(
  list: List,
  { driverNamespace, withPods }: DomainQuery,
  labelSelector: string,
): Promise<{ cliques: Listing<ComputeDomainClique>; pods: Listing<Pod> | undefined }> {
  const cliquesIn = (namespace: string | undefined): Promise<Listing<ComputeDomainClique>> =>
    list(
      { path: resourcePath(NVIDIA_API, 'computedomaincliques', namespace), labelSelector },
      (clique: ComputeDomainClique) => clique,
    );
  const podsIn = (namespace: string | undefined): Promise<Listing<Pod>> =>
    list({ path: resourcePath('v1', 'pods', namespace), labelSelector }, (pod: Pod) => pod);
  const cliques = await cliquesIn(driverNamespace);
  const pods = withPods ? await podsIn(driverNamespace) : undefined;
  const [home, ...others] = new Set([...cliques.items, ...(pods?.items ?? [])].map(namespaceOf));
  if (!home || others.length > 0) return { cliques, pods };
  return {
    cliques: refusedWith(403, cliques) ? await cliquesIn(home) : cliques,
    pods: pods && refusedWith(403, pods) ? await podsIn(home) : pods,
  };
}

function forbidden(resource: string, { driverNamespace }: DomainQuery): string {
  const where = within(driverNamespace) || ' in all namespaces (--driver-namespace asks in one)';
  return `you may not list ${resource}${where}`;
}

function within(namespace: string | undefined): string {
  return namespace ? ` in the namespace ${namespace}` : '';
}

function domainOf({ metadata }: KubeObject): string {
  return metadata?.labels?.[DOMAIN_LABEL] ?? '';
}

function namespaceOf({ metadata }: KubeObject): string | undefined {
  return metadata?.namespace;
}
