// Lists what lives in the driver's namespace: the cliques, the daemon pods and their DaemonSets.
import type { V1DaemonSet } from '@kubernetes/client-node';
import {
  CLIQUE_LABEL,
  DAEMONSET_LABEL,
  DOMAIN_LABEL,
  NVIDIA_API,
  readEntries,
  type ComputeDomainClique,
  type Entry,
} from '../cluster/core/entry.ts';
import { DAEMON_CONTAINER, readPod, type PodFacts } from '../cluster/core/pod.ts';
import { resourcePath, type Pod, type Wire } from '../kube/objects.ts';
import { groupBy } from '../text/grouping.ts';
import { isDaemonPod } from './find-domains.ts';
import { refusedWith, within, type Gaps, type List, type Listing } from './lists.ts';

/** Where the driver's chart, its older chart and the GPU Operator install it. */
const USUAL_DRIVER_NAMESPACES = ['dra-driver-nvidia-gpu', 'nvidia-dra-driver-gpu', 'gpu-operator'];

export interface Clique {
  namespace: string;
  name: string;
  id: string;
  /** The UID of its domain, or of the ComputeDomainDaemonSet. */
  ownerUid: string;
  entries: Entry[];
}

export interface Daemons {
  cliques: readonly Clique[];
  /** Undefined if they cannot be read. */
  pods: readonly PodFacts[] | undefined;
}

export interface OwnDaemons extends Daemons {
  /** The namespace that was asked. Undefined for the whole cluster. */
  listedIn: string | undefined;
  cliquesListed: boolean;
  /** Set if the reader may not list the pods. */
  whyNoPods: string | undefined;
}

export interface StaticDaemons extends Daemons {
  uid: string;
  /** The part of them that is on these nodes. */
  on(nodes: ReadonlySet<string>): Daemons;
}

/**
 * The daemons that belong to one domain, or to any. Cliques come before pods: a daemon withdraws what it has said of
 * an earlier IMEX before its entry turns Ready, so in this order a Ready entry is never paired with such a report.
 */
export async function readOwnDaemons(
  list: List,
  gaps: Gaps,
  { driverNamespace, uid, needsCliques }: { driverNamespace: string | undefined; uid?: string; needsCliques: boolean },
): Promise<OwnDaemons> {
  const selector = uid === undefined ? DOMAIN_LABEL : `${DOMAIN_LABEL}=${uid}`;
  let listedIn = driverNamespace;
  let cliques = await listCliques(list, listedIn, selector);
  let pods = await listPods(list, listedIn, selector);
  if (driverNamespace === undefined && (refusedWith(403, cliques) || refusedWith(403, pods))) {
    // A reader may have rights in the driver's namespace alone. What could be listed shows which that is.
    const seenIn = onlyNamespace([...cliques.items, ...pods.items]);
    if (seenIn && cliques.listed) pods = await listPods(list, (listedIn = seenIn), selector);
    for (const namespace of refusedWith(403, cliques) ? (seenIn ? [seenIn] : USUAL_DRIVER_NAMESPACES) : []) {
      const there = await listCliques(list, namespace, selector);
      if (refusedWith(403, there) || refusedWith(404, there)) continue;
      [listedIn, cliques, pods] = [namespace, there, await listPods(list, namespace, selector)];
      break;
    }
  }

  // An older driver has no cliques, and a tenant may not see them. But those that were seen must not go unseen.
  if (needsCliques) gaps.required('computedomaincliques', cliques);
  else gaps.ifAllowed('computedomaincliques', cliques);
  const where = within(driverNamespace) || " in the driver's namespace (if you may, name it with --driver-namespace)";
  const whyNoPods = refusedWith(403, pods) ? `you may not list the daemon pods${where}` : undefined;
  if (whyNoPods) gaps.notes.push(`${whyNoPods}, so the workload's pods and the domain's Events stand in for them`);
  if (refusedWith(403, cliques)) {
    gaps.notes.push("you may not list the cliques, so the members come from the domain's status, which trails them");
  }
  return {
    cliques: cliques.items,
    pods: gaps.ifAllowed('pods', pods),
    listedIn,
    cliquesListed: cliques.listed,
    whyNoPods,
  };
}

/**
 * Undefined if the cluster has none. There is one on every node of the cluster, so with `nodes` only the pods in the
 * cliques of those nodes are read.
 */
export async function readStaticDaemons(
  list: List,
  gaps: Gaps,
  listedIn: string | undefined,
  nodes: ReadonlySet<string> | undefined,
): Promise<StaticDaemons | undefined> {
  const cliques = gaps.required('computedomaincliques', await listCliques(list, listedIn, DAEMONSET_LABEL));
  const places = groupBy(
    cliques.flatMap((clique) => clique.entries.map((entry) => ({ clique, entry }))),
    ({ entry }) => entry.node,
  );
  const ids = [...(nodes ?? [])].map((node) => places.get(node)?.[0]?.clique.id);
  // The pod of a node that has no entry may not have its clique's label yet.
  const inCliques = nodes && ids.every(Boolean) ? `,${CLIQUE_LABEL} in (${[...new Set(ids)].sort().join(',')})` : '';
  const namespace = onlyNamespace(cliques) ?? listedIn;
  const pods =
    nodes?.size === 0 ? [] : gaps.ifAllowed('pods', await listPods(list, namespace, DAEMONSET_LABEL + inCliques));
  const uid = cliques[0]?.ownerUid ?? pods?.[0]?.labels[DAEMONSET_LABEL];
  if (uid === undefined) return undefined;

  const podsByNode = groupBy(pods ?? [], ({ node }) => node);
  const on = (wanted: ReadonlySet<string>): Daemons => {
    const involved = groupBy(
      [...wanted].flatMap((node) => places.get(node) ?? []),
      ({ clique }) => clique,
    );
    return {
      cliques: Array.from(involved, ([clique, alike]) => ({ ...clique, entries: alike.map(({ entry }) => entry) })),
      pods: pods && [...wanted].flatMap((node) => podsByNode.get(node) ?? []),
    };
  };
  return { uid, cliques, pods, on };
}

/** The image in each DaemonSet's template, by the UID in its label. */
export async function readNextImages(
  list: List,
  gaps: Gaps,
  namespace: string | undefined,
  labelSelector: string,
): Promise<Map<string, string>> {
  const listing = await list(
    { path: resourcePath('apps/v1', 'daemonsets', namespace), labelSelector },
    ({ metadata, spec }: Wire<V1DaemonSet>) => {
      const image = spec?.template.spec?.containers.find(({ name }) => name === DAEMON_CONTAINER)?.image;
      return image ? ([ownerUidIn(metadata?.labels), image] as const) : undefined;
    },
  );
  return new Map(gaps.optional(`daemonsets${within(namespace)}`, listing, 'the next image is unknown'));
}

export function onlyNamespace(objects: readonly { namespace: string }[]): string | undefined {
  const [only, ...others] = new Set(objects.map(({ namespace }) => namespace));
  return others.length === 0 ? only : undefined;
}

function listCliques(list: List, namespace: string | undefined, labelSelector: string): Promise<Listing<Clique>> {
  return list(
    { path: resourcePath(NVIDIA_API, 'computedomaincliques', namespace), labelSelector },
    ({ metadata, daemons }: ComputeDomainClique) => ({
      namespace: metadata?.namespace ?? '',
      name: metadata?.name ?? '',
      id: metadata?.labels?.[CLIQUE_LABEL] ?? '',
      ownerUid: ownerUidIn(metadata?.labels),
      entries: readEntries(daemons),
    }),
  );
}

function listPods(list: List, namespace: string | undefined, labelSelector: string): Promise<Listing<PodFacts>> {
  const path = resourcePath('v1', 'pods', namespace);
  return list({ path, labelSelector }, (pod: Pod) => (isDaemonPod(pod) ? readPod(pod) : undefined));
}

function ownerUidIn(labels: Record<string, string> = {}): string {
  return labels[DAEMONSET_LABEL] ?? labels[DOMAIN_LABEL] ?? '';
}
