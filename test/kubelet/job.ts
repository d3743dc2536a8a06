// The shipped example job on the two nodes, as an operator sees it.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { isPodReady } from '../../sim/cluster/objects.ts';
import { DAEMON } from '../../sim/cluster/pod.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { until } from '../../sim/until.ts';
import { objectsIn, openHelm } from '../chart/helm.ts';
import { documented, projectFile, shell } from '../cluster/deploy/operator-shell.ts';
import type { KubeletCluster } from './cluster.ts';
import { IMEX_FOLDER } from './driver/names.ts';
import { DEVICE_CLASSES, domainObjects } from './driver/objects.ts';
import { DAEMON_IMAGE } from './images.ts';
import type { KubeletNode } from './node.ts';

export const NAMESPACE = 'team-a';
export const DOMAIN = 'gated-job';
/** The guests' processors are emulated, and so some twenty times slower. */
const DEADLINE_MS = 900_000;

/** As shipped, but the work goes on after it has listed its channel. */
function exampleJob() {
  const text = projectFile('deploy/examples/gated-job.yaml').replaceAll(
    'compute-domain-daemon:replace-me',
    DAEMON_IMAGE,
  );
  const [domain, job] = objectsIn(text);
  const [work] = job.spec.template.spec.containers;
  work.command = ['tini', '--', 'sh', '-c', '"$@" && exec sleep infinity', 'sh', ...work.command];
  return [domain, job];
}

export class Job {
  /** Commands run in this folder, and find the kubectl plugin there. */
  readonly folder = temporaryFolder('operator');
  domain;
  readonly #parts: KubeletCluster;

  constructor(parts: KubeletCluster) {
    this.#parts = parts;
    symlinkSync(DAEMON, join(this.folder, 'kubectl-computedomain'));
  }

  /** Installs the chart, and does what the driver's chart and controller would. */
  async submit() {
    const { cluster, plane } = this.#parts;
    const apply = (items, ...flags) =>
      plane.kubectl(['apply', '-f', '-', ...flags], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    this.domain = await cluster.createDomain({ name: DOMAIN, namespace: NAMESPACE });
    await (await openHelm(4)).apply(plane, { image: DAEMON_IMAGE, readers: { namespaces: [NAMESPACE] } });

    const example = exampleJob();
    const objects = [
      ...DEVICE_CLASSES,
      ...domainObjects(this.domain, example[0].spec.channel.resourceClaimTemplate.name),
    ];
    const isMutated = async () =>
      (await apply(objects, '--dry-run=server', '-o=yaml')).includes(`image: ${DAEMON_IMAGE}`);
    await this.until(isMutated, "the chart's policy to be in force");
    await apply(objects);
    await apply(example, '-n', NAMESPACE);
  }

  /** By the commands of docs/deploy.md. */
  async uninstall() {
    const script = ['helm uninstall', 'delete serviceaccounts'].map(documented).join('');
    await (await openHelm(4)).shell(this.#parts.plane, script);
  }

  /** Resolves to the output of a script on this machine, and rejects if it fails. */
  async run(script: string) {
    return (await shell(this.#parts.plane, `cd "$FOLDER"; ${script}`, { FOLDER: this.folder, PATH: [this.folder] }))
      .stdout;
  }

  async status() {
    return JSON.parse(await this.run(`compute-domain-daemon status -n ${NAMESPACE} ${DOMAIN} -o json`)).domains[0];
  }

  untilStatus(condition: (status) => unknown, what: string) {
    return this.until(() => this.status().then((status) => condition(status) && status), what);
  }

  untilWhole() {
    const whole = ({ verdict, connectivity, readyNodes }) =>
      verdict.state === 'Ready' && connectivity === 'Connected' && readyNodes === 2;
    return this.untilStatus(whole, 'the domain to be Ready and Connected');
  }

  /** One look by `wait`, as its JSON. */
  async look(flags: string) {
    const wait = `compute-domain-daemon wait -n ${NAMESPACE} ${DOMAIN} --nodes 2 --timeout 0 -o json ${flags}`;
    return JSON.parse(await this.run(`${wait} || [ $? = 1 ]`));
  }

  async list(kinds: string, ...flags: string[]) {
    return JSON.parse(await this.#parts.plane.kubectl(['get', kinds, '-o=json', ...flags])).items;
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

  inDaemonPod(node: KubeletNode, ...command: string[]) {
    return this.#parts.plane.kubectl([
      'exec',
      '-n',
      DRIVER_NAMESPACE,
      this.daemonPodOn(node).metadata.name,
      '--',
      ...command,
    ]);
  }

  /** The supervisor's own view, through the API server's proxy. */
  viewOn(node: KubeletNode) {
    const pod = `/api/v1/namespaces/${DRIVER_NAMESPACE}/pods/${this.daemonPodOn(node).metadata.name}`;
    return this.#parts.plane.request('GET', `${pod}:8080/proxy/status`);
  }

  /** What the simulated IMEX has recorded of its own starts and ends. */
  async imexLife(node: KubeletNode) {
    const lines = await node.run(`grep -vE '"(query|domain-query|reload)"' ${IMEX_FOLDER}/journal.jsonl`);
    return lines.split('\n').map((line) => JSON.parse(line).event);
  }

  untilPodReady(node: KubeletNode) {
    return this.until(() => isPodReady(this.daemonPodOn(node)), `the daemon pod on ${node.name} to be Ready`);
  }

  until<T>(condition: () => T | Promise<T>, what: string) {
    const script = `kubectl get nodes,pods,resourceclaims -A -o wide; kubectl get events -A | tail -n 30
      compute-domain-daemon status -n ${NAMESPACE} ${DOMAIN}
      kubectl logs -n ${DRIVER_NAMESPACE} -l ${DOMAIN_LABEL} --prefix --tail 25 --request-timeout 1m`;
    const describe = () => this.run(`set +e; exec 2>&1; ${script}; true`);
    return until(condition, what, { timeoutMs: DEADLINE_MS, intervalMs: 2000, describe });
  }
}
