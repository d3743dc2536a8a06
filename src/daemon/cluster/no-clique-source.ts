import type { Placement } from '../../core/model/layout.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Troubles, type Log } from '../../text/log.ts';
import { labelOwnPod, type PodIdentity } from './own-pod.ts';

/** On a node with no NVLink fabric, labelling the pod is the whole job. */
export function noCliqueSource(
  client: KubeClient,
  pod: PodIdentity,
  log: Log,
): {
  start(onPlacement: (placement: Placement) => void): void;
  report(ready: boolean): void;
  reload(): void;
  leave(): Promise<void>;
} {
  const stop = new AbortController();
  const troubles = new Troubles(log, 'APIUnavailable');
  return {
    start(onPlacement) {
      const message = 'CLIQUE_ID is empty: this node has no NVLink fabric, and needs no IMEX';
      onPlacement({ kind: 'unplaced', reason: 'NoClique', message });
      void labelOwnPod(client, pod, '', stop.signal, (why) => troubles.set([why]));
    },
    report() {},
    reload() {},
    leave: async () => stop.abort(),
  };
}
