import type { Entry } from '../../core/model/entry.ts';
import type { PodFacts } from '../../core/model/pod.ts';

/** A ComputeDomain and what belongs to it, as `wait` and `status` have read them. */
export interface DomainFacts {
  namespace: string;
  name: string;
  uid: string;
  createdAt: string;
  deleting: boolean;
  numNodes: number;
  /** `status.status`. */
  controllerStatus: string | null;
  statusEntries: readonly Entry[];
  /** Undefined unless the domain is known to keep its members in cliques. */
  cliqueEntries: readonly Entry[] | undefined;
  /** Undefined if they have not been read. */
  pods: readonly PodFacts[] | undefined;
}

/**
 * Daemons write to their clique, and the status then holds a copy that trails it, so the copy is never believed:
 * not for a member that has left, nor for a clique that has gone. Nodes with no clique are in the status alone.
 */
export function currentEntries({ statusEntries, cliqueEntries }: DomainFacts): Entry[] {
  const inCliques = new Set(cliqueEntries?.map(({ node }) => node));
  const entries = cliqueEntries
    ? [...cliqueEntries, ...statusEntries.filter(({ node, clique }) => clique === '' && !inCliques.has(node))]
    : statusEntries;
  return entries.filter(({ node }) => node !== '');
}
