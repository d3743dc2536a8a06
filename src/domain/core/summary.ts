import type { Cause } from '../../cluster/core/pod.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import { counted, shortened, someOf } from '../../text/printable.ts';
import { connectivityOf, type BrokenLink, type ConnectivityState, type PeerEvidence } from './connectivity.ts';
import { membersOf, validTime, type DomainMember, type DomainMembers } from './members.ts';
import type { DomainFacts } from '../read-domains.ts';
import { problemsOf, unconnectedPairs, type Problem, type UnconnectedPair } from './problems.ts';

/** The verdict is one line, and the problems are listed in full above it. */
const LONGEST_PROBLEM = 120;

// These types are the JSON of `status`, which docs/status-and-wait.md promises to keep.

export interface MemberSummary {
  node: string;
  index: number | null;
  address: string;
  status: 'Ready' | 'NotReady';
  reason: string | null;
  message: string | null;
  since: string | null;
  dead: boolean;
  peersConnected: number | null;
  peersExpected: number;
  imexRestarts: number | null;
  history: { at: string; reason: string; message: string }[];
  pod: string | null;
  image: string | null;
  version: string | null;
  imexVersion: string | null;
}

export interface DomainVerdict {
  state: 'Ready' | 'Degraded' | 'NotReady';
  message: string;
}

export interface PodSummary extends Cause {
  pod: string;
  node: string | null;
}

export interface DomainSummary {
  namespace: string;
  name: string;
  uid: string;
  createdAt: string;
  numNodes: number;
  controllerStatus: string | null;
  verdict: DomainVerdict;
  connectivity: ConnectivityState;
  connectivityReason: string | null;
  idle: boolean;
  nodes: number;
  readyNodes: number;
  membersFrom: 'cliques' | 'status';
  staticDaemons: boolean;
  images: string[];
  cliques: { id: string; members: MemberSummary[] }[];
  podsWithoutEntry: (PodSummary & { clique: string | null })[];
  workloadsWithoutMember: PodSummary[];
  unconnected: UnconnectedPair[];
  brokenLinks: BrokenLink[];
  problems: Problem[];
}

/** `outOfDate` says why the facts may be old. Old facts never make a domain Connected. */
export function summarizeDomain(domain: DomainFacts, outOfDate?: string): DomainSummary {
  const { namespace, name, uid, createdAt, numNodes, controllerStatus } = domain;
  const found = membersOf(domain);
  const { state, reason, broken, evidence } = connectivityOf(found.members, domain.whyNoPods ?? outOfDate);
  const problems = problemsOf(found, broken);
  const cliques = [...groupBy(found.members, ({ entry }) => entry.clique)].map(([id, members]) => ({
    id,
    members: members.map((member) => summarizeMember(member, evidence.get(member))),
  }));
  const idle = !domain.deleting && found.nodes === 0 && !domain.pods?.length && domain.workloads?.length === 0;
  const verdict = verdictOf(domain, found, problems);
  const restarted = cliques.flatMap(({ members }) => members.flatMap((one) => (one.imexRestarts ? one.node : [])));
  const message = [
    verdict.message,
    ...(restarted.length > 0 ? [`IMEX has restarted on ${someOf(restarted)}`] : []),
    `connectivity is ${state}${reason === null ? '' : `: ${reason}`}`,
  ].join('; ');
  return {
    namespace,
    name,
    uid,
    createdAt,
    numNodes,
    controllerStatus,
    verdict: { state: verdict.state, message: idle ? 'no pod uses the domain, so it is idle' : message },
    connectivity: state,
    connectivityReason: reason,
    idle,
    nodes: found.nodes,
    readyNodes: found.readyNodes,
    membersFrom: domain.cliqueEntries ? 'cliques' : 'status',
    staticDaemons: domain.daemonSetUid !== undefined,
    images: [...new Set(domain.pods?.map(({ image }) => image))].sort(),
    cliques,
    podsWithoutEntry: found.withoutEntry.map((one) => ({ ...summarizePod(one), clique: one.pod.clique ?? null })),
    workloadsWithoutMember: found.withoutMember.map(summarizePod),
    unconnected: unconnectedPairs(broken),
    brokenLinks: broken,
    problems,
  };
}

function summarizeMember(member: DomainMember, evidence: PeerEvidence | undefined): MemberSummary {
  const { entry, pod, report, cause } = member;
  // A daemon counts within its container, and each restart of the container has ended an IMEX too.
  const restarts = report?.imexRestarts === undefined && !pod?.restarts ? null : (report?.imexRestarts ?? 0);
  return {
    node: entry.node,
    index: entry.clique === '' ? null : (entry.index ?? null),
    address: entry.address,
    status: entry.ready ? 'Ready' : 'NotReady',
    reason: cause?.reason ?? null,
    message: cause?.message ?? null,
    since: cause?.since ?? null,
    dead: member.dead,
    peersConnected: evidence?.connected ?? null,
    peersExpected: evidence?.expected ?? 0,
    imexRestarts: restarts === null ? null : restarts + (pod?.restarts ?? 0),
    history: historyOf(member),
    pod: pod ? `${pod.namespace}/${pod.name}` : null,
    image: pod?.image ?? null,
    version: report?.version ?? null,
    imexVersion: report?.imexVersion ?? null,
  };
}

/** A daemon's history begins with its container, so why the last container ended comes from the kubelet. */
function historyOf({ report, pod }: DomainMember): MemberSummary['history'] {
  const end = pod?.lastEnd;
  return [...(report?.history ?? []), ...(end ? [{ ...end, at: end.since ?? '' }] : [])]
    .flatMap(({ at, reason, message }) => {
      const time = validTime(at);
      return time === null ? [] : { at: time, reason, message };
    })
    .sort((a, b) => compareText(a.at, b.at));
}

function summarizePod({ pod, cause }: DomainMembers['withoutMember'][number]): PodSummary {
  return { pod: `${pod.namespace}/${pod.name}`, node: pod.node || null, ...cause };
}

function verdictOf(domain: DomainFacts, found: DomainMembers, problems: readonly Problem[]): DomainVerdict {
  if (domain.deleting) return { state: 'NotReady', message: 'the domain is being deleted' };
  if (domain.daemonSetUid !== undefined && !domain.workloads) {
    return { state: 'NotReady', message: "its members are on the workload's nodes, which are unknown" };
  }
  const excused = hasItsNumber(domain, found) ? found.deadNodes : new Set<string>();
  // Every node that the domain should have, with what it is waited for.
  const nodes = new Map<string, string | undefined>();
  const add = (node: string, lacking: boolean, cause: Cause | undefined): void => {
    if (excused.has(node) || nodes.get(node)) return;
    nodes.set(node, lacking ? `${node}${cause ? ` (${cause.reason})` : ''}` : undefined);
  };
  for (const { entry, dead, cause } of found.members) add(entry.node, dead || !entry.ready, cause);
  for (const { pod, cause } of [...found.withoutEntry.filter(({ awaited }) => awaited), ...found.withoutMember]) {
    add(pod.node || pod.name, true, cause);
  }

  const total = Math.max(domain.numNodes, nodes.size);
  if (total === 0) return { state: 'NotReady', message: 'no node has joined' };
  const faults = [...nodes.values()].filter((fault) => fault !== undefined);
  const ready = nodes.size - faults.length;
  const aside = excused.size > 0 ? ` (not counting the dead ${someOf([...excused])})` : '';
  const count = `${ready} of ${counted(total, 'node')} Ready${aside}`;
  if (ready < total) {
    const why = faults.length > 0 ? `waiting for ${someOf(faults)}` : `${total - ready} yet to join (spec.numNodes)`;
    return { state: 'NotReady', message: `${count}; ${why}` };
  }
  const [first, ...others] = problems;
  if (!first) return { state: 'Ready', message: count };
  const more = others.length > 0 ? `, and ${counted(others.length, 'more problem')}` : '';
  // A node whose daemon may be gone is not called Ready.
  const shown = first.kind === 'DoubtfulEntry' ? `every entry says Ready${aside}` : count;
  return { state: 'Degraded', message: `${shown}, but ${shortened(first.message, LONGEST_PROBLEM)}${more}` };
}

/** Whether it can do without its dead. With no `spec.numNodes`, the sign is that its workload has left their nodes. */
function hasItsNumber({ numNodes, workloads = [] }: DomainFacts, { liveNodes, deadNodes }: DomainMembers): boolean {
  if (numNodes > 0) return liveNodes >= numNodes;
  const staying = workloads.filter(({ terminating }) => !terminating);
  return staying.length > 0 && !staying.some(({ node }) => deadNodes.has(node));
}
