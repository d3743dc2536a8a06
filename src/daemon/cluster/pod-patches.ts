import { CLIQUE_LABEL } from '../../core/model/entry.ts';
import type { KubeClient } from '../../kube/client.ts';
import { resourcePath, type Pod } from '../../kube/objects.ts';
import type { BackgroundWrite } from './background-writer.ts';

export interface PodIdentity {
  name: string;
  namespace: string;
  /** Older drivers do not pass it. */
  uid: string | undefined;
}

/** Changes this pod, and no later one of the same name. A null value removes its key. */
export function patchPod(
  client: KubeClient,
  { name, namespace, uid }: PodIdentity,
  metadata: Partial<Record<'labels' | 'annotations', Record<string, string | null>>>,
): Promise<Pod> {
  const path = resourcePath('v1', 'pods', namespace, name);
  return client.request({ verb: 'patch', patchType: 'merge', path, body: { metadata: { uid, ...metadata } } });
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
    failed({ code, message }) {
      const gone = code === 404 || code === 409 || code === 422;
      const hint = gone ? '; it has been deleted, or POD_NAME, POD_NAMESPACE or POD_UID is wrong' : '';
      onEnd(`the pod ${pod.namespace}/${pod.name} cannot be labelled: ${message}${hint}`);
    },
  };
}
