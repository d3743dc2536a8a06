// Finds what holds or breaks a job in the node's view, and keeps the list of Events that tell of it.
import { blameLinks, type BrokenLink } from '../../imex/core/blame.ts';
import { CONNECTED } from '../../imex/core/matrix.ts';
import type { Reason } from '../../supervisor/core/health.ts';
import type { NodeView, PeerView } from '../../supervisor/core/node-view.ts';
import { someOf } from '../../text/printable.ts';
import { FAULT_RENEWAL_MS, type Fault } from './fault-record.ts';
import { parsePodReport, REPORT_ANNOTATION, type PodReport } from './pod-report.ts';
import type { PodFacts } from './pod.ts';

/** Time for the other daemons' reports to arrive, so that the blame is right and one witness speaks for all. */
const REPORTS_PATIENCE_MS = 4000;
/** One query that fails is no fault. */
const QUERY_PATIENCE_MS = 8000;
const START_PATIENCE_MS = 60_000;
/** IMEX has been seen to take two minutes to try a new peer again. */
const FIRST_CONNECTION_PATIENCE_MS = 150_000;
const MAX_EVENTS = 64;

/** A sound node passes through these on its way to Ready. A hold that names a peer is a symptom of its own. */
const START_UP: Reason[] = ['Joining', 'WaitingForPeers', 'IMEXStarting', 'WaitingForMesh'];
/** The notices that say that a member has died. */
const DEATHS = ['MemberMarkedNotReady', 'MemberDeclaredDead'];

/** Something that has happened, and is worth an Event. */
export interface Notice {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** The member that it is about. */
  about?: string;
}

/** One Event: a notice and its repeats. It is replaced, never changed, so a writer can tell what it has written. */
export interface LoggedEvent extends Notice {
  /** Unique in this process, and the end of the Event's name. */
  id: number;
  count: number;
  firstAt: number;
  lastAt: number;
  /** Set if it tells of the beginning or the end of a fault. */
  fault: Fault | undefined;
}

/** The steady clock, for waits, and the API server's, for what is written. */
export interface Times {
  now: number;
  wall: number;
}

/** What a view shows to be wrong. */
interface Symptom extends Pick<Fault, 'reason' | 'culprit' | 'peers' | 'message'> {
  /** It is told once it has lasted this long. */
  patienceMs: number;
  /** It is a fault however short it is, so it is also told if it ends first, or if the daemon does. */
  isCertain?: boolean;
  /** Whether another daemon's report shows the same. */
  isSharedBy?: (report: PodReport) => boolean;
}

/** A symptom that has not been told yet. */
interface Untold {
  symptom: Symptom;
  /** Infinity while another daemon tells of it. */
  dueAt: number;
  wasShared: boolean;
}

/** A fault that has been told, and has not ended. */
interface Told {
  /** Of its Warning. */
  key: string;
  fault: Fault;
  /** Whether the last view showed it. An IMEX that keeps crashing is starting in between. */
  shown: boolean;
}

export class FaultLog {
  /** By reason and first message, in the order of their last change. */
  readonly #events = new Map<string, LoggedEvent>();
  /** Both are by reason. */
  readonly #untold = new Map<string, Untold>();
  readonly #told = new Map<string, Told>();
  #lastId = 0;
  #wasReady = false;

  get events(): LoggedEvent[] {
    return [...this.#events.values()];
  }

  /** Logs what has happened among the members. */
  add(notice: Notice, view: NodeView, { wall }: Times): void {
    const { reason, message, about } = notice;
    if (about === undefined || !DEATHS.includes(reason)) this.#log(keyOf(notice), notice, undefined, wall);
    else this.#begin({ reason, culprit: about, peers: [about], message, patienceMs: 0 }, view, wall);
  }

  /** Logs the faults that have begun, changed or ended. `pods` are the clique's. Returns when to call it again. */
  observe(view: NodeView, pods: readonly PodFacts[], { now, wall }: Times): number {
    // A job's end removes the pod within seconds. Shutting down is no fault, and mends none.
    const leaving = view.reason === 'ShuttingDown';
    const symptoms = leaving ? [] : symptomsOf(view, pods, this.#wasReady);
    const isShown = (reason: string): boolean => symptoms.some((symptom) => symptom.reason === reason);
    this.#wasReady = view.imexReady;

    for (const symptom of symptoms) {
      const told = this.#told.get(symptom.reason);
      if (told) this.#follow(told, symptom, wall);
      else this.#await(symptom, isToldByAnother(symptom, view, pods), now);
    }
    for (const [reason, { symptom, dueAt, wasShared }] of this.#untold) {
      if (isShown(reason) && now < dueAt) continue;
      this.#untold.delete(reason);
      if (isShown(reason) || (symptom.isCertain && !wasShared))
        this.#told.set(reason, this.#begin(symptom, view, wall));
    }
    for (const [reason, told] of leaving ? [] : this.#told) {
      told.shown = isShown(reason);
      const end = told.shown ? undefined : endOf(told.fault, view);
      if (end) {
        this.#told.delete(reason);
        this.#log(`end of ${told.key}`, end, { ...told.fault, ended: new Date(wall).toISOString() }, wall);
      } else if (wall - Date.parse(told.fault.lastSeen) >= FAULT_RENEWAL_MS) this.#update(told, {}, wall);
    }
    return Math.min(...[...this.#untold.values()].map(({ dueAt }) => dueAt));
  }

  #await(symptom: Symptom, isShared: boolean, now: number): void {
    const before = this.#untold.get(symptom.reason);
    const dueAt = isShared ? Infinity : Math.min(before?.dueAt ?? Infinity, now + symptom.patienceMs);
    this.#untold.set(symptom.reason, { symptom, dueAt, wasShared: isShared || (before?.wasShared ?? false) });
  }

  /** Links mend one by one, and a message may hold a time. So only a repeat or a turn for the worse is told. */
  #follow(told: Told, { culprit, peers, message }: Symptom, wall: number): void {
    const { fault } = told;
    const isRepeat = !told.shown && peers.length === 0;
    const isWorse = (culprit !== null && culprit !== fault.culprit) || peers.some((one) => !fault.peers.includes(one));
    if (isRepeat || isWorse)
      this.#update(told, { culprit, peers, message, count: fault.count + Number(isRepeat) }, wall);
  }

  #begin(symptom: Symptom, { node, domain }: NodeView, wall: number): Told {
    const { reason, culprit, peers, message } = symptom;
    const key = keyOf(symptom);
    const earlier = this.#events.get(key)?.fault;
    const lastSeen = new Date(wall).toISOString();
    const fault: Fault = {
      reason,
      node,
      culprit,
      peers,
      message,
      domain: domain?.name ? `${domain.namespace}/${domain.name}` : null,
      since: earlier?.since ?? lastSeen,
      lastSeen,
      ended: null,
      count: (earlier?.count ?? 0) + 1,
    };
    this.#log(key, { type: 'Warning', reason, message }, fault, wall);
    return { key, fault, shown: true };
  }

  #update(told: Told, change: Partial<Fault>, wall: number): void {
    const fault = (told.fault = { ...told.fault, ...change, lastSeen: new Date(wall).toISOString() });
    this.#log(told.key, { type: 'Warning', reason: fault.reason, message: fault.message }, fault, wall);
  }

  #log(key: string, notice: Notice, fault: Fault | undefined, wall: number): void {
    const before = this.#events.get(key);
    if (!before) this.#lastId = Math.max(this.#lastId + 1, Math.floor(wall));
    const { id = this.#lastId, firstAt = wall, count = 0 } = before ?? {};
    this.#events.delete(key);
    this.#events.set(key, { ...notice, id, count: fault?.count ?? count + 1, firstAt, lastAt: wall, fault });
    const [oldest = key] = this.#events.keys();
    if (this.#events.size > MAX_EVENTS) this.#events.delete(oldest);
  }
}

function keyOf({ reason, message }: Pick<Notice, 'reason' | 'message'>): string {
  return `${reason} ${message}`;
}

/**
 * A whole rack sees one bad tray. The tray tells of it, and so does the first witness by name, since the tray may be
 * cut off from the API server too. With no culprit the first two tell, so that both ends of a link keep the record.
 */
function isToldByAnother({ culprit, isSharedBy }: Symptom, view: NodeView, pods: readonly PodFacts[]): boolean {
  if (!isSharedBy || culprit === view.node) return false;
  const earlier = reportsOf(pods.filter(({ node }) => node < view.node && node !== culprit));
  // A daemon of another release may keep no record.
  const witnesses = earlier.filter(([, report]) => report.version === view.version && isSharedBy(report));
  return witnesses.length >= (culprit === null ? 2 : 1);
}

/** `wasReady` says that IMEX was ready in the last view, so that even a step of a start is a fault. */
function symptomsOf(view: NodeView, pods: readonly PodFacts[], wasReady: boolean): Symptom[] {
  const { node, reason, hold, unproved, connectionsUnknown } = view;
  const symptoms: Symptom[] = [];
  const add = (reason: string, message: string, more: Partial<Symptom> = {}): void => {
    symptoms.push({ reason, culprit: node, peers: [], message: `${node}: ${message}`, patienceMs: 0, ...more });
  };

  if (!view.imexReady) {
    // A clique that is full, or a member list that cannot be written, is not this node's doing.
    const culprit = reason.startsWith('IMEX') || reason === 'FilesUnwritable' ? node : null;
    if (wasReady || !START_UP.includes(reason)) add(reason, view.message, { culprit });
    else if (reason === 'IMEXStarting') add(reason, view.message, { patienceMs: START_PATIENCE_MS });
  }
  if (view.foreignImex) {
    add('ForeignIMEX', "another process listens on IMEX's command port, probably the host's own nvidia-imex");
  }
  if (hold && hold.peers.length > 0) {
    const { peers, culprit, message } = hold;
    const isSharedBy = (report: PodReport): boolean => peers.every((peer) => report.hold?.peers.includes(peer));
    add(reason, message, { culprit, peers, patienceMs: REPORTS_PATIENCE_MS, isSharedBy });
  }
  if (unproved) add('ReleasedUnproved', unproved, { culprit: null });
  if (connectionsUnknown && view.imexReady && view.peers.length > 0) {
    // The query dials every peer, so one tray that drops packets can hang it on all the others.
    const isSharedBy = (report: PodReport): boolean => report.connectionsUnknown !== undefined;
    add('ConnectionsUnknown', connectionsUnknown, { culprit: null, patienceMs: QUERY_PATIENCE_MS, isSharedBy });
  }
  return view.ready ? [...symptoms, ...brokenLinks(view, pods)] : symptoms;
}

/** One symptom for all of this node's broken links. A peer that is NotReady tells why itself. */
function brokenLinks(view: NodeView, pods: readonly PodFacts[]): Symptom[] {
  const leaves = (node: string): boolean => pods.some((pod) => pod.node === node && pod.terminating);
  const members = view.peers.filter(({ node, status }) => status === 'Ready' && !leaves(node));
  const lost = members.flatMap((peer) => {
    const status = [peer.connection, peer.inbound].find((word) => word && word !== CONNECTED);
    return status ? [{ peer, status }] : [];
  });
  if (lost.length === 0) return [];

  const isMember = (node: string): boolean => members.some((member) => member.node === node);
  const links: BrokenLink[] = lost.flatMap(({ peer, status }) => {
    const others = members.filter(({ index }) => peer.latest?.lostBy.includes(index));
    return [view, ...others].map(({ node }) => ({ from: node, to: peer.node, status }));
  });
  for (const [from, { unconnected }] of reportsOf(pods).filter(([node]) => isMember(node))) {
    for (const { node: to, status } of unconnected) if (isMember(to)) links.push({ from, to, status });
  }
  const findings = blameLinks(links).filter(({ nodes }) => nodes.includes(view.node));
  const peers = lost.map(({ peer }) => peer.node);
  const isNew = lost.every(({ status }) => status === 'NEVER_CONNECTED');
  return findings.slice(0, 1).map(({ culprit, remedy }) => ({
    reason: 'PeerUnconnected',
    culprit,
    peers,
    message: `${findings.map(({ message }) => message).join('; ')}. ${remedy}`,
    patienceMs: isNew ? FIRST_CONNECTION_PATIENCE_MS : REPORTS_PATIENCE_MS,
    isCertain: !isNew,
    isSharedBy: (report) =>
      report.reason === 'IMEXReady' && peers.every((peer) => report.unconnected.some(({ node }) => node === peer)),
  }));
}

/** The Event for the end of a fault that the view no longer shows. Undefined while it is not known to be over. */
function endOf({ reason, peers }: Fault, view: NodeView): Notice | undefined {
  const notice = (reason: string, message: string): Notice => ({
    type: 'Normal',
    reason,
    message: `${view.node}: ${message}`,
  });
  switch (reason) {
    case 'PeerUnconnected': {
      const left = view.peers.filter(({ node }) => peers.includes(node));
      if (left.length === 0) return notice('PeerLeft', `no longer has ${someOf(peers)} as a peer`);
      const names = someOf(left.map(({ node }) => node));
      return left.every(isConnected) ? notice('PeerConnected', `IMEX is connected to ${names}`) : undefined;
    }
    case 'ConnectionsUnknown':
      return view.imexReady ? notice('ConnectionsKnown', 'nvidia-imex-ctl -N answers again') : undefined;
    case 'ReleasedUnproved':
      return view.ready ? notice('ReleaseProved', 'IMEX has now shown a connection to every Ready peer') : undefined;
    case 'WaitingForMesh':
      return view.ready ? notice('IMEXReady', 'it is no longer held') : undefined;
    default:
      return view.imexReady ? notice('IMEXReady', `nvidia-imex answers READY, after ${reason}`) : undefined;
  }
}

function isConnected({ connection, inbound }: PeerView): boolean {
  return connection === CONNECTED && (inbound ?? CONNECTED) === CONNECTED;
}

function reportsOf(pods: readonly PodFacts[]): [node: string, report: PodReport][] {
  return pods.flatMap(({ node, annotations, terminating }): [string, PodReport][] => {
    const report = terminating ? undefined : parsePodReport(annotations[REPORT_ANNOTATION]);
    return report ? [[node, report]] : [];
  });
}
