import { setTimeout as sleep } from 'node:timers/promises';
import { formatSize, memoryOf } from '../text/limits.ts';
import { shortened } from '../text/printable.ts';
import { ApiError, asApiError, parseReply, TooLargeError, type KubeClient } from './client.ts';
import { apiBackoff } from './core/backoff.ts';
import { listTooLarge, readPages, selectionUrl, type Selection } from './list.ts';
import { versionOf, type KubeObject } from './objects.ts';

const SHORTEST_WATCH_SECONDS = 300;
/** A watch has proved itself once it has lasted this long, or brought an event. */
const PROOF_MS = 1000;
/** What an object's place in the copy costs, even if nothing of the object is kept. */
const BYTES_PER_PLACE = 160;

export interface WatcherOptions<T, Kept> extends Selection {
  /** Called after objects have changed, after each list, and when `error` is set or cleared. */
  onChange: () => void;
  /** What to keep of an object, or undefined to leave it out. By default all but its managed fields. */
  read?: (object: T) => Kept | undefined;
}

type State =
  | { kind: 'listing'; notOlderThan?: string | undefined }
  | { kind: 'watching' }
  | { kind: 'pausing'; retryAfterMs: number };

/** What is kept of each object, under a limit of memory. */
class Copy<Kept> {
  readonly places = new Map<string, { version: bigint; kept: Kept | undefined; bytes: number }>();
  readonly #maxBytes: number;
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  set(key: string, version: bigint, kept: Kept | undefined): void {
    const bytes = BYTES_PER_PLACE + key.length + memoryOf(kept, this.#maxBytes);
    const total = this.#bytes + bytes - (this.places.get(key)?.bytes ?? 0);
    if (total > this.#maxBytes) throw listTooLarge(`${formatSize(this.#maxBytes)} of memory`);
    this.#bytes = total;
    this.places.set(key, { version, kept, bytes });
  }

  delete(key: string): void {
    this.#bytes -= this.places.get(key)?.bytes ?? 0;
    this.places.delete(key);
  }
}

interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: T & { code?: number; message?: string };
}

/**
 * Keeps a copy of the selected objects: it lists, watches from the list's version, and pauses after a failure.
 * Only a watch that ran its full time goes on from its version. After any other end the server may be one whose etcd
 * has been restored, which would accept that version and say nothing of what it has lost.
 */
export class Watcher<T extends KubeObject, Kept = T> {
  /** How many lists have completed. The copy means nothing while it is 0. */
  lists = 0;
  /** When the last of them began, by `performance.now()`. It shows every write that was applied before that. */
  listedAt = -Infinity;
  /** Why the copy is not being kept up to date. */
  error: ApiError | undefined;
  readonly #client: KubeClient;
  readonly #options: WatcherOptions<T, Kept>;
  readonly #stop = new AbortController();
  #copy: Copy<Kept>;
  #version = '';
  /** How many lists and watches have failed since a watch last proved itself. */
  #failures = 0;
  /** Set while watches keep failing, which a good list does not mend. */
  #watchError: ApiError | undefined;
  /** Aborted by `relist`. Each list begins with a new one. */
  #trust = new AbortController();
  /** What has been offered while a list is on its way, and may be newer than that list. */
  #offered: T[] | undefined;

  constructor(client: KubeClient, options: WatcherOptions<T, Kept>) {
    this.#client = client;
    this.#options = options;
    this.#copy = new Copy(client.limits.listBytes);
  }

  /** Each stays the same value until its object changes or is listed again. */
  get objects(): Kept[] {
    return [...this.#copy.places.values()].map(({ kept }) => kept).filter((kept) => kept !== undefined);
  }

  /** `notOlderThan` is a version of the same resource that the first list must have reached. */
  start(notOlderThan?: string): this {
    void this.#run({ kind: 'listing', notOlderThan });
    return this;
  }

  stop(): void {
    this.#stop.abort();
    this.#trust.abort();
  }

  /** For a caller who doubts the copy. It ends a watch, but a list or a pause goes on, and a new list follows it. */
  relist(): void {
    this.#trust.abort();
  }

  /** Takes in the answer to a write, so that the writer need not wait for its own event. */
  offer(object: T): void {
    this.#offered?.push(object);
    const reached = versionOf({ metadata: { resourceVersion: this.#version } });
    try {
      if (versionOf(object) > reached && !this.#isOutdated(object)) this.#store(this.#copy, object);
    } catch (error) {
      // The watch brings the same object, and reports the limit.
      if (!(error instanceof TooLargeError)) throw error;
    }
  }

  async #run(state: State): Promise<void> {
    while (!this.#stop.signal.aborted) state = await this.#step(state);
  }

  async #step(state: State): Promise<State> {
    switch (state.kind) {
      case 'listing':
        return this.#list(state.notOlderThan).then(
          () => ({ kind: 'watching' }),
          (thrown) => this.#listFailed(asApiError(thrown)),
        );
      case 'watching':
        if (this.#trust.signal.aborted) return { kind: 'listing' };
        return this.#watch().then(
          () => state,
          (thrown) => (this.#trust.signal.aborted ? state : this.#watchFailed(asApiError(thrown))),
        );
      case 'pausing': {
        const pauseMs = apiBackoff(this.#failures, Math.random(), state.retryAfterMs);
        await sleep(pauseMs, undefined, { signal: this.#stop.signal }).catch(() => {});
        return { kind: 'listing' };
      }
    }
  }

  #listFailed(error: ApiError): State {
    this.#failures += 1;
    this.#setError(error);
    return { kind: 'pausing', retryAfterMs: error.retryAfterMs };
  }

  /** One failure is not reported, because it is routine: versions expire, servers restart, and a quiet resource is as silent as a dead connection. */
  #watchFailed(error: ApiError): State {
    this.#failures += 1;
    if (this.#failures > 1) this.#setError((this.#watchError = error));
    return { kind: 'pausing', retryAfterMs: error.retryAfterMs };
  }

  #setError(error: ApiError | undefined): void {
    if (error !== this.error) this.#announce();
    this.error = error;
  }

  async #list(notOlderThan: string | undefined): Promise<void> {
    this.#trust = new AbortController();
    const began = performance.now();
    const offered: T[] = (this.#offered = []);
    const { limits } = this.#client;
    const copy = new Copy<Kept>(limits.listBytes);
    const { metadataOnly } = this.#options;
    const version = await readPages<T>(
      (path) => this.#client.request({ verb: 'list', path, metadataOnly, signal: this.#stop.signal }),
      this.#options,
      limits,
      (object) => this.#store(copy, object),
      notOlderThan,
    ).finally(() => (this.#offered = undefined));
    // A list is the truth even if its version is lower, as it is after etcd has been restored.
    this.#copy = copy;
    this.#version = version;
    for (const object of offered) this.offer(object);
    this.lists += 1;
    this.listedAt = began;
    this.error = this.#watchError;
    this.#announce();
  }

  async #watch(): Promise<void> {
    const seconds = Math.round(SHORTEST_WATCH_SECONDS * (1 + Math.random()));
    const began = performance.now();
    const path = selectionUrl(this.#options, {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#version,
      timeoutSeconds: String(seconds),
    });
    const prove = (): void => {
      this.#failures = 0;
      this.#setError((this.#watchError = undefined));
    };
    let lasting: NodeJS.Timeout | undefined;
    const { limits } = this.#client;
    let unfinished = '';
    const onText = (chunk: string): void => {
      const lines = chunk.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      for (const line of lines.filter(Boolean)) {
        this.#apply(parseReply(line, 'an event of the watch', limits));
        prove();
      }
      if (unfinished.length > limits.replyBytes) {
        throw new TooLargeError(`an event of the watch is larger than the limit of ${formatSize(limits.replyBytes)}`);
      }
    };
    const request = {
      verb: 'watch',
      path,
      metadataOnly: this.#options.metadataOnly,
      signal: this.#trust.signal,
    } as const;
    await this.#client
      .stream(request, onText, () => (lasting = setTimeout(prove, PROOF_MS)))
      .finally(() => clearTimeout(lasting));
    if (performance.now() - began < (seconds - 1) * 1000) throw new ApiError(0, 'the watch ended before its time');
  }

  #apply({ type, object }: WatchEvent<T>): void {
    if (!object) throw new ApiError(0, 'the watch sent something that is not an event');
    if (type === 'ERROR') {
      throw new ApiError(object.code ?? 500, shortened(`HTTP ${object.code}: ${object.message}`, 400));
    }
    this.#version = object.metadata?.resourceVersion ?? this.#version;
    if (type === 'BOOKMARK' || this.#isOutdated(object)) return;
    if (type === 'DELETED') this.#copy.delete(keyOf(object));
    else this.#store(this.#copy, object);
    this.#announce();
  }

  /** An offer can be ahead of the watch. */
  #isOutdated(object: T): boolean {
    return versionOf(object) < (this.#copy.places.get(keyOf(object))?.version ?? 0n);
  }

  #store(copy: Copy<Kept>, object: T): void {
    const { read = (whole: T): Kept => whole as unknown as Kept } = this.#options;
    delete object.metadata?.managedFields;
    copy.set(keyOf(object), versionOf(object), read(object));
  }

  /** Calls back in a task of its own, so that an error in the caller is not taken for a failed connection. */
  #announce(): void {
    queueMicrotask(() => this.#stop.signal.aborted || this.#options.onChange());
  }
}

function keyOf({ metadata }: KubeObject): string {
  return `${metadata?.namespace ?? ''}/${metadata?.name}`;
}
