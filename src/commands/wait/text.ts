import { formatDuration } from '../../text/duration.ts';
import { shortened, counted, someOf } from '../../text/printable.ts';
import { printLines, table } from '../../text/terminal.ts';
import { noteLines } from '../../domain/lists.ts';
import type { ExpectedCount, Missing, Readiness } from '../../domain/core/readiness.ts';

/** The JSON of `wait`, which scripts rely on. */
export interface WaitResult extends Readiness {
  kind: 'ComputeDomain' | 'DaemonSet';
  namespace: string;
  name: string;
  /** The job that was judged, such as `JobSet training`. */
  job: string | null;
  waitedSeconds: number;
}

const SOURCES: Record<ExpectedCount['source'], string> = {
  '--nodes': 'from --nodes',
  'spec.numNodes': 'from spec.numNodes',
  job: "from the job's owner",
  'usable nodes': 'the number of usable nodes',
  minimum: 'the minimum',
};

const PACE_MS = 1000;
const REMINDER_MS = 30_000;

/** Whole lines on stderr, which suit a CI log as well as a terminal: on a change, and now and then without one. */
export class Progress {
  readonly #began = performance.now();
  #line = '';
  #printed: { line: string; at: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  get elapsedMs(): number {
    return performance.now() - this.#began;
  }

  show(line: string): void {
    this.#line = line;
    this.stop();
    const pause = line === this.#printed?.line ? REMINDER_MS : PACE_MS;
    const dueInMs = this.#printed ? this.#printed.at + pause - this.elapsedMs : 0;
    if (dueInMs > 0) this.#timer = setTimeout(() => this.#print(), dueInMs);
    else this.#print();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #print(): void {
    const at = this.elapsedMs;
    this.#printed = { line: this.#line, at };
    printLines(process.stderr, [`[${at < 1000 ? '0s' : formatDuration(at)}] ${this.#line}`]);
    this.show(this.#line);
  }
}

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
    ...missingLines(result.missing),
    ...remedyLines(result.missing),
    ...excludedLines(result),
    ...noteLines(result.notes),
  ];
}

function excludedLines({ excluded, ready }: WaitResult): string[] {
  if (excluded.length === 0) return [];
  if (!ready) return ['Not counted:', ...missingLines(excluded)];
  return [`Not counted: ${someOf(excluded.map(({ node, reason }) => `${node} (${reason})`))}`];
}

function subject({ kind, namespace, name, job }: WaitResult): string {
  if (name.includes('/')) return `the ${kind} of ${name}`;
  return `${job ? `${job} in ` : ''}${kind} ${namespace}/${name}`;
}

function count({ readyNodes, expected, cliques, connectivity }: WaitResult): string[] {
  if (!expected) return [];
  const spread = cliques ? `, in ${counted(cliques, 'clique')}` : '';
  const nodes = `${counted(readyNodes, 'node')} Ready, ${expected.count} expected (${SOURCES[expected.source]})${spread}`;
  return [connectivity ? `${nodes}; connectivity is ${connectivity}` : nodes];
}

function missingLines(missing: readonly Missing[]): string[] {
  const overall = missing.filter(({ node }) => node === null).map(({ message }) => `  ${shortened(message, 600)}`);
  const rows = missing.flatMap(({ node, reason, message }) =>
    node === null ? [] : [[node, shortened(reason, 40), shortened(message, 1200)]],
  );
  return [...overall, ...table(rows, '  ')];
}

function remedyLines(missing: readonly Missing[]): string[] {
  return [...new Set(missing.flatMap(({ remedy }) => remedy ?? []))].map((remedy) => `Remedy: ${remedy}`);
}
