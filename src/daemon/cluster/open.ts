import { PROBE_DEADLINE_MS } from '../../core/membership/dead-members.ts';
import type { Log } from '../../text/log.ts';
import type { NodeView } from '../../core/model/node-view.ts';
import { domainScope, slotNames } from '../../core/model/names.ts';
import { REPORT_ANNOTATION, type PodReport } from '../../core/model/pod-report.ts';
import { readInterfaces } from '../interfaces.ts';
import { probePort } from '../tcp-probe.ts';
import { ClaimStatus } from './claim-status.ts';
import { KubeClient } from '../../kube/client.ts';
import { ClusterSource } from './source.ts';
import { findCredentials } from '../../kube/credentials.ts';
import { noCliqueSource } from './no-clique-source.ts';
import { PodEvents } from './pod-events.ts';
import type { ClusterSettings } from '../../settings/settings.ts';
import { USER_AGENT } from '../../version.ts';
import type { Placement } from '../../core/model/layout.ts';
import type { MemberSource, SourceContext } from '../source.ts';

const DEFAULT_HTTP_PORT = 8080;
const REQUEST_VERBOSITY = 6;
/** Warnings of the source that are Events too. The node's view does not show them. */
const EVENTFUL = ['EntryLost', 'MemberMarkedNotReady', 'MemberRemoved'];

interface Reporter {
  update(view: NodeView): void;
  finish?(): Promise<void>;
}

export async function openCluster(
  cluster: ClusterSettings,
  { settings, config, log, measure }: SourceContext,
): Promise<MemberSource> {
  const { domain, node, pod } = cluster;
  const client = new KubeClient(await findCredentials({ kubeconfig: cluster.kubeconfig }), {
    userAgent: USER_AGENT,
    onResponse(verb, code, path) {
      measure({ kind: 'api-request', verb, code });
      if (settings.log.verbosity >= REQUEST_VERBOSITY) log.debug('APIRequest', `${verb} ${path}`, { code });
    },
  });
  const adapt = (source: ReturnType<typeof noCliqueSource>, reporters: Reporter[]): MemberSource => {
    let placement: Placement = { kind: 'pending', reason: 'Joining', message: 'the supervisor is starting' };
    return {
      node,
      domain,
      start: (wake) =>
        source.start((next) => {
          placement = next;
          wake();
        }),
      observe: () => ({ placement, lastApiContact: client.lastContact }),
      publish(view) {
        source.report(view.ready);
        for (const reporter of reporters) reporter.update(view);
        return Infinity;
      },
      reload: () => source.reload(),
      leave: async () =>
        void (await Promise.allSettled([source.leave(), ...reporters.map((reporter) => reporter.finish?.())])),
    };
  };
  if (domain.clique === '') return adapt(noCliqueSource(client, pod, log), []);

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
  return adapt(source, [annotation, claim, events]);
}

function podReport({ reason, message, since, child, peers }: NodeView): PodReport {
  const unconnected = peers.flatMap(({ node, connection }) =>
    connection === null || connection === 'CONNECTED' ? [] : [{ node, status: connection }],
  );
  return { reason, message, since, imexVersion: child?.version ?? undefined, unconnected };
}
