import type { NodeView } from '../model/node-view.ts';
import type { PodFacts } from '../model/pod.ts';
import { INDEX_ANNOTATION, REPLACED_ANNOTATION, REPORT_ANNOTATION, type PodReport } from '../model/pod-report.ts';
import type { Clock } from './pacing.ts';
import type { MembershipRules, Standing } from './standing.ts';

/** The pods tell a joiner its turn and the noted indices, but a join is safe without them. */
const PODS_PATIENCE_MS = 3000;
const POD_IP_PATIENCE_MS = 5000;

/** Null for one that should not be there. */
export type Annotations = Record<string, string | null>;

export type Label = { kind: 'due'; failure?: string } | { kind: 'set'; at: number };

/** The daemon's own pod: its clique label, which comes before any join, and the annotations that it keeps. */
export class OwnPod {
  /** As last seen. */
  facts: PodFacts | undefined;
  label: Label = { kind: 'due' };
  readonly #rules: MembershipRules;
  #watched = false;
  #wanted: Annotations = {};

  constructor(rules: MembershipRules) {
    this.#rules = rules;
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

  /** The annotations to write, if the pod has others. The index stays noted while the entry is being written again. */
  annotations(view: NodeView, standing: Standing, replaced: string | undefined): Annotations | undefined {
    if (standing.kind === 'listed') this.#wanted[INDEX_ANNOTATION] = String(standing.index);
    if (standing.kind === 'full') this.#wanted[INDEX_ANNOTATION] = null;
    if (replaced) this.#wanted[REPLACED_ANNOTATION] = replaced;
    return this.#ifChanged({ ...this.#wanted, [REPORT_ANNOTATION]: JSON.stringify(podReport(view)) });
  }

  /** Once the entry is gone. While the index is noted, newcomers keep away from it, unless the pod is going too. */
  lastAnnotations(): Annotations | undefined {
    return this.facts?.terminating ? undefined : this.#ifChanged({ [INDEX_ANNOTATION]: null });
  }

  #ifChanged(wanted: Annotations): Annotations | undefined {
    const stored = this.facts?.annotations;
    return stored && Object.entries(wanted).some(([key, value]) => (stored[key] ?? null) !== value)
      ? wanted
      : undefined;
  }
}

function podReport({ reason, message, since, child, peers }: NodeView): PodReport {
  const unconnected = peers.flatMap(({ node, connection }) =>
    connection === null || connection === 'CONNECTED' ? [] : [{ node, status: connection }],
  );
  return { reason, message, since, imexVersion: child?.version ?? undefined, unconnected };
}
