// The parts of the driver's controller and of Kubernetes that lie between a ComputeDomain and its running daemons.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PODS } from '../../sim/cluster/objects.ts';
import { stockVariables } from '../../sim/cluster/pod-spec.ts';
import { DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { writeKubeconfig } from '../../sim/control-plane/kubeconfig.ts';
import { until } from '../../sim/until.ts';
import { containerOf, daemonSet, variablesOf } from '../cluster/deploy/driver-objects.ts';
import { APPS, shell } from '../cluster/deploy/operator-shell.ts';

export const DAEMON_SETS = `${APPS}/daemonsets`;
export const accountOf = ({ spec }) => spec.template.spec.serviceAccountName;

/** What the API server would make of a new DaemonSet now. */
export const admit = (plane, object = daemonSet('next')) => plane.request('POST', `${DAEMON_SETS}?dryRun=All`, object);

/** A policy takes about a second to come into force, or to go. */
export const untilImage = (plane, image: string) =>
  until(async () => containerOf(await admit(plane)).image === image, `new DaemonSets to get ${image}`, {
    intervalMs: 200,
  });

export function withGates(object, value: string) {
  containerOf(object).env.push({ name: 'FEATURE_GATES', value });
  return object;
}

export const createDaemonSet = (domain) =>
  domain.plane.request('POST', DAEMON_SETS, withGates(daemonSet(domain.uid), stockVariables(domain, {}).FEATURE_GATES));

export async function tokenOf(plane, account: string, namespace = DRIVER_NAMESPACE, pod?): Promise<string> {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
  const boundObjectRef = pod && { apiVersion: 'v1', kind: 'Pod', name: pod.name, uid: pod.uid };
  return (await plane.request('POST', path, { spec: { boundObjectRef } })).status.token;
}

/** A token as the kubelet gets one: bound to a pod of that account, and so naming the pod's node. */
export async function tokenOnNode(plane, account: string, nodeName: string) {
  const spec = { nodeName, serviceAccountName: account, containers: [{ name: 'main', image: 'main' }] };
  const { metadata } = await plane.request('POST', PODS, { metadata: { generateName: 'token-holder-' }, spec });
  return tokenOf(plane, account, DRIVER_NAMESPACE, metadata);
}

export async function kubeconfigOf(plane, account: string, namespace: string) {
  const user = { token: await tokenOf(plane, account, namespace) };
  const file = join(mkdtempSync(join(plane.folder, 'account-')), 'kubeconfig');
  return writeKubeconfig(file, { server: plane.server, caFile: plane.caFile, user, namespace });
}

/** Does what a kubelet would for the release's Job, and resolves to its output. */
export async function runUpdateJob(plane) {
  const { items } = await plane.request('GET', `/apis/batch/v1/namespaces/${DRIVER_NAMESPACE}/jobs`);
  const { serviceAccountName, containers } = items.find(({ metadata }) => !metadata.deletionTimestamp).spec.template
    .spec;
  const KUBECONFIG = await kubeconfigOf(plane, serviceAccountName, DRIVER_NAMESPACE);
  return (await shell(plane, containers[0].command.at(-1).replace(/^sleep \d+ && /, ''), { KUBECONFIG })).stdout;
}

/** Starts daemons with the image, the variables and the account of a DaemonSet as it was admitted. */
export async function startDaemons(domain, admitted, nodes: string[], more = {}) {
  const options = { image: containerOf(admitted).image, env: variablesOf(admitted), ...more, start: false };
  const pods = await domain.addPods(nodes, options);
  for (const pod of pods) {
    writeFileSync(pod.credentials.tokenFile, await tokenOnNode(domain.plane, accountOf(admitted), pod.nodeName));
    pod.start();
  }
  return pods;
}

/** Has the API server serve more kinds, with any fields. */
export async function serveKinds(plane, group: string, version: string, kinds: string[], scope = 'Namespaced') {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  for (const kind of kinds) {
    const plural = `${kind.toLowerCase()}s`;
    await plane.request('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        scope,
        names: { kind, plural },
        versions: [{ name: version, served: true, storage: true, schema }],
      },
    });
    await until(() => plane.kubectl(['get', `${plural}.${group}`]).then(() => true), `${plural} to be served`);
  }
}
