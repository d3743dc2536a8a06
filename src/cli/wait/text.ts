import { formatDuration } from '../../text/duration.ts';
import { shortened, counted, someOf } from '../../text/printable.ts';
import { table } from '../../text/terminal.ts';
import { noteLines } from '../status/text.ts';
import type { CountSource, Finding, Gate } from './gate.ts';

/** The JSON of `wait`, which docs/status-and-wait.md promises to keep. */
export interface WaitResult extends Omit<Gate, 'open'> {
  kind: 'ComputeDomain' | 'DaemonSet';
  namespace: string;
  name: string;
  ready: boolean;
  waitedSeconds: number;
  notes: string[];
}

const SOURCES: Record<CountSource, string> = {
  '--nodes': 'from --nodes',
  'spec.numNodes': 'from spec.numNodes',
  'usable nodes': 'the number of usable nodes',
  minimum: 'the minimum',
};

export function progressLine(result: WaitResult): string {
  const overall = result.missing.filter(({ node }) => node === null).map(({ message }) => message);
  const nodes = result.missing.flatMap(({ node, reason }) => (node === null ? [] : `${node} (${reason})`));
  const parts = [...count(result), ...overall.slice(0, 2), ...(nodes.length > 0 ? [`lacking ${someOf(nodes)}`] : [])];
  return `Waiting for ${subject(result)}: ${parts.join('; ')}`;
}

export function resultLines(result: WaitResult): string[] {
  const waited = formatDuration(result.waitedSeconds * 1000);
  const headline = result.ready
    ? `${subject(result)} is ready`
    : `Timed out after ${waited} waiting for ${subject(result)}`;
  return [
    [headline, ...count(result)].join(': '),
    ...findingLines(result.missing),
    ...excludedLines(result),
    ...noteLines(result.notes),
  ];
}

function excludedLines({ excluded, ready }: WaitResult): string[] {
  if (excluded.length === 0) return [];
  if (!ready) return ['Not counted:', ...findingLines(excluded)];
  return [`Not counted: ${someOf(excluded.map(({ node, reason }) => `${node} (${reason})`))}`];
}

function subject({ kind, namespace, name }: WaitResult): string {
  return `${kind} ${namespace}/${name}`;
}

function count({ readyNodes, expected }: WaitResult): string[] {
  if (!expected) return [];
  return [`${counted(readyNodes, 'node')} Ready, ${expected.count} expected (${SOURCES[expected.source]})`];
}

function findingLines(findings: readonly Finding[]): string[] {
  const overall = findings.filter(({ node }) => node === null).map(({ message }) => `  ${shortened(message, 600)}`);
  const rows = findings.flatMap(({ node, reason, message }) =>
    node === null ? [] : [[node, shortened(reason, 40), shortened(message, 300)]],
  );
  return [...overall, ...table(rows, '  ')];
}
