// Run by the chart's Job after each install, upgrade and rollback.
import { DOMAIN_LABEL } from '../../cluster/core/entry.ts';
import { asApiError, type KubeClient } from '../../kube/client.ts';
import { listAll } from '../../kube/list.ts';
import { resourcePath } from '../../kube/objects.ts';
import { counted } from '../../text/printable.ts';
import { printLines } from '../../text/terminal.ts';
import type { ClusterFlags } from '../cluster-flags.ts';
import { connect } from '../connect.ts';
import { ACCOUNTS, changedSpec, readCanary, readChanges, type Changes, type DaemonSet } from './changes.ts';

/** A DaemonSet's status changes often while its job starts, and each change refuses our write. */
const TRIES = 5;

export async function updateDomains(flags: ClusterFlags): Promise<void> {
  const { client, namespace } = await connect(flags);
  const changes = await readChanges(client, namespace);
  const selection = { path: resourcePath('apps/v1', 'daemonsets', namespace), labelSelector: DOMAIN_LABEL };
  const daemonSets = await listAll(client, selection, ({ metadata }: DaemonSet) => ({
    metadata: { name: metadata?.name, labels: metadata?.labels },
  }));
  const isChosen = await readCanary(client, changes);

  let failures = 0;
  for (const { metadata } of daemonSets.filter(isChosen)) {
    const path = resourcePath('apps/v1', 'daemonsets', namespace, metadata.name);
    const outcome = await update(client, path, changes).catch((error: unknown) => {
      const { code, message } = asApiError(error);
      if (code === 404) return 'gone';
      failures += 1;
      return `failed: ${message}`;
    });
    printLines(process.stdout, [`${metadata.name}: ${outcome}`]);
  }
  if (failures > 0) throw new Error(`${counted(failures, 'DaemonSet')} could not be updated`);
}

/** Resolves to what was done. */
async function update(client: KubeClient, path: string, changes: Changes, tries = 1): Promise<string> {
  const daemonSet = await client.request<DaemonSet>({ verb: 'get', path });
  const { metadata, spec, status } = daemonSet;
  const account = spec?.template.spec?.serviceAccountName ?? '';
  const hasPods = Boolean(status?.desiredNumberScheduled || status?.currentNumberScheduled);
  if (!Object.values(ACCOUNTS).includes(account)) return 'left alone, because it has an account that we do not know';
  // Go daemons may name or order their peers differently, so a node that joins them must run Go too.
  if (hasPods && account === ACCOUNTS.driver) return "left alone, because its pods may run the driver's daemon";

  const body = [
    { op: 'replace', path: '/metadata/resourceVersion', value: metadata?.resourceVersion },
    { op: 'replace', path: '/spec', value: changedSpec(daemonSet, changes, { keepSettings: hasPods }) },
  ];
  try {
    await client.request({ verb: 'patch', path, patchType: 'json', body });
  } catch (error) {
    if (asApiError(error).code !== 409 || tries === TRIES) throw error;
    return update(client, path, changes, tries + 1);
  }
  return hasPods ? 'its next pods get the image; it has pods, so it keeps its settings' : 'updated';
}
