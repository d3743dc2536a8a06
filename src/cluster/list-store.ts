import { CLIQUE_SHAPE, listPatch, STATUS_SHAPE, storedEntry, type ListWrite } from './core/list-write.ts';
import {
  CLIQUE_LABEL,
  DAEMONSET_LABEL,
  DOMAIN_LABEL,
  NVIDIA_API,
  readEntries,
  type ComputeDomain,
  type ComputeDomainClique,
  type StoredEntry,
  type MemberList,
} from './core/entry.ts';
import type { ApiRequest } from '../kube/client.ts';
import type { Selection } from '../kube/list.ts';
import { resourcePath, type KubeObject } from '../kube/objects.ts';

/** An object that etcd accepts holds about this many entries of real nodes. */
const MAX_ENTRIES = 10_000;

export interface DomainIdentity {
  uid: string;
  name: string;
  namespace: string;
  clique: string;
}

export type ListObject = ComputeDomain & ComputeDomainClique;

/** Where a member list is kept, and how it is read and written there. */
export interface ListStore {
  /** Such as `ComputeDomain default/job`. */
  title: string;
  selection: Selection;
  /** The pods whose daemons write this list. */
  podSelector: string;
  read(object: ListObject | undefined): MemberList;
  request(write: ListWrite, pod: { name: string; uid: string }): ApiRequest;
}

/** Whom the daemon serves: one ComputeDomain or, as a static daemon, the ComputeDomainDaemonSet with that UID. */
interface Served {
  domain: DomainIdentity;
  isStatic: boolean;
}

export function cliqueStore(served: Served, namespace: string): ListStore {
  const { domain } = served;
  const name = `${domain.uid}.${domain.clique}`;
  const path = resourcePath(NVIDIA_API, 'computedomaincliques', namespace);
  return {
    title: `ComputeDomainClique ${namespace}/${name}`,
    selection: { path, fieldSelector: `metadata.name=${name}` },
    podSelector: `${daemonSelector(served)},${CLIQUE_LABEL}=${domain.clique}`,
    read: (object) => (object ? stored(object, object.daemons) : { kind: 'absent' }),
    request(write, pod) {
      // Neither `controller` nor `blockOwnerDeletion`: the clique must never hold up a pod's deletion.
      const owner = { apiVersion: 'v1', kind: 'Pod', name: pod.name, uid: pod.uid };
      if (write.kind !== 'create') {
        return {
          verb: 'patch',
          patchType: 'json',
          path: `${path}/${name}`,
          body: listPatch(write, CLIQUE_SHAPE, owner),
        };
      }
      const labels = { [labelOf(served)]: domain.uid, [CLIQUE_LABEL]: domain.clique };
      const metadata = { name, labels, ...(write.owner && { ownerReferences: [owner] }) };
      const daemons = [storedEntry(write.entry, CLIQUE_SHAPE)];
      return { verb: 'create', path, body: { apiVersion: NVIDIA_API, kind: 'ComputeDomainClique', metadata, daemons } };
    },
  };
}

export function statusStore(domain: DomainIdentity): ListStore {
  const title = `ComputeDomain ${domain.namespace}/${domain.name}`;
  const path = resourcePath(NVIDIA_API, 'computedomains', domain.namespace);
  return {
    title,
    selection: { path, fieldSelector: `metadata.name=${domain.name}` },
    podSelector: `${DOMAIN_LABEL}=${domain.uid},${CLIQUE_LABEL}`,
    read(object) {
      if (!object) return { kind: 'foreign', why: `${title} does not exist` };
      const uid = object.metadata?.uid;
      if (uid !== domain.uid) {
        return { kind: 'foreign', why: `${title} has the UID ${uid}, but COMPUTE_DOMAIN_UUID is ${domain.uid}` };
      }
      const list = stored(object, object.status?.nodes);
      const expectedNodes = object.spec?.numNodes ?? 0;
      return list.kind === 'stored' ? { ...list, hasParent: object.status !== undefined, expectedNodes } : list;
    },
    request(write) {
      if (write.kind === 'create') throw new Error('a daemon never creates a ComputeDomain');
      const body = listPatch(write, STATUS_SHAPE, {});
      return { verb: 'patch', patchType: 'json', path: `${path}/${domain.name}/status`, body };
    },
  };
}

/** Selects the daemon pods of all cliques. */
export function daemonSelector(served: Served): string {
  return `${labelOf(served)}=${served.domain.uid}`;
}

function labelOf({ isStatic }: Served): string {
  return isStatic ? DAEMONSET_LABEL : DOMAIN_LABEL;
}

function stored({ metadata = {} }: KubeObject, entries: StoredEntry[] | undefined): MemberList {
  if (entries && entries.length > MAX_ENTRIES) {
    return {
      kind: 'foreign',
      why: `the member list has ${entries.length} entries, more than the limit of ${MAX_ENTRIES}`,
    };
  }
  return {
    kind: 'stored',
    uid: metadata.uid ?? '',
    version: metadata.resourceVersion ?? '',
    entries: readEntries(entries),
    owners: (metadata.ownerReferences ?? []).map(({ uid }) => uid),
    hasParent: true,
    expectedNodes: 0,
  };
}
