// What a supervisor notes for the next one, so that it can take IMEX over before it has read the members.
import type { Layout } from '../../imex/core/layout.ts';
import { canonicalAddress } from '../../text/address.ts';
import { answerOf, NO_LAYOUT, sameStart, started, type Running } from './child.ts';
import { NO_CONNECTIONS } from './connections.ts';
import { REASONS } from './health.ts';
import { SIGNAL_REASONS, type Count, type SignalReason } from './measurement.ts';
import type { NodeView } from './node-view.ts';
import { noSignals } from './signals.ts';
import { INITIAL, type Supervision } from './supervision.ts';

interface ProcessId {
  pid: number;
  startTime: string;
}

/** It changes only when the facts do. It has no word about links, since an old one must not vouch for a link. */
export interface ChildRecord {
  layout: Omit<Layout, 'hosts'> & { hosts: [string, string][] | undefined };
  startedWith: NonNullable<Running['startedWith']>;
  stage: Running['stage'];
  answer: string | undefined;
  untold: [string, SignalReason][];
  version: string | undefined;
  foreign: boolean;
}

export type Remembered = Pick<
  NodeView,
  'reason' | 'since' | 'secondsToReady' | 'history' | 'lastSignal' | 'child' | 'supervisorRestarts'
>;

export interface SupervisorRecord {
  keeper: ProcessId | undefined;
  configPath: string;
  imex: { id: ProcessId; config: string; child: ChildRecord } | undefined;
  outputOffset: number;
  counts: readonly Count[];
  view: Remembered;
}

export function recordOf({ child, files, foreign }: Supervision, now: number): ChildRecord | undefined {
  const { layout } = files;
  if (!layout || !('pid' in child)) return undefined;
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

export function remembered(view: NodeView): Remembered {
  const { reason, since, secondsToReady, history, lastSignal, child, supervisorRestarts } = view;
  return { reason, since, secondsToReady, history, lastSignal, child, supervisorRestarts };
}

/** A record whose layout is not the one that IMEX started with would have it restarted, so it is not used. */
export function usableChild(record: ChildRecord | undefined): ChildRecord | undefined {
  return record && sameStart(record.startedWith, record.layout) ? record : undefined;
}

/** The state in which a supervisor starts beside a running IMEX. It assumes that a signal has just been sent. */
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

/** Nothing is published about an adopted IMEX before it has been asked once. */
export function isBeingAdopted({ child }: Supervision): boolean {
  return child.phase === 'running' && child.contact.kind === 'adopted';
}

type Test = (value: unknown) => boolean;

const text: Test = (value) => typeof value === 'string';
const flag: Test = (value) => typeof value === 'boolean';
const amount: Test = (value) => typeof value === 'number' && value >= 0;
const count: Test = (value) => amount(value) && Number.isSafeInteger(value);
const address: Test = (value) => typeof value === 'string' && canonicalAddress(value) === value;

function oneOf(values: readonly unknown[]): Test {
  return (value) => values.includes(value);
}

function optional(test: Test): Test {
  return (value) => value === undefined || test(value);
}

function nullable(test: Test): Test {
  return (value) => value === null || test(value);
}

function listOf(test: Test): Test {
  return (value) => Array.isArray(value) && value.every(test);
}

function fields(tests: Record<string, Test>): Test {
  return (value) =>
    typeof value === 'object' &&
    value !== null &&
    Object.entries(tests).every(([key, test]) => test(Reflect.get(value, key)));
}

const processId = fields({ pid: count, startTime: text });
const member = fields({ index: count, position: count, node: text, address, ready: optional(flag) });
const place = { identity: text, nodes: listOf(text) };

const childRecord = fields({
  layout: fields({
    ...place,
    self: member,
    peers: listOf(member),
    hosts: optional(listOf(fields({ 0: text, 1: address }))),
  }),
  startedWith: fields(place),
  stage: oneOf(['spawned', 'answering', 'ready']),
  answer: optional(text),
  untold: listOf(fields({ 0: text, 1: oneOf(SIGNAL_REASONS) })),
  version: optional(text),
  foreign: flag,
});

/** `Metrics` checks the counts itself. */
const supervisorRecord = fields({
  keeper: optional(processId),
  configPath: text,
  imex: optional(fields({ id: processId, config: text, child: childRecord })),
  outputOffset: count,
  view: fields({
    reason: oneOf(REASONS),
    since: text,
    secondsToReady: nullable(amount),
    history: listOf(fields({ at: text, reason: oneOf(REASONS), message: text })),
    lastSignal: nullable(fields({ at: text, reason: oneOf(SIGNAL_REASONS) })),
    child: nullable(fields({ pid: count, startedAt: text })),
    supervisorRestarts: count,
  }),
});

export function isRecord(value: unknown): value is SupervisorRecord {
  if (!supervisorRecord(value)) return false;
  const layout = (value as SupervisorRecord).imex?.child.layout;
  return !layout || agreesWithIdentity(layout);
}

/** /proc vouches for the identity alone, so this node's own member must be the one that the identity names. */
function agreesWithIdentity({ identity, self, nodes, hosts }: ChildRecord['layout']): boolean {
  if (!hosts) return identity === `nodes ${nodes.join(' ')}` && nodes[self.position] === self.address;
  return self.position === self.index && `${identity} `.startsWith(`index ${self.index} at ${self.address} `);
}
