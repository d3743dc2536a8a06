import { setTimeout as sleep } from 'node:timers/promises';
import { formatSize, KIB, memoryOf } from '../text/limits.ts';
import { ApiError, asApiError, TooLargeError, type ClientLimits, type KubeClient } from './client.ts';
import { apiBackoff } from './core/backoff.ts';
import type { KubeObject } from './objects.ts';

const MAX_PAGE_SIZE = 500;
/** Most pods are smaller, so a page that is asked for by this size seldom passes the limit of a reply. */
const USUAL_OBJECT_BYTES = 16 * KIB;
const MAX_PAGES = 1000;
/** Kubernetes supports 150,000 pods in a cluster. */
const MAX_LIST_OBJECTS = 200_000;
const THROTTLED_TRIES = 5;

export interface Selection {
  path: string;
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
  metadataOnly?: boolean | undefined;
}

interface Page<T> {
  items?: T[] | null;
  metadata?: { resourceVersion: string; continue?: string };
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
      return await client.request({ verb: 'list', path, metadataOnly: selection.metadataOnly, signal });
    } catch (thrown) {
      const error = asApiError(thrown);
      if (error.code !== 429 || tries === THROTTLED_TRIES) throw error;
      await sleep(apiBackoff(tries, Math.random(), error.retryAfterMs), undefined, { signal }).catch(() => {});
      return fetchPage(path, tries + 1);
    }
  };
  const { listBytes } = client.limits;
  const kept: Kept[] = [];
  let bytes = 0;
  await readPages(fetchPage, selection, client.limits, (object) => {
    const value = read(object);
    if (value === undefined) return;
    bytes += memoryOf(value, listBytes);
    if (bytes > listBytes) throw listTooLarge(`${formatSize(listBytes)} of memory`);
    kept.push(value);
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
  limits: ClientLimits,
  onObject: (object: T) => void,
  notOlderThan?: string,
): Promise<string> {
  const fullSize = Math.min(limits.replyBytes / USUAL_OBJECT_BYTES, MAX_PAGE_SIZE);
  let size = fullSize;
  let objects = 0;
  let token: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages += 1) {
    const fromCache = pages === 0 && notOlderThan;
    const parameters = fromCache
      ? { resourceVersion: notOlderThan, resourceVersionMatch: 'NotOlderThan' }
      : { limit: String(size), continue: token };
    let page: Page<T>;
    try {
      page = await fetchPage(selectionUrl(selection, parameters));
    } catch (error) {
      if (!(error instanceof TooLargeError) || size === 1) throw error;
      // The objects are large, so ask for fewer at a time.
      size = Math.ceil(size / 4);
      continue;
    }
    const { metadata } = page;
    const items = page.items ?? [];
    if (!metadata || !Array.isArray(items)) throw new ApiError(0, 'the answer is not a list of Kubernetes objects');
    objects += items.length;
    if (objects > MAX_LIST_OBJECTS) throw listTooLarge(`${MAX_LIST_OBJECTS} objects`);
    for (const object of items) onObject(object);
    if (!metadata.continue) return metadata.resourceVersion;
    if (metadata.continue === token) throw new ApiError(0, 'the server sends the same page of the list again');
    token = metadata.continue;
    size = Math.min(Math.ceil(size * 1.25), fullSize);
  }
  throw listTooLarge(`${MAX_PAGES} pages`);
}

export function listTooLarge(limit: string): TooLargeError {
  return new TooLargeError(`the list is larger than the limit of ${limit}`);
}
