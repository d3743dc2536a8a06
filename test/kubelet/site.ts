// What an administrator and a tenant do and see on the two nodes. Each `ensure` method brings about what a scene needs,
// whatever the scene before has left.
import { isPodReady } from '../../sim/cluster/objects.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { kubeconfigOf } from '../chart/driver.ts';
import { objectsIn, openHelm, RELEASE } from '../chart/helm.ts';
import { projectFile } from '../cluster/deploy/operator-shell.ts';
import type { KubeletCluster } from './cluster.ts';
import { IMEX_FOLDER } from './driver/names.ts';
import { IMAGES } from './images.ts';
import type { KubeletNode } from './node.ts';

export const NAMESPACE = 'team-a';
/** The name of the example's domain, and of its Job. */
export const JOB = 'job';
export const WEBHOOK_PODS = 'app.kubernetes.io/name=compute-domain-daemon-webhook';
/** The guests' processors are emulated, and so some twenty times slower. */
const DEADLINE_MS = 900_000;

/** As shipped, but the work goes on after it has listed its channel. */
function exampleJob(requests) {
  const text = projectFile('deploy/examples/job.yaml').replaceAll('compute-domain-daemon:replace-me', IMAGES.current);
  const [domain, job] = objectsIn(text);
  const [work] = job.spec.template.spec.containers;
  work.command = ['tini', '--', 'sh', '-c', '"$@" && exec sleep infinity', 'sh', ...work.command];
  work.resources.requests = requests;
  return [domain, job];
}

export async function openSite(parts: KubeletCluster) {
  const site = new Site(parts, await openHelm(4));
  await site.until(async () => (await site.list('resourceslices')).length === 2, 'the devices of both nodes');
  await site.run(`kubectl wait --for=condition=Ready nodes --all --timeout=15m
    kubectl create namespace ${NAMESPACE}
    kubectl create serviceaccount -n ${NAMESPACE} tenant
    kubectl create rolebinding -n ${NAMESPACE} tenant --clusterrole=view --serviceaccount=${NAMESPACE}:tenant`);
  return site;
}

export class Site {
  readonly #parts: KubeletCluster;
  readonly #helm;

  constructor(parts: KubeletCluster, helm) {
    this.#parts = parts;
    this.#helm = helm;
  }

  /** Resolves to the output of a script on this machine, and rejects if it fails. */
  async run(script: string, env = {}) {
    return (await this.#helm.shell(this.#parts.plane, script, { IMAGE: IMAGES.current, ...env })).stdout;
  }

  /** With the rights of Kubernetes' `view` role in the job's namespace, and no others. */
  async runAsTenant(script: string) {
    return this.run(script, { KUBECONFIG: await kubeconfigOf(this.#parts.plane, 'tenant', NAMESPACE) });
  }

  async isInstalled() {
    return (await this.run('helm list -n "$NS" --short')) === RELEASE;
  }

  /** By the README's own command. */
  async ensureInstalled() {
    const [command] = /^helm install .*/m.exec(projectFile('README.md'));
    if (!(await this.isInstalled())) await this.run(command.replace(/(?<=image=)\S+/, IMAGES.current));
    await this.untilWebhookServes();
  }

  async ensureUninstalled() {
    if (await this.isInstalled()) await this.run(`helm uninstall ${RELEASE} -n "$NS"`);
  }

  untilWebhookServes() {
    return this.run('kubectl rollout status -n "$NS" deployment/compute-domain-daemon-webhook --timeout=15m');
  }

  untilDomainsUpdated() {
    return this.run('kubectl wait -n "$NS" --for=condition=Complete jobs --all --timeout=15m');
  }

  async ensureIdle() {
    await this.run(`kubectl delete -n ${NAMESPACE} jobs --all --cascade=foreground --timeout=15m
      kubectl delete computedomains --all -A`);
    await this.until(() => this.daemonPods().length === 0, 'the daemon pods to go');
    await this.until(async () => (await this.daemonSets()).length === 0, 'the DaemonSets to go');
    for (const node of this.#parts.nodes) await node.run(`: >${IMEX_FOLDER}/journal.jsonl`);
  }

  async submit(requests = {}) {
    const list = { apiVersion: 'v1', kind: 'List', items: exampleJob(requests) };
    await this.#parts.plane.kubectl(['apply', '-n', NAMESPACE, '-f', '-'], JSON.stringify(list));
  }

  async ensureRunningJob() {
    await this.ensureInstalled();
    if ((await this.workloadPods()).length === 0) await this.submit();
    await this.untilJobRuns();
  }

  async untilJobRuns() {
    await this.until(async () => (await this.workloadPods()).filter(isPodReady).length === 2, 'the job to run');
    await this.untilConnected();
  }

  untilStatus(condition: (status) => unknown, what: string) {
    const status = async () =>
      JSON.parse(await this.run(`compute-domain-daemon status -n ${NAMESPACE} ${JOB} -o json`)).domains[0];
    return this.until(() => status().then((seen) => condition(seen) && seen), what);
  }

  untilConnected() {
    const isConnected = ({ verdict, connectivity, readyNodes }) =>
      verdict.state === 'Ready' && connectivity === 'Connected' && readyNodes === 2;
    return this.untilStatus(isConnected, 'the domain to be Ready and Connected');
  }

  async list(kinds: string, ...flags: string[]) {
    return JSON.parse(await this.#parts.plane.kubectl(['get', kinds, '-o=json', ...flags])).items;
  }

  async daemonSets() {
    const path = `/apis/apps/v1/namespaces/${DRIVER_NAMESPACE}/daemonsets?labelSelector=${DOMAIN_LABEL}`;
    return (await this.#parts.plane.request('GET', path)).items;
  }

  async workloadPods() {
    return (await this.#parts.plane.request('GET', `/api/v1/namespaces/${NAMESPACE}/pods`)).items;
  }

  daemonPods() {
    return this.#parts.cluster.caches.pods.all().filter(({ metadata }) => metadata.labels?.[DOMAIN_LABEL]);
  }

  daemonPodOn({ name }: KubeletNode) {
    return this.daemonPods().find(({ spec }) => spec.nodeName === name);
  }

  inDaemonPod(node: KubeletNode, script: string) {
    const { name } = this.daemonPodOn(node).metadata;
    return this.#parts.plane.kubectl(['exec', '-n', DRIVER_NAMESPACE, name, '--', 'sh', '-c', script]);
  }

  /** The supervisor's own view, through the API server's proxy. */
  viewOn(node: KubeletNode) {
    const pod = `/api/v1/namespaces/${DRIVER_NAMESPACE}/pods/${this.daemonPodOn(node).metadata.name}`;
    return this.#parts.plane.request('GET', `${pod}:8080/proxy/status`);
  }

  /** What the simulated IMEX has recorded of its own starts and ends, since the nodes were last idle. */
  async imexLife(node: KubeletNode) {
    const lines = await node.run(`grep -E '"(start|shutdown)"' ${IMEX_FOLDER}/journal.jsonl`);
    return lines.split('\n').map((line) => JSON.parse(line).event);
  }

  until<T>(condition: () => T | Promise<T>, what: string) {
    const script = `kubectl get nodes,pods,resourceclaims -A -o wide; kubectl get events -A | tail -n 30
      compute-domain-daemon status -n ${NAMESPACE} ${JOB}
      kubectl logs -n "$NS" -l ${DOMAIN_LABEL} --prefix --tail 25 --request-timeout 1m`;
    const describe = async () =>
      `${await this.run(`set +e; exec 2>&1; ${script}; true`)}\nThe controller: ${this.#parts.controller.errors.at(-1)}`;
    return until(condition, what, { timeoutMs: DEADLINE_MS, intervalMs: 3000, describe });
  }
}
