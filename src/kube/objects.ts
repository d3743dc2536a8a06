import type { V1ObjectMeta, V1Pod } from '@kubernetes/client-node';

/** A library type as it comes over the wire, where times are strings. */
export type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;

export interface KubeObject {
  metadata?: Wire<V1ObjectMeta>;
}

export type Pod = Wire<V1Pod>;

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
