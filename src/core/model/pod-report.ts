export const INDEX_ANNOTATION = 'compute-domain-daemon/index';
export const REPLACED_ANNOTATION = 'compute-domain-daemon/replaced';
export const REPORT_ANNOTATION = 'compute-domain-daemon/report';

/** What a daemon tells `status` through its pod's annotation, because an entry cannot hold it. */
export interface PodReport {
  /** A `Reason`, or one that a later release has added. */
  reason: string;
  message: string;
  /** RFC 3339: when the reason last changed. */
  since: string;
  imexVersion?: string;
  /** Peers to which this node's IMEX has no connection, with IMEX's word for the connection. */
  unconnected: { node: string; status: string }[];
}

/** Anyone who may patch pods can write the annotation, so whatever has the wrong shape is left out. */
export function parsePodReport(annotation: string | undefined): PodReport | undefined {
  let value: Partial<Record<keyof PodReport, unknown>> | null;
  try {
    value = JSON.parse(annotation ?? '');
  } catch {
    return undefined;
  }
  if (typeof value?.reason !== 'string') return undefined;
  const unconnected: Partial<Record<'node' | 'status', unknown> | null>[] = Array.isArray(value.unconnected)
    ? value.unconnected
    : [];
  return {
    reason: value.reason,
    message: typeof value.message === 'string' ? value.message : '',
    since: typeof value.since === 'string' ? value.since : '',
    ...(typeof value.imexVersion === 'string' && { imexVersion: value.imexVersion }),
    unconnected: unconnected.flatMap((peer) =>
      typeof peer?.node === 'string' && typeof peer.status === 'string'
        ? [{ node: peer.node, status: peer.status }]
        : [],
    ),
  };
}
