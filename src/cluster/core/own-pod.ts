import type { NodeView } from '../../supervisor/core/node-view.ts';
import type { PodFacts } from './pod.ts';
import { INDEX_ANNOTATION, parsePodReport, REPORT_ANNOTATION, type PodReport } from './pod-report.ts';
import { RETURN_DELAY } from '../../timing.ts';
import type { WriteOutcome } from './list-write.ts';
import { Repeats, type Clock } from './pacing.ts';
import { hasNews, reportOf, vouchesFor } from './report.ts';
import type { MembershipRules, Standing } from './standing.ts';

/** The pods tell a joiner its turn and the noted indices, but a join is safe without them. */
const PODS_PATIENCE_MS = 3000;
const POD_IP_PATIENCE_MS = 5000;
const SHORTEST_READ_PERIOD_MS = 5000;
/** Against a webhook or a controller that takes off what this daemon puts on its pod. */
const RELABELLING = { ...RETURN_DELAY, free: 2, forgetMs: 60_000 };
const REANNOTATING = { firstMs: 2000, longestMs: 60_000, free: 1, forgetMs: 120_000 };

/** Null for one that should not be there. */
export type Annotations = Record<string, string | null>;

export interface AnnotationsWrite {
  annotations: Annotations;
  /** `now`: the entry waits for it. `soon`: a job's gate does. `quiet`: it can wait until the list is quiet. */
  when: 'now' | 'soon' | 'quiet';
  /** The start of the IMEX whose connections it publishes. */
  vouchesFor?: string | undefined;
}

export interface PodPlan {
  /** The pod needs its clique label. To be answered by `labelled` or `labelFailed`. */
  label: boolean;
  /** If it is sent, `annotating` is to be told, and then `annotated` or `annotationFailed`. */
  annotate: AnnotationsWrite | undefined;
  /** Ask the server for the pod. */
  readOwnPod: boolean;
}

/** The daemon's own pod: its clique label, which comes before any join, and the annotations that it keeps. */
export class OwnPod {
  /** As last seen. */
  facts: PodFacts | undefined;
  label: { kind: 'due'; failure?: string } | { kind: 'set'; at: number };
  readonly #rules: MembershipRules;
  #watched: boolean;
  #index: string | null | undefined;
  #parsed: { text: string | undefined; report: PodReport | undefined } = { text: undefined, report: undefined };
  /** What writes vouch for that the pod may have without our knowing. */
  #unsure: { inFlight?: string | undefined; unanswered?: string | undefined } = {};
  #readAt = Infinity;
  readonly #labels = new Repeats(RELABELLING);
  /** The last annotations that were sent, and how often the server has taken the same. */
  #sent = { text: '', times: new Repeats(REANNOTATING) };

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
    this.facts = own ?? this.facts;
  }

  labelled(pod: PodFacts, now: number): void {
    this.facts = pod;
    this.label = { kind: 'set', at: now };
    this.#labels.note(now);
  }

  labelFailed(failure: string): void {
    this.label = { kind: 'due', failure };
  }

  /** Why the daemon may not take an entry yet. */
  barred(podsRead: boolean, clock: Clock): string | undefined {
    const { label } = this;
    if (label.kind === 'due') return label.failure ?? 'labelling the pod';
    if (!podsRead && !clock.reached(label.at + PODS_PATIENCE_MS)) return "reading the domain's pods";
    // In a domain's status, the controller prunes an entry whose address no pod shows.
    const lacksIp = this.#rules.store === 'status' && !this.facts?.addresses.length;
    const waits = lacksIp && !clock.reached(label.at + POD_IP_PATIENCE_MS);
    return waits ? 'waiting for the kubelet to publish the pod IP' : undefined;
  }

  /** Whether the pod may say that an IMEX is connected which is no longer the one that runs. */
  hasStaleEvidence({ child }: NodeView): boolean {
    const vouched = [vouchesFor(this.#report), this.#unsure.inFlight, this.#unsure.unanswered];
    return vouched.some((startedAt) => startedAt !== undefined && startedAt !== child?.startedAt);
  }

  /** `forming` means that more members are about to join. */
  plan(view: NodeView, standing: Standing, further: Annotations, forming: boolean, clock: Clock): PodPlan {
    // The index stays noted while the entry is being written again.
    if (standing.kind === 'listed') this.#index = String(standing.index);
    if (standing.kind === 'full') this.#index = null;
    const report = reportOf(view);
    const annotations = {
      ...(this.#index !== undefined && { [INDEX_ANNOTATION]: this.#index }),
      ...further,
      [REPORT_ANNOTATION]: JSON.stringify(report),
    };
    const stale = this.hasStaleEvidence(view);
    const due =
      (stale || this.#unsure.unanswered !== undefined || this.#differs(annotations)) &&
      (JSON.stringify(annotations) !== this.#sent.text || clock.reached(this.#sent.times.nextAt));
    const when = stale ? 'now' : due && hasNews(this.#report, view, forming) ? 'soon' : 'quiet';
    return {
      label: this.label.kind === 'due' && clock.reached(this.#labels.nextAt),
      annotate: due ? { annotations, when, vouchesFor: vouchesFor(report) } : undefined,
      readOwnPod: this.#isReadDue(standing.kind === 'listed' && !view.serving, clock),
    };
  }

  /** While the index is noted, newcomers keep away from it. So the note goes after the entry, unless the pod goes too. */
  lastPlan(left: boolean): PodPlan {
    const annotations = { [INDEX_ANNOTATION]: null };
    const due = left && !this.facts?.terminating && this.#differs(annotations);
    return { label: false, annotate: due ? { annotations, when: 'now' } : undefined, readOwnPod: false };
  }

  annotating({ annotations, vouchesFor }: AnnotationsWrite): void {
    const text = JSON.stringify(annotations);
    if (text !== this.#sent.text) this.#sent = { text, times: new Repeats(REANNOTATING) };
    this.#unsure.inFlight = vouchesFor;
  }

  /** With the pod that the server has answered. */
  annotated(pod: PodFacts, now: number): void {
    this.facts = pod;
    this.#unsure = {};
    this.#sent.times.note(now);
  }

  annotationFailed({ kind }: WriteOutcome): void {
    const { inFlight, unanswered } = this.#unsure;
    this.#unsure = { unanswered: unanswered ?? (kind === 'failed' ? inFlight : undefined) };
  }

  /** A member whose probes fail can be suspected, and must learn of that in time even if its watch has gone silent. */
  #isReadDue(unwell: boolean, clock: Clock): boolean {
    const { deadMemberTimeoutMs } = this.#rules;
    const due = unwell && clock.reached(this.#readAt);
    if (!unwell || deadMemberTimeoutMs === 0) this.#readAt = Infinity;
    else if (due || this.#readAt === Infinity) {
      this.#readAt = clock.now + Math.max(deadMemberTimeoutMs / 3, SHORTEST_READ_PERIOD_MS);
      clock.reached(this.#readAt);
    }
    return due;
  }

  get #report(): PodReport | undefined {
    const text = this.facts?.annotations[REPORT_ANNOTATION];
    if (text !== this.#parsed.text) this.#parsed = { text, report: parsePodReport(text) };
    return this.#parsed.report;
  }

  #differs(wanted: Annotations): boolean {
    const stored = this.facts?.annotations;
    return stored !== undefined && Object.entries(wanted).some(([key, value]) => (stored[key] ?? null) !== value);
  }
}
