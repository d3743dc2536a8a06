import { existsSync, readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load as parseYaml } from 'js-yaml';
import { InputError } from '../text/input-error.ts';
import { messageOf, quoted } from '../text/printable.ts';
import { agentOptions } from './agent.ts';
import type { CredentialOptions, Credentials } from './credentials.ts';
import { hasExpired, runExecPlugin, type ExecConfig, type ExecCredential } from './exec-plugin.ts';
import { impersonationHeaders, type Impersonation } from './impersonation.ts';
import { agentFor, chooseProxy } from './proxy.ts';

const SETTING = 'KUBECONFIG (--kubeconfig)';

/** The fields of a user that the library does not know. */
interface RawUser extends Impersonation {
  tokenFile?: string;
}

interface Loaded {
  /** Has only the chosen context. */
  config: KubeConfig;
  server: URL;
  proxyUrl: string | undefined;
  user: RawUser | undefined;
  exec: ExecConfig | undefined;
  oidc: { 'id-token'?: string } | undefined;
}

export function kubeconfigCredentials(options: CredentialOptions): Credentials {
  let loaded = loadConfig(options);
  let current: { material: string; agent: Agent } | undefined;
  let issued: ExecCredential | undefined;
  const { config, server } = loaded;
  const proxy = chooseProxy(server, loaded.proxyUrl, process.env);
  return {
    server,
    proxy,
    impersonation: impersonationHeaders(options, loaded.user),
    namespace: config.getContextObject(config.currentContext)?.namespace || 'default',
    async load(rejected) {
      // Somebody may have switched contexts since, and another cluster's token must not go to this server.
      if (rejected || loaded.oidc) loaded = loadConfig({ ...options, context: config.currentContext });
      const request: RequestOptions & { headers: Record<string, string> } = { headers: {} };
      if (loaded.exec) {
        if (rejected || !issued || hasExpired(issued)) issued = await runExecPlugin(loaded.exec, clusterInfo(loaded));
        Object.assign(request, { cert: issued.clientCertificateData, key: issued.clientKeyData });
        if (issued.token) request.headers['Authorization'] = `Bearer ${issued.token}`;
      }
      if (loaded.oidc) request.headers['Authorization'] = `Bearer ${unexpired(loaded.oidc['id-token'])}`;
      await loaded.config.applyToHTTPSOptions(request);
      const material = [request.ca, request.cert, request.key].join('\n');
      if (current?.material !== material) {
        const { servername, rejectUnauthorized } = request;
        const tls = { ...(servername && { servername }), ...(rejectUnauthorized === false && { rejectUnauthorized }) };
        current = { material, agent: agentFor(server, proxy, { ...agentOptions(request), ...tls }) };
      }
      const basic = request.auth ? `Basic ${Buffer.from(request.auth).toString('base64')}` : undefined;
      const tokenFile = loaded.user?.tokenFile;
      const fromFile = tokenFile && `Bearer ${readFileSync(tokenFile, 'utf8').trim()}`;
      return { agent: current.agent, authorization: fromFile || request.headers['Authorization'] || basic };
    },
  };
}

/** Renewing is left to kubectl, which saves the new refresh token. The old one may work only once. */
function unexpired(idToken: string | undefined): string {
  const fix = 'run any kubectl command, which renews it';
  if (!idToken) throw new Error(`the oidc provider in the kubeconfig has no id-token: ${fix}`);
  const claims = Buffer.from(idToken.split('.')[1] ?? '', 'base64url').toString();
  const expiry = new Date(Number(/"exp":\s*(\d+)/.exec(claims)?.[1]) * 1000);
  if (expiry < new Date()) {
    throw new Error(`the id-token of the oidc provider in the kubeconfig expired at ${expiry.toISOString()}: ${fix}`);
  }
  return idToken;
}

function clusterInfo({ config, proxyUrl }: Loaded): object {
  const { server, caData, caFile, tlsServerName, skipTLSVerify } = config.getCurrentCluster() ?? {};
  return {
    server,
    'certificate-authority-data': caFile ? readFileSync(caFile, 'base64') : caData,
    'tls-server-name': tlsServerName,
    'insecure-skip-tls-verify': skipTLSVerify,
    'proxy-url': proxyUrl,
  };
}

/** Merges as kubectl does, where the first file to define a name wins. The library's own merge refuses repeats. */
function loadConfig({ kubeconfig, context }: CredentialOptions): Loaded {
  const named = kubeconfig ? kubeconfig.split(delimiter).filter(Boolean) : [join(homedir(), '.kube', 'config')];
  const files = named.filter((path) => existsSync(path)).map(loadFile);
  const where = quoted(named.join(delimiter));
  if (files.length === 0) {
    throw new InputError(
      `${SETTING}: there is no file at ${where}: name a kubeconfig, or run in a pod that has a service account`,
    );
  }

  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: files.flatMap((file) => file.config.clusters),
    users: files.flatMap((file) => file.config.users),
    contexts: files.flatMap((file) => file.config.contexts),
    currentContext: context || files.map((file) => file.config.currentContext).find(Boolean) || '',
  });
  const chosen = config.getContextObject(config.currentContext);
  if (!chosen) {
    const known = config.contexts.map(({ name }) => quoted(name)).join(', ') || 'none';
    const lacking = config.currentContext ? `context ${quoted(config.currentContext)}` : 'current-context';
    throw new InputError(`${SETTING}: ${where} has no ${lacking}: choose one that it has (${known})`);
  }
  const cluster = config.getCurrentCluster();
  const user = config.getCurrentUser();
  if (!cluster || (chosen.user && !user)) {
    const lacking = cluster ? `user ${quoted(chosen.user)}` : `cluster ${quoted(chosen.cluster)} with a server`;
    throw new InputError(
      `${SETTING}: ${where} has no ${lacking}, which the context ${quoted(chosen.name)} names: add it`,
    );
  }
  const { server } = cluster;
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new InputError(
      `${SETTING}: the cluster ${quoted(chosen.cluster)} in ${where} has the server ${quoted(server)}: give it an https:// URL`,
    );
  }
  const { authProvider, exec } = user ?? {};
  const oidc = authProvider?.name === 'oidc' ? (authProvider.config ?? {}) : undefined;
  // The library refuses plain HTTP, as to `kubectl proxy`, without this, and ignores the CA if there is no user.
  const skipTLSVerify = cluster.skipTLSVerify || server.startsWith('http:');
  config.loadFromOptions({
    clusters: [{ ...cluster, skipTLSVerify, proxyUrl: undefined }],
    users: [{ ...user, name: 'chosen', exec: undefined, authProvider: oidc ? undefined : authProvider }],
    contexts: [{ ...chosen, user: 'chosen' }],
    currentContext: chosen.name,
  });
  const raw = files.find((file) => file.users.has(chosen.user))?.users.get(chosen.user);
  return { config, server: new URL(server), proxyUrl: cluster.proxyUrl, user: raw, exec: exec ?? undefined, oidc };
}

function loadFile(path: string): { config: KubeConfig; users: Map<string, RawUser> } {
  try {
    const config = new KubeConfig();
    const raw = parseYaml(readFileSync(path, 'utf8')) as { users?: { name: string; user?: RawUser }[] };
    const users = new Map((raw?.users ?? []).map(({ name, user }) => [name, user ?? {}]));
    for (const user of users.values()) user.tokenFile &&= resolve(dirname(path), user.tokenFile);
    if (raw) config.loadFromFile(path, { onInvalidEntry: 'filter' });
    for (const { exec } of config.users) {
      if (exec?.command?.includes('/')) exec.command = resolve(dirname(path), exec.command);
    }
    return { config, users };
  } catch (error) {
    // The lines after the first quote the file, which holds secrets.
    const [cause] = messageOf(error).split('\n');
    throw new InputError(`${SETTING}: ${quoted(path)} cannot be read (${cause}): mend it, or name another file`);
  }
}
