import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../kube/client.ts';
import { selectionUrl, type Selection } from '../kube/list.ts';
import type { KubeObject } from '../kube/objects.ts';
import { Watcher } from '../kube/watcher.ts';
import {
  freshLists,
  refuseIfDenied,
  unlessAborted,
  withinMemory,
  type Listing,
  type Reader,
  type Reading,
} from './lists.ts';

/** Changes that come within this time share one reading. */
const PAUSE_MS = 100;
/** Time alone changes some answers, such as whether a recorded fault may still last. */
const LONGEST_PAUSE_MS = 5000;
const THROTTLED_TRIES = 5;
/** How long the last reading may run past the timeout. */
const LAST_READING_MS = 5000;
const RECHECK_PAUSE_MS = 1000;

interface WatchedList {
  watcher: Pick<Watcher<KubeObject, unknown>, 'objects' | 'lists' | 'error' | 'relist' | 'stop'>;
  /** The first list has completed or failed. */
  answered: Promise<void>;
}

/** Answers a reader from watchers: one for each selection that it last asked for. */
export class WatchedLists {
  readonly #client: KubeClient;
  readonly #lists = new Map<string, WatchedList>();
  #changed: Promise<unknown> = Promise.resolve();
  #noteChange = (): void => {};
  #stopped = false;

  constructor(client: KubeClient) {
    this.#client = client;
  }

  /** Reads at once the first time, and later after a change or a few seconds. Undefined if `signal` comes first. */
  next<T>(reader: Reader<T>, signal: AbortSignal): Promise<Reading<T> | undefined> {
    return unlessAborted(
      this.#changed.then(() => this.#read(reader)),
      signal,
    );
  }

  relist(): void {
    for (const { watcher } of this.#lists.values()) watcher.relist();
  }

  stop(): void {
    this.#stopped = true;
    for (const { watcher } of this.#lists.values()) watcher.stop();
  }

  async #read<T>(reader: Reader<T>): Promise<Reading<T>> {
    const change = new Promise<void>((resolve) => (this.#noteChange = resolve));
    const unused = new Map(this.#lists);
    const reading = await reader(
      async <O extends KubeObject, Item>(
        selection: Selection,
        read: (object: O) => Item | undefined,
      ): Promise<Listing<Item>> => {
        const key = selectionUrl(selection, {});
        const watched = this.#lists.get(key) ?? this.#open(selection, read);
        this.#lists.set(key, watched);
        unused.delete(key);
        await watched.answered;
        const { objects, lists, error } = watched.watcher;
        return { items: objects as Item[], listed: lists > 0, error };
      },
    );
    for (const [key, { watcher }] of unused) {
      watcher.stop();
      this.#lists.delete(key);
    }
    this.#changed = Promise.all([
      Promise.race([change, sleep(LONGEST_PAUSE_MS, null, { ref: false })]),
      sleep(PAUSE_MS),
    ]);
    return reading;
  }

  #open<T extends KubeObject>(selection: Selection, read: (object: T) => unknown): WatchedList {
    let answer: () => void;
    const answered = new Promise<void>((resolve) => (answer = resolve));
    let throttled = 0;
    const onChange = (): void => {
      if (watcher.error?.code !== 429 || ++throttled >= THROTTLED_TRIES) answer();
      // A tenant is refused several lists. Every pod of a job would otherwise ask for them again and again.
      if (watcher.error?.code === 403 && watcher.lists === 0) watcher.stop();
      this.#noteChange();
    };
    const watcher = new Watcher(this.#client, { ...selection, read: withinMemory(read), onChange });
    // A reader that was given up may still be asking.
    if (!this.#stopped) watcher.start();
    return { watcher, answered };
  }
}

export function isReady(reading: Reading<{ ready: boolean }> | undefined): boolean {
  return reading !== undefined && reading.value.ready && reading.failures.length === 0;
}

/**
 * Resolves to the reading that was ready, or to the last one. Watches only say when to read: they run apart from each
 * other, and one can be dead for a minute unnoticed, so only fresh lists can end the wait.
 */
export async function readUntilReady<T extends { ready: boolean }>(
  client: KubeClient,
  reader: Reader<T>,
  timeoutMs: number,
  onNotReady: (reading: Reading<T>) => void = () => {},
): Promise<Reading<T> | undefined> {
  if (timeoutMs === 0) {
    const only = await reader(freshLists(client));
    refuseIfDenied(only.failures);
    return only;
  }
  const afresh = (signal: AbortSignal): Promise<Reading<T> | undefined> =>
    unlessAborted(reader(freshLists(client, signal)), signal);
  const deadline = AbortSignal.timeout(timeoutMs);
  const watched = new WatchedLists(client);
  let last: Reading<T> | undefined;
  try {
    last = await watched.next(reader, deadline);
    if (!last || isReady(last)) return last;
    for (let seen: Reading<T> | undefined = last; seen; seen = await watched.next(reader, deadline)) {
      // A list may be needed only later, such as that of a domain which did not exist at first.
      refuseIfDenied(seen.failures.filter(({ code }) => seen === last || code === 403));
      last = seen;
      if (seen.value.ready) {
        last = (await afresh(deadline)) ?? seen;
        if (last !== seen && isReady(last)) return last;
        watched.relist();
      }
      if (!deadline.aborted) onNotReady(last);
      if (seen.value.ready) await sleep(RECHECK_PAUSE_MS, undefined, { signal: deadline }).catch(() => {});
    }
  } finally {
    watched.stop();
  }
  const final = await afresh(AbortSignal.timeout(LAST_READING_MS));
  if (final?.failures.length === 0) return final;
  const failures = final?.failures ?? [{ what: 'the cluster', code: 0, message: 'no answer in time', stale: true }];
  // What was last known is worth more than nothing, as long as it is called old.
  const known = last.failures.every(({ stale }) => stale);
  return { ...last, failures: failures.map((failure) => ({ ...failure, stale: known })) };
}
