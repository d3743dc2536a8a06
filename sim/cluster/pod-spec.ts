// What the driver's DaemonSet and its CDI edits give a daemon.
import type { V1Pod } from '@kubernetes/client-node';
import { DRIVER_NAMESPACE, SERVICE_ACCOUNT } from '../control-plane/driver.ts';
import type { Domain } from './domain.ts';
import type { Mode } from './objects.ts';
import type { Pod } from './pod.ts';

export const STOCK_FLAGS = ['-v', '4'];

export function podManifest(domain: Domain, nodeName: string, image = 'compute-domain-daemon:sim'): V1Pod {
  return {
    metadata: { generateName: `${domain.name}-daemon-`, labels: { [domain.label]: domain.uid } },
    spec: {
      nodeName,
      serviceAccountName: SERVICE_ACCOUNT,
      terminationGracePeriodSeconds: 30,
      tolerations: [{ operator: 'Exists' }],
      containers: [{ name: 'compute-domain-daemon', image, command: ['compute-domain-daemon', ...STOCK_FLAGS, 'run'] }],
    },
  };
}

/** The driver passes all its gates, ours or not, and ends the list with a comma. */
function featureGates(mode: Mode): string {
  return `ComputeDomainCliques=${mode === 'clique'},IMEXDaemonsWithDNSNames=${mode !== 'status-addresses'},MPSSupport=false,`;
}

export function stockVariables(domain: Domain, pod: Pod): Record<string, string> {
  const { uid, name, namespace } = domain;
  return {
    CLIQUE_ID: pod.clique,
    ...(domain.isStatic
      ? { COMPUTE_DOMAIN_DAEMONSET_UID: uid }
      : { COMPUTE_DOMAIN_UUID: uid, COMPUTE_DOMAIN_NAME: name, COMPUTE_DOMAIN_NAMESPACE: namespace }),
    NODE_NAME: pod.nodeName,
    POD_IP: pod.address,
    POD_UID: pod.uid,
    POD_NAME: pod.name,
    POD_NAMESPACE: DRIVER_NAMESPACE,
    MAX_NODES_PER_IMEX_DOMAIN: String(domain.maxNodes),
    FEATURE_GATES: featureGates(domain.mode),
  };
}

export function kubeletHosts(pod: Pod): string {
  return `# Kubernetes-managed hosts file.\n127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n${pod.address}\t${pod.name}\n`;
}
