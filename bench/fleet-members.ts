// A process full of members. Each has the product's membership code and connections of its own, and no IMEX.
import { SILENT_LOG } from '../src/text/log.ts';
import { slotNames } from '../src/core/model/names.ts';
import { REPORT_ANNOTATION } from '../src/core/model/pod-report.ts';
import { KubeClient, type ApiRequest } from '../src/kube/client.ts';
import { ClusterSource } from '../src/daemon/cluster/source.ts';
import { findCredentials } from '../src/kube/credentials.ts';
import type { DomainIdentity } from '../src/daemon/cluster/list-store.ts';
import type { PodIdentity } from '../src/daemon/cluster/own-pod.ts';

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
  const self = { node, address, clique: domain.clique };
  const source = new ClusterSource({
    client,
    domain,
    pod,
    rules: { self, store, slots, names: slotNames(slots), deadMemberTimeoutMs: 60_000 },
    ports: { peerPort: 0, httpPort: 0, connect: async () => 'accepted' },
    log: SILENT_LOG,
    measure: () => {},
  });
  const becomeReady = (): void => {
    source.report(true);
    const report = { reason: 'IMEXReady', message: '', since: new Date().toISOString(), unconnected: [] };
    source.notes.set({ [REPORT_ANNOTATION]: JSON.stringify(report) });
  };
  let starting: NodeJS.Timeout | undefined;
  return () =>
    source.start(({ kind }) => {
      if (kind === 'placed') starting ??= setTimeout(becomeReady, IMEX_STARTUP_MS);
    });
}

let starters: (() => void)[] = [];
process.on('disconnect', () => process.exit());
process.on('message', async (message: FleetOrder | 'start' | 'cost') => {
  if (message === 'start') starters.forEach((start) => start());
  else if (message !== 'cost') starters = await Promise.all(message.members.map((member) => prepare(member, message)));
  process.send?.(cost);
});
