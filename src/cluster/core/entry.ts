// The driver's objects, and the member list that two of them hold.
import type { KubeObject } from '../../kube/objects.ts';

export const NVIDIA_API = 'resource.nvidia.com/v1beta1';
export const DOMAIN_LABEL = 'resource.nvidia.com/computeDomain';
/** Static daemons and their cliques carry it in place of the domain's label. */
export const DAEMONSET_LABEL = 'resource.nvidia.com/computeDomainDaemonSet';
export const CLIQUE_LABEL = 'resource.nvidia.com/computeDomain.cliqueID';

export interface StoredEntry {
  /** In a clique. */
  nodeName?: string;
  /** In a domain's status. */
  name?: string;
  ipAddress: string;
  cliqueID: string;
  index?: number;
  status?: string;
}

export interface ComputeDomainClique extends KubeObject {
  daemons?: StoredEntry[];
}

interface Channel {
  resourceClaimTemplate?: { name?: string };
}

export interface ComputeDomain extends KubeObject {
  spec?: { numNodes?: number; channel?: Channel; channels?: Channel[] };
  status?: { status?: string; nodes?: StoredEntry[] };
}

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
  /** A ComputeDomain that is gone or is another one of the same name, or a list that is too long to use. */
  | { kind: 'foreign'; why: string }
  /** Not read yet. */
  | { kind: 'unknown'; why: string };

/** Reads the entries of a clique or of a domain's status, in their stored order. */
export function readEntries(stored: readonly StoredEntry[] | undefined): Entry[] {
  return (stored ?? []).map((entry) => ({
    node: entry.nodeName ?? entry.name ?? '',
    address: entry.ipAddress,
    clique: entry.cliqueID,
    index: entry.index,
    ready: entry.status === 'Ready',
  }));
}

export function entriesOf(list: MemberList): readonly Entry[] {
  return list.kind === 'stored' ? list.entries : [];
}

export interface Self {
  node: string;
  /** Canonical. */
  address: string;
  clique: string;
}
