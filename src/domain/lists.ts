import { getHeapStatistics } from 'node:v8';
import { asApiError, type ApiError, type KubeClient } from '../kube/client.ts';
import { listAll, listTooLarge, type Selection } from '../kube/list.ts';
import type { KubeObject } from '../kube/objects.ts';
import { InputError } from '../text/input-error.ts';
import { formatSize, MIB } from '../text/limits.ts';
import { printable } from '../text/printable.ts';

/** For all lists together. It leaves room to judge and print what they hold within 512 MiB. */
const MAX_HEAP_BYTES = 256 * MIB;
/** For objects in more namespaces than this, one list of the whole cluster is cheaper. */
const MOST_NAMESPACES = 10;
const NEWEST_DRA_VERSIONS_FIRST = ['v1', 'v1beta2', 'v1beta1'];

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

/** Reads the cluster once. What it lists may depend on what it has found. */
export type Reader<T> = (list: List) => Promise<Reading<T>>;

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

/** Collects what could not be read. How much a failed list matters is for the caller to say. */
export class Gaps {
  readonly failures: ReadFailure[] = [];
  readonly notes: string[] = [];

  /** There is no answer without this list. */
  required<Item>(what: string, { items, error, listed }: Listing<Item>): Item[] {
    const message = error?.code === 404 ? 'the cluster does not serve this resource type' : error?.message;
    if (error) this.failures.push({ what, code: error.code, message: message ?? '', stale: listed });
    return items;
  }

  /** A reader who may not list this gets an answer without it. Any other failure could hide what is true. */
  ifAllowed<Item>(what: string, listing: Listing<Item>, loss?: string): Item[] | undefined {
    if (refusedWith(403, listing) || refusedWith(404, listing)) return this.optional(what, listing, loss);
    this.required(what, listing);
    return listing.listed ? listing.items : undefined;
  }

  /** This list only adds to the answer. With no `loss`, its lack is not worth a note. */
  optional<Item>(what: string, listing: Listing<Item>, loss?: string): Item[] | undefined {
    if (listing.listed) return listing.items;
    const why = refusedWith(403, listing)
      ? `you may not list ${what}`
      : `cannot read ${what}: ${listing.error?.message}`;
    if (loss && !refusedWith(404, listing)) this.notes.push(`${why}, so ${loss}`);
    return undefined;
  }

  reading<T>(value: T): Reading<T> {
    return { value, failures: this.failures, notes: [...new Set(this.notes)] };
  }
}

/** Asks the API server each time. */
export function freshLists(client: KubeClient, signal?: AbortSignal): List {
  return (selection, read) =>
    listAll(client, selection, withinMemory(read), signal).then(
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

/** Makes `read` end its list once the command holds too much. */
export function withinMemory<T, Item>(read: (object: T) => Item): (object: T) => Item {
  return (object) => {
    if (getHeapStatistics().used_heap_size <= MAX_HEAP_BYTES) return read(object);
    throw listTooLarge(`${formatSize(MAX_HEAP_BYTES)} for all lists together: ask about one namespace or one domain`);
  };
}

/** The namespaces to list, one by one. Undefined stands for the whole cluster. */
export function namespacesOf(objects: readonly { namespace: string }[]): (string | undefined)[] {
  const namespaces = new Set(objects.map(({ namespace }) => namespace));
  return namespaces.size > MOST_NAMESPACES ? [undefined] : [...namespaces];
}

/** Lists in the newest version of `resource.k8s.io` that the cluster serves. Before Kubernetes 1.34, that is not v1. */
export async function inDraVersion<Item>(
  listIn: (apiVersion: string) => Promise<Listing<Item>>,
): Promise<Listing<Item>> {
  const [newest, ...older] = NEWEST_DRA_VERSIONS_FIRST;
  let listing = await listIn(`resource.k8s.io/${newest}`);
  for (const version of older) if (refusedWith(404, listing)) listing = await listIn(`resource.k8s.io/${version}`);
  return listing;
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

/** For the first reading only: waiting does not mend credentials or permissions that were wrong from the start. */
export function refuseIfDenied(failures: readonly ReadFailure[]): void {
  const denied = failures.find(({ code, stale }) => !stale && (code === 401 || code === 403));
  if (!denied) return;
  const fix = denied.code === 401 ? 'log in again, or choose another --context' : 'ask for the verbs list and watch';
  throw new InputError(printable(`${describeFailure(denied)}: ${fix}`));
}
