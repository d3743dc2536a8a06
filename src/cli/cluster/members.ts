import { canonicalAddress } from '../../core/model/address.ts';
import type { Entry } from '../../core/model/entry.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import { currentPod, podTrouble, type Cause, type PodFacts } from '../../core/model/pod.ts';
import { parsePodReport, REPORT_ANNOTATION, type PodReport } from '../../core/model/pod-report.ts';
import type { Reason } from '../../core/model/health.ts';

const READY_REASONS: readonly string[] = ['IMEXReady', 'NoClique'] satisfies Reason[];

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

export interface DomainMember {
  entry: Entry;
  pod: PodFacts | undefined;
  cause: Cause | undefined;
  /** The entry says Ready, and its pod does not bear that out. */
  doubtful: boolean;
  /** Empty unless the daemon's report is current. */
  unconnected: PodReport['unconnected'];
}

export interface PodWithoutEntry {
  pod: PodFacts;
  cause: Cause;
  /** False if it is leaving, or has no clique to join. */
  awaited: boolean;
}

export interface DomainMembers {
  /** By clique, then by index. */
  members: DomainMember[];
  withoutEntry: PodWithoutEntry[];
  /** Distinct nodes, however often each is listed. */
  nodes: number;
  /** Those whose every entry is Ready. */
  readyNodes: number;
}

export function membersOf(domain: DomainFacts): DomainMembers {
  const entries = currentEntries(domain).sort(
    (a, b) => compareText(a.clique, b.clique) || (a.index ?? -1) - (b.index ?? -1) || compareText(a.node, b.node),
  );
  const podsByNode = groupBy(domain.pods ?? [], ({ node }) => node);
  const byNode = groupBy(entries, ({ node }) => node);
  return {
    members: entries.map((entry) => memberOf(entry, domain.pods && (podsByNode.get(entry.node) ?? []))),
    withoutEntry: (domain.pods ?? [])
      .filter(({ node }) => !byNode.has(node))
      .sort((a, b) => compareText(a.node, b.node) || compareText(a.name, b.name))
      .map((pod) => ({ pod, cause: whyNoEntry(pod), awaited: !pod.terminating && pod.clique !== '' })),
    nodes: byNode.size,
    readyNodes: [...byNode.values()].filter((listed) => listed.every(({ ready }) => ready)).length,
  };
}

/**
 * Daemons write to their clique, and the status then holds a copy that trails it, so the copy is never believed:
 * not for a member that has left, nor for a clique that has gone. Nodes with no clique are in the status alone.
 */
function currentEntries({ statusEntries, cliqueEntries }: DomainFacts): Entry[] {
  const inCliques = new Set(cliqueEntries?.map(({ node }) => node));
  const entries = cliqueEntries
    ? [...cliqueEntries, ...statusEntries.filter(({ node, clique }) => clique === '' && !inCliques.has(node))]
    : statusEntries;
  return entries.filter(({ node }) => node !== '');
}

function memberOf(entry: Entry, podsOnNode: readonly PodFacts[] | undefined): DomainMember {
  const pod = currentPod(podsOnNode ?? []);
  const unexplained = { entry, pod, cause: undefined, doubtful: false, unconnected: [] };
  if (!podsOnNode) return unexplained;
  const troubled = (cause: Cause): DomainMember => ({ ...unexplained, cause, doubtful: entry.ready });
  if (!pod) return troubled({ reason: 'NoPod', message: 'the node has no daemon pod', since: null });

  const trouble = podTrouble(pod);
  if (trouble && pod.obstacle) return troubled(trouble);
  if (pod.addresses.length > 0 && !pod.addresses.includes(canonicalAddress(entry.address) ?? '')) {
    const message = `the entry is not that of pod ${pod.name}, which is at ${pod.addresses.join(', ')}`;
    return troubled({ reason: 'StaleEntry', message, since: null });
  }
  // A report trails the entry by some seconds, and a dead daemon's is never taken back.
  const written = reportOf(pod);
  const report = written && READY_REASONS.includes(written.reason) === entry.ready ? written : undefined;
  if (report && !entry.ready) return { ...unexplained, cause: causeIn(report) };
  if (trouble) return troubled(trouble);
  return report ? { ...unexplained, cause: causeIn(report), unconnected: report.unconnected } : unexplained;
}

function whyNoEntry(pod: PodFacts): Cause {
  const trouble = podTrouble(pod);
  if (trouble && (pod.terminating || pod.obstacle)) return trouble;
  if (pod.clique === '') return { reason: 'NoClique', message: 'the node has no NVLink fabric', since: null };
  const report = reportOf(pod);
  if (report && !READY_REASONS.includes(report.reason)) return causeIn(report);
  return { reason: 'NotJoined', message: `pod ${pod.name} has no entry, and its log may say why`, since: null };
}

export function reportOf(pod: PodFacts | undefined): PodReport | undefined {
  return parsePodReport(pod?.annotations[REPORT_ANNOTATION]);
}

function causeIn({ reason, message, since }: PodReport): Cause {
  const time = new Date(since);
  return { reason, message, since: Number.isNaN(time.getTime()) ? null : time.toISOString() };
}
