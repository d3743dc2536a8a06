import { setTimeout as sleep } from 'node:timers/promises';
import { apiBackoff } from '../core/timing.ts';
import { ApiError, asApiError, type KubeClient } from './client.ts';
import { LineBatches } from './line-batches.ts';
import { listObjects, selectionUrl, type Selection } from './list.ts';
import { versionOf, type KubeObject } from './objects.ts';

/** The server sends a bookmark each minute, so a longer silence means a dead connection. */
const SILENCE_MS = 70_000;
const SHORTEST_WATCH_SECONDS = 300;
/** A watch that ends sooner than this, with no event, counts as a failure. */
const HEALTHY_MS = 1000;
/** After failures in a row, the version that we hold may be the cause. */
const FAILURES_BEFORE_RELIST = 3;

export interface WatcherOptions extends Selection {
  /** Called after objects have changed, after each list, and when `error` is set or cleared. */
  onChange: () => void;
  /** How long to let events gather after a change. A burst is then looked at once, and a lone event waits for nothing. */
  gatherMs?: () => number;
}

interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: T & { code?: number; message?: string };
}

/** Keeps a copy of the selected objects: list, watch, list again on 410, reconnect after silence, back off. */
export class Watcher<T extends KubeObject> {
  /** How many lists have completed. The copy means nothing while it is 0. */
  lists = 0;
  /** Why the copy is not being kept up to date. */
  error: ApiError | undefined;
  readonly #client: KubeClient;
  readonly #options: WatcherOptions;
  #objects = new Map<string, T>();
  #version = '';
  #next: 'list' | 'watch' | 'stop' = 'list';
  #step = new AbortController();
  #failures = 0;
  #batches: LineBatches | undefined;
  #unannounced = false;
  #listAgain = false;
  /** Objects that were offered while a list was on its way. */
  #offered: T[] | undefined;

  constructor(client: KubeClient, options: WatcherOptions) {
    this.#client = client;
    this.#options = options;
  }

  get objects(): T[] {
    return [...this.#objects.values()];
  }

  /** `notOlderThan` is a version of the same resource that the first list must have reached. */
  start(notOlderThan?: string): this {
    void this.#run(notOlderThan);
    return this;
  }

  stop(): void {
    this.#next = 'stop';
    this.#step.abort();
  }

  /** Drops the watch and lists again, for a caller who has reason to doubt the copy. A list in flight finishes first. */
  relist(): void {
    if (this.#next === 'stop') return;
    if (this.#offered) this.#listAgain = true;
    else if (!this.error) this.#step.abort();
    this.#next = 'list';
  }

  /** Asks `gatherMs` again. */
  reconsider(): void {
    this.#batches?.reconsider();
  }

  /** Takes in the answer to a write, so that the writer need not wait for its own event. */
  offer(object: T): void {
    this.#offered?.push(object);
    if (versionOf(object) > this.#reached()) this.#store(object);
  }

  async #run(notOlderThan: string | undefined): Promise<void> {
    for (let floor = notOlderThan; this.#next !== 'stop'; floor = undefined) {
      const { signal } = (this.#step = new AbortController());
      try {
        await (this.#next === 'list' ? this.#list(signal, floor) : this.#watch(signal));
      } catch (thrown) {
        if (!signal.aborted) await this.#recover(asApiError(thrown), signal);
      }
    }
  }

  async #recover(error: ApiError, signal: AbortSignal): Promise<void> {
    this.#failures += 1;
    const suspect = error.code !== 429 && this.#failures >= FAILURES_BEFORE_RELIST;
    if (error.code === 410 || suspect) this.#next = 'list';
    // An expired version is routine, and no error unless it repeats.
    if (error.code !== 410 || this.#failures > 1) {
      this.error = error;
      this.#changed();
    }
    await sleep(apiBackoff(this.#failures, Math.random(), error.retryAfterMs), undefined, { signal }).catch(() => {});
  }

  async #list(signal: AbortSignal, notOlderThan: string | undefined): Promise<void> {
    this.#listAgain = false;
    const offered: T[] = (this.#offered = []);
    const { items, version } = await listObjects<T>(this.#client, this.#options, { signal, notOlderThan }).finally(
      () => (this.#offered = undefined),
    );
    signal.throwIfAborted();
    // A list is the truth even if its version is lower, as it is after etcd has been restored.
    this.#objects = new Map();
    this.#version = version;
    for (const object of items) this.#store(object);
    for (const object of offered) this.offer(object);
    this.#next = this.#listAgain ? 'list' : 'watch';
    this.lists += 1;
    this.error = undefined;
    this.#changed();
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const path = selectionUrl(this.#options, {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#version,
      timeoutSeconds: String(Math.round(SHORTEST_WATCH_SECONDS * (1 + Math.random()))),
    });
    let healthy = false;
    const noteHealthy = (): void => {
      healthy = true;
      this.#failures = 0;
      if (!this.error) return;
      this.error = undefined;
      this.#changed();
    };
    let lasting: NodeJS.Timeout | undefined;
    const onOpen = (): void => void (lasting = setTimeout(noteHealthy, HEALTHY_MS));
    const broken = new AbortController();
    const batches = (this.#batches = new LineBatches({
      onLines: (lines) => {
        if (signal.aborted) return;
        try {
          for (const line of this.#worthParsing(lines)) this.#apply(JSON.parse(line) as WatchEvent<T>);
        } finally {
          if (this.#unannounced) this.#changed();
        }
        noteHealthy();
      },
      gatherMs: this.#options.gatherMs ?? (() => 0),
      onError: (error) => broken.abort(error),
    }));
    const request = {
      verb: 'watch',
      path,
      signal: AbortSignal.any([signal, broken.signal]),
      deadlineMs: SILENCE_MS,
    } as const;
    try {
      await this.#client.stream(request, (chunk) => batches.push(chunk), onOpen);
      batches.end();
    } catch (error) {
      throw broken.signal.aborted ? broken.signal.reason : error;
    } finally {
      batches.discard();
      clearTimeout(lasting);
    }
    if (!healthy) throw new ApiError(0, 'the watch ended as soon as it began');
  }

  /** Each event holds the whole object, so in a watch of one object the last of a run is enough. */
  #worthParsing(lines: string[]): string[] {
    const single =
      this.#options.path.includes('/namespaces/') && this.#options.fieldSelector?.startsWith('metadata.name=');
    const modifies = (line = ''): boolean => line.startsWith('{"type":"MODIFIED"');
    return lines.filter((line, at) => line && !(single && modifies(line) && modifies(lines[at + 1])));
  }

  #apply({ type, object }: WatchEvent<T>): void {
    if (type === 'ERROR') throw new ApiError(object.code ?? 500, `HTTP ${object.code}: ${object.message}`);
    this.#version = object.metadata?.resourceVersion ?? this.#version;
    if (type === 'BOOKMARK' || versionOf(object) < versionOf(this.#objects.get(keyOf(object)))) return;
    if (type === 'DELETED') this.#objects.delete(keyOf(object));
    else this.#store(object);
    this.#unannounced = true;
  }

  #store(object: T): void {
    if (versionOf(object) < versionOf(this.#objects.get(keyOf(object)))) return;
    delete object.metadata?.managedFields;
    this.#objects.set(keyOf(object), object);
  }

  #reached(): bigint {
    return versionOf({ metadata: { resourceVersion: this.#version } });
  }

  /** Outside this loop's `try`, so that a fault of the caller's is not taken for one of the connection. */
  #changed(): void {
    this.#unannounced = false;
    queueMicrotask(() => this.#next === 'stop' || this.#options.onChange());
  }
}

function keyOf({ metadata }: KubeObject): string {
  return `${metadata?.namespace ?? ''}/${metadata?.name}`;
}
