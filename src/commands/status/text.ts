// The text of `status`. It has one layout. On a terminal, sentences wrap and long runs of healthy rows fold.
import { compareStates, KINDS, type DomainFinding, type State } from '../../domain/core/findings.ts';
import { faultsByNode, hasTroubledPast, isHealthy, type FaultGroup } from '../../domain/core/ranking.ts';
import { suspectsOf, type DomainSummary, type MemberSummary } from '../../domain/core/summary.ts';
import { noteLines } from '../../domain/lists.ts';
import { formatDuration } from '../../text/duration.ts';
import { compareText, groupBy } from '../../text/grouping.ts';
import { counted, shortened, someOf } from '../../text/printable.ts';
import { table, wrapped, type Colour, type Line } from '../../text/terminal.ts';

const LONGEST_REASON = 40;
const LONGEST_MESSAGE = 1000;
const LONGEST_VERDICT = 400;
/** On a terminal, this many healthy members or cliques, problems of one reason, or lines of history are too many. */
const FOLD_DETAILS_FROM = 4;
/** And this many healthy rows of a list. */
const FOLD_ROWS_FROM = 16;

const COLOURS: Record<State, Colour> = { Ready: 'green', Degraded: 'yellow', NotReady: 'red' };

export interface TextStyle {
  /** The terminal's. Without it, nothing wraps or folds. */
  width: number | undefined;
  wide: boolean;
  problemsOnly: boolean;
  now: number;
}

interface Row {
  name: string;
  cells: string[];
  /** Undefined for a healthy one. Ready stands for a trouble that has passed. */
  trouble: State | undefined;
}

export function domainLines(domain: DomainSummary, notes: readonly string[], style: TextStyle): Line[] {
  const { namespace, name, job, verdict, idle, images, nextImage } = domain;
  const sections = [
    ...cliqueSections(domain, style),
    titled('History', historyLines(domain, style)),
    titled('Problems', problemLines(domain.problems, style)),
  ];
  const subject = `${job?.name ? `${job.name} in ` : ''}${namespace}/${name}`;
  const changesImage = nextImage !== null && (style.wide || images.join() !== nextImage);
  return [
    ...sections.flatMap((section) => (section.length > 0 ? [...section, ''] : [])),
    ...(changesImage ? [`Next image: ${nextImage}`] : []),
    ...noteLines(notes).flatMap((note) => prose(note, style)),
    ...prose(`${subject} is ${idle ? 'idle' : verdict.state}: ${verdict.message}`, style, {
      colour: idle ? undefined : COLOURS[verdict.state],
    }),
  ];
}

export function domainListLines(domains: readonly DomainSummary[], withNamespace: boolean, style: TextStyle): Line[] {
  const rows = domains.map((domain): Row => {
    const { namespace, name, verdict, idle, cliques, createdAt, images, nextImage } = domain;
    const versions = (key: 'version' | 'imexVersion'): string =>
      [...new Set(cliques.flatMap(({ members }) => members.flatMap((member) => member[key] ?? [])))].join(',');
    const cells = [
      ...(withNamespace ? [namespace] : []),
      name,
      idle ? 'Idle' : verdict.state,
      String(cliques.filter(({ id }) => id !== '').length),
      age(createdAt, style.now),
      ...(style.wide ? [images.join(','), nextImage, versions('version'), versions('imexVersion')] : []),
      shortened(verdict.message, LONGEST_VERDICT),
    ];
    const trouble = isHealthy(domain) ? undefined : idle ? 'Ready' : verdict.state;
    return { name: withNamespace ? `${namespace}/${name}` : name, cells: cells.map((cell) => cell || '-'), trouble };
  });
  const header = [...(withNamespace ? ['NAMESPACE'] : []), 'NAME', 'STATE', 'CLIQUES', 'AGE'];
  header.push(...(style.wide ? ['IMAGES', 'NEXT-IMAGE', 'VERSIONS', 'IMEX'] : []), 'VERDICT');
  const lines = faultsFirst(header, rows, style, { noun: 'domain', foldFrom: FOLD_ROWS_FROM });
  return [...lines, ...(style.wide ? imageLines(domains) : [])];
}

export function groupLines(groups: readonly FaultGroup[], by: 'node' | 'clique', style: TextStyle): Line[] {
  const rows = groups.map(({ name, state, nodes, cliques, domains, faults }): Row => {
    const told = faults.map(({ node, domain, state, reason, count, lastSeen }) => {
      const times = count > 1 ? `, ${count} times` : '';
      const when = state === 'Ready' && lastSeen ? `, ${age(lastSeen, style.now)} ago` : '';
      return `${by === 'node' ? (domain ?? 'static daemon') : node} (${reason}${times}${when})`;
    });
    const size = by === 'node' ? cliques.join(',') : String(nodes.length);
    const used = style.wide ? domains.join(',') : String(domains.length);
    const cells = [name, state, size, used, someOf([...new Set(told)], style.width ? 3 : Infinity)];
    return { name: name || '-', cells: cells.map((cell) => cell || '-'), trouble: faults[0]?.state };
  });
  const header = [by.toUpperCase(), 'STATE', by === 'node' ? 'CLIQUE' : 'NODES', 'DOMAINS', 'FAULTS'];
  return faultsFirst(header, rows, style, { noun: by, foldFrom: FOLD_ROWS_FROM });
}

function cliqueSections(domain: DomainSummary, style: TextStyle): Line[][] {
  const faults = faultsByNode(domain);
  const header = ['NODE', 'INDEX', 'ADDRESS', 'STATUS', 'REASON', 'SINCE', 'PEERS', 'RESTARTS'];
  header.push(...(style.wide ? ['POD', 'IMAGE', 'VERSION', 'IMEX'] : []));
  const cliques = domain.cliques.map(({ id, members }) => {
    const rows = members.map((member): Row => {
      const trouble = member.status === 'NotReady' ? 'NotReady' : faults.get(member.node)?.state;
      return { name: member.node, cells: memberCells(member, style), trouble };
    });
    return { id, rows: rows.filter(({ trouble }) => trouble || !style.problemsOnly) };
  });
  const section = ({ id, rows }: (typeof cliques)[number]): Line[] =>
    titled(
      id === '' ? 'No clique' : `Clique ${id}`,
      faultsFirst(header, rows, style, { noun: 'member', foldFrom: FOLD_DETAILS_FROM, indent: '  ' }),
    );
  const bySoundness = groupBy(cliques, ({ rows }) => rows.every(({ trouble }) => !trouble));
  const troubled = (bySoundness.get(false) ?? []).map(section);
  const sound = style.problemsOnly ? [] : (bySoundness.get(true) ?? []);
  if (!style.width || sound.length < FOLD_DETAILS_FROM) return [...troubled, ...sound.map(section)];
  const members = sound.flatMap(({ rows }) => rows);
  return [...troubled, titled(counted(sound.length, 'other clique'), foldedRows(members, 'member', '  ', style))];
}

function memberCells(member: MemberSummary, { wide, now }: TextStyle): string[] {
  const { node, index, address, status, reason, since, dead, peersConnected, peersExpected, imexRestarts } = member;
  const cells = [
    node,
    index,
    address || null,
    status,
    reason && shortened(reason, LONGEST_REASON),
    age(since, now),
    dead ? null : `${peersConnected ?? '?'}/${peersExpected}`,
    imexRestarts,
    ...(wide ? [member.pod, member.image, member.version, member.imexVersion] : []),
  ];
  return cells.map((cell) => String(cell ?? '-'));
}

/** Problems that have the same remedy stand together, above it. */
function problemLines(problems: readonly DomainFinding[], style: TextStyle): Line[] {
  return [...groupBy(problems, ({ remedy }) => remedy)].flatMap(([remedy, alike]) => {
    const shown = style.width && alike.length > FOLD_DETAILS_FROM ? alike.slice(0, FOLD_DETAILS_FROM - 1) : alike;
    const others = alike.slice(shown.length).flatMap(({ nodes }) => nodes.slice(0, 1));
    return [
      ...shown.flatMap(({ kind, reason, message }) => {
        const text = `${shortened(reason, LONGEST_REASON)}: ${shortened(message, LONGEST_MESSAGE)}`;
        return prose(text, style, { indent: '  ', mostLines: 3, colour: COLOURS[KINDS[kind].state] });
      }),
      ...(others.length > 0 ? prose(`Likewise ${someOf(others)}`, style, { indent: '  ' }) : []),
      ...prose(remedy, style, { indent: '    ' }),
    ];
  });
}

/** The recorded faults. A daemon that may not write Events still keeps its last few changes on its pod. */
function historyLines({ faults, cliques }: DomainSummary, style: TextStyle): Line[] {
  const recorded = new Set(faults.map(({ node }) => node));
  const unrecorded = cliques.flatMap(({ members }) =>
    members.filter((member) => hasTroubledPast(member) && !recorded.has(member.node)),
  );
  const changes = [
    ...faults.map((fault) => ({ ...fault, at: fault.lastSeen, node: someOf(suspectsOf(fault)) })),
    ...unrecorded.flatMap(({ node, history }) => history.map((change) => ({ ...change, node }))),
  ].sort((a, b) => compareText(a.at, b.at));
  const lastOfItsKind = new Set(new Map(changes.map((change) => [`${change.node} ${change.reason}`, change])).values());
  const shown = style.width ? changes.filter((one) => lastOfItsKind.has(one)).slice(-FOLD_DETAILS_FROM) : changes;
  const rows = shown.map(({ node, at, reason, message }): Row => {
    const cells = [node, `${at.slice(0, 19)}Z`, shortened(reason, LONGEST_REASON), shortened(message, LONGEST_MESSAGE)];
    return { name: node, cells, trouble: undefined };
  });
  const earlier = changes.length - shown.length;
  return [
    ...tableLines(['NODE', 'TIME', 'REASON', 'MESSAGE'], rows, '  ', style),
    ...(earlier > 0 ? [`  -o wide shows ${counted(earlier, 'earlier line')}`] : []),
  ];
}

/** While an image is being replaced, this says which domains still run the other. */
function imageLines(domains: readonly DomainSummary[]): string[] {
  const uses = domains.flatMap(({ namespace, name, images }) => images.map((image) => ({ image, namespace, name })));
  const byImage = [...groupBy(uses, ({ image }) => image)].sort(([, a], [, b]) => b.length - a.length);
  if (byImage.length < 2) return [];
  const rows = byImage.map(([image, users]) => [
    image,
    `${counted(users.length, 'domain')}: ${someOf(users.map(({ namespace, name }) => `${namespace}/${name}`))}`,
  ]);
  return ['', 'Images differ', ...table(rows, '  ')];
}

function faultsFirst(
  header: readonly string[],
  rows: readonly Row[],
  style: TextStyle,
  { noun, foldFrom, indent = '' }: { noun: string; foldFrom: number; indent?: string },
): Line[] {
  const faulty = rows.filter(({ trouble }) => trouble);
  faulty.sort((a, b) => compareStates(a.trouble ?? 'Ready', b.trouble ?? 'Ready'));
  const healthy = rows.filter(({ trouble }) => !trouble);
  if (!style.width || healthy.length < foldFrom) return tableLines(header, [...faulty, ...healthy], indent, style);
  return [...tableLines(header, faulty, indent, style), ...foldedRows(healthy, noun, indent, style)];
}

function foldedRows(rows: readonly Row[], noun: string, indent: string, style: TextStyle): Line[] {
  const text = `${counted(rows.length, noun)} with no known fault: ${someOf(rows.map(({ name }) => name))}`;
  return prose(text, style, { indent, mostLines: 2, colour: 'green' });
}

/** A last column of sentences goes below its row where it does not fit. */
function tableLines(header: readonly string[], rows: readonly Row[], indent: string, { width }: TextStyle): Line[] {
  if (rows.length === 0) return [];
  const cells = [header, ...rows.map((row) => row.cells)];
  const starts = width
    ? table(
        cells.map((row) => row.slice(0, -1)),
        indent,
      )
    : [];
  return table(cells, indent).flatMap((line, at) => {
    const last = cells[at]?.at(-1) ?? '';
    const fits = !width || line.length <= width || !last.includes(' ');
    const lines = fits ? [line] : [starts[at] ?? '', ...wrapped(last, width, `${indent}    `, 2)];
    const trouble = rows[at - 1]?.trouble;
    return lines.map((text): Line => ({ text, colour: trouble && (trouble === 'NotReady' ? 'red' : 'yellow') }));
  });
}

/** A node's clock can be ahead of ours. */
function age(time: string | null, now: number): string {
  if (time === null) return '-';
  const ms = now - Date.parse(time);
  return ms < 1000 ? '0s' : formatDuration(ms);
}

function titled(title: string, lines: readonly Line[]): Line[] {
  return lines.length > 0 ? [title, ...lines] : [];
}

function prose(
  text: string,
  { width }: TextStyle,
  { indent = '', mostLines = Infinity, colour }: { indent?: string; mostLines?: number; colour?: Colour } = {},
): Line[] {
  return (width ? wrapped(text, width, indent, mostLines) : [indent + text]).map((line) => ({ text: line, colour }));
}
