import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../kube/client.ts';
import { selectionUrl, type Selection } from '../kube/list.ts';
import type { KubeObject } from '../kube/objects.ts';
import { Watcher } from '../kube/watcher.ts';
import { unlessAborted, type Listing, type Look, type Reading } from './lists.ts';

/** Events that come within this time share one look. */
const PAUSE_MS = 100;
/** Time alone changes some answers, such as whether a pod has been unready for too long. */
const LONGEST_PAUSE_MS = 5000;
const THROTTLED_TRIES = 5;

interface Feed {
  watcher: Pick<Watcher<KubeObject, unknown>, 'objects' | 'lists' | 'error' | 'relist' | 'stop'>;
  /** The first list has completed or failed. */
  answered: Promise<void>;
}

/** Answers looks from watchers: one for each selection that the last look asked for. */
export class WatchedLists {
  readonly #client: KubeClient;
  readonly #feeds = new Map<string, Feed>();
  #changed: Promise<unknown> = Promise.resolve();
  #noteChange = (): void => {};
  #stopped = false;

  constructor(client: KubeClient) {
    this.#client = client;
  }

  /** Looks at once the first time, and later after a change or a few seconds. Undefined if `signal` comes first. */
  next<T>(look: Look<T>, signal: AbortSignal): Promise<Reading<T> | undefined> {
    return unlessAborted(
      this.#changed.then(() => this.#look(look)),
      signal,
    );
  }

  relist(): void {
    for (const { watcher } of this.#feeds.values()) watcher.relist();
  }

  stop(): void {
    this.#stopped = true;
    for (const { watcher } of this.#feeds.values()) watcher.stop();
  }

  async #look<T>(look: Look<T>): Promise<Reading<T>> {
    const change = new Promise<void>((resolve) => (this.#noteChange = resolve));
    const unused = new Map(this.#feeds);
    const reading = await look(
      async <O extends KubeObject, Item>(
        selection: Selection,
        read: (object: O) => Item | undefined,
      ): Promise<Listing<Item>> => {
        const key = selectionUrl(selection, {});
        const feed = this.#feeds.get(key) ?? this.#open(selection, read);
        this.#feeds.set(key, feed);
        unused.delete(key);
        await feed.answered;
        const { objects, lists, error } = feed.watcher;
        return { items: objects as Item[], listed: lists > 0, error };
      },
    );
    for (const [key, { watcher }] of unused) {
      watcher.stop();
      this.#feeds.delete(key);
    }
    this.#changed = Promise.all([
      Promise.race([change, sleep(LONGEST_PAUSE_MS, null, { ref: false })]),
      sleep(PAUSE_MS),
    ]);
    return reading;
  }

  #open<T extends KubeObject>(selection: Selection, read: (object: T) => unknown): Feed {
    let answer: () => void;
    const answered = new Promise<void>((resolve) => (answer = resolve));
    let throttled = 0;
    const onChange = (): void => {
      if (watcher.error?.code !== 429 || ++throttled >= THROTTLED_TRIES) answer();
      this.#noteChange();
    };
    const watcher = new Watcher(this.#client, { ...selection, read, onChange });
    // A look that was given up may still be asking.
    if (!this.#stopped) watcher.start();
    return { watcher, answered };
  }
}
