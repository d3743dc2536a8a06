import type { Member, Placement } from '../../imex/core/layout.ts';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import type { Observation } from '../../supervisor/source.ts';
import type { OptionalWrite } from '../optional-write.ts';
import type { Action, Answer, MembershipEvent, Request } from './actions.ts';
import { Arrivals } from './arrivals.ts';
import { DeadMembers } from './dead-members.ts';
import { placementOf, type ClusterState, type Facts, type MembershipRules } from './entry-state.ts';
import { entriesOf } from './entry.ts';
import { Gate, type GateMember } from './gate.ts';
import { KnownPeers } from './known-peers.ts';
import { afterMoves } from './list-write.ts';
import { LIST, OwnEntry, versionOf } from './own-entry.ts';
import { ANNOTATIONS, OwnPod } from './own-pod.ts';
import { parsePodReport, REPORT_ANNOTATION, type PodReport } from './pod-report.ts';
import type { PodFacts } from './pod.ts';
import type { Probe } from './port-evidence.ts';
import { queueRestMs, restMs } from './queue.ts';
import { Replacement } from './replacement.ts';
import { notedIndex, readPeers } from './slots.ts';
import { Clock, FALSE_REPORT_MS, SHORTEST_DEAD_MEMBER_TIMEOUT_MS, UNPUBLISHED_MS } from './timing.ts';
import { Writer } from './writer.ts';

/** Writes that can wait do so until the list has not changed for this long, so that they never compete with a join. */
const QUIET_MS = 3000;
const SLOWEST_OPTIONAL_MS = 30_000;
const OPTIONAL_FORBIDDEN_PAUSE_MS = 600_000;
/** A node that the gate holds for longer than a sound start takes reads the ComputeDomain's annotation. */
const GATE_SWITCH_AFTER_MS = 2000;
const GATE_SWITCH: Request = {
  kind: 'read-gate-switch',
  subject: 'the ComputeDomain',
  gapMs: 5000,
  forbiddenPauseMs: 60_000,
};

/** In the first wait, nothing is wrong yet, so one reading is enough. */
const FIRST_GATE_SWITCH: Request = { ...GATE_SWITCH, gapMs: 30_000 };

/** Troubles that last, each in a sentence. */
export interface MembershipTroubles {
  api: (string | undefined)[];
  entries: readonly string[];
  owner: string | undefined;
  annotations: string | undefined;
  gateSwitch?: string | undefined;
}

/** What `cluster-seen` has found, for the rest of the turn. */
interface Turn {
  facts: Facts;
  clock: Clock;
  /** The other members that the list has. */
  peers: Member[];
  skipped: string[];
}

/** One daemon's part in a member list, with no I/O: `step` takes an event and returns what to do. */
export class Membership {
  /** What the supervisor is told, as of the last `cluster-seen`. */
  observation: Observation = { placement: { kind: 'pending', reason: 'Joining', message: 'reading the member list' } };
  /** The remaining fields are as of the last `node-seen`. */
  troubles: MembershipTroubles = { api: [], entries: [], owner: undefined, annotations: undefined };
  /** How long changes in each watch may gather before the next turn. */
  restMs = { list: 0, pods: 0 };
  wakeAt = Infinity;
  /** `left`: the entry is gone. `done`: the last writes are over too. */
  phase: 'member' | 'leaving' | 'left' | 'done' = 'member';
  readonly #rules: MembershipRules;
  readonly #writer: Writer;
  readonly #pod: OwnPod;
  readonly #entry: OwnEntry;
  readonly #arrivals: Arrivals;
  readonly #dead: DeadMembers;
  readonly #known: KnownPeers;
  readonly #gate: Gate;
  readonly #replacement = new Replacement();
  #turn: Turn | undefined;
  #imexRuns: boolean;
  #contactLostAt = Infinity;
  #unpublished: string | undefined;
  #lastChange = { of: '', at: -Infinity };

  /** `chance` gives numbers in [0, 1), for jitter. */
  constructor(given: MembershipRules, chance: () => number) {
    const { deadMemberTimeoutMs: timeoutMs, gated, adopted } = given;
    const rules = { ...given, deadMemberTimeoutMs: timeoutMs && Math.max(timeoutMs, SHORTEST_DEAD_MEMBER_TIMEOUT_MS) };
    this.#rules = rules;
    this.#writer = new Writer(chance);
    this.#pod = new OwnPod(rules);
    this.#entry = new OwnEntry(rules);
    this.#arrivals = new Arrivals(rules);
    this.#dead = new DeadMembers(rules);
    this.#known = new KnownPeers(rules);
    this.#gate = new Gate(gated, adopted);
    this.#imexRuns = adopted !== undefined;
  }

  /** Undefined until the pod has been labelled or listed. */
  get ownPod(): PodFacts | undefined {
    return this.#pod.facts;
  }

  step(event: MembershipEvent, now: number): Action[] {
    switch (event.kind) {
      case 'cluster-seen':
        return this.#clusterSeen(event.cluster, new Clock(now));
      case 'node-seen':
        return this.#nodeSeen(event.view, event.optional);
      case 'request-ended':
        return this.#requestEnded(event.request, event, now);
      case 'probe-ended':
        this.#dead.probeEnded(event.probe, event.result, now);
        this.#gate.probeEnded(event.probe, event.result.peerPort, now);
        return [];
      case 'leave':
        this.phase = 'leaving';
        this.#entry.leaving = true;
        this.#writer.finish(now);
        return [];
    }
  }

  #clusterSeen(cluster: ClusterState, clock: Clock): Action[] {
    const { self, slots, adopted } = this.#rules;
    const { list, pods } = cluster;
    const entry = this.#entry;
    this.#pod.observe(pods);
    const facts = {
      ...cluster,
      cliquePods: pods?.filter(({ clique }) => clique === self.clique),
      ownPod: this.#pod.facts,
      barred: this.#pod.barred(pods !== undefined, clock),
    };
    this.#known.observe(facts, entry.held, clock.now);
    const running = this.#imexRuns ? entry.held : undefined;
    facts.barred ??= this.#known.barred(facts, running, clock);
    const moves = this.#known.moves(facts, running, clock);
    const actions = entry.observe(facts, moves, clock);
    this.#dead.observe(facts, entry.held, clock.now);
    actions.push(...this.#dead.takeLateNotices());
    this.#replacement.observe(facts);
    this.#arrivals.observe(facts);

    this.#contactLostAt = cluster.inContact ? Infinity : Math.min(this.#contactLostAt, clock.now);

    const { peers, skipped } = readPeers(afterMoves(entriesOf(list), moves), self, slots);
    this.#turn = { facts, clock, peers, skipped };
    let placement: Placement | undefined = adopted?.layout && { kind: 'placed', layout: adopted.layout };
    if (!placement || list.kind !== 'unknown') {
      const expected = this.#known.update(peers, facts.cliquePods, entry.held, clock);
      placement = placementOf(entry.state, expected, facts, this.#rules, this.#listTrouble);
    }
    this.observation = { placement, arriving: this.#arrivals.count, ...this.#forView };
    return actions;
  }

  #nodeSeen(view: NodeView, optional: readonly OptionalWrite[]): Action[] {
    if (!this.#turn) throw new Error('a turn begins with cluster-seen');
    const { facts, clock, skipped } = this.#turn;
    const change = `${versionOf(facts.list)} ${view.ready}`;
    if (change !== this.#lastChange.of) this.#lastChange = { of: change, at: clock.now };
    const quietAt = this.#lastChange.at + QUIET_MS;
    const isMember = this.phase === 'member';
    const probes = isMember ? this.#observeNode(view, this.#turn) : [];
    if (!isMember && this.#entry.isGone(facts) && !this.#writer.isInFlight(LIST)) this.phase = 'left';

    const wanted = isMember ? this.#asMember(facts, view, quietAt, clock) : this.#asLeaver(facts, clock);
    const requests = this.#writer.begin(
      [...wanted, ...optional.map((write) => optionalRequest(write, quietAt))],
      clock,
    );
    for (const request of requests) this.#pod.began(request);

    if (this.phase === 'left' && this.#writer.idle) this.phase = 'done';
    this.troubles = this.#findTroubles(wanted, skipped, view);
    this.restMs = this.#findRest(facts);
    this.#unpublished = this.#findUnpublished(clock);
    const isOutdated = Object.entries(this.#forView).some(
      ([key, value]) => JSON.stringify(value) !== JSON.stringify(this.observation[key as keyof Observation]),
    );
    this.wakeAt = isOutdated ? clock.now : clock.wakeAt;
    return [
      ...requests.map((request): Action => ({ kind: 'request', request })),
      ...probes.map((probe): Action => ({ kind: 'probe', probe })),
    ];
  }

  /** Returns the probes to begin. */
  #observeNode(view: NodeView, { facts, peers, clock }: Turn): Probe[] {
    const { state } = this.#entry;
    this.#imexRuns = view.child !== null;
    this.#pod.observeNode(view, state, clock.now);
    const input = {
      view,
      members: gateMembers(facts, peers, this.#rules.self.node),
      expectsMore: this.#arrivals.expectsMore,
      inContact: facts.inContact,
      entryIsReady: state.kind === 'listed' && state.own.ready,
      report: this.#pod.report,
    };
    return [...this.#gate.step(input, clock), ...this.#dead.beginProbes(clock)];
  }

  #asMember(facts: Facts, view: NodeView, quietAt: number, clock: Clock): Request[] {
    const { released, hold, opening, waitingSince, awaitsArrivals } = this.#gate;
    const { count, othersJoin } = this.#arrivals;
    const dead = this.#dead.wanted(facts.ownPod, (pod) => this.#replacement.replaces(pod, this.#entry.state), clock);
    // An IMEX that was adopted with no record has its place only once it is listed, and must be listed as it is.
    const imexReady = view.imexReady || (view.reason === 'Joining' && view.child?.state === 'READY');
    const sound = imexReady && !this.#reportMisleads(view, facts, clock);
    const wanted = { ...dead, ready: sound && released, opening: sound ? opening : undefined, othersJoin };
    const report = {
      view,
      further: this.#replacement.annotations(facts.ownPod),
      released,
      joinsSoon: facts.inContact && (!facts.pods || this.#entry.ahead > 0),
      opensSoon: opening !== undefined || (hold?.peers.length === 0 && view.imexReady),
      forming: count > 0 || othersJoin || entriesOf(facts.list).some(({ ready }) => !ready),
      quietAt,
    };
    return [
      ...this.#entry.requests(facts, wanted, clock),
      ...dead.requests,
      ...this.#pod.requests(report, clock),
      ...this.#arrivals.requests({ signal: view.signalPending, gate: awaitsArrivals }, clock),
      ...(hold && clock.reached(waitingSince + GATE_SWITCH_AFTER_MS)
        ? [hold.peers.length > 0 ? GATE_SWITCH : FIRST_GATE_SWITCH]
        : []),
    ];
  }

  /** Whether a Ready entry would make the domain look connected, on the word of a report that we cannot get rid of. */
  #reportMisleads(view: NodeView, { inContact }: Facts, clock: Clock): boolean {
    if (this.#pod.hasStaleEvidence(view)) return true;
    // In an outage the entry cannot be written either, and afterwards the report can.
    const isRefused = inContact && this.#writer.trouble(ANNOTATIONS) !== undefined;
    return (
      isRefused &&
      this.#pod.hasFalseEvidence(view) &&
      clock.reached(this.#writer.behindSince(ANNOTATIONS) + FALSE_REPORT_MS)
    );
  }

  #asLeaver(facts: Facts, clock: Clock): Request[] {
    const removal = this.#entry.requests(facts, { ready: false }, clock);
    return this.phase === 'left' ? this.#pod.requestsAfterLeaving() : removal;
  }

  #requestEnded(request: Request, answer: Answer, now: number): Action[] {
    const ending = this.#writer.end(request, answer.outcome, now);
    switch (request.kind) {
      case 'write-list': {
        const { write } = request;
        if (write.kind === 'release') this.#gate.writeEnded(write.opening, answer.outcome);
        if (write.kind === 'mark-dead' && answer.outcome.kind === 'applied') this.#dead.markApplied(write.dead);
        return this.#entry.writeEnded(request, ending, now);
      }
      case 'write-suspicion':
        return this.#dead.writeEnded(request.write, ending, now);
      case 'label-pod':
      case 'annotate-pod':
      case 'read-own-pod':
        return this.#pod.ended(request, answer, now);
      case 'list-unlabelled-pods':
        this.#arrivals.listed(answer.pods ?? [], now);
        return [];
      case 'read-gate-switch':
        if (answer.gateIsOff) this.#gate.switchOff();
        return [];
      case 'optional':
        return [];
    }
  }

  /** A forbidden owner reference is no trouble yet: the next write shows whether the reference was the cause. */
  get #listTrouble(): string | undefined {
    const isNew = this.#entry.ownership === 'doubted' && this.troubles.api[0] === undefined;
    return isNew ? undefined : this.#writer.trouble(LIST);
  }

  get #forView(): Pick<Observation, 'hold' | 'unproved' | 'unpublished'> {
    return { hold: this.#gate.hold, unproved: this.#gate.unproved, unpublished: this.#unpublished };
  }

  /** An idle daemon writes nothing, so only the kubelet can withdraw what this node is unable to renew. */
  #findUnpublished(clock: Clock): string | undefined {
    if (this.#entry.held === undefined) return undefined;
    if (clock.reached(this.#contactLostAt + UNPUBLISHED_MS)) return 'this node has no contact with the API server';
    const subjects = this.#pod.report ? [LIST, ANNOTATIONS] : [LIST];
    const behind = subjects.find((subject) => clock.reached(this.#writer.behindSince(subject) + UNPUBLISHED_MS));
    return behind && `the API server does not accept this node's writes to ${behind}`;
  }

  #findTroubles(wanted: readonly Request[], skipped: string[], view: NodeView): MembershipTroubles {
    const { label } = this.#pod;
    const unwritable = (what: string, why: string | undefined): string | undefined =>
      why && `${what} cannot be written: ${why}`;
    const suspicions = wanted.filter(({ kind }) => kind === 'write-suspicion').map(({ subject }) => subject);
    const unowned = 'the cluster does not let this pod own the clique, which may be deleted before the pod is';
    const unread = this.#writer.trouble(GATE_SWITCH.subject);
    const refusal = this.#writer.trouble(ANNOTATIONS);
    const loss = this.#pod.hasStaleEvidence(view)
      ? "the entry stays NotReady while they have an earlier IMEX's connections"
      : "`status` lacks this node's reason and connections";
    return {
      api: [
        unwritable(this.#rules.title, this.#listTrouble),
        label.kind === 'due' ? label.failure : undefined,
        ...suspicions.map((subject) => unwritable(subject, this.#writer.trouble(subject))),
      ],
      entries: skipped,
      owner: this.#entry.ownership === 'refused' ? unowned : undefined,
      annotations: refusal && `the pod's annotations cannot be written, so ${loss}: ${refusal}`,
      gateSwitch: unread && `the ComputeDomain cannot be read, so its annotation cannot switch the gate off: ${unread}`,
    };
  }

  /**
   * Handle watch events at once while we wait for our own write, for our turn to write, or for the last joins before
   * SIGUSR1. Otherwise batch them.
   */
  #findRest({ pods = [], barred, latencyMs }: Facts): Membership['restMs'] {
    const { leaving, awaited, state, ahead, releaseTurn } = this.#entry;
    if (leaving || barred) return { list: 0, pods: 0 };
    const usual = restMs(pods.length - 1);
    if (awaited) return { list: 0, pods: usual };
    const place = state.kind === 'listed' ? releaseTurn?.ahead : ahead;
    if (place !== undefined) {
      const inQueue = queueRestMs(place, latencyMs);
      return { list: inQueue, pods: Math.max(inQueue, usual) };
    }
    const arriving = this.#arrivals.count;
    return { list: arriving > 0 ? restMs(arriving - 1) : usual, pods: usual };
  }
}

/** The listed peers, and the daemons that have a slot by their pods' word although their entries are away. */
function gateMembers({ list, cliquePods }: Facts, peers: readonly Member[], self: string): GateMember[] | undefined {
  if (!cliquePods || 'why' in list) return undefined;
  const reportOf = (pod: PodFacts | undefined): PodReport | undefined =>
    parsePodReport(pod?.annotations[REPORT_ANNOTATION]);
  const listed = new Set([self, ...entriesOf(list).map(({ node }) => node)]);
  const away = cliquePods
    .filter((pod) => !listed.has(pod.node) && !pod.terminating && notedIndex(pod) !== undefined && pod.ready)
    .map((pod) => ({ node: pod.node, address: pod.addresses[0] ?? '', ready: reportOf(pod)?.released !== false }));
  return [...peers, ...away].map(({ node, address, ready = false }) => ({
    node,
    address,
    ready,
    reportsLost: (other) => {
      const pod = cliquePods.find(({ addresses }) => addresses[0] === address);
      return reportOf(pod)?.unconnected.some((peer) => peer.node === other);
    },
  }));
}

/** All writes about one subject have the same goal, so a subject that keeps writing is slowed down. */
function optionalRequest(write: OptionalWrite, quietAt: number): Request {
  return {
    kind: 'optional',
    write,
    subject: write.subject,
    goal: { name: write.subject, slowestMs: SLOWEST_OPTIONAL_MS },
    heldUntil: write.soon ? -Infinity : quietAt,
    forbiddenPauseMs: OPTIONAL_FORBIDDEN_PAUSE_MS,
  };
}
