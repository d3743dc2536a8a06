import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiError, KubeClient } from '../../kube/client.ts';
import { selectionUrl, type Selection } from '../../kube/list.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Watcher } from '../../kube/watcher.ts';

/** While following, events that come within this time share one look. */
const PAUSE_MS = 100;
const THROTTLED_TRIES = 5;

export interface Reading<T> {
  objects: T[];
  /** False until the first list has completed. */
  listed: boolean;
  error: ApiError | undefined;
}

export type Read = <T extends KubeObject>(selection: Selection) => Reading<T>;

/** Asks for what it needs, which may depend on what it has been given, and makes something of it. */
export type Look<T> = (read: Read) => T;

interface Feed {
  watcher: Watcher<KubeObject>;
  /** The first list has completed or failed. */
  answered: boolean;
}

/** Keeps a watcher for each selection that the last look asked for. With `once`, each stops after its list. */
export class ClusterReader {
  readonly #client: KubeClient;
  readonly #mode: 'once' | 'follow';
  #feeds = new Map<string, Feed>();
  #changed = true;
  #restUntil = 0;
  #wake: (() => void) | undefined;

  constructor(client: KubeClient, mode: 'once' | 'follow') {
    this.#client = client;
    this.#mode = mode;
  }

  /** The first complete look after a change, or undefined if `signal` comes first. */
  async next<T>(look: Look<T>, signal?: AbortSignal): Promise<T | undefined> {
    const wake = (): void => this.#wake?.();
    signal?.addEventListener('abort', wake);
    try {
      while (!signal?.aborted) {
        const rest = this.#restUntil - performance.now();
        if (!this.#changed) await new Promise<void>((resolve) => (this.#wake = resolve));
        else if (rest > 0) await sleep(rest, undefined, { signal }).catch(() => {});
        else {
          const seen = this.#look(look);
          if (seen !== undefined) return seen;
        }
      }
      return undefined;
    } finally {
      signal?.removeEventListener('abort', wake);
    }
  }

  relist(): void {
    for (const { watcher } of this.#feeds.values()) watcher.relist();
  }

  stop(): void {
    for (const { watcher } of this.#feeds.values()) watcher.stop();
  }

  #look<T>(look: Look<T>): T | undefined {
    this.#changed = false;
    const wanted = new Set<string>();
    const seen = look(<O extends KubeObject>(selection: Selection): Reading<O> => {
      const key = selectionUrl(selection, {});
      const feed = this.#feeds.get(key) ?? this.#open(selection);
      this.#feeds.set(key, feed);
      wanted.add(key);
      const { objects, lists, error } = feed.watcher;
      return { objects: objects as O[], listed: lists > 0, error };
    });
    for (const [key, { watcher }] of this.#feeds) {
      if (wanted.has(key)) continue;
      watcher.stop();
      this.#feeds.delete(key);
    }
    if (![...this.#feeds.values()].every(({ answered }) => answered)) return undefined;
    this.#restUntil = performance.now() + PAUSE_MS;
    return seen;
  }

  #open(selection: Selection): Feed {
    let tries = 0;
    const onChange = (): void => {
      if (!feed.answered && feed.watcher.error?.code === 429 && ++tries < THROTTLED_TRIES) return;
      if (this.#mode === 'once') feed.watcher.stop();
      feed.answered = this.#changed = true;
      this.#wake?.();
    };
    const feed: Feed = { watcher: new Watcher(this.#client, { ...selection, onChange }).start(), answered: false };
    return feed;
  }
}

/** One look at fresh lists, with no watch. */
export async function readOnce<T>(client: KubeClient, look: Look<T>, signal?: AbortSignal): Promise<T | undefined> {
  const reader = new ClusterReader(client, 'once');
  try {
    return await reader.next(look, signal);
  } finally {
    reader.stop();
  }
}
