import { MEMBER_PROBE_DEADLINE_MS } from '../timing.ts';
import { KubeClient } from '../kube/client.ts';
import { findCredentials } from '../kube/credentials.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import { USER_AGENT } from '../version.ts';
import type { MemberSource, SourceContext } from '../supervisor/source.ts';
import { probePort } from '../imex/tcp-probe.ts';
import type { MemberPorts } from './member-probe.ts';
import { noCliqueSource } from './no-clique-source.ts';
import { ClusterSource } from './source.ts';

const DEFAULT_HTTP_PORT = 8080;
const REQUEST_VERBOSITY = 6;

export async function openCluster(
  cluster: ClusterSettings,
  { settings, config, log, measure, adopted }: SourceContext,
): Promise<MemberSource> {
  const client = new KubeClient(await findCredentials({ kubeconfig: cluster.kubeconfig }), {
    userAgent: USER_AGENT,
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
  return new ClusterSource({ client, cluster, slots: settings.slots, ports, log, measure, adopted });
}
