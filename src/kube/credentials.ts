import { existsSync, readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { InputError } from '../text/input-error.ts';
import { messageOf } from '../text/printable.ts';
import { agentOptions } from './agent.ts';
import { impersonationHeaders, type ImpersonationFlags } from './impersonation.ts';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface Access {
  /** The same agent for as long as the TLS material is the same, so that connections are kept. */
  agent: Agent;
  authorization: string | undefined;
}

export interface Credentials {
  server: URL;
  proxy: URL | undefined;
  /** Headers for every request. */
  impersonation: Record<string, string[]>;
  /** The context's namespace, or the pod's. */
  namespace: string;
  /** Reads the token and the certificates again. `rejected` says that the server has refused the last ones. */
  load(rejected: boolean): Promise<Access>;
}

export interface CredentialOptions extends ImpersonationFlags {
  /** Files separated by `:`, as in `KUBECONFIG`. */
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

/** In order: the named kubeconfig, the pod's service account, `~/.kube/config`. */
export async function findCredentials(options: CredentialOptions): Promise<Credentials> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (!options.kubeconfig && !options.context && host && existsSync(ACCOUNT))
    return serviceAccount(host, port, impersonationHeaders(options));
  // The library costs more to load than all the rest of a start, and a pod needs only two files.
  const { kubeconfigCredentials } = await import('./kubeconfig.ts');
  return kubeconfigCredentials(options);
}

/** A pod reaches its own cluster without a proxy. */
function serviceAccount(host: string, port: string, impersonation: Credentials['impersonation']): Credentials {
  const read = (name: string): string => readFileSync(`${ACCOUNT}/${name}`, 'utf8').trim();
  let current: { ca: string; agent: Agent } | undefined;
  try {
    return {
      server: new URL(`https://${host.includes(':') ? `[${host}]` : host}:${port}`),
      proxy: undefined,
      impersonation,
      namespace: read('namespace'),
      async load() {
        const ca = read('ca.crt');
        if (current?.ca !== ca) current = { ca, agent: new HttpsAgent(agentOptions({ ca })) };
        return { agent: current.agent, authorization: `Bearer ${read('token')}` };
      },
    };
  } catch (error) {
    throw new InputError(
      `the pod's service account, or KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, cannot be used (${messageOf(error)}): mount the account's token, or set KUBECONFIG`,
    );
  }
}
