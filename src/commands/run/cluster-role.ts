import { PROBE_DEADLINE_MS } from '../../core/membership/dead-members.ts';
import type { Log } from '../../core/log.ts';
import type { NodeView } from '../../core/node-view.ts';
import { domainScope, slotNames } from '../../core/peer-names.ts';
import { REPORT_ANNOTATION, type PodReport } from '../../core/pod-report.ts';
import { readInterfaces } from '../../host/interfaces.ts';
import { probePort } from '../../host/tcp-probe.ts';
import { WaitFile } from '../../host/wait-file.ts';
import { ClaimStatus } from '../../kube/optional/claim-status.ts';
import { KubeClient } from '../../kube/client.ts';
import { ClusterSource } from '../../kube/cluster-source.ts';
import { findCredentials } from '../../kube/credentials.ts';
import { noCliqueSource } from '../../kube/no-clique-source.ts';
import { PodEvents } from '../../kube/optional/pod-events.ts';
import type { ClusterSettings } from '../../settings/settings.ts';
import { USER_AGENT } from '../../version.ts';
import type { Reporter, Role, RoleContext } from './role.ts';

const DEFAULT_HTTP_PORT = 8080;
const REQUEST_VERBOSITY = 6;
/** Warnings of the source that are Events too. The node's view does not show them. */
const EVENTFUL = ['EntryLost', 'MemberMarkedNotReady', 'MemberRemoved'];

export async function clusterRole(
  cluster: ClusterSettings,
  { settings, config, log, measure }: RoleContext,
): Promise<Role> {
  const { domain, node, pod } = cluster;
  const client = new KubeClient(await findCredentials({ kubeconfig: cluster.kubeconfig }), {
    userAgent: USER_AGENT,
    onResponse(verb, code, path) {
      measure({ kind: 'api-request', verb, code });
      if (settings.log.verbosity >= REQUEST_VERBOSITY) log.debug('APIRequest', `${verb} ${path}`, { code });
    },
  });
  const role = { node, domain, lastApiContact: () => client.lastContact };
  const waitFile = new WaitFile(settings);
  if (domain.clique === '') return { ...role, source: noCliqueSource(client, pod, log), reporters: [waitFile] };

  const scope = cluster.peerNames === 'scoped' ? domainScope(domain.uid) : undefined;
  const warn: Log['warn'] = (reason, message, fields) => {
    log.warn(reason, message, fields);
    if (EVENTFUL.includes(reason)) events.add({ type: 'Warning', reason, message });
  };
  const source = new ClusterSource({
    client,
    domain,
    pod,
    log: { ...log, warn },
    measure,
    rules: {
      self: { node, address: pod.address, clique: domain.clique },
      slots: settings.slots,
      names: cluster.peersBy === 'names' ? slotNames(settings.slots, scope) : undefined,
      store: cluster.store,
      deadMemberTimeoutMs: cluster.deadMemberTimeoutMs,
    },
    ports: {
      peerPort: config.peerPort,
      httpPort: settings.http?.port ?? DEFAULT_HTTP_PORT,
      connect: (address, port) => probePort(address, port, PROBE_DEADLINE_MS),
    },
  });
  const annotation: Reporter = {
    update: (view) => source.notes.set({ [REPORT_ANNOTATION]: JSON.stringify(podReport(view)) }),
  };
  const optional = { client, gate: source.gate, pod: () => source.pod, log };
  const events: PodEvents = new PodEvents(optional);
  const claim = new ClaimStatus({ ...optional, address: pod.address, interfaces: readInterfaces });
  return { ...role, source, reporters: [waitFile, annotation, claim, events] };
}

function podReport({ reason, message, since, child, peers }: NodeView): PodReport {
  const unconnected = peers.flatMap(({ node, connection }) =>
    connection === null || connection === 'CONNECTED' ? [] : [{ node, status: connection }],
  );
  return { reason, message, since, imexVersion: child?.version ?? undefined, unconnected };
}
