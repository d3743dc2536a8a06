// Ranks nodes and cliques by what all domains have against them, now and in the record of faults.
import type { Fault } from '../../cluster/core/fault-record.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import { compareStates, KINDS, type State } from './findings.ts';
import { suspectsOf, type DomainSummary, type MemberSummary } from './summary.ts';

/** What one domain has against a node. With the state Ready, it is a trouble that has passed. */
export interface NodeFault {
  state: State;
  reason: string;
}

interface RankedFault extends NodeFault {
  node: string;
  /** As `namespace/name`. Null for a fault of a static daemon that no domain has met. */
  domain: string | null;
  /** How often the record has the node at fault in that domain. At least 1. */
  count: number;
  /** When the record last had that. */
  lastSeen: string | null;
}

/** A row of `--by node` or `--by clique`, and its JSON. */
export interface FaultGroup {
  /** Of the node or the clique. */
  name: string;
  state: State;
  nodes: string[];
  cliques: string[];
  domains: string[];
  faults: RankedFault[];
}

export interface RankingInput {
  domains: readonly DomainSummary[];
  /** All static daemons as one domain, which adds the nodes that no job is on. */
  statics?: DomainSummary | undefined;
  /** All recorded faults, also those of domains that are gone. */
  recorded: readonly Fault[];
  /** The clique of each node, by its Node's label. */
  nodeCliques: ReadonlyMap<string, string>;
}

/** One node in one domain. */
interface Use {
  node: string;
  domain: string | null;
  fault: RankedFault | undefined;
}

/** The worst fault of each node that has one. A problem with no culprit counts against all its nodes. */
export function faultsByNode(domain: DomainSummary): Map<string, NodeFault> {
  const faults = new Map<string, NodeFault>();
  const add = (node: string, state: State, reason: string): void => {
    if (!faults.has(node)) faults.set(node, { state, reason });
  };
  // Where broken links explain a hold, the problem about those links has the blame.
  const unconnected = new Set(domain.problems.flatMap(({ kind, nodes }) => (kind === 'Unconnected' ? nodes : [])));
  for (const { kind, reason, culprit, nodes } of domain.problems) {
    if (kind === 'Held' && unconnected.has(nodes[0] ?? '')) continue;
    for (const node of culprit === null ? nodes : [culprit]) add(node, KINDS[kind].state, reason);
  }
  for (const member of domain.cliques.flatMap(({ members }) => members)) {
    if (member.dead) add(member.node, 'NotReady', 'Dead');
    if (hasTroubledPast(member)) add(member.node, 'Ready', member.imexRestarts ? 'Restarted' : 'Flapped');
  }
  for (const { node, reason } of domain.podsWithoutEntry) if (node && reason === 'Dead') add(node, 'NotReady', reason);
  return faults;
}

/** Its IMEX has restarted, or it has been Ready and then not. */
export function hasTroubledPast({ imexRestarts, history }: MemberSummary): boolean {
  const firstReady = history.findIndex(({ reason }) => reason === 'IMEXReady');
  const flapped = firstReady >= 0 && history.slice(firstReady).some(({ reason }) => reason !== 'IMEXReady');
  return Boolean(imexRestarts) || flapped;
}

export function isHealthy(domain: DomainSummary): boolean {
  return domain.problems.length + domain.faults.length === 0 && faultsByNode(domain).size === 0;
}

/** The nodes or the cliques, the worst first: by their present state, then by how many domains they have troubled. */
export function rank(input: RankingInput, by: 'node' | 'clique'): FaultGroup[] {
  const cliqueOf = new Map(input.nodeCliques);
  for (const domain of [...input.domains, ...(input.statics ? [input.statics] : [])]) {
    for (const { node, clique } of domain.podsWithoutEntry) if (node && clique) cliqueOf.set(node, clique);
    for (const { id, members } of domain.cliques) for (const { node } of members) if (id) cliqueOf.set(node, id);
  }
  const uses = groupBy(usesOf(input), ({ node }) => (by === 'node' ? node : (cliqueOf.get(node) ?? '')));
  const groups = Array.from(uses, ([name, alike]): FaultGroup => {
    const met = new Set(alike.flatMap(({ node, domain, fault }) => (domain && fault ? `${node} ${fault.reason}` : [])));
    const faults = alike
      .flatMap(({ node, domain, fault }) => (fault && (domain || !met.has(`${node} ${fault.reason}`)) ? fault : []))
      .sort((a, b) => compareStates(a.state, b.state) || compareText(a.node, b.node));
    return {
      name,
      state: faults[0]?.state ?? 'Ready',
      nodes: distinct(alike.map(({ node }) => node)),
      cliques: distinct(alike.map(({ node }) => cliqueOf.get(node))),
      domains: distinct(alike.map(({ domain }) => domain)),
      faults,
    };
  });
  const total = ({ faults }: FaultGroup): number => faults.reduce((sum, { count }) => sum + count, 0);
  return groups.sort(
    (a, b) =>
      compareStates(a.state, b.state) ||
      b.faults.length - a.faults.length ||
      total(b) - total(a) ||
      compareText(a.name, b.name),
  );
}

function usesOf({ domains, statics, recorded }: RankingInput): Iterable<Use> {
  const uses = new Map<string, Use>();
  const use = (node: string, domain: string | null): Use => {
    const key = `${domain} ${node}`;
    const known = uses.get(key) ?? { node, domain, fault: undefined };
    uses.set(key, known);
    return known;
  };
  for (const summary of [...domains, ...(statics ? [statics] : [])]) {
    const domain = summary === statics ? null : `${summary.namespace}/${summary.name}`;
    const members = summary.cliques.flatMap((clique) => clique.members);
    for (const { node } of [...members, ...summary.podsWithoutEntry, ...summary.workloadsWithoutMember]) {
      if (node) use(node, domain);
    }
    for (const [node, fault] of faultsByNode(summary)) {
      use(node, domain).fault = { node, domain, ...fault, count: 1, lastSeen: null };
    }
  }
  const charges = recorded.flatMap((fault) =>
    suspectsOf(fault).map((node) => ({ use: use(node, fault.domain), fault })),
  );
  for (const [charged, alike] of groupBy(charges, (charge) => charge.use)) {
    const { node, domain } = charged;
    const faults = alike.map(({ fault }) => fault);
    // The node's own word says more than what its peers saw of it.
    const { reason = '' } = faults.findLast((fault) => fault.node === node) ?? faults.at(-1) ?? {};
    const present = charged.fault?.state === 'Ready' ? undefined : charged.fault;
    const past = { count: timesSeen(faults), lastSeen: faults.at(-1)?.lastSeen ?? null };
    charged.fault = { node, domain, state: 'Ready', reason, ...present, ...past };
  }
  return uses.values();
}

/** Several daemons record one fault, so the daemon that has recorded most gives the count. */
function timesSeen(faults: readonly Fault[]): number {
  const byWitness = new Map<string, number>();
  for (const { node, count } of faults) byWitness.set(node, (byWitness.get(node) ?? 0) + count);
  return [...byWitness.values()].reduce((most, count) => Math.max(most, count), 1);
}

function distinct(names: readonly (string | null | undefined)[]): string[] {
  return [...new Set(names.flatMap((name) => name || []))].sort();
}
