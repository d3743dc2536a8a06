// The result of `status` for one domain or job. These types are its JSON, which scripts rely on.
import type { Fault } from '../../cluster/core/fault-record.ts';
import type { Cause } from '../../cluster/core/pod.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import { counted, shortened, someOf } from '../../text/printable.ts';
import type { CliqueLink, ConnectivityState, LinkEvidence } from './connectivity.ts';
import type { DomainFacts } from './facts.ts';
import { judge, KINDS, type DomainFinding, type Judgement, type State } from './findings.ts';
import { isStaying, nodesOf } from './jobs.ts';
import { validTime, type Member } from './members.ts';

/** The verdict is one line, and the problems are listed in full above it. */
const LONGEST_PROBLEM = 120;
const MAX_FAULTS_SHOWN = 50;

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
  /** Set if all the rest is about one job. `pods` are those that are pending or running. */
  job: { name: string | null; pods: number; size: number | null } | null;
  verdict: { state: State; message: string };
  connectivity: ConnectivityState;
  connectivityReason: string | null;
  idle: boolean;
  nodes: number;
  readyNodes: number;
  membersFrom: 'cliques' | 'status';
  staticDaemons: boolean;
  images: string[];
  nextImage: string | null;
  cliques: { id: string; members: MemberSummary[] }[];
  podsWithoutEntry: (PodSummary & { clique: string | null })[];
  workloadsWithoutMember: PodSummary[];
  brokenLinks: CliqueLink[];
  problems: DomainFinding[];
  /** What the daemons have recorded, oldest first. */
  faults: Fault[];
}

/** `outOfDate` says why the facts may be old. */
export function summarizeDomain(domain: DomainFacts, outOfDate?: string): DomainSummary {
  const { namespace, name, uid, createdAt, numNodes, controllerStatus, job } = domain;
  const judgement = judge(domain, { outOfDate });
  const { members, connectivity } = judgement;
  const cliques = [...groupBy(members, ({ entry }) => entry.clique)].map(([id, alike]) => ({
    id,
    members: alike.map((member) => summarizeMember(member, connectivity.evidence.get(member))),
  }));
  const byNode = [...groupBy(members, ({ entry }) => entry.node).values()];
  const pods = [...members, ...judgement.withoutEntry].flatMap(({ pod }) => pod ?? []);
  const idle = !domain.deleting && !job && byNode.length + pods.length === 0 && domain.workloads?.length === 0;
  const problems = idle ? [] : judgement.findings.filter(({ kind }) => KINDS[kind].state !== 'Ready');
  const faults = faultsOf(domain);

  const isOver = idle || problems[0]?.kind === 'JobEnded';
  const restarted = cliques.flatMap((clique) => clique.members.flatMap((one) => (one.imexRestarts ? one.node : [])));
  const clauses = isOver
    ? [problems[0]?.message ?? 'no pod uses the domain', ...lastFaultClause(faults)]
    : verdictClauses(judgement, problems, restarted);
  return {
    namespace,
    name,
    uid,
    createdAt,
    numNodes,
    controllerStatus,
    job: job ? { name: job.name, pods: job.pods.filter(isStaying).length, size: job.size ?? null } : null,
    verdict: { state: judgement.state, message: clauses.join('; ') },
    connectivity: connectivity.state,
    connectivityReason: connectivity.reason,
    idle,
    nodes: byNode.length,
    readyNodes: byNode.filter((alike) => alike.every(({ entry }) => entry.ready)).length,
    membersFrom: domain.cliqueEntries ? 'cliques' : 'status',
    staticDaemons: domain.daemonSetUid !== undefined,
    images: [...new Set(pods.map(({ image }) => image))].sort(),
    nextImage: domain.nextImage ?? null,
    cliques,
    podsWithoutEntry: judgement.withoutEntry.map((one) => ({ ...summarizePod(one), clique: one.pod.clique ?? null })),
    workloadsWithoutMember: judgement.withoutMember.map(summarizePod),
    brokenLinks: connectivity.broken,
    problems,
    faults,
  };
}

/** The nodes that a recorded fault speaks against: its culprit, or else every end of its links. */
export function suspectsOf({ culprit, node, peers }: Fault): string[] {
  return culprit === null ? [node, ...peers] : [culprit];
}

/** A job has the faults since its first pod. While it runs, only those that involve its nodes. */
function faultsOf({ faults, job }: DomainFacts): Fault[] {
  if (!job) return faults.slice(-MAX_FAULTS_SHOWN);
  const [began = ''] = job.pods.map(({ createdAt }) => createdAt).sort();
  // The other pods of a job that has failed are often deleted, so its nodes are no longer known.
  const nodes = job.pods.some(isStaying) ? nodesOf(job.pods) : undefined;
  const isRecent = ({ ended, lastSeen }: Fault): boolean => !(Date.parse(ended ?? lastSeen) < Date.parse(began));
  const isNear = ({ node, peers }: Fault): boolean => !nodes || [node, ...peers].some((one) => nodes.has(one));
  return faults.filter((fault) => isRecent(fault) && isNear(fault)).slice(-MAX_FAULTS_SHOWN);
}

function verdictClauses(judgement: Judgement, problems: readonly DomainFinding[], restarted: string[]): string[] {
  const { readyNodes, neededNodes, cliques, excused, isolation, connectivity } = judgement;
  const spread = cliques > 0 ? `, in ${counted(cliques, 'clique')}` : '';
  const dead = excused.flatMap(({ nodes }) => nodes);
  const aside = dead.length > 0 ? ` (not counting the dead ${someOf(dead)})` : '';
  const isAboutNode = ({ kind, nodes }: DomainFinding): boolean => KINDS[kind].fails === 'ready' && nodes.length > 0;
  const awaited = problems.filter(isAboutNode).map(({ nodes, reason }) => `${nodes[0]} (${reason})`);
  const [first, ...others] = problems.filter((problem) => !isAboutNode(problem) && problem.kind !== 'NoClique');
  const more = others.length > 0 ? `, and ${counted(others.length, 'more problem')}` : '';
  return [
    `${readyNodes.size} of ${counted(neededNodes, 'node')} Ready${spread}${aside}`,
    awaited.length > 0 && `waiting for ${someOf(awaited)}`,
    first && `${shortened(first.message, LONGEST_PROBLEM)}${more}`,
    isolation,
    restarted.length > 0 && `IMEX has restarted on ${someOf(restarted)}`,
    `connectivity is ${connectivity.state}${connectivity.reason === null ? '' : `: ${connectivity.reason}`}`,
  ].flatMap((clause) => clause || []);
}

/** When a node fails, its peers record broken links after it. That node's own last fault then says most. */
export function lastFaultClause(faults: readonly Fault[]): string[] {
  const last = faults.at(-1);
  if (!last) return [];
  const isCause = ({ culprit }: Fault): boolean => culprit !== null && suspectsOf(last).includes(culprit);
  const fault = faults.findLast((one) => isCause(one) && one.culprit === one.node) ?? last;
  return [`the last fault was ${fault.reason} on ${someOf(suspectsOf(fault))}, at ${fault.lastSeen.slice(0, 19)}Z`];
}

function summarizeMember(member: Member, evidence: LinkEvidence | undefined): MemberSummary {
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
function historyOf({ report, pod }: Member): MemberSummary['history'] {
  const end = pod?.lastEnd;
  return [...(report?.history ?? []), ...(end ? [{ ...end, at: end.since ?? '' }] : [])]
    .flatMap(({ at, reason, message }) => {
      const time = validTime(at);
      return time === null ? [] : { at: time, reason, message };
    })
    .sort((a, b) => compareText(a.at, b.at));
}

function summarizePod({ pod, cause }: Judgement['withoutEntry' | 'withoutMember'][number]): PodSummary {
  return { pod: `${pod.namespace}/${pod.name}`, node: pod.node || null, ...cause };
}
