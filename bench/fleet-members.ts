// A process full of members. Each has the product's membership code and connections of its own, and no IMEX.
import { SILENT_LOG } from '../src/text/log.ts';
import type { Placement } from '../src/imex/core/layout.ts';
import type { NodeView } from '../src/supervisor/core/node-view.ts';
import type { ClusterSettings } from '../src/settings/settings.ts';
import { KubeClient, type ApiRequest } from '../src/kube/client.ts';
import { ClusterSource } from '../src/cluster/source.ts';
import { findCredentials } from '../src/kube/credentials.ts';
import type { DomainIdentity } from '../src/cluster/list-store.ts';
import type { PodIdentity } from '../src/cluster/requests.ts';

const IMEX_STARTUP_MS = 200;

export interface FleetMember {
  domain: DomainIdentity;
  pod: PodIdentity;
  node: string;
  address: string;
}

export interface FleetOrder {
  kubeconfig: string;
  store: 'clique' | 'status';
  slots: number;
  members: FleetMember[];
}

export interface FleetCost {
  requests: number;
  refused: number;
  watchedBytes: number;
}

const cost: FleetCost = { requests: 0, refused: 0, watchedBytes: 0 };

class CountingClient extends KubeClient {
  override stream(request: ApiRequest, onText: (chunk: string) => void, onOpen?: () => void): Promise<void> {
    const counted = (chunk: string): void => {
      if (request.verb === 'watch') cost.watchedBytes += Buffer.byteLength(chunk);
      onText(chunk);
    };
    return super.stream(request, counted, onOpen);
  }
}

/** Returns the way to start the member. */
async function prepare(
  { domain, pod, node, address }: FleetMember,
  { kubeconfig, store, slots }: FleetOrder,
): Promise<() => void> {
  const client = new CountingClient(await findCredentials({ kubeconfig }), {
    userAgent: 'compute-domain-daemon/bench',
    onResponse(_, code) {
      cost.requests += 1;
      if (code === 409 || code === 422) cost.refused += 1;
    },
  });
  const cluster = {
    domain,
    node,
    pod: { ...pod, address },
    store,
    peersBy: 'names',
    deadMemberTimeoutMs: 60_000,
    meshGate: true,
  };
  const source = new ClusterSource({
    client,
    cluster: cluster as ClusterSettings,
    slots,
    ports: { peerPort: 0, httpPort: 0, connect: async () => 'accepted' },
    log: SILENT_LOG,
    measure: () => {},
  });
  return () => runLoop(source);
}

/** The daemon's loop, with an IMEX that is ready a moment after its placement. */
function runLoop(source: ClusterSource): void {
  let readyAt = Infinity;
  let turnedAt = -Infinity;
  let next: { at: number; timer: NodeJS.Timeout } | undefined;
  const turnBy = (at: number): void => {
    if (at >= (next?.at ?? Infinity)) return;
    clearTimeout(next?.timer);
    next = { at, timer: setTimeout(turn, Math.max(Math.ceil(at - performance.now()), 0)) };
  };
  const turn = (): void => {
    next = undefined;
    turnedAt = performance.now();
    const { placement } = source.observe(turnedAt);
    if (placement.kind === 'placed') readyAt = Math.min(readyAt, turnedAt + IMEX_STARTUP_MS);
    if (readyAt > turnedAt) turnBy(readyAt);
    turnBy(source.publish(viewOf(placement, turnedAt >= readyAt), turnedAt));
  };
  source.start((restMs = 0) => turnBy(turnedAt + restMs));
  turn();
}

function viewOf(placement: Placement, ready: boolean): NodeView {
  const peers = placement.kind === 'placed' ? placement.layout.peers : [];
  const word = ready ? 'CONNECTED' : null;
  const view: Partial<NodeView> = {
    ready,
    imexReady: ready,
    reason: ready ? 'IMEXReady' : 'Joining',
    message: '',
    serving: ready,
    history: [],
    connectionsUnknown: null,
    child: { pid: 1, startedAt: 'start', state: null, version: null },
    since: new Date(performance.timeOrigin).toISOString(),
    peers: peers.map((peer) => ({
      ...peer,
      status: 'Unknown',
      connection: word,
      inbound: word,
      latest: word && { outbound: word, inbound: word, lostBy: [] },
    })),
  };
  return view as NodeView;
}

let starters: (() => void)[] = [];
process.on('disconnect', () => process.exit());
process.on('message', async (message: FleetOrder | 'start' | 'cost') => {
  if (message === 'start') starters.forEach((start) => start());
  else if (message !== 'cost') starters = await Promise.all(message.members.map((member) => prepare(member, message)));
  process.send?.(cost);
});
