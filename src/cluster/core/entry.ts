export const DOMAIN_LABEL = 'resource.nvidia.com/computeDomain';
/** Static daemons and their cliques carry it in place of the domain's label. */
export const DAEMONSET_LABEL = 'resource.nvidia.com/computeDomainDaemonSet';
export const CLIQUE_LABEL = 'resource.nvidia.com/computeDomain.cliqueID';

/** One line of a member list, as it is stored: anyone may have written it, so nothing in it is checked yet. */
export interface Entry {
  node: string;
  address: string;
  clique: string;
  /** The CRDs make it optional. */
  index: number | undefined;
  ready: boolean;
}

export interface StoredList {
  kind: 'stored';
  uid: string;
  version: string;
  entries: readonly Entry[];
  /** UIDs of the object's owners. */
  owners: readonly string[];
  /** False while a ComputeDomain has no `status` at all. */
  hasParent: boolean;
  /** `spec.numNodes` of a ComputeDomain. */
  expectedNodes: number;
}

export type MemberList =
  | StoredList
  /** A clique that does not exist yet. Whoever comes first creates it. */
  | { kind: 'absent' }
  /** A ComputeDomain that is gone, or that is another one of the same name. */
  | { kind: 'foreign'; why: string }
  /** Not read yet. */
  | { kind: 'unknown'; why: string };

export function entriesOf(list: MemberList): readonly Entry[] {
  return list.kind === 'stored' ? list.entries : [];
}

export interface Self {
  node: string;
  /** Canonical. */
  address: string;
  clique: string;
}
