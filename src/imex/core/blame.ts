import { compareText, groupBy } from '../../text/grouping.ts';
import { someOf } from '../../text/printable.ts';

/** One thing that is wrong. */
export interface Finding {
  /** One word, such as `Unconnected`. */
  reason: string;
  /** The node that is most likely at fault. Null if the facts single out none. */
  culprit: string | null;
  /** Every node that is involved, with the culprit first. */
  nodes: string[];
  /** What is wrong, as a clause that names the nodes. */
  message: string;
  /** What to do about it, as a sentence. */
  remedy: string;
}

/** The IMEX of `from` has no connection to `to`. */
export interface BrokenLink {
  from: string;
  to: string;
  /** IMEX's word for the connection, such as `RECOVERING`, or the caller's own, such as `no answer on its port`. */
  status: string;
}

/** For each node, the nodes that it has a broken link with, and IMEX's word for that link. */
type Losses = Map<string, Map<string, string>>;

/**
 * The rule of blame: a broken link is the fault of the end that has more broken links. The links of a culprit are
 * then set aside, so that they do not count against the nodes at their other ends. Where both ends have equally
 * many, as in a single broken pair, there is no culprit.
 *
 * A link counts once, whether one end reports it or both. Pass every broken link that is known, also those between
 * other nodes: a node that passes only its own will blame itself for two dead peers.
 *
 * Returns one finding for each culprit, the worst first, and then one for each group of nodes without a culprit.
 */
export function blameLinks(links: readonly BrokenLink[]): Finding[] {
  const losses = lossesOf(links);
  const findings: Finding[] = [];
  for (let culprits = worstNodes(losses); culprits.length > 0; culprits = worstNodes(losses)) {
    findings.push(...culprits.map((culprit) => findingOf(culprit, [culprit], losses)));
    for (const culprit of culprits) setAside(culprit, losses);
  }
  for (const node of [...losses.keys()].sort(compareText)) {
    if (!losses.get(node)?.size) continue;
    const group = groupAround(node, losses);
    findings.push(findingOf(null, group, losses));
    for (const member of group) setAside(member, losses);
  }
  return findings;
}

/** Versions, node lists and certificates that do not match stay so until somebody acts. Other faults may pass. */
export function isMismatch(status: string): boolean {
  return /MISMATCH|AUTH\w{0,12}_?(ERR|FAIL)/.test(status);
}

function lossesOf(links: readonly BrokenLink[]): Losses {
  const losses: Losses = new Map();
  const record = (node: string, peer: string, status: string): void => {
    const peers = losses.get(node) ?? new Map<string, string>();
    losses.set(node, peers);
    const known = peers.get(peer);
    if (known === undefined || saysMore(status, known)) peers.set(peer, status);
  };
  for (const { from, to, status } of links) {
    if (from === to) continue;
    record(from, to, status);
    record(to, from, status);
  }
  return losses;
}

/** When the two ends disagree, a mismatch explains the other word. The order of the links never decides. */
function saysMore(status: string, other: string): boolean {
  return isMismatch(status) === isMismatch(other) ? status > other : isMismatch(status);
}

/** Of the nodes that have more broken links than one of their lost peers has, those with the most. */
function worstNodes(losses: Losses): string[] {
  const countOf = (node: string): number => losses.get(node)?.size ?? 0;
  const suspects = [...losses]
    .filter(([, peers]) => [...peers.keys()].some((peer) => countOf(peer) < peers.size))
    .map(([node]) => node);
  const most = suspects.reduce((highest, node) => Math.max(highest, countOf(node)), 0);
  return suspects.filter((node) => countOf(node) === most).sort(compareText);
}

function setAside(node: string, losses: Losses): void {
  for (const peer of losses.get(node)?.keys() ?? []) losses.get(peer)?.delete(node);
  losses.delete(node);
}

/** The nodes that broken links join to `start`, itself included. */
function groupAround(start: string, losses: Losses): string[] {
  const group = new Set([start]);
  for (const node of group) for (const peer of losses.get(node)?.keys() ?? []) group.add(peer);
  return [...group].sort(compareText);
}

/** The finding about all the links of `subjects`. Each link is told once. */
function findingOf(culprit: string | null, subjects: readonly string[], losses: Losses): Finding {
  const nodes = new Set(subjects);
  const statuses = new Set<string>();
  const told = new Set<string>();
  const clauses: string[] = [];
  for (const node of subjects) {
    told.add(node);
    const lost = [...(losses.get(node) ?? [])].filter(([peer]) => !told.has(peer));
    lost.sort(([a], [b]) => compareText(a, b));
    for (const [status, alike] of groupBy(lost, ([, status]) => status)) {
      const peers = alike.map(([peer]) => peer);
      for (const peer of peers) nodes.add(peer);
      statuses.add(status);
      clauses.push(`${node} is not connected to ${someOf(peers)} (${status})`);
    }
  }
  const more = clauses.length > 3 ? '; more links are broken' : '';
  const message = clauses.slice(0, 3).join('; ') + more;
  return { reason: 'Unconnected', culprit, nodes: [...nodes], message, remedy: remedyOf(culprit, [...statuses]) };
}

function remedyOf(culprit: string | null, statuses: readonly string[]): string {
  const where = culprit === null ? 'these nodes' : `${culprit} and its peers`;
  const mismatch = statuses.find(isMismatch);
  if (mismatch?.includes('VERSION')) return `Install the same GPU driver version on ${where}.`;
  if (mismatch?.includes('AUTH')) return `Check IMEX's certificates and authentication settings on ${where}.`;
  if (mismatch) return `Give IMEX the same list of nodes, in the same order and spelling, on ${where}.`;
  return culprit === null
    ? "Check the network between these nodes, and that no firewall or policy blocks IMEX's port."
    : `Check that IMEX runs on ${culprit}, and that its peers can reach IMEX's port there.`;
}
