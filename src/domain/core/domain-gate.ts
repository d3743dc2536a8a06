import { groupBy } from '../../text/grouping.ts';
import { counted } from '../../text/printable.ts';
import { connectivityOf, type Connectivity } from './connectivity.ts';
import { membersOf, type DomainMember, type DomainMembers } from './members.ts';
import type { DomainFacts } from '../read-domains.ts';
import { closedGate, expectedCount, type Finding, type Gate } from './gate.ts';

export interface DomainDemand {
  /** The value of `--nodes`. */
  nodes: number | undefined;
  connected: boolean;
}

/**
 * Open when enough distinct nodes have Ready entries with somebody behind them, no living member is NotReady, and,
 * if that is asked for, the domain is Connected.
 */
export function domainGate(
  domain: DomainFacts | undefined,
  demand: DomainDemand,
  whyNone = 'the domain does not exist',
): Gate {
  const basis = { kind: 'domain', name: domain?.name ?? '', numNodes: domain?.numNodes ?? 0 } as const;
  if (!domain || domain.deleting) {
    // The domain to wait for is yet to come, and may have any size.
    const expected = demand.nodes === undefined ? null : expectedCount(demand.nodes, basis);
    return domain
      ? closedGate(expected, 'Deleting', 'the domain is being deleted')
      : closedGate(expected, 'NotFound', whyNone);
  }

  const expected = expectedCount(demand.nodes, basis);
  const found = membersOf(domain);
  const { members, nodes, liveNodes } = found;
  const short = liveNodes < expected.count;
  const holdsBack = ({ entry, dead }: DomainMember): boolean => short || (!dead && (demand.connected || !entry.ready));
  const lacking = members.filter(({ backing }) => backing === 'none');
  const missing = lacking.filter(holdsBack).map(memberFinding);
  if (nodes < expected.count) {
    const message = `no entry yet for ${expected.count - nodes} of ${counted(expected.count, 'node')}`;
    missing.unshift({ node: null, reason: 'TooFewEntries', message });
  }
  const connectivity = demand.connected ? connectivityOf(members, domain.whyNoPods) : undefined;
  if (connectivity) missing.push(...connectionFindings(connectivity, domain, missing));
  const open = missing.length === 0;
  return {
    open,
    expected,
    readyNodes: liveNodes,
    connectivity: connectivity?.state ?? null,
    missing: open ? [] : [...missing, ...absentNodes(found)],
    excluded: lacking.filter((member) => !holdsBack(member)).map(memberFinding),
  };
}

function memberFinding({ entry, cause, dead }: DomainMember): Finding {
  const what = entry.ready ? 'nobody is behind its Ready entry' : 'its entry is NotReady';
  const message = [dead ? '' : what, cause?.message].filter(Boolean).join(': ');
  return { node: entry.node, reason: cause?.reason ?? 'NotReady', message };
}

/** Empty only if the domain is Connected, or `named` has the members that keep it from that. */
function connectionFindings(
  { broken, evidence, reason }: Connectivity,
  { pods }: DomainFacts,
  named: readonly Finding[],
): Finding[] {
  if (!pods) return [{ node: null, reason: 'ConnectionsUnknown', message: reason ?? '' }];
  const findings = [...groupBy(broken, ({ from }) => from)].flatMap(([node, own]) =>
    [...groupBy(own, ({ status }) => status)].map(([status, alike]): Finding => {
      const peers = alike.map(({ to }) => to).join(', ');
      return { node, reason: 'Unconnected', message: `not connected (${status}) to ${peers}` };
    }),
  );
  const explained = new Set(named.map(({ node }) => node));
  for (const [{ entry }, { unknown, unconfirmed }] of evidence) {
    // A whole rack lacks its link to a member that is down, and that member is the news.
    const echoes = unconfirmed?.every((peer) => explained.has(peer));
    if (unknown === undefined || explained.has(entry.node) || echoes) continue;
    findings.push({ node: entry.node, reason: 'ConnectionsUnknown', message: unknown });
  }
  return findings;
}

/** Nodes that have a daemon pod or a workload pod, and no entry. They only explain a gate that is closed anyway. */
function absentNodes({ withoutEntry, withoutMember }: DomainMembers): Finding[] {
  const withDaemon = new Set(withoutEntry.map(({ pod }) => pod.node));
  return [
    ...withoutEntry.map(({ pod, cause }) => ({
      node: pod.node || null,
      reason: cause.reason,
      message: `no entry: ${cause.message}`,
    })),
    ...withoutMember
      .filter(({ pod }) => !withDaemon.has(pod.node))
      .map(({ pod, cause }) => ({
        node: pod.node || null,
        reason: cause.reason,
        message: `no member for the workload pod ${pod.name}: ${cause.message}`,
      })),
  ];
}
