import type { Cause } from '../../core/model/pod.ts';
import { groupBy } from '../../text/grouping.ts';
import { shortened, counted, someOf } from '../../text/printable.ts';
import { type DomainFacts, membersOf, reportOf, type DomainMember, type DomainMembers } from '../cluster/members.ts';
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
  pod: string | null;
  image: string | null;
  imexVersion: string | null;
}

export interface DomainVerdict {
  state: 'Ready' | 'Degraded' | 'NotReady';
  message: string;
}

export interface DomainSummary {
  namespace: string;
  name: string;
  uid: string;
  createdAt: string;
  numNodes: number;
  controllerStatus: string | null;
  verdict: DomainVerdict;
  nodes: number;
  readyNodes: number;
  membersFrom: 'cliques' | 'status';
  cliques: { id: string; members: MemberSummary[] }[];
  podsWithoutEntry: ({ pod: string; node: string | null } & Cause)[];
  unconnected: UnconnectedPair[];
  problems: Problem[];
}

export function summarizeDomain(domain: DomainFacts): DomainSummary {
  const { namespace, name, uid, createdAt, numNodes, controllerStatus } = domain;
  const membership = membersOf(domain);
  const unconnected = unconnectedPairs(membership.members);
  const problems = problemsOf(membership, unconnected);
  return {
    namespace,
    name,
    uid,
    createdAt,
    numNodes,
    controllerStatus,
    verdict: verdictOf(domain, membership, problems),
    nodes: membership.nodes,
    readyNodes: membership.readyNodes,
    membersFrom: domain.cliqueEntries ? 'cliques' : 'status',
    cliques: [...groupBy(membership.members, ({ entry }) => entry.clique)].map(([id, members]) => ({
      id,
      members: members.map(summarizeMember),
    })),
    podsWithoutEntry: membership.withoutEntry.map(({ pod, cause }) => ({
      pod: `${pod.namespace}/${pod.name}`,
      node: pod.node || null,
      ...cause,
    })),
    unconnected,
    problems,
  };
}

function summarizeMember({ entry, pod, cause }: DomainMember): MemberSummary {
  return {
    node: entry.node,
    index: entry.clique === '' ? null : (entry.index ?? null),
    address: entry.address,
    status: entry.ready ? 'Ready' : 'NotReady',
    reason: cause?.reason ?? null,
    message: cause?.message ?? null,
    since: cause?.since ?? null,
    pod: pod ? `${pod.namespace}/${pod.name}` : null,
    image: pod?.image ?? null,
    imexVersion: reportOf(pod)?.imexVersion ?? null,
  };
}

function verdictOf(domain: DomainFacts, membership: DomainMembers, problems: readonly Problem[]): DomainVerdict {
  const { members, withoutEntry, nodes, readyNodes } = membership;
  const awaited = withoutEntry.filter((waiting) => waiting.awaited);
  const total = Math.max(domain.numNodes, nodes + new Set(awaited.map(({ pod }) => pod.node || pod.name)).size);
  if (domain.deleting) return { state: 'NotReady', message: 'the domain is being deleted' };
  if (total === 0) return { state: 'NotReady', message: 'no node has joined' };

  const count = `${readyNodes} of ${counted(total, 'node')} Ready`;
  if (readyNodes < total) {
    const faults = [
      ...members.filter(({ entry }) => !entry.ready).map(({ entry, cause }) => named(entry.node, cause)),
      ...awaited.map(({ pod, cause }) => named(pod.node || pod.name, cause)),
    ];
    const why = faults.length > 0 ? `waiting for ${someOf(faults)}` : `${total - nodes} yet to join (spec.numNodes)`;
    return { state: 'NotReady', message: `${count}; ${why}` };
  }
  const [first, ...others] = problems;
  if (!first) return { state: 'Ready', message: count };
  const more = others.length > 0 ? `, and ${counted(others.length, 'more problem')}` : '';
  return { state: 'Degraded', message: `${count}, but ${shortened(first.message, LONGEST_PROBLEM)}${more}` };
}

function named(node: string, cause: Cause | undefined): string {
  return cause ? `${node} (${cause.reason})` : node;
}
