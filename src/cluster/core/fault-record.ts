// The record of faults that outlasts a daemon's pod. The same JSON is kept in two places: each Event on the
// ComputeDomain has one fault in an annotation, and the Node has a list of the last few.
import { compareText } from '../../text/grouping.ts';
import { KIB, parseJsonOrUndefined } from '../../text/limits.ts';
import { printable, shortened } from '../../text/printable.ts';

/** On a Node: a list of faults, oldest first. */
export const FAULTS_ANNOTATION = 'compute-domain-daemon/faults';
/** On an Event: one fault. */
export const FAULT_ANNOTATION = 'compute-domain-daemon/fault';
/** The `source.component` of every Event that a daemon writes. */
export const EVENT_SOURCE = 'compute-domain-daemon';
/** Selects the daemons' Events on ComputeDomains. Add `involvedObject.uid=...` for those of one domain. */
export const DOMAIN_EVENTS_SELECTOR = `involvedObject.kind=ComputeDomain,source=${EVENT_SOURCE}`;

/** A fault that lasts is written again this often, because the API server drops an Event after an hour. */
export const FAULT_RENEWAL_MS = 20 * 60_000;
export const MAX_FAULTS = 10;
const MAX_FAULT_AGE_MS = 30 * 24 * 3_600_000;
const MAX_PEERS = 18;
const MAX_MESSAGE_LENGTH = 500;
/** Of a namespace and a name with a slash between them. */
const MAX_NAME_LENGTH = 317;
/** The chart's admission policy refuses a longer one on a Node. */
const MAX_ANNOTATION_LENGTH = 16 * KIB;

/** Something that held or broke a job. Times are RFC 3339, by the API server's clock. */
export interface Fault {
  /** The reason of a node that is not Ready, `PeerUnconnected`, `ConnectionsUnknown`, `ReleasedUnproved`, and so on. */
  reason: string;
  /** The node whose daemon saw it. */
  node: string;
  /** The node that is most likely at fault. Null if the evidence does not say, as with one broken link. */
  culprit: string | null;
  /** The other ends of the links that it is about. */
  peers: string[];
  /** A sentence that names the nodes. */
  message: string;
  /** As `namespace/name`. Null for a static daemon. */
  domain: string | null;
  /** When it first began. */
  since: string;
  /** When it last began again, changed, or was found to go on. */
  lastSeen: string;
  /** Null while it lasts, and also if the daemon ended first. */
  ended: string | null;
  /** How often it began. */
  count: number;
}

/** The part of an Event that the record needs. */
export interface FaultEvent {
  metadata?: { annotations?: Record<string, string> };
}

/**
 * The faults in a domain's Events, oldest first. A fault has a Warning, and a Normal Event once it has ended. Other
 * Events are left out.
 */
export function faultsInEvents(events: readonly FaultEvent[]): Fault[] {
  return mergeFaults(events.flatMap(({ metadata }) => readFault(parseJson(metadata?.annotations?.[FAULT_ANNOTATION]))));
}

/** The faults in a Node's annotation, oldest first. Anybody who may patch Nodes can write it, so junk is left out. */
export function parseFaults(annotation: string | undefined): Fault[] {
  const list = parseJson(annotation);
  return Array.isArray(list) ? mergeFaults(list.slice(-MAX_FAULTS).flatMap(readFault)) : [];
}

/** Keeps the newest copy of each fault, oldest fault first. It also joins the faults of Events with those of Nodes. */
export function mergeFaults(faults: readonly Fault[]): Fault[] {
  const oldestFirst = faults.toSorted(
    (a, b) => lastChange(a) - lastChange(b) || Number(a.ended !== null) - Number(b.ended !== null),
  );
  const newest = new Map(oldestFirst.map((fault) => [identityOf(fault), fault]));
  const nextSeen = new Map<string, string>();
  const newestFirst = [...newest.values()].sort(
    (a, b) => compareText(b.lastSeen, a.lastSeen) || compareText(identityOf(b), identityOf(a)),
  );
  // A supervisor that takes over tells of a fault afresh, and will never end what the last one told.
  return newestFirst
    .map((fault) => {
      const kind = `${fault.node} ${fault.reason} ${fault.culprit} ${fault.domain}`;
      const ended = fault.ended ?? nextSeen.get(kind) ?? null;
      nextSeen.set(kind, fault.lastSeen);
      return { ...fault, ended };
    })
    .reverse();
}

/** Whether a daemon has lately found that the fault goes on. It may have gone since then, with its job. */
export function mayStillLast({ ended, lastSeen }: Fault, now: number): boolean {
  return ended === null && now - Date.parse(lastSeen) < 1.5 * FAULT_RENEWAL_MS;
}

/** `printable` escapes what JSON leaves raw, such as U+202E, and a parser still reads the same text. */
export function formatFault(fault: Fault): string {
  return printable(JSON.stringify(bounded(fault)));
}

/** A Node's annotation with these faults added or brought up to date, and the oldest dropped. */
export function withFaults(annotation: string | undefined, faults: readonly Fault[], now: number): string {
  const recent = mergeFaults([...parseFaults(annotation), ...faults]).filter(
    (fault) => Math.abs(now - lastChange(fault)) < MAX_FAULT_AGE_MS,
  );
  const kept = recent.slice(-MAX_FAULTS).map(formatFault);
  while (`[${kept.join()}]`.length > MAX_ANNOTATION_LENGTH) kept.shift();
  return `[${kept.join()}]`;
}

function identityOf({ since, node, reason }: Fault): string {
  return `${since} ${node} ${reason}`;
}

function lastChange({ lastSeen, ended }: Fault): number {
  return Date.parse(ended ?? lastSeen);
}

function bounded(fault: Fault): Fault {
  return { ...fault, peers: fault.peers.slice(0, MAX_PEERS), message: shortened(fault.message, MAX_MESSAGE_LENGTH) };
}

function parseJson(text: string | undefined): unknown {
  return parseJsonOrUndefined(text, { maxLength: MAX_ANNOTATION_LENGTH });
}

function readFault(value: unknown): [Fault] | [] {
  const fields = (value ?? {}) as Partial<Record<keyof Fault, unknown>>;
  const { reason, node, culprit, peers, message, domain, count } = fields;
  const since = readTime(fields.since);
  if (!isName(reason) || !isName(node) || !since) return [];
  return [
    bounded({
      reason,
      node,
      culprit: isName(culprit) ? culprit : null,
      peers: Array.isArray(peers) ? peers.filter(isName) : [],
      message: typeof message === 'string' ? message : '',
      domain: isName(domain) ? domain : null,
      since,
      lastSeen: readTime(fields.lastSeen) ?? since,
      ended: readTime(fields.ended),
      count: Number.isSafeInteger(count) && Number(count) > 0 ? Number(count) : 1,
    }),
  ];
}

function isName(value: unknown): value is string {
  return typeof value === 'string' && value !== '' && value.length <= MAX_NAME_LENGTH;
}

function readTime(value: unknown): string | null {
  const time = typeof value === 'string' && /^\d{4}-\d\d-\d\dT[\d:.Z+-]{9,24}$/.test(value) ? Date.parse(value) : NaN;
  return Number.isNaN(time) ? null : new Date(time).toISOString();
}
