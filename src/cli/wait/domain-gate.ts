import { counted } from '../../text/printable.ts';
import { type DomainFacts, membersOf } from '../cluster/members.ts';
import { expectedCount, closedGate, type Finding, type Gate } from './gate.ts';

/** Open when enough distinct nodes have Ready entries and no entry is NotReady. Pods only explain. */
export function domainGate(domain: DomainFacts | undefined, asked: number | undefined): Gate {
  const basis = { kind: 'domain', name: domain?.name ?? '', numNodes: domain?.numNodes ?? 0 } as const;
  if (!domain || domain.deleting) {
    // The domain to wait for is yet to come, and may have any size.
    const expected = asked === undefined ? null : expectedCount(asked, basis);
    return domain
      ? closedGate(expected, 'Deleting', 'the domain is being deleted')
      : closedGate(expected, 'NotFound', 'the domain does not exist');
  }

  const expected = expectedCount(asked, basis);
  const { members, withoutEntry, nodes, readyNodes } = membersOf(domain);
  const open = readyNodes >= expected.count && readyNodes === nodes;
  const missing: Finding[] = [];
  if (nodes < expected.count) {
    const message = `no entry yet for ${expected.count - nodes} of ${counted(expected.count, 'node')}`;
    missing.push({ node: null, reason: 'TooFewEntries', message });
  }
  for (const { entry, cause } of members) {
    if (entry.ready) continue;
    const message = `its entry is NotReady${cause?.message ? `: ${cause.message}` : ''}`;
    missing.push({ node: entry.node, reason: cause?.reason ?? 'NotReady', message });
  }
  for (const { pod, cause } of open ? [] : withoutEntry) {
    missing.push({ node: pod.node || null, reason: cause.reason, message: `no entry: ${cause.message}` });
  }
  return { open, expected, readyNodes, missing, excluded: [] };
}
