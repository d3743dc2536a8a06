import { CONNECTED } from '../../imex/core/matrix.ts';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { printable } from '../../text/printable.ts';
import type { Action, Annotations, Answer, Request } from './actions.ts';
import type { EntryState, MembershipRules } from './entry-state.ts';
import {
  hasNews,
  INDEX_ANNOTATION,
  parsePodReport,
  REPORT_ANNOTATION,
  reportOf,
  vouchesFor,
  wronglyConnected,
  type PodReport,
} from './pod-report.ts';
import type { PodFacts } from './pod.ts';
import { OWN_POD_READS, SLOWEST_RETURN_MS, type Clock } from './timing.ts';

/** The writer's subject for the annotations. */
export const ANNOTATIONS = "the pod's annotations";
export const LABEL_REQUEST: Request = {
  kind: 'label-pod',
  subject: "the pod's label",
  goal: { name: 'labelled', slowestMs: SLOWEST_RETURN_MS },
};

const POD_IP_PATIENCE_MS = 5000;
/** A watch that has stalled is noticed and replaced within about this long. */
const WATCH_SILENCE_MS = 60_000;
const SLOWEST_ANNOTATION_MS = 60_000;
const ANNOTATION_PACE = { gapMs: 1000, forbiddenPauseMs: 30_000 };

export interface ReportInput {
  view: NodeView;
  /** Annotations to keep beside the index and the report. */
  further: Annotations;
  released: boolean;
  /** The node waits for its turn to join. All members would be sent a report that says no more than that. */
  joinsSoon: boolean;
  /** The gate is about to open, which would outdate the report. */
  opensSoon: boolean;
  /** More members are about to join, or to turn Ready. */
  forming: boolean;
  /** A report that nobody waits for is held until then. */
  quietAt: number;
}

/** The daemon's own pod: its clique label, which comes before any join, and the annotations that it keeps. */
export class OwnPod {
  /** As last seen. */
  facts: PodFacts | undefined;
  label: { kind: 'due'; failure?: string } | { kind: 'set'; at: number };
  /** The report that the pod has. */
  report: PodReport | undefined;
  readonly #rules: MembershipRules;
  #watched: boolean;
  #index: string | null | undefined;
  /** The pod may have these reports without our knowing. Each is named by the IMEX that it vouches for. */
  #unsure: { inFlight?: string | undefined; unanswered?: string | undefined } = {};
  /** When the pod was last read, or when reads became necessary. */
  #readAt = Infinity;

  constructor(rules: MembershipRules) {
    this.#rules = rules;
    // An adopted IMEX shows that the pod has been labelled.
    this.#watched = rules.adopted !== undefined;
    this.label = rules.adopted ? { kind: 'set', at: Infinity } : { kind: 'due' };
  }

  observe(pods: readonly PodFacts[] | undefined): void {
    if (!pods) return;
    const { pod, self } = this.#rules;
    const uid = this.facts?.uid ?? pod.uid;
    const own = pods.find((other) => other.name === pod.name && other.uid === (uid ?? other.uid));
    const watched = own?.clique === self.clique;
    // Either the label or the pod has been removed. Labelling again mends the first and shows the second.
    if (this.#watched && !watched && this.label.kind === 'set') this.label = { kind: 'due' };
    this.#watched = watched;
    if (own) this.#take(own);
  }

  observeNode(view: NodeView, state: EntryState, now: number): void {
    // The index stays noted while the entry is being written again.
    if (state.kind === 'listed') this.#index = String(state.index);
    if (state.kind === 'full') this.#index = null;
    this.#readAt = state.kind === 'listed' && this.#mayBeSuspected(view) ? Math.min(this.#readAt, now) : Infinity;
  }

  began(request: Request): void {
    if (request.kind === 'annotate-pod') this.#unsure.inFlight = request.vouchesFor;
  }

  ended({ kind }: Request, { outcome, pods: [pod] = [] }: Answer, now: number): Action[] {
    if (kind === 'read-own-pod') {
      if (this.#readAt < Infinity && outcome.kind === 'applied') this.#readAt = now;
      // Both watches take the same way to the server, so if one is behind, both may have stalled.
      const isBehind = pod && this.facts && pod.version > this.facts.version;
      return isBehind
        ? [
            { kind: 'relist', watch: 'pods' },
            { kind: 'relist', watch: 'list' },
          ]
        : [];
    }
    if (pod) this.#take(pod);
    if (kind === 'label-pod') {
      this.label = outcome.kind === 'applied' ? { kind: 'set', at: now } : { kind: 'due', failure: outcome.message };
    } else if (outcome.kind === 'applied') {
      this.#unsure = {};
    } else {
      const { inFlight, unanswered } = this.#unsure;
      this.#unsure = { unanswered: unanswered ?? (outcome.kind === 'failed' ? inFlight : undefined) };
    }
    return [];
  }

  /** Why the daemon may not take an entry yet. */
  barred(podsRead: boolean, clock: Clock): string | undefined {
    const { label } = this;
    if (label.kind === 'due') return label.failure ?? 'labelling the pod';
    // Only the pods show under which indices IMEX runs on members whose entries have been taken away.
    if (!podsRead) return "reading the domain's pods";
    // In a domain's status, the controller prunes an entry whose address no pod shows.
    const lacksIp = this.#rules.store === 'status' && !this.facts?.addresses.length;
    const waits = lacksIp && !clock.reached(label.at + POD_IP_PATIENCE_MS);
    return waits ? 'waiting for the kubelet to publish the pod IP' : undefined;
  }

  /** Whether the pod may say that an IMEX is connected which is no longer the one that runs. */
  hasStaleEvidence({ child }: NodeView): boolean {
    const vouched = [vouchesFor(this.report), this.#unsure.inFlight, this.#unsure.unanswered];
    return vouched.some((startedAt) => startedAt !== undefined && startedAt !== child?.startedAt);
  }

  /** Whether the pod says that a link is connected which IMEX calls broken, or can no longer be asked about. */
  hasFalseEvidence(view: NodeView): boolean {
    return wronglyConnected(this.report, view).some(({ connection }) => connection ?? view.connectionsUnknown);
  }

  requests(input: ReportInput, clock: Clock): Request[] {
    const readPeriodMs = this.#rules.deadMemberTimeoutMs / OWN_POD_READS;
    const read: Request = { kind: 'read-own-pod', subject: 'the own pod', deadlineMs: readPeriodMs };
    return [
      ...(this.label.kind === 'due' ? [LABEL_REQUEST] : []),
      ...this.#annotate(input),
      ...(clock.reached(this.#readAt + readPeriodMs) ? [read] : []),
    ];
  }

  /** Newcomers keep away from a noted index, so a daemon that has left removes the note, unless its pod goes too. */
  requestsAfterLeaving(): Request[] {
    const annotations = { [INDEX_ANNOTATION]: null };
    if (this.facts?.terminating || !this.#differs(annotations)) return [];
    return [{ kind: 'annotate-pod', subject: ANNOTATIONS, annotations, vouchesFor: undefined }];
  }

  /**
   * A member must learn of a suspicion in time even if its watch has stalled, and may then not know that its pod is
   * unready either. While a peer is connected, that peer refutes the suspicion, but IMEX is slow to notice a lost link.
   */
  #mayBeSuspected({ serving, peers }: NodeView): boolean {
    const { deadMemberTimeoutMs, slots } = this.#rules;
    if (deadMemberTimeoutMs === 0) return false;
    const isCutOff = (peers.length > 0 || slots === 1) && peers.every(({ connection }) => connection !== CONNECTED);
    return !serving || !this.facts?.ready || isCutOff || deadMemberTimeoutMs < WATCH_SILENCE_MS;
  }

  #annotate({ view, further, released, joinsSoon, opensSoon, forming, quietAt }: ReportInput): Request[] {
    const report = reportOf(view, { released, containerRestarts: this.facts?.restarts });
    const annotations = {
      ...(this.#index !== undefined && { [INDEX_ANNOTATION]: this.#index }),
      ...further,
      // The escapes of `printable` are also JSON's, so a peer's odd name reads back whole and reaches no terminal raw.
      [REPORT_ANNOTATION]: printable(JSON.stringify(report)),
    };
    const stale = this.hasStaleEvidence(view);
    if (!stale && this.#unsure.unanswered === undefined && !this.#differs(annotations)) return [];
    const request: Request = {
      kind: 'annotate-pod',
      subject: ANNOTATIONS,
      annotations,
      vouchesFor: vouchesFor(report),
      goal: { name: JSON.stringify(annotations), slowestMs: SLOWEST_ANNOTATION_MS },
    };
    // The entry stays NotReady until stale evidence is gone.
    if (stale) return [{ ...request, urgent: true }];
    if (view.imexReady && wronglyConnected(this.report, view).length > 0)
      return [{ ...request, ...ANNOTATION_PACE, urgent: true }];
    if (joinsSoon) return [];
    const heldUntil = opensSoon ? Infinity : hasNews(this.report, report, view, forming) ? -Infinity : quietAt;
    return [{ ...request, ...ANNOTATION_PACE, heldUntil }];
  }

  #take(pod: PodFacts): void {
    const text = pod.annotations[REPORT_ANNOTATION];
    if (text !== this.facts?.annotations[REPORT_ANNOTATION]) this.report = parsePodReport(text);
    this.facts = pod;
  }

  #differs(wanted: Annotations): boolean {
    const stored = this.facts?.annotations;
    return stored !== undefined && Object.entries(wanted).some(([key, value]) => (stored[key] ?? null) !== value);
  }
}
