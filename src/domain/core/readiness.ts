// Whether `wait` may pass, and if not, what is missing.
import { InputError } from '../../text/input-error.ts';
import { quoted } from '../../text/printable.ts';
import type { ConnectivityState } from './connectivity.ts';
import type { DomainFacts } from './facts.ts';
import { judge, KINDS, statedNodes, type Demand, type DomainFinding } from './findings.ts';
import { isStaying } from './jobs.ts';

export interface Missing {
  /** Null when it is about the whole domain or DaemonSet. */
  node: string | null;
  reason: string;
  message: string;
  remedy?: string;
}

export interface ExpectedCount {
  /** At least 1, so that zero of zero never passes. */
  count: number;
  source: '--nodes' | 'spec.numNodes' | 'job' | 'usable nodes' | 'minimum';
}

export interface Readiness {
  ready: boolean;
  /** Null while the object that gives the count has not been read. */
  expected: ExpectedCount | null;
  readyNodes: number;
  /** How many cliques the nodes are in. Null for a DaemonSet, and while the domain has not been read. */
  cliques: number | null;
  /** Null unless `--connected` asks for it. */
  connectivity: ConnectivityState | null;
  missing: Missing[];
  /** Nodes that neither count nor are waited for. */
  excluded: Missing[];
  notes: string[];
}

export interface DomainDemands {
  /** The value of `--nodes`. */
  nodes: number | undefined;
  connected: boolean;
  oneClique: boolean;
}

/** For an object that cannot be judged. `nodes` is the value of `--nodes`. */
export function notReady(nodes: number | undefined, missing: Missing[]): Readiness {
  const expected = nodes === undefined ? null : ({ count: nodes, source: '--nodes' } as const);
  return { ready: false, expected, readyNodes: 0, cliques: null, connectivity: null, missing, excluded: [], notes: [] };
}

/** Ready when no finding fails one of the demands. Throws if waiting could never give an answer. */
export function domainReadiness(domain: DomainFacts, { nodes, connected, oneClique }: DomainDemands): Readiness {
  if (connected && domain.whyNoPods) {
    throw new InputError(
      `--connected: the daemons report their links on their pods, and ${domain.whyNoPods}: ask for the reader role, or drop --connected`,
    );
  }
  const leastNodes = nodes ?? leastNodesOf(domain);
  const judgement = judge(domain, { leastNodes });
  const demanded: Record<Demand, boolean> = { ready: true, connected, oneClique };
  const missing = judgement.findings.filter(({ kind }) => {
    const { fails } = KINDS[kind];
    return fails !== null && demanded[fails];
  });
  if (oneClique && missing.length === 0 && judgement.cliques === 0) {
    throw new InputError(
      `--one-clique: the entries are in the cliques, and you may not list those: ask for the reader role`,
    );
  }
  const ready = missing.length === 0;
  // More nodes than a stated count may be awaited, because they have a pod of the domain.
  const count = domain.job?.size === undefined ? Math.max(leastNodes, statedNodes(domain)) : judgement.neededNodes;
  const stated = domain.job?.size === undefined ? 'spec.numNodes' : 'job';
  const isSized = nodes !== undefined || domain.numNodes > 0 || domain.job?.size !== undefined;
  return {
    ready,
    expected: isSized ? { count, source: count === nodes ? '--nodes' : stated } : null,
    readyNodes: judgement.readyNodes.size,
    cliques: judgement.cliques,
    connectivity: connected ? judgement.connectivity.state : null,
    missing: missing.map(asMissing),
    excluded: judgement.excused.map(asMissing),
    notes: ready && judgement.isolation ? [judgement.isolation] : [],
  };
}

/** Without `--nodes`, the job's owner or the domain must state a size. Nodes that are there say nothing of those to come. */
function leastNodesOf({ name, numNodes, deleting, job }: DomainFacts): number {
  if (job?.size !== undefined) return 1;
  if (numNodes > 0) return numNodes;
  // The domain or the job to wait for is yet to come, and may have any size.
  if (deleting || (job && !job.pods.some(isStaying))) return 1;
  const owner = job ? "the job's owner states no size that you may read, and " : '';
  throw new InputError(
    `--nodes: ${owner}the ComputeDomain ${quoted(name)} has spec.numNodes ${numNodes}, which does not say how many nodes to wait for: add --nodes N`,
  );
}

function asMissing({ nodes: [node], reason, message, remedy }: DomainFinding): Missing {
  return { node: node ?? null, reason, message, remedy };
}
