import { setFlagsFromString } from 'node:v8';
import { asApiError, type ApiError, type KubeClient } from '../kube/client.ts';
import { listAll, type Selection } from '../kube/list.ts';
import type { KubeObject } from '../kube/objects.ts';
import { InputError } from '../text/input-error.ts';
import { printable } from '../text/printable.ts';

export interface Listing<Item> {
  items: Item[];
  /** False if no list has completed, so that `items` says nothing. */
  listed: boolean;
  error: ApiError | undefined;
}

/** Lists objects, and keeps of each only what `read` makes of it. A failure is part of the result. */
export type List = <T extends KubeObject, Item>(
  selection: Selection,
  read: (object: T) => Item | undefined,
) => Promise<Listing<Item>>;

/** One look at the cluster: it lists what it needs, which may depend on what it has found. */
export type Look<T> = (list: List) => Promise<Reading<T>>;

/** The result of a look, with what stands between it and the truth. */
export interface Reading<T> {
  value: T;
  /** While there is one, `value` is partial or out of date. */
  failures: ReadFailure[];
  /** What the answer had to do without. */
  notes: string[];
}

export interface ReadFailure {
  /** Such as `nodes` or `pods in the namespace gpu`. */
  what: string;
  code: number;
  message: string;
  /** It has been read before, so there is an old copy. */
  stale: boolean;
}

/**
 * Little is kept of a list, but V8 lets the heap grow fourfold before it frees the pages that have been read. On a
 * large cluster that would double the command's memory.
 */
export function collectGarbageEarly(): void {
  setFlagsFromString('--heap-growing-percent=25');
}

/** Asks the API server each time. */
export function freshLists(client: KubeClient, signal?: AbortSignal): List {
  return (selection, read) =>
    listAll(client, selection, read, signal).then(
      (items) => ({ items, listed: true, error: undefined }),
      (error: unknown) => ({ items: [], listed: false, error: asApiError(error) }),
    );
}

/** Undefined if the signal comes first. Aborting a request is not enough, because a credential plugin can hang too. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => resolve(undefined);
    if (signal.aborted) giveUp();
    signal.addEventListener('abort', giveUp);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', giveUp));
  });
}

export function listFailures(what: string, { error, listed }: Listing<unknown>): ReadFailure[] {
  if (!error) return [];
  const message = error.code === 404 ? 'the cluster does not serve this resource type' : error.message;
  return [{ what, code: error.code, message, stale: listed }];
}

export function within(namespace: string | undefined): string {
  return namespace ? ` in the namespace ${namespace}` : '';
}

export function describeFailure({ what, message, stale }: ReadFailure): string {
  return `${stale ? 'cannot keep up with' : 'cannot read'} ${what}: ${message}`;
}

export function noteLines(notes: readonly string[]): string[] {
  return notes.map((note) => `Note: ${note}`);
}

/** Whether the very first list was answered with this code. */
export function refusedWith(code: number, { error, listed }: Listing<unknown>): boolean {
  return !listed && error?.code === code;
}

/** For the first look only: waiting does not mend credentials or permissions that were wrong from the start. */
export function refuseIfDenied(failures: readonly ReadFailure[]): void {
  const denied = failures.find(({ code, stale }) => !stale && (code === 401 || code === 403));
  if (!denied) return;
  const fix = denied.code === 401 ? 'log in again, or choose another --context' : 'ask for the verbs list and watch';
  throw new InputError(printable(`${describeFailure(denied)}: ${fix}`));
}
