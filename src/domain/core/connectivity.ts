// What the members' reports show of the links between them.
import type { BrokenLink } from '../../imex/core/blame.ts';
import { canonicalAddress } from '../../text/address.ts';
import { groupBy } from '../../text/grouping.ts';
import { shortened, someOf } from '../../text/printable.ts';
import { HELD, isHeld, type Member } from './members.ts';

const LONGEST_REASON = 200;
/** A clique of 288 nodes has 82,656 links. Further broken ones are left out. */
const MAX_BROKEN_LINKS = 100_000;
/** IMEX's word for a connection, as the message of a recorded fault quotes it. */
const IMEX_WORD = /\b(?:[A-Z]{3,20}_[A-Z_]{3,30}|RECOVERING|INVALID|DISCONNECTED)\b/;

export type ConnectivityState = 'Connected' | 'Broken' | 'Unknown';

export interface CliqueLink extends BrokenLink {
  clique: string;
}

/** What one member has shown of its links to the others of its clique. */
export interface LinkEvidence {
  expected: number;
  /** Null if it has vouched for nothing. */
  connected: number | null;
  /** Why some of its links are neither connected nor broken. */
  unknown?: string;
  /** The reason is that its daemon asks IMEX in vain, which does not pass by itself. */
  imexSilent?: boolean;
}

export interface Connectivity {
  state: ConnectivityState;
  /** Set when the state is Unknown. */
  reason: string | null;
  broken: CliqueLink[];
  /** The dead are left out, as members and as peers. */
  evidence: Map<Member, LinkEvidence>;
}

type EvidenceAndLinks = LinkEvidence & { broken: CliqueLink[] };

/** The address of each node in one clique. */
type Addresses = ReadonlyMap<string, string | undefined>;

/**
 * Connected takes the word of every member about every other in its clique. One word against it makes it Broken.
 * With `whyUnknown`, it is never Connected.
 */
export function connectivityOf(members: readonly Member[], whyUnknown: string | undefined): Connectivity {
  const evidence = new Map<Member, LinkEvidence>();
  const broken: CliqueLink[] = [];
  const living = members.filter(({ dead }) => !dead);
  for (const [clique, inClique] of groupBy(living, ({ entry }) => entry.clique)) {
    const peers = clique === '' ? [] : inClique;
    const addresses = new Map(peers.map(({ entry }) => [entry.node, canonicalAddress(entry.address)]));
    for (const member of inClique) {
      const { broken: ofMember, ...shown } = evidenceOf(member, addresses);
      evidence.set(member, shown);
      for (const link of ofMember.slice(0, MAX_BROKEN_LINKS - broken.length)) broken.push(link);
    }
  }
  if (broken.length > 0) return { state: 'Broken', reason: null, broken, evidence };
  const reason = whyUnknown ?? (living.length === 0 ? 'there is no living member' : mainUnknown(evidence));
  return { state: reason === null ? 'Connected' : 'Unknown', reason, broken, evidence };
}

function evidenceOf(member: Member, addresses: Addresses): EvidenceAndLinks {
  const { entry, pod, report } = member;
  const expected = Math.max(addresses.size - 1, 0);
  const nothing = { expected, connected: null, broken: [] };
  if (!entry.ready && !isHeld(member)) return { ...nothing, unknown: 'the entry is NotReady' };
  // The kubelet makes a pod unready whose report may be false, so an unready pod's report shows nothing.
  if (!member.running) return { ...nothing, unknown: 'no Ready pod is behind the entry' };
  if (expected === 0) return { ...nothing, connected: 0 };
  if (!pod) return { ...nothing, ...recordedEvidence(member, addresses) };
  if (!report) return { ...nothing, unknown: 'the daemon has written no report, and the Go daemon never does' };
  if (!member.reportIsCurrent) return { ...nothing, unknown: 'the report is older than the entry or the container' };

  // A line about an earlier pod of the peer's node says nothing of the present one.
  const isPeer = ({ node, address }: { node: string; address?: string }): boolean => {
    const known = node === entry.node ? undefined : addresses.get(node);
    return known !== undefined && (address === undefined || address === known || canonicalAddress(address) === known);
  };
  const lost = new Map(report.unconnected.filter(isPeer).map(({ node, status }) => [node, status]));
  const broken = [...lost].map(([to, status]) => ({ clique: entry.clique, from: entry.node, to, status }));
  if (report.connectionsUnknown) {
    return { ...nothing, broken, unknown: shortened(report.connectionsUnknown, LONGEST_REASON), imexSilent: true };
  }
  if (!report.connected) return { ...nothing, broken, unknown: 'the report does not say to whom IMEX is connected' };

  const connected = new Set(
    report.connected.flatMap((peer) => (isPeer(peer) && !lost.has(peer.node) ? peer.node : [])),
  );
  const shown = { expected, connected: connected.size, broken };
  if (connected.size + lost.size === expected) return shown;
  const open = [...addresses.keys()].filter((node) => node !== entry.node && !connected.has(node) && !lost.has(node));
  return { ...shown, unknown: `IMEX has not yet confirmed a connection to ${someOf(open)}` };
}

/** Events can show that a link is broken, but never that it works. */
function recordedEvidence({ entry, lastingFaults }: Member, addresses: Addresses): Partial<EvidenceAndLinks> {
  const aboutLinks = lastingFaults.filter(
    ({ reason }) => reason === 'PeerUnconnected' || (reason === HELD && !entry.ready),
  );
  const broken = aboutLinks.flatMap(({ peers, message }) => {
    const status = IMEX_WORD.exec(message)?.[0] ?? 'UNKNOWN';
    const lost = peers.filter((peer) => peer !== entry.node && addresses.has(peer));
    return lost.map((to) => ({ clique: entry.clique, from: entry.node, to, status }));
  });
  const silence = lastingFaults.findLast(({ reason }) => reason === 'ConnectionsUnknown');
  if (silence) return { broken, unknown: shortened(silence.message, LONGEST_REASON), imexSilent: true };
  return { broken, unknown: 'its report cannot be read' };
}

/** A member that can vouch for nothing comes first, because it is often why the others have yet to confirm it. */
function mainUnknown(evidence: ReadonlyMap<Member, LinkEvidence>): string | null {
  const unsure = [...evidence].filter(([, { unknown }]) => unknown !== undefined);
  const [, main] = unsure.find(([, { connected }]) => connected === null) ?? unsure[0] ?? [];
  if (!main) return null;
  const nodes = unsure.filter(([, { unknown }]) => unknown === main.unknown).map(([{ entry }]) => entry.node);
  return `on ${someOf(nodes)}, ${main.unknown}`;
}
