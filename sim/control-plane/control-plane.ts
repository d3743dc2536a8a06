import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { V1PolicyRule } from '@kubernetes/client-node';
import { execa } from 'execa';
import { claimPort } from '../host/claims.ts';
import { temporaryFolder } from '../host/reaper.ts';
import { until } from '../until.ts';
import { tolerate, type Api } from './api.ts';
import { readAudit, type AuditedRequest } from './audit.ts';
import { findBinaries, type Binaries } from './binaries.ts';
import { DEFINITIONS, DRIVER_NAMESPACE, NVIDIA_API, SERVICE_ACCOUNT, STOCK_RULES } from './driver.ts';
import { writeKubeconfig } from './kubeconfig.ts';
import { Servers } from './servers.ts';

export interface ControlPlaneOptions {
  /** Added after the defaults, such as `--feature-gates=…`. */
  apiServerFlags?: string[];
  /** Serve on ::1 instead of 127.0.0.1. */
  ipv6?: boolean;
  /** Run kube-controller-manager's garbage collectors, if there is one: see `collectsGarbage`. */
  garbageCollector?: boolean;
  /** Given etcd's URL, returns the one that the API server is to use, such as a proxy's. */
  etcdThrough?: (url: string) => Promise<string>;
}

export interface CredentialOptions {
  /** Another URL for the API server, such as that of a TCP proxy on the same address. */
  server?: string;
  /** Binds the token to a pod, as the kubelet does: it stops working once the pod is gone. */
  pod?: { name: string; uid: string };
}

export interface Credentials {
  kubeconfig: string;
  tokenFile: string;
  /** Replaces the token in `tokenFile` with a new one. */
  rotate(): Promise<void>;
}

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const ACCOUNTS = `/api/v1/namespaces/${DRIVER_NAMESPACE}/serviceaccounts`;

/** A real etcd and kube-apiserver, with the driver's resource types and the daemon's stock role. */
export class ControlPlane {
  readonly binaries: Binaries;
  /** Removed on `stop()`. */
  readonly folder: string;
  readonly server: string;
  readonly caFile: string;
  /** The administrator's. */
  readonly kubeconfig: string;
  readonly api: Api;
  collectsGarbage = false;
  readonly #servers: Servers;

  constructor(binaries: Binaries, folder: string, servers: Servers) {
    this.binaries = binaries;
    this.folder = folder;
    this.server = servers.url;
    this.caFile = servers.caFile;
    this.api = servers.connect();
    this.#servers = servers;
    const access = { server: this.server, caFile: this.caFile, user: { token: servers.adminToken } };
    this.kubeconfig = writeKubeconfig(join(folder, 'kubeconfig'), access);
  }

  /** As the administrator. A PATCH is a JSON Patch if the body is a list, else a merge patch. Throws `ApiError`. */
  request<T = unknown>(method: string, path: string, body?: unknown, contentType?: string): Promise<T> {
    return this.api.request<T>(method, path, body, contentType);
  }

  /** As the administrator. Resolves to the output, and throws if kubectl fails. */
  async kubectl(args: string[], input = ''): Promise<string> {
    const env = { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: join(this.folder, 'kubectl-cache') };
    return (await execa(this.binaries.kubectl, args, { env, input })).stdout;
  }

  /** A kubeconfig for the stock service account. */
  async credentials({ server = this.server, pod }: CredentialOptions = {}): Promise<Credentials> {
    const folder = mkdtempSync(join(this.folder, 'credentials-'));
    const tokenFile = join(folder, 'token');
    const spec = { expirationSeconds: 7 * 86_400, boundObjectRef: pod && { apiVersion: 'v1', kind: 'Pod', ...pod } };
    const rotate = async (): Promise<void> => {
      const path = `${ACCOUNTS}/${SERVICE_ACCOUNT}/token`;
      const { status } = await this.request<{ status: { token: string } }>('POST', path, { spec });
      writeFileSync(`${tokenFile}.new`, status.token, { mode: 0o600 });
      renameSync(`${tokenFile}.new`, tokenFile);
    };
    await rotate();
    const access = { server, caFile: this.caFile, user: { tokenFile }, namespace: DRIVER_NAMESPACE };
    return { kubeconfig: writeKubeconfig(join(folder, 'kubeconfig'), access), tokenFile, rotate };
  }

  /** Gives the stock service account a further cluster role, and waits until it is in force. */
  async grant(name: string, rules: V1PolicyRule[]): Promise<void> {
    // A right that nothing else gives shows when the authorizer has caught up.
    const marker = { nonResourceURLs: [`/granted/${name}`], verbs: ['get'] };
    await this.request('POST', `${RBAC}/clusterroles`, { metadata: { name }, rules: [...rules, marker] });
    await this.request('POST', `${RBAC}/clusterrolebindings`, {
      metadata: { name },
      roleRef: { kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name: SERVICE_ACCOUNT, namespace: DRIVER_NAMESPACE }],
    });
    await until(() => this.#isGranted(name), `the role ${name} to be in force`);
  }

  /** Undoes `grant`. The stock role is called `stock`. */
  async revoke(name: string): Promise<void> {
    await this.request('DELETE', `${RBAC}/clusterrolebindings/${name}`);
    await this.request('DELETE', `${RBAC}/clusterroles/${name}`);
    await until(async () => !(await this.#isGranted(name)), `the role ${name} to be out of force`);
  }

  /** Every request that service accounts have made, from the API server's audit log. */
  auditedRequests(): AuditedRequest[] {
    return readAudit(this.folder);
  }

  stopApiServer(): Promise<void> {
    return this.#servers.stopApiServer();
  }

  /** On the same port, with the same data and certificate. */
  startApiServer(): Promise<void> {
    return this.#servers.startApiServer();
  }

  backUpEtcd(): void {
    this.#servers.backUpEtcd();
  }

  /** Starts etcd from the backup, and the API server anew. Resource versions go back. */
  restoreEtcd(): Promise<void> {
    return this.#servers.restoreEtcd();
  }

  async stop(): Promise<void> {
    this.api.close();
    await this.#servers.stop();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  async #isGranted(name: string): Promise<boolean> {
    const user = `system:serviceaccount:${DRIVER_NAMESPACE}:${SERVICE_ACCOUNT}`;
    const spec = { user, nonResourceAttributes: { path: `/granted/${name}`, verb: 'get' } };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    return (await this.request<{ status: { allowed: boolean } }>('POST', path, { spec })).status.allowed;
  }
}

async function installDriver(plane: ControlPlane): Promise<void> {
  for (const definition of DEFINITIONS) {
    await plane.request('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition);
  }
  await plane.request('POST', '/api/v1/namespaces', { metadata: { name: DRIVER_NAMESPACE } });
  await plane.request('POST', ACCOUNTS, { metadata: { name: SERVICE_ACCOUNT } });
  await plane.grant('stock', STOCK_RULES);
  await until(() => plane.request('GET', '/api/v1/namespaces/default'), 'the default namespace');
  for (const { spec } of DEFINITIONS) {
    await until(() => plane.request('GET', `${NVIDIA_API}/${spec.names.plural}`), `${spec.names.plural} to be served`);
  }
}

/** Leaves a clique whose owner does not exist, and returns the test of whether it has been collected. */
async function leaveGarbage(plane: ControlPlane): Promise<() => Promise<boolean>> {
  const cliques = `${NVIDIA_API}/namespaces/${DRIVER_NAMESPACE}/computedomaincliques`;
  await plane.request('POST', cliques, {
    apiVersion: 'resource.nvidia.com/v1beta1',
    kind: 'ComputeDomainClique',
    metadata: { name: 'garbage', ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: 'gone', uid: 'gone' }] },
  });
  return async () => !(await plane.request('GET', `${cliques}/garbage`).catch(tolerate(404)));
}

export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const binaries = await findBinaries();
  const folder = temporaryFolder('sim');
  const host = options.ipv6 ? '::1' : '127.0.0.1';
  const servers = new Servers(binaries, folder, host, await claimPort(host), options.apiServerFlags ?? []);
  try {
    await servers.startEtcd(options.etcdThrough);
    await servers.startApiServer();
    const plane = new ControlPlane(binaries, folder, servers);
    await installDriver(plane);
    if (options.garbageCollector && binaries.controllerManager) {
      await servers.startGarbageCollector(binaries.controllerManager, plane.kubeconfig, await leaveGarbage(plane));
      plane.collectsGarbage = true;
    }
    return plane;
  } catch (error) {
    await servers.stop();
    throw error;
  }
}
