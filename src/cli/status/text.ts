import type { DomainSummary, MemberSummary } from './summary.ts';
import { formatDuration } from '../../text/duration.ts';
import { shortened } from '../../text/printable.ts';
import { table } from '../../text/terminal.ts';

const LONGEST_REASON = 40;
const LONGEST_MESSAGE = 300;

export function domainLines(domain: DomainSummary, notes: readonly string[], now: number): string[] {
  const { cliques, podsWithoutEntry, problems, verdict } = domain;
  const sections = cliques.map(({ id, members }) => [
    id === '' ? 'No clique' : `Clique ${id}`,
    ...memberTable(members, now),
  ]);
  if (podsWithoutEntry.length > 0) {
    const rows = podsWithoutEntry.map(({ node, reason, since, message }) => [
      node ?? '-',
      shortened(reason, LONGEST_REASON),
      age(since, now),
      shortened(message, LONGEST_MESSAGE),
    ]);
    sections.push(['Daemon pods with no entry', ...table([['NODE', 'REASON', 'SINCE', 'MESSAGE'], ...rows], '  ')]);
  }
  if (problems.length > 0) sections.push(['Problems', ...problems.map(({ message }) => `  ${message}`)]);
  return [
    ...sections.flatMap((section) => [...section, '']),
    ...noteLines(notes),
    `${domain.namespace}/${domain.name} is ${verdict.state}: ${verdict.message}`,
  ];
}

export function domainListLines(domains: readonly DomainSummary[], withNamespace: boolean, now: number): string[] {
  const rows = domains.map(({ namespace, name, verdict, cliques, createdAt }) => [
    namespace,
    name,
    verdict.state,
    String(cliques.filter(({ id }) => id !== '').length),
    age(createdAt, now),
    shortened(verdict.message, LONGEST_MESSAGE),
  ]);
  const header = ['NAMESPACE', 'NAME', 'STATE', 'CLIQUES', 'AGE', 'VERDICT'];
  return table([header, ...rows].map((row) => row.slice(withNamespace ? 0 : 1)));
}

export function noteLines(notes: readonly string[]): string[] {
  return notes.map((note) => `Note: ${note}`);
}

function memberTable(members: readonly MemberSummary[], now: number): string[] {
  const rows = members.map(({ node, index, address, status, reason, since, message }) => [
    node,
    String(index ?? '-'),
    address || '-',
    status,
    shortened(reason ?? '-', LONGEST_REASON),
    age(since, now),
    reason === 'IMEXReady' ? '' : shortened(message ?? '', LONGEST_MESSAGE),
  ]);
  const last = rows.some((row) => row.at(-1)) ? 'MESSAGE' : '';
  return table([['NODE', 'INDEX', 'ADDRESS', 'STATUS', 'REASON', 'SINCE', last], ...rows], '  ');
}

/** A node's clock can be ahead of ours. */
function age(time: string | null, now: number): string {
  if (time === null) return '-';
  const ms = now - Date.parse(time);
  return ms < 1000 ? '0s' : formatDuration(ms);
}
