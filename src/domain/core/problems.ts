import type { BrokenLink } from './connectivity.ts';
import { isDoubtful, reportOnPod, type DomainMember, type DomainMembers } from './members.ts';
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

/** Each pair once, whether one end reports it or both. */
export function unconnectedPairs(links: readonly BrokenLink[]): UnconnectedPair[] {
  const pairs = new Map<string, UnconnectedPair>();
  for (const { clique, from, to, status } of links) {
    const nodes: [string, string] = from < to ? [from, to] : [to, from];
    const key = JSON.stringify([clique, nodes]);
    if (!pairs.has(key) || status === 'VERSION_MISMATCH') pairs.set(key, { clique, nodes, status });
  }
  return [...pairs].sort(([a], [b]) => compareText(a, b)).map(([, pair]) => pair);
}

/** Turns each pair so that the end with more broken connections, the likelier culprit, comes first. */
export function byCulprit(pairs: readonly UnconnectedPair[]): (UnconnectedPair & { even: boolean })[] {
  const ends = groupBy(
    pairs.flatMap(({ nodes }) => nodes),
    (node) => node,
  );
  return pairs.map((pair) => {
    const [a, b] = pair.nodes;
    const lead = (ends.get(a)?.length ?? 0) - (ends.get(b)?.length ?? 0);
    return { ...pair, nodes: lead < 0 ? [b, a] : [a, b], even: lead === 0 };
  });
}

export function problemsOf(found: DomainMembers, links: readonly BrokenLink[]): Problem[] {
  const daemons = [
    ...found.members,
    ...found.withoutEntry.map(({ pod }) => ({ pod, report: reportOnPod(pod) })),
  ].flatMap(({ pod, report }) => (pod && !found.deadNodes.has(pod.node) ? { pod, report } : []));
  return [
    ...doubtfulEntries(found.members),
    ...connectionProblems(links),
    ...mixture(
      'VersionMismatch',
      'IMEX versions differ',
      daemons.map(({ pod, report }) => ({ node: pod.node, value: report?.imexVersion })),
    ),
    ...mixture(
      'MixedImages',
      'images differ',
      daemons.map(({ pod }) => ({ node: pod.node, value: pod.image })),
    ),
    ...listProblems(found.members),
  ];
}

/** These come first, because a daemon that has gone is also why links to it break. */
function doubtfulEntries(members: readonly DomainMember[]): Problem[] {
  return Array.from(
    groupBy(members.filter(isDoubtful), ({ cause }) => cause?.reason),
    ([reason, alike]) => {
      const nodes = alike.map(({ entry }) => entry.node);
      return {
        kind: 'DoubtfulEntry',
        nodes,
        message: `no Ready pod is behind the entry of ${someOf(nodes)} (${reason})`,
      };
    },
  );
}

/** One for each culprit, word of IMEX and direction. The subject of the sentence is the end that reports it. */
function connectionProblems(links: readonly BrokenLink[]): Problem[] {
  const reported = new Set(links.map(({ from, to }) => `${from} ${to}`));
  const told = byCulprit(unconnectedPairs(links)).map(({ nodes: [node, peer], status }) => ({
    node,
    peer,
    status,
    outward: reported.has(`${node} ${peer}`),
    inward: reported.has(`${peer} ${node}`),
  }));
  const groups = groupBy(told, ({ node, status, outward, inward }) => JSON.stringify([node, status, outward, inward]));
  return [...groups.values()].flatMap((alike) =>
    alike.slice(0, 1).map(({ node, status, outward, inward }): Problem => {
      const peers = alike.map(({ peer }) => peer);
      const message = outward
        ? `${node} is not connected to ${peers.join(', ')} (${status})${inward ? ', nor the other way' : ''}`
        : `${peers.join(', ')} ${peers.length > 1 ? 'are' : 'is'} not connected to ${node} (${status})`;
      return { kind: 'Unconnected', nodes: [node, ...peers], message };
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
