// Applies the chart's description of what it changes in a daemon DaemonSet (deploy/templates/_changes.tpl).
import type { V1DaemonSet, V1DaemonSetSpec, V1EnvVar } from '@kubernetes/client-node';
import { DAEMONSET_LABEL, DOMAIN_LABEL, NVIDIA_API } from '../../cluster/core/entry.ts';
import type { KubeClient } from '../../kube/client.ts';
import { listAll } from '../../kube/list.ts';
import { resourcePath, type KubeObject, type Wire } from '../../kube/objects.ts';
import { MIB, parseJson } from '../../text/limits.ts';

const CONFIG_MAP = 'compute-domain-daemon-changes';
const CONTAINER = 'compute-domain-daemon';
/** As much as a ConfigMap can hold. */
const MAX_CHANGES_LENGTH = MIB;

export const ACCOUNTS = {
  driver: 'compute-domain-daemon-service-account',
  clique: 'compute-domain-daemon-clique',
  status: 'compute-domain-daemon-status',
};

export type DaemonSet = Wire<V1DaemonSet>;
export type DaemonSetSpec = Wire<V1DaemonSetSpec>;
type Fields = Record<string, unknown>;

type Edit = { in: 'spec' | 'pod' | 'container' } & (
  { object?: string; set: Fields } | { list: string; drop: string[]; add: { name: string }[] }
);

export interface Changes {
  /** If there are any, only the domains of these namespaces are changed. */
  canary: string[];
  forEveryDaemon: Edit[];
  forDomainDaemons: Edit[];
  settings: Edit[];
}

export async function readChanges(client: KubeClient, namespace: string): Promise<Changes> {
  const path = resourcePath('v1', 'configmaps', namespace, CONFIG_MAP);
  const { data } = await client.request<{ data?: Record<string, string> }>({ verb: 'get', path });
  const what = `changes.json in the ConfigMap ${CONFIG_MAP}`;
  return parseJson(data?.['changes.json'] ?? '', what, { maxLength: MAX_CHANGES_LENGTH }) as Changes;
}

/** Returns the test of whether a DaemonSet is to be changed. It knows every domain that existed before this call. */
export async function readCanary(client: KubeClient, { canary }: Changes): Promise<(daemonSet: DaemonSet) => boolean> {
  if (canary.length === 0) return () => true;
  const uidsIn = (namespace: string): Promise<string[]> =>
    listAll(client, { path: resourcePath(NVIDIA_API, 'computedomains', namespace) }, uidOf);
  const uids = new Set((await Promise.all(canary.map(uidsIn))).flat());
  return (daemonSet) => isStatic(daemonSet) || uids.has(daemonSet.metadata?.labels?.[DOMAIN_LABEL] ?? '');
}

/** The DaemonSet's spec with the changes. Throws if it has no daemon container. */
export function changedSpec(daemonSet: DaemonSet, changes: Changes, { keepSettings = false } = {}): DaemonSetSpec {
  const spec = structuredClone(daemonSet.spec);
  const pod = spec?.template.spec;
  const container = pod?.containers.find(({ name }) => name === CONTAINER);
  if (!spec || !pod || !container) throw new Error(`the DaemonSet has no container named ${CONTAINER}`);

  const edits = [
    ...changes.forEveryDaemon,
    ...(isStatic(daemonSet) ? [] : changes.forDomainDaemons),
    ...(keepSettings ? [] : changes.settings),
  ];
  for (const edit of edits) applyEdit({ spec, pod, container }[edit.in], edit);
  pod.serviceAccountName = !isStatic(daemonSet) && usesStatus(container.env) ? ACCOUNTS.status : ACCOUNTS.clique;
  return spec;
}

function applyEdit(target: Fields, edit: Edit): void {
  if ('list' in edit) {
    const items = (target[edit.list] ?? []) as { name: string }[];
    target[edit.list] = [...items.filter(({ name }) => !edit.drop.includes(name)), ...edit.add];
  } else {
    Object.assign(edit.object ? ((target[edit.object] ??= {}) as Fields) : target, edit.set);
  }
}

/** Whether the driver's gates put the member list into the domain's status. The last mention of the gate counts. */
function usesStatus(env: V1EnvVar[] = []): boolean {
  const gates = env.find(({ name }) => name === 'FEATURE_GATES')?.value ?? '';
  const pairs = gates.toLowerCase().replaceAll(' ', '').split(',');
  return /^\w+=[0f]/.test(pairs.findLast((pair) => pair.startsWith('computedomaincliques=')) ?? '');
}

function isStatic({ metadata }: DaemonSet): boolean {
  return metadata?.labels?.[DAEMONSET_LABEL] !== undefined;
}

function uidOf({ metadata }: KubeObject): string | undefined {
  return metadata?.uid;
}
