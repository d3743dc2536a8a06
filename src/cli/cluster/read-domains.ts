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
import type { Read, Reading } from './cluster-reader.ts';
import type { DomainFacts } from './domain-facts.ts';
import { describeFailure, failureOf, refusedWith, type Sighting } from './sighting.ts';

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

export function readDomains(read: Read, query: DomainQuery): Sighting<DomainFacts[]> {
  const { namespace, name, withCliques } = query;
  const domains = read<ComputeDomain>({
    path: resourcePath(NVIDIA_API, 'computedomains', namespace),
    fieldSelector: name && `metadata.name=${name}`,
  });
  const failures = failureOf(`computedomains${within(namespace)}`, domains);
  const notes: string[] = [];
  const [first] = domains.objects;
  if (!first) return { value: [], failures, notes };

  const { cliques, pods } = readParts(read, query, name ? `${DOMAIN_LABEL}=${first.metadata?.uid}` : DOMAIN_LABEL);
  const cliquesByDomain = groupBy(cliques.objects, domainOf);
  const podsByDomain = groupBy(pods?.objects ?? [], domainOf);
  for (const uid of cliquesByDomain.keys()) withCliques.add(uid);

  // An older driver has no cliques, and a tenant may not see them. Any other failure hides what is true.
  const dispensable = !domains.objects.some(({ metadata }) => withCliques.has(metadata?.uid ?? ''));
  if (dispensable && refusedWith(403, cliques)) {
    notes.push(
      `${forbidden('computedomaincliques', query)}, so the members are those in the domain's status, which can trail the cliques`,
    );
  } else if (!(dispensable && refusedWith(404, cliques))) failures.push(...failureOf('computedomaincliques', cliques));
  if (pods && refusedWith(403, pods)) {
    notes.push(`${forbidden('pods', query)}, so reasons, connections, versions and pods with no entry are unknown`);
  } else if (pods) notes.push(...failureOf('pods', pods).map(describeFailure));

  const value = domains.objects.map(({ metadata, spec, status }): DomainFacts => {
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
function readParts(
  read: Read,
  { driverNamespace, withPods }: DomainQuery,
  labelSelector: string,
): { cliques: Reading<ComputeDomainClique>; pods: Reading<Pod> | undefined } {
  const cliquesIn = (namespace: string | undefined): Reading<ComputeDomainClique> =>
    read({ path: resourcePath(NVIDIA_API, 'computedomaincliques', namespace), labelSelector });
  const podsIn = (namespace: string | undefined): Reading<Pod> =>
    read({ path: resourcePath('v1', 'pods', namespace), labelSelector });
  const cliques = cliquesIn(driverNamespace);
  const pods = withPods ? podsIn(driverNamespace) : undefined;
  const [home, ...others] = new Set([...cliques.objects, ...(pods?.objects ?? [])].map(namespaceOf));
  if (!home || others.length > 0) return { cliques, pods };
  return {
    cliques: refusedWith(403, cliques) ? cliquesIn(home) : cliques,
    pods: pods && refusedWith(403, pods) ? podsIn(home) : pods,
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
