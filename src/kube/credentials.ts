import { existsSync } from 'node:fs';
import type { Agent } from 'node:http';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { InputError } from '../text/input-error.ts';
import { messageOf } from '../text/printable.ts';
import { readTextFileSync } from '../text/read-file.ts';
import { agentOptions, directAgent, MAX_CREDENTIAL_BYTES } from './agent.ts';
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
  /** For a daemon, which acts as its pod even if its image has a `~/.kube/config`. */
  serviceAccountFirst?: boolean;
  /** Local ports that another program must be able to listen on. No connection to the server is kept on one. */
  reservedPorts?: readonly number[];
}

/** In kubectl's order: the named kubeconfig, `~/.kube/config` if it has a current context, then the pod's account. */
export async function findCredentials(options: CredentialOptions): Promise<Credentials> {
  const inPod = Boolean(process.env.KUBERNETES_SERVICE_HOST) && existsSync(`${ACCOUNT}/token`);
  const mayUseAccount = inPod && !options.kubeconfig && !options.context;
  const kubeconfig = options.kubeconfig || join(homedir(), '.kube', 'config');
  if (mayUseAccount && (options.serviceAccountFirst || !existsSync(kubeconfig))) return serviceAccount(options);
  // The YAML library is slow to load, and most pods never need it.
  const { hasCurrentContext, kubeconfigCredentials } = await import('./kubeconfig.ts');
  if (mayUseAccount && !hasCurrentContext(kubeconfig)) return serviceAccount(options);
  return kubeconfigCredentials({ ...options, kubeconfig }, inPod ? podNamespace() : 'default');
}

function readAccount(file: string): string {
  return readTextFileSync(`${ACCOUNT}/${file}`, MAX_CREDENTIAL_BYTES).trim();
}

function podNamespace(): string {
  return process.env.POD_NAMESPACE || (existsSync(`${ACCOUNT}/namespace`) && readAccount('namespace')) || 'default';
}

/** A pod reaches its own cluster without a proxy. */
function serviceAccount(options: CredentialOptions): Credentials {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  const impersonation = impersonationHeaders(options);
  let current: { ca: string; agent: Agent } | undefined;
  try {
    const server = new URL(`https://${host.includes(':') ? `[${host}]` : host}:${port}`);
    return {
      server,
      proxy: undefined,
      impersonation,
      namespace: podNamespace(),
      async load() {
        const ca = readAccount('ca.crt');
        if (current?.ca !== ca)
          current = { ca, agent: directAgent(server, agentOptions({ ca }), options.reservedPorts) };
        return { agent: current.agent, authorization: `Bearer ${readAccount('token')}` };
      },
    };
  } catch (error) {
    throw new InputError(
      `the pod's service account, or KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, cannot be used (${messageOf(error)}): mount the account's token, or set KUBECONFIG`,
    );
  }
}
