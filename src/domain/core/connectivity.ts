import { canonicalAddress } from '../../text/address.ts';
import { groupBy } from '../../text/grouping.ts';
import { shortened, someOf } from '../../text/printable.ts';
import type { DomainMember } from './members.ts';

const LONGEST_REASON = 200;

export type ConnectivityState = 'Connected' | 'Broken' | 'Unknown';

/** The IMEX of `from` has no connection to `to`. */
export interface BrokenLink {
  clique: string;
  from: string;
  to: string;
  /** IMEX's word for the connection. */
  status: string;
}

/** What one member has shown of its connections to the others of its clique. */
export interface PeerEvidence {
  expected: number;
  /** Null if it has vouched for nothing. */
  connected: number | null;
  broken: BrokenLink[];
  /** Why some of its peers are neither connected nor broken. */
  unknown: string | undefined;
  /** Those peers, if it can vouch at all. */
  unconfirmed?: string[];
}

export interface Connectivity {
  state: ConnectivityState;
  /** Set when the state is Unknown. */
  reason: string | null;
  broken: BrokenLink[];
  /** The dead are left out, as members and as peers. */
  evidence: Map<DomainMember, PeerEvidence>;
}

/** Connected takes the word of every member about every other in its clique. One word against it makes it Broken. */
export function connectivityOf(members: readonly DomainMember[], whyNoPods: string | undefined): Connectivity {
  const evidence = new Map<DomainMember, PeerEvidence>();
  const living = members.filter(({ dead }) => !dead);
  for (const [clique, inClique] of groupBy(living, ({ entry }) => entry.clique)) {
    const addresses = new Map(inClique.map(({ entry }) => [entry.node, canonicalAddress(entry.address)]));
    for (const member of inClique) {
      const peers = new Map(clique === '' ? [] : addresses);
      peers.delete(member.entry.node);
      evidence.set(member, evidenceOf(member, peers));
    }
  }
  const broken = [...evidence.values()].flatMap((shown) => shown.broken);
  if (broken.length > 0) return { state: 'Broken', reason: null, broken, evidence };
  const reason = whyNoPods ?? (living.length === 0 ? 'there is no living member' : mainUnknown(evidence));
  return { state: reason === null ? 'Connected' : 'Unknown', reason, broken, evidence };
}

/** `peers` has the address in each peer's entry. */
function evidenceOf(member: DomainMember, peers: ReadonlyMap<string, string | undefined>): PeerEvidence {
  const { entry, report } = member;
  const expected = peers.size;
  const none = (unknown: string, broken: BrokenLink[] = []): PeerEvidence => ({
    expected,
    connected: null,
    broken,
    unknown,
  });
  if (!entry.ready) return none('the entry is NotReady');
  if (member.backing !== 'full') return none('no Ready pod is behind the entry');
  if (expected === 0) return { expected, connected: 0, broken: [], unknown: undefined };
  if (!report) return none('the daemon has written no report, and the Go daemon never does');
  if (!member.reportIsCurrent) return none('the report is older than the entry or the container');

  const isAt = (node: string, address: string): boolean =>
    peers.get(node) !== undefined && peers.get(node) === canonicalAddress(address);
  const broken = new Map<string, BrokenLink>();
  for (const { node, address, status } of report.unconnected) {
    // The first release gives no address.
    if (address === undefined ? peers.has(node) : isAt(node, address)) {
      broken.set(node, { clique: entry.clique, from: entry.node, to: node, status });
    }
  }
  const links = [...broken.values()];
  if (report.version === undefined) {
    // It also blames every peer when nvidia-imex-ctl cannot reach the node's own IMEX.
    const blind = links.length === expected && links.every(({ status }) => status === 'INVALID');
    return none('the daemon is of release 0.1, which does not say to whom it is connected', blind ? [] : links);
  }
  if (report.connectionsUnknown) return none(shortened(report.connectionsUnknown, LONGEST_REASON), links);

  const connected = new Set(
    report.connected?.flatMap(({ node, address }) => (isAt(node, address) && !broken.has(node) ? node : [])),
  );
  const open = [...peers.keys()].filter((node) => !connected.has(node) && !broken.has(node));
  const unknown = open.length > 0 ? `IMEX has not yet confirmed a connection to ${someOf(open)}` : undefined;
  return { expected, connected: connected.size, broken: links, unknown, unconfirmed: open };
}

/** A member that can vouch for nothing comes first, because it is often why the others have yet to confirm it. */
function mainUnknown(evidence: ReadonlyMap<DomainMember, PeerEvidence>): string | null {
  const unsure = [...evidence].filter(([, { unknown }]) => unknown !== undefined);
  const [, main] = unsure.find(([, { connected }]) => connected === null) ?? unsure[0] ?? [];
  if (!main) return null;
  const nodes = unsure.filter(([, { unknown }]) => unknown === main.unknown).map(([{ entry }]) => entry.node);
  return `on ${someOf(nodes)}, ${main.unknown}`;
}
