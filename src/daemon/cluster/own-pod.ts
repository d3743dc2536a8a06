import { setTimeout as sleep } from 'node:timers/promises';
import { CLIQUE_LABEL } from '../../core/model/entry.ts';
import { apiBackoff } from '../../core/timing.ts';
import { asApiError, type KubeClient } from '../../kube/client.ts';
import { resourcePath, type Pod } from '../../kube/objects.ts';

export interface PodIdentity {
  name: string;
  namespace: string;
  /** Older drivers do not pass it. */
  uid: string | undefined;
}

/** Changes the daemon's own pod, and no later pod of the same name. A null value removes its key. */
export function patchOwnPod(
  client: KubeClient,
  pod: PodIdentity,
  metadata: Partial<Record<'labels' | 'annotations', Record<string, string | null>>>,
  signal?: AbortSignal,
): Promise<Pod> {
  const path = resourcePath('v1', 'pods', pod.namespace, pod.name);
  return client.request({
    verb: 'patch',
    patchType: 'merge',
    path,
    body: { metadata: { uid: pod.uid, ...metadata } },
    signal,
  });
}

/** Tries until the pod has its clique label. Resolves to undefined if it is aborted first. */
export async function labelOwnPod(
  client: KubeClient,
  pod: PodIdentity,
  clique: string,
  signal: AbortSignal,
  onFailure: (why: string) => void,
): Promise<Pod | undefined> {
  for (let failures = 1; !signal.aborted; failures += 1) {
    try {
      return await patchOwnPod(client, pod, { labels: { [CLIQUE_LABEL]: clique } }, signal);
    } catch (thrown) {
      if (signal.aborted) break;
      const { code, message, retryAfterMs } = asApiError(thrown);
      const gone = code === 404 || code === 409 || code === 422;
      const hint = gone ? '; it has been deleted, or POD_NAME, POD_NAMESPACE or POD_UID is wrong' : '';
      onFailure(`the pod ${pod.namespace}/${pod.name} cannot be labelled: ${message}${hint}`);
      await sleep(apiBackoff(failures, Math.random(), retryAfterMs), undefined, { signal }).catch(() => {});
    }
  }
  return undefined;
}
