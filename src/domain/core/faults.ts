import { compareText, groupBy } from '../../text/grouping.ts';
import { byCulprit } from './problems.ts';
import type { DomainSummary, DomainVerdict, MemberSummary } from './summary.ts';

const WORST_FIRST: readonly DomainVerdict['state'][] = ['NotReady', 'Degraded', 'Ready'];

/** What one domain has against a node. With the state Ready, it is a trouble that has passed. */
export interface NodeFault {
  state: DomainVerdict['state'];
  reason: string;
}

/** A row of `--by node` or `--by clique`, and its JSON. */
export interface FaultGroup {
  /** Of the node or the clique. */
  name: string;
  state: DomainVerdict['state'];
  nodes: string[];
  cliques: string[];
  /** As `namespace/name`. */
  domains: string[];
  /** With no domain, it is a static daemon's fault that no domain has met. */
  faults: (NodeFault & { node: string; domain: string | null })[];
}

/** The worst fault of each node that has one. A node is not blamed for its link to one that is cut off from many. */
export function faultsOf(domain: DomainSummary): Map<string, NodeFault> {
  const faults = new Map<string, NodeFault>();
  const add = (node: string | null, state: NodeFault['state'], reason: string): void => {
    if (node !== null && !faults.has(node)) faults.set(node, { state, reason });
  };
  const members = domain.cliques.flatMap((clique) => clique.members);
  for (const { node, status, dead, reason } of members) {
    if (dead || status === 'NotReady') add(node, 'NotReady', reason ?? 'NotReady');
  }
  for (const { node, reason } of domain.workloadsWithoutMember) add(node, 'NotReady', reason);
  for (const { node, reason } of domain.podsWithoutEntry) {
    if (reason !== 'Terminating' && reason !== 'NoClique') add(node, 'NotReady', reason);
  }
  const doubtful = domain.problems.flatMap(({ kind, nodes }) => (kind === 'DoubtfulEntry' ? nodes : []));
  for (const { node, reason } of members) if (doubtful.includes(node)) add(node, 'Degraded', reason ?? 'DoubtfulEntry');
  for (const { nodes, even } of byCulprit(domain.unconnected)) {
    for (const node of nodes.slice(0, even ? 2 : 1)) add(node, 'Degraded', 'Unconnected');
  }
  for (const { kind, nodes } of domain.problems) {
    for (const node of kind === 'Unconnected' ? [] : nodes) add(node, 'Degraded', kind);
  }
  for (const member of members.filter(hasTroubledPast)) {
    add(member.node, 'Ready', member.imexRestarts ? 'Restarted' : 'Flapped');
  }
  return faults;
}

/** Its IMEX has restarted, or it has been Ready and then not. */
export function hasTroubledPast({ imexRestarts, history }: MemberSummary): boolean {
  const firstReady = history.findIndex(({ reason }) => reason === 'IMEXReady');
  return (
    Boolean(imexRestarts) || (firstReady >= 0 && history.slice(firstReady).some(({ reason }) => reason !== 'IMEXReady'))
  );
}

export function isHealthy(domain: DomainSummary): boolean {
  return domain.idle || (domain.verdict.state === 'Ready' && faultsOf(domain).size === 0);
}

/** The nodes or the cliques of all these domains, the worst first. `statics` adds the nodes that no job is on. */
export function groupFaults(
  domains: readonly DomainSummary[],
  by: 'node' | 'clique',
  statics?: DomainSummary,
): FaultGroup[] {
  const places = [...domains, ...(statics ? [statics] : [])].flatMap((domain) => {
    const name = domain === statics ? null : `${domain.namespace}/${domain.name}`;
    const faults = faultsOf(domain);
    const cliques = new Map<string | null, string | null>([
      ...domain.workloadsWithoutMember.map(({ node }) => [node, null] as const),
      ...domain.podsWithoutEntry.map(({ node, clique }) => [node, clique] as const),
      ...domain.cliques.flatMap(({ id, members }) => members.map(({ node }) => [node, id] as const)),
    ]);
    return [...cliques].flatMap(([node, clique]) =>
      node === null ? [] : { node, clique, domain: name, fault: faults.get(node) },
    );
  });
  // A node that has joined nothing here may have joined another domain.
  const cliqueOf = new Map(places.flatMap(({ node, clique }) => (clique ? [[node, clique] as const] : [])));
  for (const place of places) place.clique ??= cliqueOf.get(place.node) ?? '';

  const groups = [...groupBy(places, (place) => place[by] ?? '')].map(([name, alike]): FaultGroup => {
    const met = new Set(alike.flatMap(({ node, domain, fault }) => (domain && fault ? `${node} ${fault.reason}` : [])));
    const faults = alike.flatMap(({ node, domain, fault }) =>
      fault && (domain || !met.has(`${node} ${fault.reason}`)) ? { node, domain, ...fault } : [],
    );
    faults.sort((a, b) => compareStates(a.state, b.state) || compareText(a.node, b.node));
    const distinct = (key: 'node' | 'clique' | 'domain'): string[] =>
      [...new Set(alike.flatMap((place) => place[key] || []))].sort();
    const state = faults[0]?.state ?? 'Ready';
    return { name, state, nodes: distinct('node'), cliques: distinct('clique'), domains: distinct('domain'), faults };
  });
  return groups.sort(
    (a, b) => compareStates(a.state, b.state) || b.faults.length - a.faults.length || compareText(a.name, b.name),
  );
}

/** Sorts the worst first. */
export function compareStates(left: NodeFault['state'], right: NodeFault['state']): number {
  return WORST_FIRST.indexOf(left) - WORST_FIRST.indexOf(right);
}
