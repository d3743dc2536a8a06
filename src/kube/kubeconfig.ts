import { existsSync, readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load as parseYaml } from 'js-yaml';
import { InputError } from '../text/input-error.ts';
import { messageOf, quoted } from '../text/printable.ts';
import type { CredentialOptions, Credentials } from './credentials.ts';
import { hasExpired, runExecPlugin, type ExecConfig, type ExecCredential } from './exec-plugin.ts';

const SETTING = 'KUBECONFIG (--kubeconfig)';

interface Loaded {
  config: KubeConfig;
  server: URL;
  tokenFile: string | undefined;
  exec: ExecConfig | undefined;
}

export function kubeconfigCredentials(options: CredentialOptions): Credentials {
  let loaded = loadConfig(options);
  let current: { material: string; agent: Agent } | undefined;
  let issued: ExecCredential | undefined;
  const { config } = loaded;
  return {
    server: loaded.server,
    namespace: config.getContextObject(config.currentContext)?.namespace || 'default',
    async load(rejected) {
      // Somebody may have switched contexts since, and another cluster's token must not go to this server.
      if (rejected) loaded = loadConfig({ ...options, context: config.currentContext });
      const request: RequestOptions & { headers: Record<string, string> } = { headers: {} };
      if (loaded.exec) {
        if (rejected || !issued || hasExpired(issued))
          issued = await runExecPlugin(loaded.exec, clusterInfo(loaded.config));
        Object.assign(request, { cert: issued.clientCertificateData, key: issued.clientKeyData });
        if (issued.token) request.headers['Authorization'] = `Bearer ${issued.token}`;
      }
      await loaded.config.applyToHTTPSOptions(request);
      const material = [request.ca, request.cert, request.key].join('\n');
      if (current?.material !== material) {
        current = { material, agent: Object.assign(request.agent as Agent, { keepAlive: true }) };
      }
      const basic = request.auth ? `Basic ${Buffer.from(request.auth).toString('base64')}` : undefined;
      const fromFile = loaded.tokenFile && `Bearer ${readFileSync(loaded.tokenFile, 'utf8').trim()}`;
      return { agent: current.agent, authorization: fromFile || request.headers['Authorization'] || basic };
    },
  };
}

function clusterInfo(config: KubeConfig): object {
  const { server, caData, caFile, tlsServerName, skipTLSVerify, proxyUrl } = config.getCurrentCluster() ?? {};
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
  if (user?.impersonateUser) {
    throw new InputError(
      `${SETTING}: the user ${quoted(user.name)} in ${where} acts as ${quoted(user.impersonateUser)}, and impersonation is not supported: use a context with credentials of its own`,
    );
  }
  const { server } = cluster;
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new InputError(
      `${SETTING}: the cluster ${quoted(chosen.cluster)} in ${where} has the server ${quoted(server)}: give it an https:// URL`,
    );
  }
  const tokenFile = files.find((file) => file.config.getUser(chosen.user))?.tokenFiles.get(chosen.user);
  // The library refuses plain HTTP, as to `kubectl proxy`, without this, and ignores the CA if there is no user.
  const skipTLSVerify = cluster.skipTLSVerify || server.startsWith('http:');
  config.loadFromOptions({
    clusters: [{ ...cluster, skipTLSVerify }],
    users: [{ ...user, name: 'chosen', exec: undefined }],
    contexts: [{ ...chosen, user: 'chosen' }],
    currentContext: chosen.name,
  });
  return { config, server: new URL(server), tokenFile, exec: user?.exec ?? undefined };
}

function loadFile(path: string): { config: KubeConfig; tokenFiles: Map<string, string> } {
  try {
    const config = new KubeConfig();
    // The library does not know kubectl's `tokenFile`, which is how a token that rotates is named.
    const raw = parseYaml(readFileSync(path, 'utf8')) as { users?: { name: string; user?: { tokenFile?: string } }[] };
    const tokenFiles = new Map<string, string>();
    for (const { name, user } of raw?.users ?? []) {
      if (user?.tokenFile) tokenFiles.set(name, resolve(dirname(path), user.tokenFile));
    }
    if (raw) config.loadFromFile(path, { onInvalidEntry: 'filter' });
    for (const { exec } of config.users) {
      if (exec?.command?.includes('/')) exec.command = resolve(dirname(path), exec.command);
    }
    return { config, tokenFiles };
  } catch (error) {
    // The lines after the first quote the file, which holds secrets.
    const [cause] = messageOf(error).split('\n');
    throw new InputError(`${SETTING}: ${quoted(path)} cannot be read (${cause}): mend it, or name another file`);
  }
}
