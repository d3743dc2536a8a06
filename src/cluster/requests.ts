import { asApiError, type ApiError, type KubeClient } from '../kube/client.ts';
import { selectionUrl, type Selection } from '../kube/list.ts';
import { resourcePath, type Pod } from '../kube/objects.ts';
import type { ClusterSettings } from '../settings/cluster.ts';
import { parseBoolean } from '../settings/reader.ts';
import type { Measure } from '../supervisor/core/measurement.ts';
import type { Log } from '../text/log.ts';
import type { Annotations, Answer, Request } from './core/actions.ts';
import { CLIQUE_LABEL, NVIDIA_API, type ComputeDomain } from './core/entry.ts';
import type { ListWrite } from './core/list-write.ts';
import { readPod, type PodFacts } from './core/pod.ts';
import { SUSPICION_ANNOTATION, suspicionPatch, type SuspicionWrite } from './core/suspicion.ts';
import type { Outcome } from './core/writer.ts';
import { daemonSelector, type ListObject, type ListStore } from './list-store.ts';
import { isRefusal } from './optional-write.ts';
import type { Watches } from './watches.ts';

const GATE_ANNOTATION = 'compute-domain-daemon/mesh-gate';
const APPLIED: Answer = { outcome: { kind: 'applied' } };
const COUNTED_AS = { suspect: 'suspected', refute: 'refuted', declare: 'declared' } as const;

export interface PodIdentity {
  name: string;
  namespace: string;
  /** Older drivers do not pass it. */
  uid: string | undefined;
}

export interface RequestParts {
  client: KubeClient;
  cluster: ClusterSettings;
  slots: number;
  store: ListStore;
  watches: Watches;
  log: Log;
  measure: Measure;
}

/** Sends the membership's requests to the API server, and gives the objects in the answers to the watches. */
export class Requests {
  readonly #parts: RequestParts;

  constructor(parts: RequestParts) {
    this.#parts = parts;
  }

  /** It never rejects. */
  async send(request: Request, ownPod: PodFacts | undefined): Promise<Answer> {
    const { cluster, log } = this.#parts;
    try {
      return await this.#send(request, ownPod ?? cluster.pod);
    } catch (thrown) {
      const error = asApiError(thrown);
      if (request.kind === 'optional') request.write.failed(error);
      else log.debug('WriteNotApplied', error.message, { subject: request.subject });
      return { outcome: outcomeOf(error, request.kind === 'write-list' || request.kind === 'write-suspicion') };
    }
  }

  async #send(request: Request, own: PodIdentity): Promise<Answer> {
    const { client, cluster, slots, watches } = this.#parts;
    switch (request.kind) {
      case 'write-list':
        return this.#writeList(request.write, own);
      case 'write-suspicion':
        return this.#writeSuspicion(request.write, request.deadlineMs);
      case 'label-pod': {
        const { outcome, pod } = await labelPod(client, own, cluster.domain.clique);
        if (pod) watches.followPods(pod);
        return { outcome, pods: pod && [readPod(pod)] };
      }
      case 'annotate-pod': {
        const pod = await patchPod(client, own, { annotations: request.annotations });
        watches.pods.offer(pod);
        return { ...APPLIED, pods: [readPod(pod)] };
      }
      case 'read-own-pod': {
        const pods = await this.#listPods({ fieldSelector: `metadata.name=${own.name}` }, 1, request.deadlineMs);
        for (const pod of pods) watches.pods.offer(pod);
        return { ...APPLIED, pods: pods.map(readPod) };
      }
      case 'list-unlabelled-pods': {
        const pods = await this.#listPods({ labelSelector: `${daemonSelector(cluster)},!${CLIQUE_LABEL}` }, slots);
        return { ...APPLIED, pods: pods.map(readPod) };
      }
      case 'read-gate-switch': {
        const path = resourcePath(NVIDIA_API, 'computedomains', cluster.domain.namespace, cluster.domain.name);
        const { uid, annotations } =
          (await client.request<ComputeDomain>({ verb: 'get', path, metadataOnly: true })).metadata ?? {};
        const gateIsOff = uid === cluster.domain.uid && parseBoolean(annotations?.[GATE_ANNOTATION] ?? '') === false;
        return { ...APPLIED, gateIsOff };
      }
      case 'optional':
        await request.write.send();
        return APPLIED;
    }
  }

  async #writeList(write: ListWrite, { name, uid = '' }: PodIdentity): Promise<Answer> {
    const { client, store, watches, log, measure } = this.#parts;
    watches.list.offer(await client.request<ListObject>(store.request(write, { name, uid })));
    if ('dead' in write && write.dead) {
      const action = write.kind === 'mark-dead' ? 'marked' : 'removed';
      measure({ kind: 'dead-member', action, node: write.dead.node });
    }
    if ('entry' in write) {
      const { index, address } = write.entry;
      const did = write.kind === 'take-over' ? "took over this node's entry in" : 'joined';
      log.info('Joined', `${did} ${store.title}`, { index, address });
    }
    if (write.kind === 'set-status') log.debug('EntryWritten', `the entry says ${write.ready ? 'Ready' : 'NotReady'}`);
    if (write.kind === 'release') log.debug('EntryWritten', 'the entry says Ready');
    return APPLIED;
  }

  async #writeSuspicion(write: SuspicionWrite, deadlineMs: number | undefined): Promise<Answer> {
    const { client, watches, measure } = this.#parts;
    const { kind, pod, suspicion } = write;
    const path = resourcePath('v1', 'pods', pod.namespace, pod.name);
    const answer = await client.request<Pod>({ verb: 'patch', path, ...suspicionPatch(write), deadlineMs });
    watches.pods.offer(answer);
    if (kind === 'confirm') return APPLIED;
    if (answer.metadata?.annotations?.[SUSPICION_ANNOTATION] !== JSON.stringify(suspicion)) {
      return { outcome: { kind: 'forbidden', message: 'a webhook has undone the change' } };
    }
    if (kind !== 'reserve') measure({ kind: 'dead-member', action: COUNTED_AS[kind], node: pod.node });
    return APPLIED;
  }

  async #listPods(selectors: Omit<Selection, 'path'>, limit: number, deadlineMs?: number): Promise<Pod[]> {
    const { client, cluster } = this.#parts;
    const selection = { path: resourcePath('v1', 'pods', cluster.pod.namespace), ...selectors };
    const path = selectionUrl(selection, { limit: String(limit) });
    return (await client.request<{ items?: Pod[] }>({ verb: 'list', path, deadlineMs })).items ?? [];
  }
}

/** Gives the pod its clique label. It never rejects. */
export async function labelPod(
  client: KubeClient,
  pod: PodIdentity,
  clique: string,
): Promise<{ outcome: Outcome; pod?: Pod }> {
  try {
    return { ...APPLIED, pod: await patchPod(client, pod, { labels: { [CLIQUE_LABEL]: clique } }) };
  } catch (thrown) {
    const error = asApiError(thrown);
    const gone = [404, 409, 422].includes(error.code);
    const hint = gone ? '; it has been deleted, or POD_NAME, POD_NAMESPACE or POD_UID is wrong' : '';
    const message = `the pod ${pod.namespace}/${pod.name} cannot be labelled: ${error.message}${hint}`;
    return { outcome: { ...outcomeOf(error, false), message } };
  }
}

/** A JSON Patch whose test fails comes back as 422, or as 404 if the object has gone. */
function outcomeOf(error: ApiError, hasTests: boolean): Exclude<Outcome, { kind: 'applied' }> {
  const { code, message, retryAfterMs } = error;
  if (code === 409 || (hasTests && (code === 404 || code === 422))) return { kind: 'conflict', message };
  if (isRefusal(error)) return { kind: 'forbidden', message };
  return { kind: code === 429 ? 'throttled' : 'failed', message, retryAfterMs };
}

/** Changes this pod, and no later one of the same name. */
function patchPod(
  client: KubeClient,
  { name, namespace, uid }: PodIdentity,
  metadata: { labels?: Record<string, string>; annotations?: Annotations },
): Promise<Pod> {
  const path = resourcePath('v1', 'pods', namespace, name);
  return client.request({ verb: 'patch', patchType: 'merge', path, body: { metadata: { uid, ...metadata } } });
}
