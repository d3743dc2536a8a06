// Puts together what the member list, the daemon pods and the workload pods say about each node.
import type { Entry } from '../../cluster/core/entry.ts';
import { mayStillLast, type Fault } from '../../cluster/core/fault-record.ts';
import { parsePodReport, REPORT_ANNOTATION, type PodReport } from '../../cluster/core/pod-report.ts';
import { currentPod, podTrouble, type Cause, type PodFacts } from '../../cluster/core/pod.ts';
import { isDeclaredDead } from '../../cluster/core/suspicion.ts';
import { REASONS, type Reason } from '../../supervisor/core/health.ts';
import { canonicalAddress } from '../../text/address.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import type { DomainFacts } from './facts.ts';
import { isStaying, nodesOf, type WorkloadPod } from './jobs.ts';

/** The reason of a node that the gate holds. Its IMEX works, and its entry is NotReady. */
export const HELD: Reason = 'WaitingForMesh';
const READY_REASONS: readonly string[] = ['IMEXReady', 'NoClique'] satisfies Reason[];
/** Kubernetes gives times in whole seconds. */
const ROUNDING_MS = 1000;

export interface Member {
  entry: Entry;
  pod: PodFacts | undefined;
  /** The pod's report, however old. */
  report: PodReport | undefined;
  /** The report is of the running container, and agrees with the entry. */
  reportIsCurrent: boolean;
  /** For a reader who cannot see the pod: what its daemon has recorded, and has not yet taken back. */
  lastingFaults: readonly Fault[];
  cause: Cause | undefined;
  /** Nothing that can be seen speaks against its daemon being at work. */
  running: boolean;
  dead: boolean;
}

export interface DomainMembers {
  /** By clique, then by index. */
  members: Member[];
  /** Daemon pods whose node has no entry. One is not awaited if it is leaving or dead. */
  withoutEntry: { pod: PodFacts; cause: Cause; awaited: boolean }[];
  /** Workload pods that have no node, or whose node has no member. */
  withoutMember: { pod: WorkloadPod; cause: Cause }[];
  /** Nodes whose daemon has been declared dead, with or without an entry. */
  deadNodes: Set<string>;
  /** Nodes whose every entry is Ready and has a running daemon. */
  readyNodes: Set<string>;
}

/** Asked about a job, only the nodes of that job's pods count. */
export function membersOf(domain: DomainFacts): DomainMembers {
  const workloads = domain.workloads?.filter(isStaying) ?? [];
  const jobNodes = domain.job && nodesOf(workloads);
  const counts = ({ node }: { node: string }): boolean => jobNodes?.has(node) ?? true;
  const pods = domain.pods?.filter(counts) ?? [];
  const podsByNode = groupBy(pods, ({ node }) => node);
  const daemonOn = (node: string): PodFacts | undefined => currentPod(podsByNode.get(node) ?? []);

  const allEntries = currentEntries(domain);
  const entries = allEntries
    .filter(counts)
    .sort((a, b) => compareText(a.clique, b.clique) || (a.index ?? -1) - (b.index ?? -1) || byNode(a, b));
  const members = domain.pods
    ? entries.map((entry) => memberOf(entry, daemonOn(entry.node)))
    : membersWithoutPods(entries, domain);
  const listed = groupBy(members, ({ entry }) => entry.node);
  const readyNodes = new Set<string>();
  for (const [node, alike] of listed) {
    if (alike.every(({ entry, running }) => entry.ready && running)) readyNodes.add(node);
  }
  // A tenant sees no entry of a static daemon. But a pod that has started shows that its node was released.
  if (!domain.pods && !domain.cliqueEntries && allEntries.length === 0) {
    for (const node of nodesOf(workloads.filter((pod) => pod.started && !pod.nodeLost))) readyNodes.add(node);
  }

  const withoutEntry = pods
    .filter(({ node }) => !listed.has(node))
    .sort((a, b) => byNode(a, b) || compareText(a.name, b.name))
    .map((pod) => ({ pod, cause: whyNoEntry(pod), awaited: !pod.terminating && !isDeclaredDead(pod) }));
  const withoutMember = workloads
    .filter(({ node = '' }) => !listed.has(node) && !readyNodes.has(node))
    .sort((a, b) => byNode(a, b) || compareText(a.name, b.name))
    .map((pod) => ({ pod, cause: whyNoMember(pod, daemonOn(pod.node ?? ''), domain) }));
  const deadNodes = new Set([
    ...members.filter(({ dead }) => dead).map(({ entry }) => entry.node),
    ...withoutEntry.filter(({ pod }) => isDeclaredDead(pod)).map(({ pod }) => pod.node),
  ]);
  return { members, withoutEntry, withoutMember, deadNodes, readyNodes };
}

export function isHeld({ entry, cause, running }: Member): boolean {
  return !entry.ready && running && cause?.reason === HELD;
}

export function reportOn(pod: PodFacts | undefined): PodReport | undefined {
  return parsePodReport(pod?.annotations[REPORT_ANNOTATION]);
}

/** A time from a report, in the one form that the commands print. */
export function validTime(text: string): string | null {
  const time = new Date(text);
  return Number.isNaN(time.getTime()) ? null : time.toISOString();
}

/**
 * Daemons write to their clique, and the controller copies that into the domain's status some seconds later. Where
 * the cliques can be read, the copy is never believed. A node with no clique is listed by the controller alone, and
 * under static daemons by nobody, so its daemon pod stands in for its entry.
 */
function currentEntries({ statusEntries, cliqueEntries, pods = [] }: DomainFacts): Entry[] {
  const entries = [...(cliqueEntries ?? statusEntries)];
  const listed = new Set(entries.map(({ node }) => node));
  const ofPods = pods
    .filter(({ clique, terminating }) => clique === '' && !terminating)
    .map(({ node, addresses, ready }) => ({ node, address: addresses[0] ?? '', clique: '', index: -1, ready }));
  for (const entry of [...statusEntries.filter(({ clique }) => clique === ''), ...ofPods]) {
    if (!listed.has(entry.node)) entries.push(entry);
    listed.add(entry.node);
  }
  return entries.filter(({ node }) => node !== '');
}

function memberOf(entry: Entry, pod: PodFacts | undefined): Member {
  const report = reportOn(pod);
  const member = { entry, pod, report, reportIsCurrent: false, lastingFaults: [], running: false, dead: false };
  if (!pod) return { ...member, cause: { reason: 'NoPod', message: 'the node has no daemon pod', since: null } };

  const elsewhere = pod.addresses.length > 0 && !pod.addresses.includes(canonicalAddress(entry.address) ?? '');
  if (!elsewhere && isDeclaredDead(pod)) return { ...member, cause: deathOf(pod), dead: true };
  const trouble = podTrouble(pod);
  if (pod.obstacle) return { ...member, cause: trouble ?? pod.obstacle };
  if (elsewhere) {
    const message = `the entry is not that of pod ${pod.name}, which is at ${pod.addresses.join(', ')}`;
    return { ...member, cause: { reason: 'StaleEntry', message, since: null } };
  }
  // A report trails the entry by some seconds, and a dead daemon's is never taken back.
  const agrees = report && READY_REASONS.includes(report.reason) === entry.ready;
  const reported = agrees && !isOfEarlierContainer(report, pod) ? causeIn(report) : undefined;
  const cause = entry.ready ? (trouble ?? reported) : (reported ?? trouble);
  return { ...member, reportIsCurrent: reported !== undefined, cause, running: trouble === undefined };
}

/** A tenant may not read the daemon pods, and has the workload's own pods and the domain's Events instead. */
function membersWithoutPods(entries: readonly Entry[], { workloads = [], faults, seenAt }: DomainFacts): Member[] {
  const workloadsByNode = groupBy(workloads, ({ node }) => node);
  const faultsByNode = groupBy(faults, ({ node }) => node);
  return entries.map((entry) => {
    const member = { entry, pod: undefined, report: undefined, reportIsCurrent: false, dead: false };
    const here = workloadsByNode.get(entry.node) ?? [];
    const [first] = here.toSorted((a, b) => compareText(a.createdAt, b.createdAt));
    if (first && here.every(({ nodeLost }) => nodeLost)) {
      return { ...member, lastingFaults: [], cause: lossOf(first), running: false };
    }
    // A daemon goes with its node's last workload pod, and leaves its faults unended. Those were an earlier job's.
    const lastingFaults = (faultsByNode.get(entry.node) ?? []).filter(
      (fault) => mayStillLast(fault, seenAt) && !(Date.parse(fault.lastSeen) < Date.parse(first?.createdAt ?? '')),
    );
    const why = lastingFaults.findLast(({ reason }) => (REASONS as readonly string[]).includes(reason));
    // An Event begins with its node's name, and so does the finding that quotes it.
    const cause =
      why && !entry.ready ? causeIn({ ...why, message: why.message.replace(`${why.node}: `, '') }) : undefined;
    return { ...member, lastingFaults, cause, running: true };
  });
}

/** An annotation outlives the container that wrote it. */
function isOfEarlierContainer(report: PodReport, { restarts, startedAt }: PodFacts): boolean {
  if (report.containerRestarts !== undefined) return report.containerRestarts < restarts;
  // Release 0.2.0 does not count its containers. That leaves the node's clock, which may step.
  return restarts > 0 && Date.parse(report.imexStartedAt ?? report.since) < Date.parse(startedAt ?? '') - ROUNDING_MS;
}

function whyNoEntry(pod: PodFacts): Cause {
  if (isDeclaredDead(pod)) return deathOf(pod);
  const trouble = podTrouble(pod);
  if (trouble && (pod.terminating || pod.obstacle)) return trouble;
  const report = reportOn(pod);
  if (report && !READY_REASONS.includes(report.reason) && !isOfEarlierContainer(report, pod)) return causeIn(report);
  return { reason: 'NotJoined', message: `pod ${pod.name} has no entry, and its log may say why`, since: null };
}

function whyNoMember(workload: WorkloadPod, daemon: PodFacts | undefined, { pods }: DomainFacts): Cause {
  const since = workload.createdAt || null;
  if (workload.node === undefined) {
    return workload.unschedulable ?? { reason: 'Pending', message: `pod ${workload.name} has no node yet`, since };
  }
  if (daemon) return whyNoEntry(daemon);
  if (pods) return { reason: 'NoPod', message: 'the node has no daemon pod', since };
  if (workload.nodeLost) return lossOf(workload);
  return { reason: 'NoEntry', message: 'the node has no entry, and its daemon pod cannot be seen', since };
}

function deathOf({ name, readySince }: PodFacts): Cause {
  return { reason: 'Dead', message: `the other daemons have declared pod ${name} dead`, since: readySince };
}

function lossOf({ name }: WorkloadPod): Cause {
  return { reason: 'NodeLost', message: `the kubelet has stopped reporting on pod ${name}`, since: null };
}

function causeIn({ reason, message, since }: PodReport | Fault): Cause {
  return { reason, message, since: validTime(since) };
}

function byNode(a: { node: string | undefined }, b: { node: string | undefined }): number {
  return compareText(a.node ?? '', b.node ?? '');
}
