import { layoutByAddresses, type Placement } from '../imex/core/layout.ts';
import { probePort } from '../imex/tcp-probe.ts';
import { KubeClient, SMALL_LIMITS } from '../kube/client.ts';
import { findCredentials } from '../kube/credentials.ts';
import type { ClusterSettings } from '../settings/cluster.ts';
import type { MemberSource, SourceContext, Wake } from '../supervisor/source.ts';
import { Troubles, type Log } from '../text/log.ts';
import { USER_AGENT } from '../version.ts';
import { LABEL_REQUEST } from './core/own-pod.ts';
import { Clock, MEMBER_PROBE_DEADLINE_MS } from './core/timing.ts';
import { Writer } from './core/writer.ts';
import { labelPod } from './requests.ts';
import { ClusterSource, type MemberPorts } from './source.ts';

const DEFAULT_HTTP_PORT = 8080;
const REQUEST_VERBOSITY = 6;
const NO_CLIQUE: Placement = {
  kind: 'unplaced',
  reason: 'NoClique',
  message: 'CLIQUE_ID is empty: this node has no NVLink fabric, and needs no IMEX',
};

export async function openCluster(
  cluster: ClusterSettings,
  { settings, config, log, measure, adopted: layout, runningIndex, wasHeld = false }: SourceContext,
): Promise<MemberSource> {
  const reservedPorts = [config.peerPort, config.command.port];
  const credentials = await findCredentials({
    kubeconfig: cluster.kubeconfig,
    serviceAccountFirst: true,
    reservedPorts,
  });
  const client = new KubeClient(credentials, {
    userAgent: USER_AGENT,
    limits: SMALL_LIMITS,
    onResponse(verb, code, path) {
      measure({ kind: 'api-request', verb, code });
      if (settings.log.verbosity >= REQUEST_VERBOSITY) log.debug('APIRequest', `${verb} ${path}`, { code });
    },
  });
  if (cluster.domain.clique === '') return noCliqueSource(client, cluster, log);

  const ports: MemberPorts = {
    peerPort: config.peerPort,
    httpPort: settings.http?.port ?? DEFAULT_HTTP_PORT,
    connect: (address, port) => probePort(address, port, MEMBER_PROBE_DEADLINE_MS),
  };
  // By addresses, IMEX's place in the nodes file is not the entry's index.
  const index = layout?.self.index ?? (cluster.peersBy === 'names' ? runningIndex : undefined);
  const adopted = layout || runningIndex !== undefined ? { layout, index, wasHeld } : undefined;
  return new ClusterSource({ client, cluster, slots: settings.slots, ports, log, measure, adopted });
}

/**
 * On a node with no NVLink fabric, labelling the pod is the whole job, unless the driver asks for an IMEX of this one
 * node. That IMEX has no entry, and needs nothing of the API server.
 */
function noCliqueSource(client: KubeClient, cluster: ClusterSettings, log: Log): MemberSource {
  const { node, domain, pod, nodeLocalImex } = cluster;
  const self = { index: 0, node, address: pod.address, ready: undefined };
  const placement: Placement = nodeLocalImex ? { kind: 'placed', layout: layoutByAddresses(self, []) } : NO_CLIQUE;
  const troubles = new Troubles(log, 'APIUnavailable');
  const writer = new Writer(Math.random);
  let wake: Wake = () => {};
  let due = true;
  const label = async (): Promise<void> => {
    const { outcome } = await labelPod(client, pod, '');
    writer.end(LABEL_REQUEST, outcome, performance.now());
    if (outcome.kind === 'applied') due = false;
    else troubles.set([outcome.message]);
    wake();
  };
  return {
    node,
    domain,
    start: (given) => void (wake = given),
    observe: () => ({ placement, lastApiContact: client.lastContact }),
    publish(_, now) {
      const clock = new Clock(now);
      if (due && writer.begin([LABEL_REQUEST], clock).length > 0) void label();
      return clock.wakeAt;
    },
    reload() {},
    leave: async () => void (due = false),
  };
}
