import { layoutByAddresses, type Placement } from '../imex/core/layout.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import { Troubles, type Log } from '../text/log.ts';
import type { MemberSource, Wake } from '../supervisor/source.ts';
import { BackgroundWriter } from './background-writer.ts';
import { labelWrite } from './pod-requests.ts';

const NO_CLIQUE: Placement = {
  kind: 'unplaced',
  reason: 'NoClique',
  message: 'CLIQUE_ID is empty: this node has no NVLink fabric, and needs no IMEX',
};

/**
 * On a node with no NVLink fabric, labelling the pod is the whole job, unless the driver asks for an IMEX of this one
 * node. That has no entry, and needs nothing of the API server.
 */
export function noCliqueSource(client: KubeClient, cluster: ClusterSettings, log: Log): MemberSource {
  const { node, domain, pod, nodeLocalImex } = cluster;
  const self = { index: 0, node, address: pod.address, ready: undefined };
  const placement: Placement = nodeLocalImex ? { kind: 'placed', layout: layoutByAddresses(self, []) } : NO_CLIQUE;
  const troubles = new Troubles(log, 'APIUnavailable');
  let wake: Wake = () => {};
  let due = true;
  const writer = new BackgroundWriter(() => wake());
  const label = labelWrite(client, pod, '', (result) => {
    if (typeof result === 'string') troubles.set([result]);
    else due = false;
  });
  return {
    node,
    domain,
    start: (given) => void (wake = given),
    observe: () => ({ placement, lastApiContact: client.lastContact }),
    publish: (_, now) => writer.begin(due ? [label] : [], now),
    reload() {},
    leave: async () => void (due = false),
  };
}
