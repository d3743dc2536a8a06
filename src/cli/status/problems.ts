import { reportOf, type DomainMember, type DomainMembers } from '../cluster/members.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import { someOf } from '../../text/printable.ts';

/** Something that can hang a job although entries say Ready. */
export interface Problem {
  kind: 'Unconnected' | 'VersionMismatch' | 'MixedImages' | 'DoubtfulEntry' | 'SharedIndex' | 'ListedTwice';
  nodes: string[];
  message: string;
}

export interface UnconnectedPair {
  clique: string;
  nodes: [string, string];
  /** IMEX's word for the connection. */
  status: string;
}

/** Each pair once, whether one end reports it or both. A peer that has left the clique is no longer missed. */
export function unconnectedPairs(members: readonly DomainMember[]): UnconnectedPair[] {
  const pairs = new Map<string, UnconnectedPair>();
  for (const [clique, inClique] of groupBy(members, ({ entry }) => entry.clique)) {
    const listed = new Set(inClique.map(({ entry }) => entry.node));
    for (const { entry, unconnected } of inClique) {
      for (const { node, status } of unconnected) {
        if (node === entry.node || !listed.has(node)) continue;
        const nodes: [string, string] = entry.node < node ? [entry.node, node] : [node, entry.node];
        const key = JSON.stringify([clique, nodes]);
        if (!pairs.has(key) || status === 'VERSION_MISMATCH') pairs.set(key, { clique, nodes, status });
      }
    }
  }
  return [...pairs].sort(([a], [b]) => compareText(a, b)).map(([, pair]) => pair);
}

export function problemsOf({ members, withoutEntry }: DomainMembers, pairs: readonly UnconnectedPair[]): Problem[] {
  const pods = [...members, ...withoutEntry].flatMap(({ pod }) => pod ?? []);
  return [
    ...connectionProblems(pairs),
    ...mixture(
      'VersionMismatch',
      'IMEX versions differ',
      pods.map((pod) => ({ node: pod.node, value: reportOf(pod)?.imexVersion })),
    ),
    ...mixture(
      'MixedImages',
      'images differ',
      pods.map(({ node, image }) => ({ node, value: image })),
    ),
    ...listProblems(members),
  ];
}

/** Told from the end that has the most broken connections, which is the likelier culprit. */
function connectionProblems(pairs: readonly UnconnectedPair[]): Problem[] {
  const ends = groupBy(
    pairs.flatMap(({ nodes }) => nodes),
    (node) => node,
  );
  const broken = (node: string): number => ends.get(node)?.length ?? 0;
  const told = pairs.map(({ nodes: [a, b], status }) =>
    broken(b) > broken(a) ? { node: b, peer: a, status } : { node: a, peer: b, status },
  );
  return [...groupBy(told, ({ node }) => node)].flatMap(([node, own]) =>
    [...groupBy(own, ({ status }) => status)].map(([status, alike]) => {
      const peers = alike.map(({ peer }) => peer);
      const message = `${node} is not connected to ${peers.join(', ')} (${status})`;
      return { kind: 'Unconnected' as const, nodes: [node, ...peers], message };
    }),
  );
}

/** `nodes` are those that differ from the most common value. */
function mixture(kind: Problem['kind'], what: string, items: { node: string; value: string | undefined }[]): Problem[] {
  const known = items.filter(({ value }) => value);
  const groups = [...groupBy(known, ({ value }) => value)]
    .map(([value, alike]) => ({ value, nodes: [...new Set(alike.map(({ node }) => node))] }))
    .sort((a, b) => b.nodes.length - a.nodes.length);
  if (groups.length < 2) return [];
  const message = `${what}: ${groups.map(({ value, nodes }) => `${value} on ${someOf(nodes)}`).join('; ')}`;
  return [{ kind, nodes: groups.slice(1).flatMap(({ nodes }) => nodes), message }];
}

function listProblems(members: readonly DomainMember[]): Problem[] {
  const problems: Problem[] = [];
  const doubtful = members.filter((member) => member.doubtful);
  for (const [reason, alike] of groupBy(doubtful, ({ cause }) => cause?.reason)) {
    const nodes = alike.map(({ entry }) => entry.node);
    const message = `the pod does not bear out the Ready entry of ${someOf(nodes)} (${reason})`;
    problems.push({ kind: 'DoubtfulEntry', nodes, message });
  }
  const entries = members.map(({ entry }) => entry);
  const slotted = entries.filter(({ clique, index = -1 }) => clique !== '' && index >= 0);
  for (const [slot, alike] of groupBy(slotted, ({ clique, index }) => `index ${index} of clique ${clique}`)) {
    const nodes = [...new Set(alike.map(({ node }) => node))];
    if (nodes.length > 1) problems.push({ kind: 'SharedIndex', nodes, message: `${someOf(nodes)} share ${slot}` });
  }
  for (const [node, alike] of groupBy(entries, (entry) => entry.node)) {
    if (alike.length === 1) continue;
    const message = `${node} is listed more than once, in the cliques ${someOf(alike.map(({ clique }) => clique))}`;
    problems.push({ kind: 'ListedTwice', nodes: [node], message });
  }
  return problems;
}
