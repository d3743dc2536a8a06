// What a supervisor notes of its IMEX, so that the next one can take it over with no help from anybody.
import type { Layout } from '../../imex/core/layout.ts';
import type { SignalReason } from './measurement.ts';
import { answerOf, NO_LAYOUT, started, type Running } from './child.ts';
import { NO_CONNECTIONS } from './connections.ts';
import { noSignals } from './signals.ts';
import { INITIAL, type Supervision } from './supervision.ts';

/** It holds no time and only what JSON can, and it changes only when the facts do. */
export interface ChildRecord {
  layout: Omit<Layout, 'hosts'> & { hosts: [string, string][] | undefined };
  startedWith: NonNullable<Running['startedWith']>;
  stage: Running['stage'];
  answer: string | undefined;
  untold: [string, SignalReason][];
  version: string | undefined;
  foreign: boolean;
}

export function recordOf({ child, files, foreign }: Supervision, now: number): ChildRecord | undefined {
  const { layout } = files;
  if (!layout || !('pid' in child)) return undefined;
  // One that has had SIGTERM is not to be kept.
  const running = child.phase === 'running' ? child : started(child.pid, NO_LAYOUT, now);
  const { startedWith = NO_LAYOUT, stage, signals, connections } = running;
  return {
    layout: { ...layout, hosts: layout.hosts && [...layout.hosts] },
    startedWith: { identity: startedWith.identity, nodes: startedWith.nodes },
    stage,
    answer: answerOf(running)?.state,
    untold: [...signals.untold],
    version: connections.version,
    foreign,
  };
}

/**
 * The state in which a supervisor starts beside a running IMEX. It takes a signal to have just been sent, and with no
 * record it takes IMEX to know no address.
 */
export function adopted(record: ChildRecord | undefined, pid: number, now: number): Supervision {
  const layout = record && { ...record.layout, hosts: record.layout.hosts && new Map(record.layout.hosts) };
  const answer = record?.answer === undefined ? undefined : { state: record.answer, readySince: undefined };
  const child: Running = {
    ...started(pid, record?.startedWith, now),
    stage: record?.stage ?? 'spawned',
    contact: { kind: 'adopted', answer },
    query: { kind: 'due', at: now },
    signals: { ...noSignals({ afterQuery: 0 }), untold: new Map(record?.untold) },
    connections: { ...NO_CONNECTIONS, version: record?.version },
  };
  return {
    ...INITIAL,
    layout,
    files: { ...INITIAL.files, layout, dueAt: now },
    child,
    foreign: record?.foreign ?? false,
  };
}

/** Nothing is told of an adopted IMEX before it has been asked once. */
export function isBeingAdopted({ child }: Supervision): boolean {
  return child.phase === 'running' && child.contact.kind === 'adopted';
}
