import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import type { ControlPlane } from '../../../sim/control-plane/control-plane.ts';
import { DRIVER_NAMESPACE } from '../../../sim/control-plane/driver.ts';

export const CHECKOUT = fileURLToPath(new URL('../../..', import.meta.url));
export const IMAGE = 'localhost:5000/team/compute-domain-daemon:1.2.3';
export const APPS = `/apis/apps/v1/namespaces/${DRIVER_NAMESPACE}`;

export const WITH_POLICIES = [
  '--feature-gates=MutatingAdmissionPolicy=true',
  '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
];

export const projectFile = (path: string) => readFileSync(join(CHECKOUT, path), 'utf8');

/** The shell block of docs/kubernetes.md that holds this text, so that the tests run what the page prints. */
export function documented(text: string): string {
  const blocks = [...projectFile('docs/kubernetes.md').matchAll(/^ *```sh\n(.*?)^ *```/gms)].map(([, block]) => block);
  const found = blocks.filter((block) => block.includes(text));
  if (found.length !== 1) throw new Error(`docs/kubernetes.md has ${found.length} shell blocks with ${text}, not 1`);
  return found[0];
}

/** Runs a script in the checkout as the cluster's administrator, with the page's variables, and more PATH. */
export function shell(plane: ControlPlane, script: string, env = {}, input = '') {
  return execa('bash', ['--norc', '-euo', 'pipefail', '-c', script], {
    cwd: CHECKOUT,
    input,
    env: {
      KUBECONFIG: plane.kubeconfig,
      KUBECACHEDIR: join(plane.folder, 'kubectl-cache'),
      NS: DRIVER_NAMESPACE,
      IMAGE,
      ...env,
      PATH: [join(CHECKOUT, 'bin'), ...(env.PATH ?? []), dirname(plane.binaries.kubectl), process.env.PATH].join(':'),
    },
  });
}
