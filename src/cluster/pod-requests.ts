import type { Membership, Plan } from './core/membership.ts';
import type { AnnotationsWrite } from './core/own-pod.ts';
import { suspicionPatch, type SuspicionWrite } from './core/suspicion-write.ts';
import type { WriteOutcome } from './core/list-write.ts';
import { CLIQUE_LABEL } from './core/entry.ts';
import type { Measure } from '../supervisor/core/measurement.ts';
import { readPod, type PodFacts } from './core/pod.ts';
import { SUSPICION_ANNOTATION } from './core/suspicion.ts';
import { asApiError, type ApiError, type KubeClient } from '../kube/client.ts';
import { selectionUrl } from '../kube/list.ts';
import { resourcePath, type Pod } from '../kube/objects.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import { Troubles, type Log } from '../text/log.ts';
import type { BackgroundWrite } from './background-writer.ts';
import { outcomeOf, daemonSelector } from './list-store.ts';
import type { Watches } from './watches.ts';

const ANNOTATION_PACE = {
  now: { gapMs: 0 },
  soon: { gapMs: 1000, refusedPauseMs: 30_000 },
  quiet: { gapMs: 2000, refusedPauseMs: 300_000 },
};
const LOOK_GAP_MS = 300;
const COUNTED_AS = { suspect: 'suspected', refute: 'refuted', declare: 'declared' } as const;

export interface PodIdentity {
  name: string;
  namespace: string;
  /** Older drivers do not pass it. */
  uid: string | undefined;
}

export interface PodRequestParts {
  client: KubeClient;
  cluster: ClusterSettings;
  slots: number;
  membership: Membership;
  watches: Watches;
  log: Log;
  measure: Measure;
  wake: () => void;
}

/** Makes the requests about pods that a plan calls for, and tells the membership how they have ended. */
export class PodRequests {
  readonly #parts: PodRequestParts;
  readonly #troubles: Troubles;

  constructor(parts: PodRequestParts) {
    this.#parts = parts;
    this.#troubles = new Troubles(parts.log, 'AnnotationFailed');
  }

  /** Begins those that the plan has timed itself, and returns the rest. */
  begin(plan: Plan): (BackgroundWrite | undefined)[] {
    const { membership, watches } = this.#parts;
    const own = membership.pod.facts;
    for (const write of plan.suspects.suspicions) void this.#writeSuspicion(write);
    if (plan.suspects.relistPods) watches.pods.relist();
    if (plan.ownPod.readOwnPod) void this.#readOwnPod();
    return [
      plan.ownPod.label ? this.#label(own) : undefined,
      own && plan.ownPod.annotate && this.#annotate(own, plan.ownPod.annotate, plan.quietAt),
      plan.lookForArrivals ? this.#lookForArrivals() : undefined,
    ];
  }

  #label(own: PodFacts | undefined): BackgroundWrite {
    const { client, cluster, membership, watches } = this.#parts;
    return labelWrite(client, own ?? cluster.pod, cluster.domain.clique, (result) => {
      if (typeof result === 'string') return membership.pod.labelFailed(result);
      membership.pod.labelled(readPod(result), performance.now());
      watches.followPods(result);
    });
  }

  #annotate(own: PodFacts, write: AnnotationsWrite, quietAt: number): BackgroundWrite {
    const { client, membership, watches } = this.#parts;
    return {
      subject: 'annotations',
      heldUntil: write.when === 'quiet' ? quietAt : -Infinity,
      ...ANNOTATION_PACE[write.when],
      send: async () => {
        membership.pod.annotating(write);
        const answer = await patchPod(client, own, { annotations: write.annotations });
        watches.pods.offer(answer);
        membership.pod.annotated(readPod(answer), performance.now());
        this.#troubles.set([]);
      },
      failed: (error) => {
        membership.pod.annotationFailed(outcomeOf(error));
        const loss =
          write.when === 'now'
            ? "the entry stays NotReady while they have an earlier IMEX's connections"
            : "`status` lacks this node's reason and connections";
        this.#troubles.set([`the pod's annotations cannot be written, so ${loss}: ${error.message}`]);
      },
    };
  }

  async #writeSuspicion(write: SuspicionWrite): Promise<void> {
    const { client, membership, watches, log, measure, wake } = this.#parts;
    const { kind, pod, suspicion } = write;
    let outcome: WriteOutcome = { kind: 'applied' };
    try {
      const path = resourcePath('v1', 'pods', pod.namespace, pod.name);
      const answer = await client.request<Pod>({ verb: 'patch', path, ...suspicionPatch(write) });
      watches.pods.offer(answer);
      const stored = answer.metadata?.annotations?.[SUSPICION_ANNOTATION];
      if (kind !== 'confirm' && stored !== JSON.stringify(suspicion)) {
        outcome = { kind: 'forbidden', message: 'a webhook has undone the change' };
      } else if (kind !== 'confirm' && kind !== 'reserve') {
        measure({ kind: 'dead-member', action: COUNTED_AS[kind], node: pod.node });
      }
    } catch (thrown) {
      const error = asApiError(thrown);
      outcome = outcomeOf(error);
      log.debug('WriteNotApplied', error.message, { write: kind, pod: pod.name });
    }
    membership.settleSuspicion(write, outcome, performance.now());
    wake();
  }

  /** The watch tells of an outage, so a failure is dropped. */
  async #readOwnPod(): Promise<void> {
    const { cluster, watches, wake } = this.#parts;
    const [own] = await this.#list({ fieldSelector: `metadata.name=${cluster.pod.name}` }, 1).catch(() => []);
    if (own) watches.pods.offer(own);
    wake();
  }

  #lookForArrivals(): BackgroundWrite {
    const { cluster, slots, membership } = this.#parts;
    const labelSelector = `${daemonSelector(cluster)},!${CLIQUE_LABEL}`;
    return {
      subject: 'arrivals',
      gapMs: LOOK_GAP_MS,
      send: async () => membership.arrivals.looked((await this.#list({ labelSelector }, slots)).map(readPod)),
      failed: () => membership.arrivals.looked([]),
    };
  }

  async #list(selectors: { labelSelector?: string; fieldSelector?: string }, limit: number): Promise<Pod[]> {
    const { client, cluster } = this.#parts;
    const selection = { path: resourcePath('v1', 'pods', cluster.pod.namespace), ...selectors };
    const path = selectionUrl(selection, { limit: String(limit) });
    return (await client.request<{ items?: Pod[] }>({ verb: 'list', path })).items ?? [];
  }
}

/** Gives the pod its clique label. `onEnd` gets the pod, or why that has failed. */
export function labelWrite(
  client: KubeClient,
  pod: PodIdentity,
  clique: string,
  onEnd: (result: Pod | string) => void,
): BackgroundWrite {
  return {
    subject: 'label',
    gapMs: 0,
    send: () => patchPod(client, pod, { labels: { [CLIQUE_LABEL]: clique } }).then(onEnd),
    failed(error: ApiError) {
      const gone = outcomeOf(error).kind === 'refused';
      const hint = gone ? '; it has been deleted, or POD_NAME, POD_NAMESPACE or POD_UID is wrong' : '';
      onEnd(`the pod ${pod.namespace}/${pod.name} cannot be labelled: ${error.message}${hint}`);
    },
  };
}

/** Changes this pod, and no later one of the same name. A null value removes its key. */
function patchPod(
  client: KubeClient,
  { name, namespace, uid }: PodIdentity,
  metadata: Partial<Record<'labels' | 'annotations', Record<string, string | null>>>,
): Promise<Pod> {
  const path = resourcePath('v1', 'pods', namespace, name);
  return client.request({ verb: 'patch', patchType: 'merge', path, body: { metadata: { uid, ...metadata } } });
}
