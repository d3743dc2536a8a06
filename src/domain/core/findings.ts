// The one place that judges a domain or a job. `status` and `wait` both read its list of findings.
import type { Cause } from '../../cluster/core/pod.ts';
import { blameLinks, type Finding } from '../../imex/core/blame.ts';
import { groupBy } from '../../text/grouping.ts';
import { counted, someOf } from '../../text/printable.ts';
import { connectivityOf, type Connectivity } from './connectivity.ts';
import type { DomainFacts } from './facts.ts';
import { isStaying, nodesOf } from './jobs.ts';
import { isHeld, membersOf, reportOn, type DomainMembers, type Member } from './members.ts';
import { remedyFor } from './remedies.ts';

export type State = 'Ready' | 'Degraded' | 'NotReady';

/** What `wait` can be asked for: always `ready`, and the others by `--connected` and `--one-clique`. */
export type Demand = 'ready' | 'connected' | 'oneClique';

/** What each kind of finding makes of the state, and which demand it fails. Whatever is NotReady fails `ready`. */
export const KINDS = {
  Deleting: { state: 'NotReady', fails: 'ready' },
  JobEnded: { state: 'NotReady', fails: 'ready' },
  TooFewNodes: { state: 'NotReady', fails: 'ready' },
  MemberNotReady: { state: 'NotReady', fails: 'ready' },
  Held: { state: 'NotReady', fails: 'ready' },
  NoMember: { state: 'NotReady', fails: 'ready' },
  DoubtfulEntry: { state: 'Degraded', fails: 'ready' },
  Unconnected: { state: 'Degraded', fails: 'connected' },
  ConnectionsUnknown: { state: 'Degraded', fails: 'connected' },
  NoClique: { state: 'Degraded', fails: 'oneClique' },
  VersionMismatch: { state: 'Degraded', fails: null },
  MixedImages: { state: 'Degraded', fails: null },
  SharedIndex: { state: 'Degraded', fails: null },
  ListedTwice: { state: 'Degraded', fails: null },
  // These two are no faults. Links take a moment to be confirmed, and a job may be meant to span racks.
  Unconfirmed: { state: 'Ready', fails: 'connected' },
  NotOneClique: { state: 'Ready', fails: 'oneClique' },
} as const satisfies Record<string, { state: State; fails: Demand | null }>;

export interface DomainFinding extends Finding {
  kind: keyof typeof KINDS;
}

export interface Judgement extends DomainMembers {
  /** The worst first. */
  findings: DomainFinding[];
  state: State;
  connectivity: Connectivity;
  /** How many nodes should be Ready. It is at least 1, so that zero of zero is never Ready. */
  neededNodes: number;
  /** About dead nodes that the domain can do without. */
  excused: DomainFinding[];
  /** How many cliques the living members are in. */
  cliques: number;
  /** Names the nodes that NVLink joins to no other node. Undefined if there is none, or only one node. */
  isolation: string | undefined;
}

export interface JudgeOptions {
  /** At least this many nodes are needed. It can only make the judgement stricter. */
  leastNodes?: number | undefined;
  /** Why the facts may be old. Old facts never make a domain Connected. */
  outOfDate?: string | undefined;
}

export function judge(domain: DomainFacts, { leastNodes = 1, outOfDate }: JudgeOptions = {}): Judgement {
  const found = membersOf(domain);
  const connectivity = connectivityOf(found.members, domain.whyNoPods ?? outOfDate);
  const ofLinks = linkFindings(found.members, connectivity);
  const ofNodes = nodeFindings(found, ofLinks);
  const canSpareDead = hasEnoughNodes(domain, found);
  const isExcused = ({ nodes: [node = ''] }: DomainFinding): boolean => canSpareDead && found.deadNodes.has(node);
  const lacking = ofNodes.filter((one) => !isExcused(one));

  const unscheduled = found.withoutMember.filter(({ pod }) => pod.node === undefined);
  const lackingNodes = new Set(lacking.flatMap(({ kind, nodes, culprit }) => (kind === 'Held' ? nodes[0] : culprit)));
  const knownNodes = found.readyNodes.size + lackingNodes.size + unscheduled.length;
  const size = sizeOf(domain, knownNodes, leastNodes);
  const spread = spreadOf(found.members);
  const findings = [
    ...size.findings,
    ...lacking,
    ...unscheduledFindings(unscheduled),
    ...ofLinks,
    ...unknownLinkFindings(connectivity, lackingNodes.size > 0),
    ...spread.findings,
    ...mixtureFindings(found),
    ...listFindings(found.members),
  ].sort((a, b) => compareStates(KINDS[a.kind].state, KINDS[b.kind].state));
  return {
    ...found,
    findings,
    state: findings[0] ? KINDS[findings[0].kind].state : 'Ready',
    connectivity,
    neededNodes: size.neededNodes,
    excused: ofNodes.filter(isExcused),
    cliques: spread.cliques,
    isolation: spread.isolation,
  };
}

/** Sorts the worst first. */
export function compareStates(left: State, right: State): number {
  const worstFirst: readonly State[] = ['NotReady', 'Degraded', 'Ready'];
  return worstFirst.indexOf(left) - worstFirst.indexOf(right);
}

/** `spec.numNodes` is the size of the whole domain, so it says nothing of a job that may share the domain with others. */
export function statedNodes({ numNodes, job }: DomainFacts): number {
  return job?.name ? 0 : numNodes;
}

function finding(kind: DomainFinding['kind'], reason: string, nodes: string[], message: string): DomainFinding {
  const culprit = nodes.length === 1 ? (nodes[0] ?? null) : null;
  return { kind, reason, culprit, nodes, message, remedy: remedyFor(reason) };
}

/** `knownNodes` are those that have an entry, a daemon pod or a workload pod. */
function sizeOf(
  domain: DomainFacts,
  knownNodes: number,
  leastNodes: number,
): { neededNodes: number; findings: DomainFinding[] } {
  const { job } = domain;
  const pods = job?.pods.filter(isStaying).length ?? 0;
  const podsToCome = Math.max((job?.size ?? 0) - pods, 0);
  const neededNodes = Math.max(knownNodes + podsToCome, statedNodes(domain), leastNodes);
  const only = (kind: DomainFinding['kind'], reason: string, message: string): ReturnType<typeof sizeOf> => ({
    neededNodes,
    findings: [finding(kind, reason, [], message)],
  });
  if (domain.deleting) return only('Deleting', 'Deleting', 'the domain is being deleted');
  if (job && pods === 0) return only('JobEnded', 'JobEnded', 'the job has no pod that is pending or running');
  if (domain.daemonSetUid !== undefined && !domain.workloads) {
    return only('TooFewNodes', 'NodesUnknown', "its members are on the workload's nodes, which are unknown");
  }
  if (podsToCome > 0) return only('TooFewNodes', 'TooFewPods', `the job has ${pods} of its ${job?.size} pods`);
  if (knownNodes >= neededNodes) return { neededNodes, findings: [] };
  const toCome = `${neededNodes - knownNodes} of ${counted(neededNodes, 'node')} yet to join`;
  const scope = job ? ', and only the nodes of this job count' : '';
  return only('TooFewNodes', 'TooFewEntries', knownNodes === 0 ? 'no node has joined' : toCome + scope);
}

/** Whether it can do without its dead. With no stated size, the sign is that its workload has left their nodes. */
function hasEnoughNodes(domain: DomainFacts, { readyNodes, deadNodes }: DomainMembers): boolean {
  if (deadNodes.size === 0 || domain.job) return false;
  if (domain.numNodes > 0) return readyNodes.size >= domain.numNodes;
  const used = nodesOf(domain.workloads?.filter(isStaying) ?? []);
  return used.size > 0 && ![...deadNodes].some((node) => used.has(node));
}

/** One finding for each node that should be Ready and is not. That node is the first of its `nodes`. */
function nodeFindings(found: DomainMembers, ofLinks: readonly DomainFinding[]): DomainFinding[] {
  const byNode = new Map<string, DomainFinding>();
  const add = (node: string, kind: DomainFinding['kind'], what: string, cause: Cause | undefined): void => {
    const message = `${node} ${what}${cause?.message ? `: ${cause.message}` : ''}`;
    if (!byNode.has(node)) byNode.set(node, finding(kind, cause?.reason ?? 'NotReady', [node], message));
  };
  for (const member of found.members) {
    const { entry, cause, dead } = member;
    if (isHeld(member)) byNode.set(entry.node, heldFinding(member, ofLinks));
    else if (dead || !entry.ready) add(entry.node, 'MemberNotReady', 'is NotReady', cause);
  }
  for (const { entry, cause, running } of found.members) {
    if (!running) add(entry.node, 'DoubtfulEntry', 'has a Ready entry with no Ready pod behind it', cause);
  }
  for (const { pod, cause, awaited } of found.withoutEntry) {
    if (awaited) add(pod.node || pod.name, 'NoMember', 'has no entry', cause);
  }
  for (const { pod, cause } of found.withoutMember) {
    if (pod.node) add(pod.node, 'NoMember', `has the workload pod ${pod.name} and no member`, cause);
  }
  return [...byNode.values()];
}

/** Of two nodes that cannot reach each other the gate holds the later one, which says nothing about who is at fault. */
function heldFinding({ entry: { node }, report, cause }: Member, ofLinks: readonly DomainFinding[]): DomainFinding {
  const links = ofLinks.find(({ nodes }) => nodes.includes(node));
  const culprit = links ? links.culprit : (report?.hold?.culprit ?? null);
  const others = links?.nodes ?? report?.hold?.peers ?? [];
  const held = finding('Held', cause?.reason ?? '', [], `${node} is held: ${cause?.message}`);
  return { ...held, culprit, nodes: [...new Set([node, ...others])] };
}

function unscheduledFindings(unscheduled: DomainMembers['withoutMember']): DomainFinding[] {
  return Array.from(
    groupBy(unscheduled, ({ cause }) => cause.reason),
    ([reason, alike]) => {
      const names = someOf(alike.map(({ pod }) => pod.name));
      const why = reason === 'Pending' ? '' : ` (${alike[0]?.cause.message})`;
      return finding('NoMember', reason, [], `the scheduler has found no node yet for ${names}${why}`);
    },
  );
}

/** A link to a member that is down is that member's fault, and it has a finding of its own. */
function linkFindings(members: readonly Member[], { broken }: Connectivity): DomainFinding[] {
  if (broken.length === 0) return [];
  const working = members.filter((member) => member.running && (member.entry.ready || isHeld(member)));
  const workingNodes = new Set(working.map(({ entry }) => entry.node));
  return blameLinks(broken.filter(({ to }) => workingNodes.has(to))).map((one) => ({ kind: 'Unconnected', ...one }));
}

/**
 * While a node is lacking, its whole clique has yet to confirm it, and may even hang in asking it. To name those
 * nodes would only hide the cause.
 */
function unknownLinkFindings({ state, reason, evidence }: Connectivity, nodesLacking: boolean): DomainFinding[] {
  if (nodesLacking || evidence.size === 0) return [];
  const silent = [...evidence].filter(([, { imexSilent }]) => imexSilent);
  if (silent.length > 0) {
    const nodes = silent.map(([{ entry }]) => entry.node);
    const message = `the links of ${someOf(nodes)} are unknown: ${silent[0]?.[1].unknown}`;
    return [finding('ConnectionsUnknown', 'ConnectionsUnknown', nodes, message)];
  }
  return state === 'Unknown'
    ? [finding('Unconfirmed', 'ConnectionsUnknown', [], `connectivity is Unknown: ${reason}`)]
    : [];
}

function spreadOf(members: readonly Member[]): Pick<Judgement, 'cliques' | 'isolation' | 'findings'> {
  const entries = members.filter(({ dead }) => !dead).map(({ entry }) => entry);
  const byClique = groupBy(entries, ({ clique }) => clique);
  const withoutClique = byClique.get('')?.map(({ node }) => node) ?? [];
  byClique.delete('');
  const cliques = byClique.size;
  const lone = [...byClique.values()].flatMap((alike) => (alike.length === 1 ? alike.map(({ node }) => node) : []));
  const sentences = [
    ...(withoutClique.length > 0 ? [`there is no clique on ${someOf(withoutClique)}`] : []),
    ...(lone.length > 0 ? [`no other node shares a clique with ${someOf(lone)}`] : []),
  ];
  const isolation = (entries.length > 1 && sentences.join(', and ')) || undefined;

  // Where no node has a clique, the machines have no NVLink fabric, and nothing is at fault.
  const findings = (cliques > 0 ? withoutClique : []).map((node) =>
    finding('NoClique', 'NoClique', [node], `${node} has no clique, so NVLink joins it to no other node`),
  );
  if (cliques > 1) {
    const racks = [...byClique].map(([id, alike]) => `${id} has ${someOf(alike.map(({ node }) => node))}`);
    const message = `the nodes are in ${cliques} cliques: ${racks.slice(0, 3).join('; ')}`;
    findings.push(finding('NotOneClique', 'SeveralCliques', [], message));
  } else if (cliques === 0 && entries.length > 0) {
    findings.push(finding('NotOneClique', 'NoClique', [], sentences.join()));
  }
  return { cliques, isolation, findings };
}

function mixtureFindings({ members, withoutEntry, deadNodes }: DomainMembers): DomainFinding[] {
  const all = [...members, ...withoutEntry.map(({ pod }) => ({ pod, report: reportOn(pod) }))];
  const daemons = all.flatMap(({ pod, report }) => (pod && !deadNodes.has(pod.node) ? { pod, report } : []));
  const versions = daemons.map(({ pod, report }) => ({ node: pod.node, value: report?.imexVersion }));
  const images = daemons.map(({ pod }) => ({ node: pod.node, value: pod.image }));
  return [
    ...mixture('VersionMismatch', 'IMEX versions differ', versions),
    ...mixture('MixedImages', 'images differ', images),
  ];
}

/** Its `nodes` are those that differ from the most common value. */
function mixture(
  kind: DomainFinding['kind'],
  what: string,
  items: readonly { node: string; value: string | undefined }[],
): DomainFinding[] {
  const known = items.filter(({ value }) => value);
  const groups = [...groupBy(known, ({ value }) => value)]
    .map(([value, alike]) => ({ value, nodes: [...new Set(alike.map(({ node }) => node))] }))
    .sort((a, b) => b.nodes.length - a.nodes.length);
  if (groups.length < 2) return [];
  const message = `${what}: ${groups.map(({ value, nodes }) => `${value} on ${someOf(nodes)}`).join('; ')}`;
  const differing = groups.slice(1).flatMap(({ nodes }) => nodes);
  return [finding(kind, kind, differing, message)];
}

function listFindings(members: readonly Member[]): DomainFinding[] {
  const findings: DomainFinding[] = [];
  const entries = members.map(({ entry }) => entry);
  const slotted = entries.filter(({ clique, index = -1 }) => clique !== '' && index >= 0);
  for (const [slot, alike] of groupBy(slotted, ({ clique, index }) => `index ${index} of clique ${clique}`)) {
    const nodes = [...new Set(alike.map(({ node }) => node))];
    if (nodes.length > 1) findings.push(finding('SharedIndex', 'SharedIndex', nodes, `${someOf(nodes)} share ${slot}`));
  }
  for (const [node, alike] of groupBy(entries, (entry) => entry.node)) {
    if (alike.length === 1) continue;
    const message = `${node} is listed more than once, in the cliques ${someOf(alike.map(({ clique }) => clique))}`;
    findings.push(finding('ListedTwice', 'ListedTwice', [node], message));
  }
  return findings;
}
