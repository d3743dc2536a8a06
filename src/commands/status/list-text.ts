import { groupBy } from '../../text/grouping.ts';
import { counted, shortened, someOf } from '../../text/printable.ts';
import { table, wrapped, type Colour, type Line } from '../../text/terminal.ts';
import { age, faultColour, STATE_COLOURS, type TextStyle } from './domain-text.ts';
import { compareStates, isHealthy, type FaultGroup } from '../../domain/core/faults.ts';
import type { DomainSummary } from '../../domain/core/summary.ts';

const LONGEST_VERDICT = 400;
/** A terminal has room for fewer healthy rows than this. */
const FOLD_FROM = 16;

interface Row {
  name: string;
  cells: string[];
  /** Undefined for a healthy one. */
  colour: Colour | undefined;
}

export function domainListLines(domains: readonly DomainSummary[], withNamespace: boolean, style: TextStyle): Line[] {
  const { width, wide, now } = style;
  const ordered = width ? domains.toSorted((a, b) => compareStates(a.verdict.state, b.verdict.state)) : domains;
  const rows = ordered.map((domain): Row => {
    const { namespace, name, verdict, idle, cliques, createdAt, images } = domain;
    const versions = (key: 'version' | 'imexVersion'): string =>
      [...new Set(cliques.flatMap(({ members }) => members.flatMap((member) => member[key] ?? [])))].join(',') || '-';
    const cells = [
      ...(withNamespace ? [namespace] : []),
      name,
      idle ? 'Idle' : verdict.state,
      String(cliques.filter(({ id }) => id !== '').length),
      age(createdAt, now),
      ...(wide ? [images.join(',') || '-', versions('version'), versions('imexVersion')] : []),
      shortened(verdict.message, LONGEST_VERDICT),
    ];
    const colour = verdict.state === 'Ready' ? 'yellow' : STATE_COLOURS[verdict.state];
    return {
      name: withNamespace ? `${namespace}/${name}` : name,
      cells,
      colour: isHealthy(domain) ? undefined : colour,
    };
  });
  const header = [...(withNamespace ? ['NAMESPACE'] : []), 'NAME', 'STATE', 'CLIQUES', 'AGE'];
  header.push(...(wide ? ['IMAGES', 'VERSIONS', 'IMEX'] : []), 'VERDICT');
  return [...foldedTable(header, rows, 'domain', style), ...(wide ? imageLines(domains) : [])];
}

export function groupLines(groups: readonly FaultGroup[], by: 'node' | 'clique', style: TextStyle): Line[] {
  const few = (names: readonly string[]): string => someOf(names, style.width ? 3 : Infinity) || '-';
  const rows = groups.map(({ name, state, nodes, cliques, domains, faults }): Row => {
    const blamed = faults.map(
      ({ node, domain, reason }) => `${by === 'node' ? (domain ?? 'static daemon') : node} (${reason})`,
    );
    const size = by === 'node' ? cliques.join(',') || '-' : String(nodes.length);
    const cells = [name || '-', state, size, style.wide ? domains.join(',') || '-' : String(domains.length)];
    return { name: name || '-', cells: [...cells, few([...new Set(blamed)])], colour: faultColour(faults[0]) };
  });
  const header = [by.toUpperCase(), 'STATE', by === 'node' ? 'CLIQUE' : 'NODES', 'DOMAINS', 'FAULTS'];
  return foldedTable(header, rows, by, style);
}

function foldedTable(header: readonly string[], rows: readonly Row[], noun: string, { width }: TextStyle): Line[] {
  const faulty = rows.filter(({ colour }) => colour);
  const healthy = rows.filter(({ colour }) => !colour);
  const folds = width !== undefined && healthy.length >= FOLD_FROM;
  const shown = width ? [...faulty, ...(folds ? [] : healthy)] : rows;
  const cells = shown.length > 0 ? [header, ...shown.map((row) => row.cells)] : [];
  const starts = table(cells.map((row) => row.slice(0, -1)));
  const rest = `${counted(healthy.length, noun)} with no known fault: ${someOf(healthy.map(({ name }) => name))}`;
  return [
    ...table(cells).flatMap((line, at) => {
      // A last column that does not fit goes below its row.
      const fits = !width || line.length <= width;
      const lines = fits ? [line] : [starts[at] ?? '', ...wrapped(cells[at]?.at(-1) ?? '', width, '    ', 3)];
      return lines.map((text) => ({ text, colour: shown[at - 1]?.colour }));
    }),
    ...(folds ? wrapped(rest, width, '', 2).map((text) => ({ text, colour: 'green' as const })) : []),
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
