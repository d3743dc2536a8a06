import { formatDuration } from '../../text/duration.ts';
import { counted, shortened, someOf } from '../../text/printable.ts';
import { table, wrapped, type Colour, type Line } from '../../text/terminal.ts';
import { noteLines } from '../../domain/lists.ts';
import { compareStates, faultsOf, hasTroubledPast, type NodeFault } from '../../domain/core/faults.ts';
import type { DomainSummary, DomainVerdict, MemberSummary, PodSummary } from '../../domain/core/summary.ts';

const LONGEST_REASON = 40;
const LONGEST_MESSAGE = 1000;
/** Fewer healthy members or cliques than this take hardly more room than a line about them. */
const FOLD_FROM = 4;

export const STATE_COLOURS: Record<DomainVerdict['state'], Colour> = {
  Ready: 'green',
  Degraded: 'yellow',
  NotReady: 'red',
};

export interface TextStyle {
  /** The terminal's. With it, faults come first and the healthy fold. Without it, each thing has one line, in order. */
  width: number | undefined;
  wide: boolean;
  problemsOnly: boolean;
  now: number;
}

type Faults = ReadonlyMap<string, NodeFault>;

export function domainLines(domain: DomainSummary, notes: readonly string[], style: TextStyle): Line[] {
  const { problems, verdict } = domain;
  const faults = faultsOf(domain);
  const sections = [
    ...cliqueSections(domain, faults, style),
    podSection('Daemon pods with no entry', domain.podsWithoutEntry, style.wide, style),
    podSection('Workload pods with no member', domain.workloadsWithoutMember, true, style),
    style.width ? [] : historySection(domain),
    titled(
      'Problems',
      problems.flatMap(({ message }) => prose(message, style, { indent: '  ', mostLines: 2, colour: 'yellow' })),
    ),
  ];
  const subject = `${domain.namespace}/${domain.name}`;
  return [
    ...sections.flatMap((section) => (section.length > 0 ? [...section, ''] : [])),
    ...noteLines(notes).flatMap((note) => prose(note, style, {})),
    ...(domain.idle
      ? [`${subject} is idle: no pod uses it`]
      : prose(`${subject} is ${verdict.state}: ${verdict.message}`, style, { colour: STATE_COLOURS[verdict.state] })),
  ];
}

/** A node's clock can be ahead of ours. */
export function age(time: string | null, now: number): string {
  if (time === null) return '-';
  const ms = now - Date.parse(time);
  return ms < 1000 ? '0s' : formatDuration(ms);
}

export function faultColour(fault: NodeFault | undefined): Colour | undefined {
  return fault && (fault.state === 'NotReady' ? 'red' : 'yellow');
}

function cliqueSections({ cliques }: DomainSummary, faults: Faults, style: TextStyle): Line[][] {
  const parts = cliques.map(({ id, members }) => ({
    title: id === '' ? 'No clique' : `Clique ${id}`,
    members,
    faulty: members.filter(({ node }) => faults.has(node)),
    healthy: members.filter(({ node }) => !faults.has(node)),
  }));
  if (!style.width) {
    return parts.map(({ title, members, faulty }) =>
      titled(title, memberTable(style.problemsOnly ? faulty : members, faults, style)),
    );
  }
  const stateOf = ({ node }: MemberSummary): NodeFault['state'] => faults.get(node)?.state ?? 'Ready';
  const section = ({ title, faulty, healthy }: (typeof parts)[number]): Line[] => {
    const folds = !style.problemsOnly && healthy.length >= FOLD_FROM;
    const rows = faulty.sort((a, b) => compareStates(stateOf(a), stateOf(b)));
    const lines = memberTable(folds || style.problemsOnly ? rows : [...rows, ...healthy], faults, style);
    return titled(title, folds ? [...lines, ...folded(healthy, style)] : lines);
  };
  const troubled = parts.filter(({ faulty }) => faulty.length > 0).map(section);
  const sound = style.problemsOnly ? [] : parts.filter(({ faulty }) => faulty.length === 0);
  if (sound.length < FOLD_FROM) return [...troubled, ...sound.map(section)];
  const members = sound.flatMap(({ healthy }) => healthy);
  return [...troubled, titled(`${counted(sound.length, 'clique')} with no fault`, folded(members, style))];
}

function folded(members: readonly MemberSummary[], style: TextStyle): Line[] {
  const peers = [...new Set(members.map(peersOf))].sort().join(' or ');
  const text = `${counted(members.length, 'member')} Ready, peers ${peers}: ${someOf(members.map(({ node }) => node))}`;
  return prose(text, style, { indent: '  ', mostLines: 2, colour: 'green' });
}

function memberTable(members: readonly MemberSummary[], faults: Faults, style: TextStyle): Line[] {
  const { width, wide, now } = style;
  const header = ['NODE', 'INDEX', 'ADDRESS', 'STATUS', 'REASON', 'SINCE', 'PEERS'];
  header.push(...(width ? [] : ['RESTARTS']), ...(wide ? ['POD', 'IMAGE', 'VERSION', 'IMEX'] : []));
  const rows = members.map((member) => {
    const { node, index, address, status, reason, since, pod, image, version, imexVersion } = member;
    const cells = [
      node,
      index,
      address || null,
      status,
      reason && shortened(reason, LONGEST_REASON),
      age(since, now),
      peersOf(member),
      ...(width ? [] : [member.imexRestarts]),
      ...(wide ? [pod, image, version, imexVersion] : []),
    ];
    return {
      cells: cells.map((cell) => String(cell ?? '-')),
      message: reason === 'IMEXReady' ? '' : (member.message ?? ''),
      past: hasTroubledPast(member) ? pastInBrief(member, now) : '',
      colour: faultColour(faults.get(node)),
    };
  });
  return messageTable(header, rows, style);
}

function podSection(title: string, pods: readonly PodSummary[], named: boolean, style: TextStyle): Line[] {
  const rows = pods.map(({ node, pod, reason, since, message }) => ({
    cells: [node ?? '-', ...(named ? [pod] : []), shortened(reason, LONGEST_REASON), age(since, style.now)],
    message,
    colour: reason === 'Terminating' || reason === 'NoClique' ? undefined : ('red' as const),
  }));
  return titled(title, messageTable(['NODE', ...(named ? ['POD'] : []), 'REASON', 'SINCE'], rows, style));
}

/** On a terminal a row's message and past go below it. Elsewhere the message is its last column. */
function messageTable(
  header: readonly string[],
  rows: readonly { cells: string[]; message: string; past?: string; colour: Colour | undefined }[],
  { width }: TextStyle,
): Line[] {
  if (rows.length === 0) return [];
  const inColumn = !width && rows.some(({ message }) => message);
  const [head = '', ...lines] = table(
    [
      inColumn ? [...header, 'MESSAGE'] : header,
      ...rows.map(({ cells, message }) => (inColumn ? [...cells, shortened(message, LONGEST_MESSAGE)] : cells)),
    ],
    '  ',
  );
  return [
    head,
    ...rows.flatMap(({ message, past = '', colour }, at) => [
      { text: lines[at] ?? '', colour },
      ...(width ? [...wrapped(message, width, '    ', 3), ...wrapped(past, width, '    ', 1)] : []),
    ]),
  ];
}

function historySection({ cliques }: DomainSummary): Line[] {
  const rows = cliques
    .flatMap(({ members }) => members.filter(hasTroubledPast))
    .flatMap(({ node, history }) =>
      history.map(({ at, reason, message }) => [
        node,
        at,
        shortened(reason, LONGEST_REASON),
        shortened(message, LONGEST_MESSAGE),
      ]),
    );
  return rows.length > 0 ? ['History', ...table([['NODE', 'TIME', 'REASON', 'MESSAGE'], ...rows], '  ')] : [];
}

function pastInBrief({ imexRestarts, history }: MemberSummary, now: number): string {
  const changes = history.slice(-3).map(({ at, reason }) => `${reason} ${age(at, now)} ago`);
  return [counted(imexRestarts ?? 0, 'restart'), changes.join(', ')].filter(Boolean).join('; ');
}

function peersOf({ peersConnected, peersExpected, dead }: MemberSummary): string {
  return dead ? '-' : `${peersConnected ?? '?'}/${peersExpected}`;
}

function titled(title: string, lines: readonly Line[]): Line[] {
  return lines.length > 0 ? [title, ...lines] : [];
}

function prose(
  text: string,
  { width }: TextStyle,
  { indent = '', mostLines = Infinity, colour }: { indent?: string; mostLines?: number; colour?: Colour },
): Line[] {
  return (width ? wrapped(text, width, indent, mostLines) : [indent + text]).map((line) => ({ text: line, colour }));
}
