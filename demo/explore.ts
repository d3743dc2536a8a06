import { dirname } from 'node:path';
import type { Domain } from '../sim/cluster/domain.ts';
import { DAEMON } from '../sim/cluster/pod.ts';
import { DRIVER_NAMESPACE } from '../sim/control-plane/driver.ts';
import { sharedInstallation } from '../sim/imex/install.ts';

function quote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Shell lines with which to look at the running demo, and to disturb it. */
export function explorationLines(domain: Domain): string[] {
  const { plane } = domain;
  const pod = domain.pod('node-a');
  const folders = [dirname(DAEMON), dirname(plane.binaries.kubectl), sharedInstallation().bin];
  return [
    `export KUBECONFIG=${quote(plane.kubeconfig)}`,
    `export PATH=${folders.map(quote).join(':')}:"$PATH"`,
    `compute-domain-daemon status ${domain.name}`,
    `compute-domain-daemon status --local --runtime-dir ${quote(pod.runtimeDir)}`,
    `kubectl get computedomain ${domain.name} -o yaml`,
    `kubectl -n ${DRIVER_NAMESPACE} get computedomaincliques -o yaml`,
    `kubectl -n ${DRIVER_NAMESPACE} get pods -o wide`,
    ...['readyz', 'status', 'metrics'].map((page) => `curl ${pod.url}/${page}`),
    `cat ${quote(pod.logFile)}`,
    `kill -STOP ${pod.imex.pid()}  # the IMEX of ${pod.nodeName}`,
    `kill -CONT ${pod.imex.pid()}`,
    `kill -KILL ${pod.supervisorPid()}  # its supervisor`,
  ];
}
