// Domains whose objects the test writes itself, for states that no daemon would stay in.
import { join } from 'node:path';
import { CLIQUES, domainsIn, PODS } from '../../../sim/cluster/objects.ts';
import { CLIQUE_LABEL, DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../../sim/control-plane/driver.ts';
import { writeKubeconfig } from '../../../sim/control-plane/kubeconfig.ts';
import { until } from '../../../sim/until.ts';
import { DAEMONSET_LABEL } from '../../../src/cluster/core/entry.ts';
import { REPORT_ANNOTATION } from '../../../src/cluster/core/pod-report.ts';

const apiVersion = 'resource.nvidia.com/v1beta1';
const GROUPS = {
  pods: '',
  nodes: '',
  events: '',
  jobs: 'batch',
  daemonsets: 'apps',
  resourceslices: 'resource.k8s.io',
};
const addresses = new Map();

export function addressOf(node) {
  if (!addresses.has(node)) addresses.set(node, `127.9.${addresses.size >> 7}.${(addresses.size % 128) + 1}`);
  return addresses.get(node);
}

/** `members` maps each node to its status. */
function entries(key, cliqueID, members) {
  return Object.entries(members).map(([node, status], at) => ({
    [key]: node,
    ipAddress: addressOf(node),
    cliqueID,
    index: cliqueID ? at : -1,
    status,
  }));
}

export async function writeDomain(plane, name, { numNodes = 0, namespace = 'default' } = {}) {
  const spec = { numNodes, channel: { resourceClaimTemplate: { name: `${name}-channel` } } };
  const body = { apiVersion, kind: 'ComputeDomain', metadata: { name }, spec };
  const { uid } = (await plane.request('POST', domainsIn(namespace), body)).metadata;
  const path = `${domainsIn(namespace)}/${name}`;
  return {
    ...writeDaemons(plane, name, DOMAIN_LABEL, uid),
    path,
    uid,
    status: (cliques) =>
      plane.request('PATCH', `${path}/status`, {
        status: { nodes: Object.entries(cliques).flatMap(([id, members]) => entries('name', id, members)) },
      }),
    workload: (node, templates = [`${name}-channel`]) =>
      plane.request('POST', `/api/v1/namespaces/${namespace}/pods`, {
        metadata: { name: `${name}-rank-${node}` },
        spec: {
          nodeName: node,
          containers: [{ name: 'job', image: 'job' }],
          resourceClaims: templates.map((template) => ({ name: template, resourceClaimTemplateName: template })),
        },
      }),
  };
}

export function writeStaticDaemons(plane) {
  return writeDaemons(plane, 'static', DAEMONSET_LABEL, 'static-uid');
}

/** The report of a Ready daemon whose IMEX is connected to these nodes. */
export function connectedTo(...nodes) {
  const connected = nodes.map((node) => ({ node, address: addressOf(node) }));
  return { reason: 'IMEXReady', since: '2020-01-02T03:04:05Z', version: '0.2.0', imexRestarts: 0, connected };
}

function writeDaemons(plane, name, label, uid) {
  const daemons = {
    cliquePath: (id) => `${CLIQUES}/${uid}.${id}`,
    clique: (id, members) =>
      plane.request(
        'PATCH',
        `${CLIQUES}/${uid}.${id}?fieldManager=test`,
        {
          apiVersion,
          kind: 'ComputeDomainClique',
          metadata: { name: `${uid}.${id}`, labels: { [label]: uid, [CLIQUE_LABEL]: id } },
          daemons: entries('nodeName', id, members),
        },
        'application/apply-patch+yaml',
      ),
    async pod(node, { report, clique, image = 'daemon:1', waiting, ready = !waiting, readySince, pods = PODS } = {}) {
      await plane.request('POST', pods, {
        metadata: {
          name: `${name}-${node}`,
          labels: { [label]: uid, [CLIQUE_LABEL]: clique },
          annotations: report && { [REPORT_ANNOTATION]: JSON.stringify(report) },
        },
        spec: { nodeName: node, containers: [{ name: 'compute-domain-daemon', image }] },
      });
      await plane.request('PATCH', `${pods}/${name}-${node}/status`, {
        status: {
          phase: waiting ? 'Pending' : 'Running',
          podIP: addressOf(node),
          conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: readySince }],
          containerStatuses: waiting && [{ name: 'compute-domain-daemon', image, state: { waiting } }],
        },
      });
    },
    pods: (...nodes) => Promise.all(nodes.map((node) => daemons.pod(node))),
    report: (node, report) =>
      plane.request('PATCH', `${PODS}/${name}-${node}`, {
        metadata: { annotations: { [REPORT_ANNOTATION]: JSON.stringify(report) } },
      }),
  };
  return daemons;
}

/** A kubeconfig for a new account. Each right is `[resource, namespace or '' for all, verbs]`. */
export async function restrictedUser(plane, name, rights) {
  const rbac = '/apis/rbac.authorization.k8s.io/v1';
  const accounts = `/api/v1/namespaces/${DRIVER_NAMESPACE}/serviceaccounts`;
  await plane.request('POST', accounts, { metadata: { name } });
  for (const [resource, namespace, verbs = ['list', 'watch']] of rights) {
    const metadata = { name: `${name}-${resource}-${namespace || 'everywhere'}` };
    const group = GROUPS[resource] ?? 'resource.nvidia.com';
    await plane.request('POST', `${rbac}/clusterroles`, {
      metadata,
      rules: [{ apiGroups: [group], resources: [resource], verbs }],
    });
    await plane.request(
      'POST',
      namespace ? `${rbac}/namespaces/${namespace}/rolebindings` : `${rbac}/clusterrolebindings`,
      {
        metadata,
        roleRef: { kind: 'ClusterRole', ...metadata },
        subjects: [{ kind: 'ServiceAccount', name, namespace: DRIVER_NAMESPACE }],
      },
    );
    const user = `system:serviceaccount:${DRIVER_NAMESPACE}:${name}`;
    const spec = { user, resourceAttributes: { group, resource, namespace, verb: 'list' } };
    const review = () => plane.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
    await until(async () => (await review()).status.allowed, `${name} to be allowed to list ${resource}`);
  }
  const { token } = (await plane.request('POST', `${accounts}/${name}/token`, { spec: {} })).status;
  return writeKubeconfig(join(plane.folder, name), { server: plane.server, caFile: plane.caFile, user: { token } });
}
