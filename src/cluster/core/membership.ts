import type { NodeView } from '../../supervisor/core/node-view.ts';
import type { Observation } from '../../supervisor/source.ts';
import type { OptionalWrite } from '../optional-write.ts';
import { AbsentPeers } from './absent-peers.ts';
import type { Action, Answer, MembershipEvent, Request } from './actions.ts';
import { Arrivals } from './arrivals.ts';
import { DeadMembers } from './dead-members.ts';
import { placementOf, type ClusterState, type Facts, type MembershipRules } from './entry-state.ts';
import { entriesOf } from './entry.ts';
import { LIST, OwnEntry, versionOf } from './own-entry.ts';
import { ANNOTATIONS, OwnPod } from './own-pod.ts';
import type { PodFacts } from './pod.ts';
import { restMs } from './queue.ts';
import { Replacement } from './replacement.ts';
import { readPeers } from './slots.ts';
import { Clock } from './timing.ts';
import { Writer } from './writer.ts';

/** Writes that can wait do so until the list has not changed for this long, so that they never compete with a join. */
const QUIET_MS = 3000;
const SLOWEST_OPTIONAL_MS = 30_000;
const OPTIONAL_FORBIDDEN_PAUSE_MS = 600_000;

/** Troubles that last, each in a sentence. */
export interface MembershipTroubles {
  api: (string | undefined)[];
  entries: readonly string[];
  owner: string | undefined;
  annotations: string | undefined;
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
  readonly #absent: AbsentPeers;
  readonly #replacement = new Replacement();
  #turn: { facts: Facts; clock: Clock; skipped: string[] } | undefined;
  #lastChange = { of: '', at: -Infinity };

  /** `chance` gives numbers in [0, 1), for jitter. */
  constructor(rules: MembershipRules, chance: () => number) {
    this.#rules = rules;
    this.#writer = new Writer(chance);
    this.#pod = new OwnPod(rules);
    this.#entry = new OwnEntry(rules);
    this.#arrivals = new Arrivals(rules);
    this.#dead = new DeadMembers(rules);
    this.#absent = new AbsentPeers(rules.adopted?.peers ?? []);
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
        return [];
      case 'leave':
        this.phase = 'leaving';
        this.#entry.leaving = true;
        this.#writer.finish(now);
        return [];
    }
  }

  #clusterSeen(cluster: ClusterState, clock: Clock): Action[] {
    const { self, slots, names, adopted } = this.#rules;
    const { list, pods } = cluster;
    const entry = this.#entry;
    this.#pod.observe(pods);
    const facts = {
      ...cluster,
      cliquePods: pods?.filter(({ clique }) => clique === self.clique),
      ownPod: this.#pod.facts,
      barred: this.#pod.barred(pods !== undefined, clock),
    };
    const actions = entry.observe(facts, clock);
    this.#dead.observe(facts, entry.held, clock.now);
    this.#replacement.observe(facts);
    this.#arrivals.observe(facts);

    const { peers, skipped } = readPeers(entriesOf(list), self, slots);
    this.#turn = { facts, clock, skipped };
    const arriving = this.#arrivals.count;
    if (adopted && list.kind === 'unknown') {
      this.observation = { placement: { kind: 'placed', layout: adopted }, arriving };
      return actions;
    }
    const own = { index: entry.held, lost: entry.held !== undefined && entry.state.kind !== 'listed' };
    const expected = names ? this.#absent.include(peers, facts.cliquePods, own, clock) : peers;
    this.observation = {
      placement: placementOf(entry.state, expected, list, this.#rules, this.#listTrouble),
      arriving,
    };
    return actions;
  }

  #nodeSeen(view: NodeView, optional: readonly OptionalWrite[]): Action[] {
    if (!this.#turn) throw new Error('a turn begins with cluster-seen');
    const { facts, clock, skipped } = this.#turn;
    const change = `${versionOf(facts.list)} ${view.ready}`;
    if (change !== this.#lastChange.of) this.#lastChange = { of: change, at: clock.now };
    const quietAt = this.#lastChange.at + QUIET_MS;
    const isMember = this.phase === 'member';
    if (isMember) this.#pod.observeNode(view, this.#entry.state, clock.now);
    else if (this.#entry.isGone(facts) && !this.#writer.isInFlight(LIST)) this.phase = 'left';

    const wanted = isMember ? this.#asMember(facts, view, quietAt, clock) : this.#asLeaver(facts, clock);
    const requests = this.#writer.begin(
      [...wanted, ...optional.map((write) => optionalRequest(write, quietAt))],
      clock,
    );
    for (const request of requests) this.#pod.began(request);
    const probes = isMember ? this.#dead.beginProbes(clock) : [];

    if (this.phase === 'left' && this.#writer.idle) this.phase = 'done';
    this.troubles = this.#findTroubles(wanted, skipped);
    this.restMs = this.#findRest(facts);
    this.wakeAt = clock.wakeAt;
    return [
      ...requests.map((request): Action => ({ kind: 'request', request })),
      ...probes.map((probe): Action => ({ kind: 'probe', probe })),
    ];
  }

  #asMember(facts: Facts, view: NodeView, quietAt: number, clock: Clock): Request[] {
    const { ownPod } = facts;
    const dead = this.#dead.wanted(ownPod, (pod) => this.#replacement.replaces(pod, this.#entry.state), clock);
    // With an earlier IMEX's connections on the pod, a Ready entry would make the domain look connected.
    const ready = view.ready && !this.#pod.hasStaleEvidence(view);
    const further = this.#replacement.annotations(ownPod);
    return [
      ...this.#entry.requests(facts, ready, dead, clock),
      ...dead.requests,
      ...this.#pod.requests({ view, further, forming: this.#arrivals.forming, quietAt }, clock),
      ...this.#arrivals.requests(view.signalPending),
    ];
  }

  #asLeaver(facts: Facts, clock: Clock): Request[] {
    const removal = this.#entry.requests(facts, false, {}, clock);
    return this.phase === 'left' ? this.#pod.requestsAfterLeaving() : removal;
  }

  #requestEnded(request: Request, answer: Answer, now: number): Action[] {
    const ending = this.#writer.end(request, answer.outcome, now);
    switch (request.kind) {
      case 'write-list':
        return this.#entry.writeEnded(request, ending, now);
      case 'write-suspicion':
        return this.#dead.writeEnded(request.write, ending, now);
      case 'label-pod':
      case 'annotate-pod':
      case 'read-own-pod':
        this.#pod.ended(request, answer, now);
        return [];
      case 'list-unlabelled-pods':
        this.#arrivals.listed(answer.pods ?? []);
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

  #findTroubles(wanted: readonly Request[], skipped: string[]): MembershipTroubles {
    const { label } = this.#pod;
    const unwritable = (what: string, why: string | undefined): string | undefined =>
      why && `${what} cannot be written: ${why}`;
    const suspicions = wanted.filter(({ kind }) => kind === 'write-suspicion').map(({ subject }) => subject);
    const unowned = 'the cluster does not let this pod own the clique, which may be deleted before the pod is';
    const refusal = this.#writer.trouble(ANNOTATIONS);
    const loss = wanted.some(({ subject, urgent }) => subject === ANNOTATIONS && urgent)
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
    };
  }

  /**
   * Handle watch events at once while we wait for our own write, for our turn to join, or for the last joins before
   * SIGUSR1. Otherwise batch them.
   */
  #findRest({ pods = [], barred }: Facts): Membership['restMs'] {
    const { leaving, awaited, state, ahead } = this.#entry;
    if (leaving || barred) return { list: 0, pods: 0 };
    const usual = restMs(pods.length - 1);
    if (awaited) return { list: 0, pods: usual };
    // A status also changes with every other clique's members.
    const arriving = this.#rules.store === 'clique' ? this.#arrivals.count : 0;
    const joinsToWaitFor = state.kind === 'listed' ? arriving || pods.length : ahead;
    return { list: restMs(joinsToWaitFor - 1), pods: usual };
  }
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
