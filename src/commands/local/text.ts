import type { NodeView } from '../../supervisor/core/node-view.ts';
import { formatDuration } from '../../text/duration.ts';
import { counted } from '../../text/printable.ts';
import { table } from '../../text/terminal.ts';
import type { ImexStatus, LocalStatus } from './look.ts';
import type { Matrix } from '../../imex/core/matrix.ts';

const INDENT = '  ';
const MARKS: ReadonlyMap<string, string> = new Map([
  ['CONNECTED', 'C'],
  ['NEVER_CONNECTED', 'N'],
  ['RECOVERING', 'R'],
  ['INVALID', 'I'],
  ['VERSION_MISMATCH', 'V'],
]);

/** What a prolog did with a job. */
export const OUTCOMES: ReadonlyMap<string, string> = new Map([
  ['pass', 'passed'],
  ['send-back', 'was sent back'],
  ['drain', 'drained this node'],
  ['gone', 'left before its mesh was whole'],
]);

export function supervisorLines({ view, viewError, names, slurm }: Omit<LocalStatus, 'imex'>, now: number): string[] {
  const age = (time: string): string => formatDuration(Math.max(0, now - Date.parse(time)));
  const last = slurm?.lastVerdict;
  const verdict = last ? `job ${last.job} ${OUTCOMES.get(last.outcome)} ${age(last.at)} ago: ${last.why}` : '';
  const jobRows = [
    ['Slurm job', slurm ? slurm.jobs.join(', ') || 'none' : ''],
    ['Last prolog', verdict],
  ].filter(([, text]) => text);
  if (!view) {
    // Between jobs that each get their own domain, this is as it should be.
    const heading = slurm?.jobs.length === 0 ? 'No job runs here, and no supervisor answers' : 'No supervisor answers';
    return [`${heading}: ${viewError}`, ...table(jobRows, INDENT)];
  }
  const peers = view.peers.map(({ index, node, address, status, connection }) => [
    String(index),
    names[address] ?? node,
    address,
    view.domain ? status : '-',
    connection ?? 'unknown',
  ]);
  const changes = view.history.map(({ at, reason, message }) => [`${age(at)} ago`, reason, message]);
  const connected = view.peers.filter(({ connection }) => connection === 'CONNECTED').length;
  return [
    `${view.node} has been ${view.ready ? 'Ready' : 'NotReady'} (${view.reason}) for ${age(view.since)}: ${view.message}`,
    ...table([...jobRows, ...factRows(view, age)], INDENT),
    ...section(
      `Peers: connected to ${connected} of ${peers.length}${view.connectionsUnknown ? `; ${view.connectionsUnknown}` : ''}`,
      peers.length > 0 ? [['INDEX', 'NODE', 'ADDRESS', 'ENTRY', 'CONNECTION'], ...peers] : [],
    ),
    ...section('Last changes', changes),
  ];
}

function section(heading: string, rows: string[][]): string[] {
  return rows.length > 0 ? ['', heading, ...table(rows, INDENT)] : [];
}

function factRows(view: NodeView, age: (time: string) => string): string[][] {
  const { domain, peersFile, child, lastSignal } = view;
  const facts: Record<string, (string | false | null | undefined)[]> = {
    Domain: [
      domain && (domain.name ? `${domain.namespace}/${domain.name}` : 'all, as a static daemon'),
      domain && (domain.clique ? `clique ${domain.clique}` : 'no clique'),
    ],
    'Peers file': [peersFile?.path, peersFile?.lag && `not in force: ${peersFile.lag}`],
    Pending: [view.pending !== peersFile?.lag && view.pending],
    Unproved: [view.unproved],
    Unpublished: [view.unpublished],
    Slot: [view.index !== null && `index ${view.index} at ${view.address}`],
    IMEX: [
      child ? `pid ${child.pid}, started ${age(child.startedAt)} ago` : 'not running',
      child?.version && `version ${child.version}`,
      counted(view.imexRestarts, 'restart'),
      view.foreignImex && 'another process holds its command port',
    ],
    SIGUSR1: [
      lastSignal && `last sent ${age(lastSignal.at)} ago (${lastSignal.reason})`,
      view.signalPending && 'one is due',
    ],
    Supervisor: [
      `version ${view.version}`,
      counted(view.supervisorRestarts, 'restart'),
      view.droppedLogLines > 0 && `${counted(view.droppedLogLines, 'log line')} dropped`,
      view.lastApiContact && `heard from the API server ${age(view.lastApiContact)} ago`,
    ],
  };
  return Object.entries(facts)
    .map(([name, parts]) => [name, parts.filter(Boolean).join(', ')])
    .filter(([, text]) => text);
}

export function imexLines(
  { configPath, state, stateError, matrix, matrixError }: ImexStatus,
  names: LocalStatus['names'] = {},
): string[] {
  if (configPath === null) return ['', `IMEX cannot be asked: ${stateError}`];
  return [
    '',
    `IMEX, with ${configPath}, ${state ? `answers ${state}` : `gives no state: ${stateError}`}`,
    ...(matrix ? matrixLines(matrix, names) : [`It gives no matrix: ${matrixError}`]),
  ];
}

function matrixLines({ status, rows, emptySlots }: Matrix, names: LocalStatus['names']): string[] {
  const words = [...new Set(rows.flatMap(({ connections }) => Object.values(connections)))];
  const unlisted = words.filter((word) => !MARKS.has(word));
  const mark = (word: string): string => MARKS.get(word) ?? 'abcdefghjk'[unlisted.indexOf(word)] ?? '*';
  // One space between columns, so that a full rack fits a line.
  const cells = (cell: (position: number) => string): string =>
    rows.map(({ position }) => cell(position).padEnd(String(position).length)).join(' ');
  const body = rows.map((row) => [
    String(row.position),
    names[row.address ?? row.host] ?? row.node ?? row.address ?? row.host,
    row.status,
    row.version ?? '-',
    cells((position) => {
      const word = row.connections[position];
      return position === row.position ? '-' : word ? mark(word) : '?';
    }),
  ]);
  const incomplete = rows.some(({ connections }) => Object.keys(connections).length < rows.length - 1);
  const legend = [...words.map((word) => `${mark(word)} ${word}`), ...(incomplete ? ['? no word from IMEX'] : [])];
  const notes = [
    legend.length > 0 && `From the row's node to the column's: ${legend.join(', ')}`,
    rows.some((row) => row.status === 'UNAVAILABLE') &&
      'An UNAVAILABLE node could not be asked from here, so its row says nothing about its connections.',
    `IMEX calls the domain ${status}.${emptySlots > 0 ? ` It has ${counted(emptySlots, 'empty slot')}, and is never UP with any.` : ''}`,
  ];
  return [
    ...table([['', 'NODE', 'STATE', 'VERSION', cells(String)], ...body], INDENT),
    ...notes.flatMap((note) => (note ? INDENT + note : [])),
  ];
}
