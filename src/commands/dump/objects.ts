import { DAEMONSET_LABEL, DOMAIN_LABEL } from '../../cluster/core/entry.ts';
import type { KubeClient } from '../../kube/client.ts';
import { NVIDIA_API, type ComputeDomainClique, type KubeObject, type Pod } from '../../kube/objects.ts';
import type { DomainFacts } from '../../domain/read-domains.ts';
import type { Archive } from './archive.ts';
import { nameOf, namespaceOf, ObjectSaver, type ObjectSource } from './object-saver.ts';
import { DAEMON } from './pods.ts';

const from =
  (...apiVersions: string[]) =>
  (resource: string, more: Partial<ObjectSource> = {}): ObjectSource => ({ apiVersions, resource, ...more });
const [core, apps, nvidia] = [from('v1'), from('apps/v1'), from(NVIDIA_API)];
const dra = from('resource.k8s.io/v1', 'resource.k8s.io/v1beta2', 'resource.k8s.io/v1beta1');

/** The containers of the driver's controller and of its kubelet plugin. The pods' names follow the Helm release's. */
const [CONTROLLER, PLUGIN] = ['compute-domain', 'compute-domains'];
/** Of a DaemonSet's name, its pods' names keep this much. */
const POD_NAME_PREFIX = 58;

/** A pod or a ResourceSlice. */
type OnNode = KubeObject & { spec?: { nodeName?: string } };

const distinct = (names: (string | undefined)[]): string[] => [...new Set(names.flatMap((name) => name || []))];

/** Saves the objects that have to do with a domain, and their Events. Returns the pods whose logs are wanted. */
export async function collectObjects(
  archive: Archive,
  client: KubeClient,
  domain: DomainFacts,
  driverNamespace: string | undefined,
): Promise<{ daemons: Pod[]; driver: Pod[] }> {
  const objects = new ObjectSaver(archive, client);
  const { namespace, daemonSetUid } = domain;
  const [label, uid] = daemonSetUid ? [DAEMONSET_LABEL, daemonSetUid] : [DOMAIN_LABEL, domain.uid];

  // Unlike `status`, with those that have ended: a job that died is the usual reason for a dump.
  const workloads = await objects.save<Pod>(core('pods', { namespace }), ({ spec }) =>
    (spec?.resourceClaims ?? []).some(({ resourceClaimTemplateName: name }) => name && name === domain.claimTemplate),
  );
  const members = [...(domain.pods ?? []), ...(domain.cliqueEntries ?? domain.statusEntries)];
  const nodes = distinct([...members.map(({ node }) => node), ...workloads.map(({ spec }) => spec?.nodeName)]);
  const isOnNodes = ({ spec }: OnNode): boolean => nodes.includes(spec?.nodeName ?? '');
  /** Static daemons serve other domains too. */
  const serves = (node = ''): boolean => !daemonSetUid || nodes.includes(node);

  const knownHome = driverNamespace ?? [...domain.cliques, ...(domain.pods ?? [])][0]?.namespace;
  const labelled = { namespace: knownHome, labelSelector: `${label}=${uid}` };
  const [daemonSets, cliques] = await Promise.all([
    objects.save(apps('daemonsets', labelled)),
    domain.cliqueEntries
      ? objects.save<ComputeDomainClique>(
          nvidia('computedomaincliques', labelled),
          ({ daemons = [] }) => !daemonSetUid || daemons.some(({ nodeName }) => serves(nodeName)),
        )
      : [],
  ]);
  // A domain whose daemons never started shows the driver's namespace by its DaemonSet alone.
  const homes = knownHome ? [knownHome] : distinct([...daemonSets, ...cliques].map(namespaceOf));
  if (homes.length === 0) {
    archive.miss("the driver's pods, Events and logs", 'its namespace is unknown: give --driver-namespace');
  }
  const namespaces = distinct([namespace, ...homes]);

  const isDaemon = ({ metadata, spec }: Pod): boolean =>
    metadata?.labels?.[label] === uid &&
    serves(spec?.nodeName) &&
    (spec?.containers ?? []).some(({ name }) => name === DAEMON);
  const isDriver = (pod: Pod): boolean =>
    (pod.spec?.containers ?? []).some(({ name }) => name === CONTROLLER || (name === PLUGIN && isOnNodes(pod)));
  const [pods] = await Promise.all([
    objects.saveFrom<Pod>(homes, core('pods'), (pod) => isDaemon(pod) || isDriver(pod)),
    objects.save(nvidia('computedomains', { namespace, fieldSelector: `metadata.name=${domain.name}` })),
    daemonSetUid && objects.save(nvidia('computedomaindaemonsets')),
    objects.saveFrom(namespaces, dra('resourceclaimtemplates', { labelSelector: `${DOMAIN_LABEL}=${domain.uid}` })),
    objects.save(core('nodes'), (node) => nodes.includes(nameOf(node))),
    objects.save(dra('resourceslices', { fieldSelector: 'spec.driver=compute-domain.nvidia.com' }), isOnNodes),
    archive.collect('kubernetes-version.json', (signal) => client.request({ verb: 'get', path: '/version', signal })),
  ]);

  const claimants = [...workloads, ...pods].filter(({ status }) => status?.resourceClaimStatuses);
  await objects.saveFrom(distinct(claimants.map(namespaceOf)), dra('resourceclaims'), (claim) =>
    claimants.some(
      (pod) =>
        namespaceOf(pod) === namespaceOf(claim) &&
        pod.status?.resourceClaimStatuses?.some(({ resourceClaimName }) => resourceClaimName === nameOf(claim)),
    ),
  );

  // The Events of Nodes are kept in `default`. Those of daemon pods outlast them.
  await objects.saveEvents(distinct([...namespaces, 'default']), ({ involvedObject: { kind, name = '' }, source }) => {
    if (kind === 'Node') return nodes.includes(name);
    return daemonSets.some((set) => name.startsWith(nameOf(set).slice(0, POD_NAME_PREFIX))) && serves(source?.host);
  });
  return { daemons: pods.filter(isDaemon), driver: pods.filter((pod) => !isDaemon(pod)) };
}
