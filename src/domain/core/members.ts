import { canonicalAddress } from '../../text/address.ts';
import type { Entry } from '../../cluster/core/entry.ts';
import type { Reason } from '../../supervisor/core/health.ts';
import { parsePodReport, REPORT_ANNOTATION, type PodReport } from '../../cluster/core/pod-report.ts';
import { currentPod, podTrouble, type Cause, type PodFacts } from '../../cluster/core/pod.ts';
import { isDeclaredDead, suspicionOf } from '../../cluster/core/suspicion.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import type { DomainFacts } from '../read-domains.ts';

const READY_REASONS: readonly string[] = ['IMEXReady', 'NoClique'] satisfies Reason[];
/** A healthy pod is unready for up to 10 s after its kubelet restarts, and from its daemon's start to the next probe. */
const UNREADY_GRACE_MS = 12_000;
/** Kubernetes gives times in whole seconds. */
const ROUNDING_MS = 1000;
/** The kubelet may notice that a container has ended only when the next has started. */
const STATUS_DELAY_MS = 3000;

/** How far the pod bears out a Ready entry. */
export type Backing =
  /** The pod is Ready, or the kubelet has yet to probe a daemon that has just turned Ready. */
  | 'full'
  /** The running container was Ready, and has been unready for no longer than a kubelet's restart takes. */
  | 'lapsed'
  /** Nobody is behind the entry, or it is not Ready. */
  | 'none'
  /** Pods cannot be read. */
  | 'unknown';

export interface DomainMember {
  entry: Entry;
  pod: PodFacts | undefined;
  /** The pod's report, however old. */
  report: PodReport | undefined;
  /** The report is of the running container, and agrees with the entry. */
  reportIsCurrent: boolean;
  cause: Cause | undefined;
  backing: Backing;
  dead: boolean;
}

export interface PodWithoutEntry {
  pod: PodFacts;
  cause: Cause;
  /** False if it is leaving, is dead, or has no clique to join. */
  awaited: boolean;
}

export interface DomainMembers {
  /** By clique, then by index. */
  members: DomainMember[];
  withoutEntry: PodWithoutEntry[];
  /** Workload pods whose node has no member. */
  withoutMember: { pod: PodFacts; cause: Cause }[];
  /** Nodes whose daemon has been declared dead, with or without an entry. */
  deadNodes: Set<string>;
  /** Distinct nodes, however often each is listed. */
  nodes: number;
  /** Those whose every entry is Ready. */
  readyNodes: number;
  /** Of these, those that have somebody behind every entry, as far as can be seen. */
  liveNodes: number;
}

export function membersOf(domain: DomainFacts): DomainMembers {
  const entries = currentEntries(domain).sort(
    (a, b) => compareText(a.clique, b.clique) || (a.index ?? -1) - (b.index ?? -1) || compareText(a.node, b.node),
  );
  const podsByNode = groupBy(domain.pods ?? [], ({ node }) => node);
  const members = entries.map((entry) => memberOf(entry, currentPod(podsByNode.get(entry.node) ?? []), domain));
  const byNode = groupBy(members, ({ entry }) => entry.node);
  const count = (holds: (member: DomainMember) => boolean): number =>
    [...byNode.values()].filter((listed) => listed.every(holds)).length;

  const withoutEntry = inNodeOrder((domain.pods ?? []).filter(({ node }) => !byNode.has(node))).map((pod) => ({
    pod,
    cause: whyNoEntry(pod),
    awaited: !pod.terminating && pod.clique !== '' && !isDeclaredDead(pod),
  }));
  const withoutMember = inNodeOrder((domain.workloads ?? []).filter(({ terminating }) => !terminating)).flatMap(
    (pod) => {
      const daemon = currentPod(podsByNode.get(pod.node) ?? []);
      // A node with no NVLink fabric needs no entry.
      const served = pod.scheduled && (byNode.has(pod.node) || daemon?.clique === '');
      return served ? [] : { pod, cause: whyNoMember(pod, daemon, domain) };
    },
  );
  const dead = [
    ...members.filter((member) => member.dead).map(({ entry }) => entry.node),
    ...withoutEntry.filter(({ cause }) => cause.reason === 'Dead').map(({ pod }) => pod.node),
  ];
  return {
    members,
    withoutEntry,
    withoutMember,
    deadNodes: new Set(dead),
    nodes: byNode.size,
    readyNodes: count(({ entry }) => entry.ready),
    liveNodes: count(({ backing }) => backing !== 'none'),
  };
}

export function reportOnPod(pod: PodFacts | undefined): PodReport | undefined {
  return parsePodReport(pod?.annotations[REPORT_ANNOTATION]);
}

/** A time from a report, in the one form that the commands print. */
export function validTime(text: string): string | null {
  const time = new Date(text);
  return Number.isNaN(time.getTime()) ? null : time.toISOString();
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

function memberOf(entry: Entry, pod: PodFacts | undefined, { pods, seenAt }: DomainFacts): DomainMember {
  const report = reportOnPod(pod);
  const member: DomainMember = {
    entry,
    pod,
    report,
    reportIsCurrent: false,
    cause: undefined,
    backing: 'none',
    dead: false,
  };
  if (!pods) return entry.ready ? { ...member, backing: 'unknown' } : member;
  const vacant = (cause: Cause): DomainMember => ({ ...member, cause });
  if (!pod) return vacant({ reason: 'NoPod', message: 'the node has no daemon pod', since: null });

  const elsewhere = pod.addresses.length > 0 && !pod.addresses.includes(canonicalAddress(entry.address) ?? '');
  if (!elsewhere && isDeclaredDead(pod)) return { ...member, cause: deathOf(pod), dead: true };
  const trouble = podTrouble(pod);
  if (pod.obstacle) return vacant(trouble ?? pod.obstacle);
  if (elsewhere) {
    const message = `the entry is not that of pod ${pod.name}, which is at ${pod.addresses.join(', ')}`;
    return vacant({ reason: 'StaleEntry', message, since: null });
  }
  // A report trails the entry by some seconds, and a dead daemon's is never taken back.
  const agrees = report && READY_REASONS.includes(report.reason) === entry.ready;
  const current = agrees && !predatesContainer(report, pod) ? report : undefined;
  const reported = current && causeIn(current);
  const backing = entry.ready ? backingOf(pod, current, seenAt) : 'none';
  return {
    ...member,
    reportIsCurrent: current !== undefined,
    cause: entry.ready && backing !== 'full' ? trouble : (reported ?? trouble),
    backing,
  };
}

/** Its entry says Ready, and Kubernetes has something against its pod, for however short a time. */
export function isDoubtful({ entry, backing, dead }: DomainMember): boolean {
  return entry.ready && !dead && (backing === 'none' || backing === 'lapsed');
}

function backingOf(pod: PodFacts, report: PodReport | undefined, now: number): Backing {
  if (pod.terminating || suspicionOf(pod)) return 'none';
  if (pod.ready) return 'full';
  // A time that lies ahead comes from a wrong clock, and earns nothing.
  const isRecent = (time: string | null): boolean => {
    const age = now - Date.parse(time ?? '');
    return age > -2 * ROUNDING_MS && age < UNREADY_GRACE_MS;
  };
  if (report && isRecent(report.since) && !(Date.parse(report.since) < Date.parse(pod.readySince ?? ''))) return 'full';
  // A container that has never been Ready may have found the entry as an earlier one left it.
  const wasReady = Date.parse(pod.readySince ?? '') > Date.parse(pod.startedAt ?? pod.createdAt) + STATUS_DELAY_MS;
  return wasReady && isRecent(pod.readySince) ? 'lapsed' : 'none';
}

/** An annotation outlives the container that wrote it. Both times are by the node's clock. */
function predatesContainer({ imexStartedAt, since }: PodReport, { startedAt }: PodFacts): boolean {
  return Date.parse(imexStartedAt ?? since) < Date.parse(startedAt ?? '') - ROUNDING_MS;
}

function whyNoEntry(pod: PodFacts): Cause {
  if (isDeclaredDead(pod)) return deathOf(pod);
  const trouble = podTrouble(pod);
  if (trouble && (pod.terminating || pod.obstacle)) return trouble;
  if (pod.clique === '') return { reason: 'NoClique', message: 'the node has no NVLink fabric', since: null };
  const report = reportOnPod(pod);
  if (report && !READY_REASONS.includes(report.reason) && !predatesContainer(report, pod)) return causeIn(report);
  return { reason: 'NotJoined', message: `pod ${pod.name} has no entry, and its log may say why`, since: null };
}

function whyNoMember(workload: PodFacts, daemon: PodFacts | undefined, { pods }: DomainFacts): Cause {
  const since = workload.createdAt || null;
  if (!workload.scheduled) {
    const unplaced = { reason: 'Pending', message: `pod ${workload.name} has no node yet`, since };
    return workload.obstacle && workload.obstacle.reason !== 'Pending' ? workload.obstacle : unplaced;
  }
  if (daemon) return whyNoEntry(daemon);
  return pods
    ? { reason: 'NoPod', message: 'the node has no daemon pod', since }
    : { reason: 'NoEntry', message: 'the node has no entry, and its daemon pod cannot be seen', since };
}

function deathOf({ name, readySince }: PodFacts): Cause {
  return { reason: 'Dead', message: `the other daemons have declared pod ${name} dead`, since: readySince };
}

function causeIn({ reason, message, since }: PodReport): Cause {
  return { reason, message, since: validTime(since) };
}

function inNodeOrder(pods: PodFacts[]): PodFacts[] {
  return pods.sort((a, b) => compareText(a.node, b.node) || compareText(a.name, b.name));
}
