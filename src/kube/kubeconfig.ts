import { existsSync } from 'node:fs';
import type { Agent } from 'node:http';
import { delimiter, dirname, resolve } from 'node:path';
import { load as parseYaml } from 'js-yaml';
import { InputError } from '../text/input-error.ts';
import { formatSize, memoryOf } from '../text/limits.ts';
import { messageOf, quoted, someOf } from '../text/printable.ts';
import { readBytesSync, readTextFileSync } from '../text/read-file.ts';
import { agentOptions, directAgent, MAX_CREDENTIAL_BYTES } from './agent.ts';
import type { CredentialOptions, Credentials } from './credentials.ts';
import { hasExpired, runExecPlugin, type ExecConfig, type ExecCredential } from './exec-plugin.ts';
import { impersonationHeaders, type Impersonation } from './impersonation.ts';
import { chooseProxy, proxyAgent } from './proxy.ts';

const SETTING = 'KUBECONFIG (--kubeconfig)';
const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';
const TEXT_FIELDS = ['server', 'proxy-url', 'tls-server-name', 'token', 'cluster', 'user', 'namespace'];

interface Cluster {
  server: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'tls-server-name'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'proxy-url'?: string;
  extensions?: { name: string; extension: unknown }[];
}

interface User extends Impersonation {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  exec?: ExecConfig | null;
  'auth-provider'?: { name?: string; config?: { 'id-token'?: string } } | null;
}

interface Context {
  cluster?: string;
  user?: string;
  namespace?: string;
}

interface Kubeconfig {
  currentContext: string | undefined;
  clusters: Map<string, Cluster>;
  users: Map<string, User>;
  contexts: Map<string, Context>;
}

/** A context, with what it names. */
interface Chosen {
  name: string;
  namespace: string | undefined;
  cluster: Cluster;
  user: User;
}

export function hasCurrentContext(path: string): boolean {
  return Boolean(loadFile(path).currentContext);
}

export function kubeconfigCredentials(
  options: CredentialOptions & { kubeconfig: string },
  defaultNamespace: string,
): Credentials {
  const { name, namespace, cluster, user: firstUser } = chooseContext(options.kubeconfig, options.context);
  const server = new URL(cluster.server);
  const proxy = chooseProxy(server, cluster['proxy-url'], process.env);
  const verification = {
    ...(cluster['tls-server-name'] && { servername: cluster['tls-server-name'] }),
    ...(cluster['insecure-skip-tls-verify'] === true && { rejectUnauthorized: false }),
  };
  let user = firstUser;
  let issued: ExecCredential | undefined;
  let current: { material: string; agent: Agent } | undefined;
  return {
    server,
    proxy,
    impersonation: impersonationHeaders(options, user),
    namespace: namespace || defaultNamespace,
    async load(rejected) {
      if (rejected || user['auth-provider']) {
        // The context may lead elsewhere by now, and another cluster's token must not go to this server.
        const reread = chooseContext(options.kubeconfig, name);
        if (reread.cluster.server === cluster.server) user = reread.user;
      }
      const ca = inlineOrFile(cluster['certificate-authority-data'], cluster['certificate-authority']);
      if (user.exec && (rejected || !issued || hasExpired(issued))) {
        issued = await runExecPlugin(user.exec, clusterForPlugin(cluster, ca));
      }
      const cert =
        inlineOrFile(user['client-certificate-data'], user['client-certificate']) ?? issued?.clientCertificateData;
      const key = inlineOrFile(user['client-key-data'], user['client-key']) ?? issued?.clientKeyData;
      const material = [ca, cert, key].join('\n');
      if (current?.material !== material) {
        const tls = { ...agentOptions({ ca, cert, key }), ...verification };
        const agent = proxy ? await proxyAgent(server, proxy, tls) : directAgent(server, tls, options.reservedPorts);
        current = { material, agent };
      }
      return { agent: current.agent, authorization: authorizationOf(user, issued) };
    },
  };
}

function inlineOrFile(base64: string | undefined, path: string | undefined): Buffer | undefined {
  if (base64) return Buffer.from(base64, 'base64');
  return path ? readBytesSync(path, MAX_CREDENTIAL_BYTES) : undefined;
}

function authorizationOf(user: User, issued: ExecCredential | undefined): string | undefined {
  const { tokenFile, username, password = '', 'auth-provider': provider } = user;
  const stored = tokenFile ? readTextFileSync(tokenFile, MAX_CREDENTIAL_BYTES).trim() : user.token;
  const token = stored || issued?.token || (provider && providerToken(provider));
  if (token) return `Bearer ${token}`;
  return username ? `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` : undefined;
}

/** Renewing is left to kubectl, which saves the new refresh token. The old one may work only once. */
function providerToken({ name = '', config }: NonNullable<User['auth-provider']>): string {
  if (name !== 'oidc') {
    throw new Error(`kubectl has dropped the auth-provider ${quoted(name)}: use your cloud's exec plugin instead`);
  }
  const idToken = config?.['id-token'];
  const fix = 'run any kubectl command, which renews it';
  if (!idToken) throw new Error(`the oidc provider in the kubeconfig has no id-token: ${fix}`);
  const claims = Buffer.from(idToken.split('.')[1] ?? '', 'base64url').toString();
  const expiry = new Date(Number(/"exp":\s*(\d+)/.exec(claims)?.[1]) * 1000);
  if (expiry < new Date()) {
    throw new Error(`the id-token of the oidc provider in the kubeconfig expired at ${expiry.toISOString()}: ${fix}`);
  }
  return idToken;
}

function clusterForPlugin(cluster: Cluster, ca: Buffer | undefined): object {
  const { extensions, 'certificate-authority': _path, ...fields } = cluster;
  const config = extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension;
  return { ...fields, 'certificate-authority-data': ca?.toString('base64'), config };
}

/** Of several files, the first to define a name wins, as in kubectl. */
function chooseContext(paths: string, wanted: string | undefined): Chosen {
  const files = paths
    .split(delimiter)
    .filter((path) => path !== '/dev/null' && existsSync(path))
    .map(loadFile);
  const where = quoted(paths);
  if (files.length === 0) {
    throw new InputError(
      `${SETTING}: there is no file at ${where}: name a kubeconfig, or run in a pod that has a service account`,
    );
  }
  const first = <T>(find: (file: Kubeconfig) => T): T | undefined => files.map(find).find(Boolean);

  const name = wanted || first((file) => file.currentContext) || '';
  const context = first((file) => file.contexts.get(name));
  if (!context) {
    const known = someOf(files.flatMap((file) => [...file.contexts.keys()]).map(quoted), 20) || 'none';
    const lacking = name ? `context ${quoted(name)}` : 'current-context';
    throw new InputError(`${SETTING}: ${where} has no ${lacking}: choose one that it has (${known})`);
  }
  const { cluster: clusterName = '', user: userName = '', namespace } = context;
  const cluster = first((file) => file.clusters.get(clusterName));
  const user = userName ? first((file) => file.users.get(userName)) : {};
  if (!cluster?.server || !user) {
    const lacking = cluster?.server ? `user ${quoted(userName)}` : `cluster ${quoted(clusterName)} with a server`;
    throw new InputError(`${SETTING}: ${where} has no ${lacking}, which the context ${quoted(name)} names: add it`);
  }
  const { server } = cluster;
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new InputError(
      `${SETTING}: the cluster ${quoted(clusterName)} in ${where} has the server ${quoted(server)}: give it an https:// URL`,
    );
  }
  return { name, namespace, cluster, user };
}

function loadFile(path: string): Kubeconfig {
  try {
    const raw = (parseYaml(readTextFileSync(path, MAX_CREDENTIAL_BYTES)) ?? {}) as Record<string, unknown>;
    const maxMemory = 2 * MAX_CREDENTIAL_BYTES;
    if (memoryOf(raw, maxMemory) > maxMemory) throw new Error(`it expands to more than ${formatSize(maxMemory)}`);
    const clusters = byName<Cluster>(raw, 'cluster');
    const users = byName<User>(raw, 'user');
    // The paths in a kubeconfig start from its own folder.
    const absolute = (file: string): string => resolve(dirname(path), file);
    for (const cluster of clusters.values()) {
      cluster['certificate-authority'] &&= absolute(cluster['certificate-authority']);
    }
    for (const user of users.values()) {
      for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const) {
        user[field] &&= absolute(user[field]);
      }
      if (user.exec?.command?.includes('/')) user.exec.command = absolute(user.exec.command);
    }
    return { currentContext: String(raw['current-context'] ?? ''), clusters, users, contexts: byName(raw, 'context') };
  } catch (error) {
    if (error instanceof InputError) throw new InputError(`${SETTING}: ${error.message}`);
    // The lines after the first quote the file, which holds secrets.
    const [cause] = messageOf(error).split('\n');
    throw new InputError(`${SETTING}: ${quoted(path)} cannot be read (${cause}): mend it, or name another file`);
  }
}

/** Reads a section such as `users: [{ name, user }]`. */
function byName<T>(raw: Record<string, unknown>, kind: 'cluster' | 'user' | 'context'): Map<string, T> {
  const section = raw[`${kind}s`] ?? [];
  if (!Array.isArray(section)) throw new Error(`"${kind}s" is not a list`);
  const named = new Map<string, T>();
  for (const item of section) {
    const fields = { ...item?.[kind] };
    for (const key of TEXT_FIELDS) {
      if (typeof fields[key] === 'object' && fields[key]) throw new Error(`the "${key}" of a ${kind} is not text`);
      // YAML reads a name such as 123 as a number.
      fields[key] = fields[key]?.toString();
    }
    if (item?.name && !named.has(String(item.name))) named.set(String(item.name), fields);
  }
  return named;
}
