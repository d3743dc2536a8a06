import { peerAddress } from '../../core/model/address.ts';
import { CLIQUE_LABEL, type DaemonPod } from '../../core/model/entry.ts';
import { INDEX_ANNOTATION, REPLACED_ANNOTATION } from '../../core/model/pod-report.ts';
import { versionOf, type Pod } from '../../kube/objects.ts';
import { cachedPerObject } from '../../kube/per-object.ts';

export const readDaemonPod: (pod: Pod) => DaemonPod = cachedPerObject(read);

function read(pod: Pod): DaemonPod {
  const { metadata = {}, spec, status } = pod;
  const createdAt = Date.parse(metadata.creationTimestamp ?? '') || 0;
  const condition = status?.conditions?.find(({ type }) => type === 'Ready');
  const noted = metadata.annotations?.[INDEX_ANNOTATION] ?? '';
  return {
    uid: metadata.uid ?? '',
    node: spec?.nodeName ?? '',
    clique: metadata.labels?.[CLIQUE_LABEL] ?? '',
    address: peerAddress(status?.podIP ?? ''),
    version: versionOf(pod),
    createdAt,
    unreadySince:
      condition?.status === 'True' ? undefined : Date.parse(condition?.lastTransitionTime ?? '') || createdAt,
    terminating: metadata.deletionTimestamp !== undefined,
    notedIndex: /^\d{1,4}$/.test(noted) ? Number(noted) : undefined,
    replaced: metadata.annotations?.[REPLACED_ANNOTATION],
  };
}
