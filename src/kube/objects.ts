import type { V1ObjectMeta, V1Pod } from '@kubernetes/client-node';
import type { Entry } from '../cluster/core/entry.ts';

/** A library type as it comes over the wire, where times are strings. */
export type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;

export interface KubeObject {
  metadata?: Wire<V1ObjectMeta>;
}

export type Pod = Wire<V1Pod>;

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

export interface ComputeDomain extends KubeObject {
  spec?: { numNodes?: number };
  status?: { status?: string; nodes?: StoredEntry[] };
}

export const NVIDIA_API = 'resource.nvidia.com/v1beta1';

/** The path of a resource in one namespace, or in all of them. */
export function resourcePath(apiVersion: string, resource: string, namespace?: string, name?: string): string {
  return [
    apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`,
    ...(namespace === undefined ? [] : ['namespaces', encodeURIComponent(namespace)]),
    resource,
    ...(name === undefined ? [] : [encodeURIComponent(name)]),
  ].join('/');
}

/** Versions of one resource rise with each write. One that is not a number sorts first. */
export function versionOf(object: KubeObject | undefined): bigint {
  const version = object?.metadata?.resourceVersion ?? '';
  return /^\d{1,40}$/.test(version) ? BigInt(version) : 0n;
}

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
