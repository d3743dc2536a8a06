import type { CoreV1Event } from '@kubernetes/client-node';
import { DAEMONSET_LABEL, DOMAIN_LABEL, NVIDIA_API, type ComputeDomainClique } from '../../cluster/core/entry.ts';
import { ApiError, type KubeClient } from '../../kube/client.ts';
import { listAll, type Selection } from '../../kube/list.ts';
import { resourcePath, type KubeObject, type Pod, type Wire } from '../../kube/objects.ts';
import type { DomainFacts } from '../../domain/read-domains.ts';
import { compareText } from '../../text/grouping.ts';
import { formatSize, MIB } from '../../text/limits.ts';
import type { Archive } from './archive.ts';
import { DAEMON } from './pods.ts';
import { redactJson } from './redact.ts';

const MAX_EVENTS = 2500;
/** Of the objects that are kept from one list, as JSON. */
const MAX_LIST_BYTES = 16 * MIB;

type Event = Wire<CoreV1Event>;

/** What to list. With no namespace, it is all namespaces, or a resource that has none. */
type ObjectSource = Omit<Selection, 'path'> & {
  apiVersions: string[];
  resource: string;
  namespace?: string | undefined;
};

const nameOf = ({ metadata }: KubeObject): string => metadata?.name ?? '';
const namespaceOf = ({ metadata }: KubeObject): string => metadata?.namespace ?? '';

const from =
  (...apiVersions: string[]) =>
  (resource: string, more: Partial<ObjectSource> = {}): ObjectSource => ({ apiVersions, resource, ...more });
const [core, apps, nvidia] = [from('v1'), from('apps/v1'), from(NVIDIA_API)];
const dra = from('resource.k8s.io/v1', 'resource.k8s.io/v1beta2', 'resource.k8s.io/v1beta1');

/** The containers of the driver's controller and of its kubelet plugin. The pods' names follow the Helm release's. */
const [CONTROLLER, PLUGIN] = ['compute-domain', 'compute-domains'];
/** A pod's name keeps this many characters of its DaemonSet's. */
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

  // Pods that have ended count too, because a job that died is the usual reason for a dump.
  const known = new Set([...(domain.workloads ?? []), ...(domain.job?.pods ?? [])].map(({ name }) => name));
  const claimsChannel = ({ spec }: Pod): boolean =>
    (spec?.resourceClaims ?? []).some(
      ({ resourceClaimTemplateName: name }) => name && domain.claimTemplates.includes(name),
    );
  const workloads = await objects.save<Pod>(
    core('pods', { namespace }),
    (pod) => known.has(nameOf(pod)) || claimsChannel(pod),
  );
  const members = [...(domain.pods ?? []), ...(domain.cliqueEntries ?? domain.statusEntries)];
  // Once the job's pods have been deleted, only its faults still name a node. Static daemons record other jobs' too.
  const blamed = daemonSetUid ? [] : domain.faults.map(({ node, culprit }) => culprit ?? node);
  const nodes = distinct([
    ...blamed,
    ...members.map(({ node }) => node),
    ...workloads.map(({ spec }) => spec?.nodeName),
  ]);
  const isOnNodes = ({ spec }: OnNode): boolean => nodes.includes(spec?.nodeName ?? '');
  /** Static daemons serve other domains too. */
  const serves = (node = ''): boolean => !daemonSetUid || nodes.includes(node);

  const knownNamespace = driverNamespace ?? [...domain.cliques, ...(domain.pods ?? [])][0]?.namespace;
  const labelled = { namespace: knownNamespace, labelSelector: `${label}=${uid}` };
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
  const driverNamespaces = knownNamespace ? [knownNamespace] : distinct([...daemonSets, ...cliques].map(namespaceOf));
  if (driverNamespaces.length === 0) {
    const [what, why] = ["the driver's pods, Events and logs", 'its namespace is unknown: give --driver-namespace'];
    // A tenant cannot find that namespace, and could read nothing in it.
    if (domain.pods) archive.miss(what, why);
    else archive.forbid(what, why);
  }
  const namespaces = distinct([namespace, ...driverNamespaces]);

  const isDaemon = ({ metadata, spec }: Pod): boolean =>
    metadata?.labels?.[label] === uid &&
    serves(spec?.nodeName) &&
    (spec?.containers ?? []).some(({ name }) => name === DAEMON);
  const isDriver = (pod: Pod): boolean =>
    (pod.spec?.containers ?? []).some(({ name }) => name === CONTROLLER || (name === PLUGIN && isOnNodes(pod)));
  const [pods] = await Promise.all([
    objects.saveFrom<Pod>(driverNamespaces, core('pods'), (pod) => isDaemon(pod) || isDriver(pod)),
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

/** Lists objects, and puts each that is wanted into a file of its own. */
class ObjectSaver {
  readonly #archive: Archive;
  readonly #client: KubeClient;
  readonly #uids = new Set<string | undefined>();

  constructor(archive: Archive, client: KubeClient) {
    this.#archive = archive;
    this.#client = client;
  }

  async save<T extends KubeObject>(source: ObjectSource, wanted: (object: T) => boolean = () => true): Promise<T[]> {
    const objects = await this.#list(source, wanted);
    for (const object of objects) {
      this.#uids.add(object.metadata?.uid);
      const path = ['objects', source.resource, namespaceOf(object), `${nameOf(object)}.json`];
      await this.#archive.add(path.filter(Boolean).join('/'), object);
    }
    return objects;
  }

  async saveFrom<T extends KubeObject>(
    namespaces: string[],
    source: ObjectSource,
    wanted?: (object: T) => boolean,
  ): Promise<T[]> {
    return (await Promise.all(namespaces.map((namespace) => this.save({ ...source, namespace }, wanted)))).flat();
  }

  /** Saves the Events of the objects that were saved so far, and those that are `alsoWanted`, oldest first. */
  async saveEvents(namespaces: string[], alsoWanted: (event: Event) => boolean): Promise<void> {
    const wanted = (event: Event): boolean => this.#uids.has(event.involvedObject.uid) || alsoWanted(event);
    const lists = namespaces.map((namespace) =>
      this.#list({ apiVersions: ['v1'], resource: 'events', namespace }, wanted),
    );
    const timeOf = ({ series, lastTimestamp, eventTime, metadata }: Event): string =>
      series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? '';
    const events = (await Promise.all(lists)).flat().sort((a, b) => compareText(timeOf(a), timeOf(b)));
    if (events.length > MAX_EVENTS) this.#archive.miss('events.json', `only the last ${MAX_EVENTS} are kept`);
    const brief = (event: Event): object => {
      const { type, reason, message, count, firstTimestamp, involvedObject, source, reportingComponent } = event;
      return {
        time: timeOf(event),
        type,
        reason,
        message,
        count,
        firstTimestamp,
        involvedObject,
        source,
        reportingComponent,
      };
    };
    await this.#archive.add('events.json', events.slice(-MAX_EVENTS).map(brief));
  }

  /** Lists by the first of the API versions that the server has. The objects are redacted as they come. */
  async #list<T extends KubeObject>(source: ObjectSource, wanted: (object: T) => boolean): Promise<T[]> {
    const { apiVersions, resource, namespace, ...selectors } = source;
    const what = namespace ? `${resource} in ${namespace}` : resource;
    let bytes = 0;
    const keep = (object: T): T | undefined => {
      if (bytes > MAX_LIST_BYTES || !wanted(object)) return undefined;
      const redacted = redactJson(object) as T;
      bytes += JSON.stringify(redacted).length;
      if (bytes > MAX_LIST_BYTES) this.#archive.miss(what, `only the first ${formatSize(MAX_LIST_BYTES)} are kept`);
      return redacted;
    };
    const objects = await this.#archive.attempt(what, async (signal) => {
      for (const apiVersion of apiVersions) {
        const selection = { path: resourcePath(apiVersion, resource, namespace), ...selectors };
        try {
          return await listAll(this.#client, selection, keep, signal);
        } catch (error) {
          if (!(error instanceof ApiError && error.code === 404)) throw error;
        }
      }
      throw new Error('the cluster has no such resource');
    });
    return objects ?? [];
  }
}
