import { setTimeout as sleep } from 'node:timers/promises';
import { apiBackoff } from '../timing.ts';
import { asApiError, type KubeClient } from './client.ts';
import type { KubeObject } from './objects.ts';

const PAGE_SIZE = '500';
const THROTTLED_TRIES = 5;

export interface Selection {
  path: string;
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
}

interface Page<T> {
  items?: T[];
  metadata: { resourceVersion: string; continue?: string };
}

export function selectionUrl(selection: Selection, parameters: Record<string, string | undefined>): string {
  const { path, labelSelector, fieldSelector } = selection;
  const given = Object.entries({ labelSelector, fieldSelector, ...parameters }).filter(([, value]) => value);
  return `${path}?${new URLSearchParams(given as [string, string][])}`;
}

/** A fresh list, of which only what `read` returns is kept. It waits for a server that asks it to. */
export async function listAll<T extends KubeObject, Kept>(
  client: KubeClient,
  selection: Selection,
  read: (object: T) => Kept | undefined,
  signal?: AbortSignal,
): Promise<Kept[]> {
  const fetchPage = async (path: string, tries = 1): Promise<Page<T>> => {
    try {
      return await client.request({ verb: 'list', path, signal });
    } catch (thrown) {
      const error = asApiError(thrown);
      if (error.code !== 429 || tries === THROTTLED_TRIES) throw error;
      await sleep(apiBackoff(tries, Math.random(), error.retryAfterMs), undefined, { signal }).catch(() => {});
      return fetchPage(path, tries + 1);
    }
  };
  const kept: Kept[] = [];
  await readPages(fetchPage, selection, (object) => {
    const value = read(object);
    if (value !== undefined) kept.push(value);
  });
  return kept;
}

/**
 * Hands over each object, holding one page at a time, and resolves to the list's version.
 * With `notOlderThan`, the server's cache may answer without asking etcd.
 */
export async function readPages<T>(
  fetchPage: (path: string) => Promise<Page<T>>,
  selection: Selection,
  onObject: (object: T) => void,
  notOlderThan?: string,
): Promise<string> {
  let parameters: Record<string, string> = notOlderThan
    ? { resourceVersion: notOlderThan, resourceVersionMatch: 'NotOlderThan' }
    : { limit: PAGE_SIZE };
  for (;;) {
    const { items, metadata } = await fetchPage(selectionUrl(selection, parameters));
    for (const object of items ?? []) onObject(object);
    if (!metadata.continue) return metadata.resourceVersion;
    parameters = { limit: PAGE_SIZE, continue: metadata.continue };
  }
}
