import { request as httpRequest, type Agent, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { finished } from 'node:stream';
import { formatSize, KIB, LimitError, MIB, parseJson, parseJsonOrUndefined } from '../text/limits.ts';
import { messageOf, shortened } from '../text/printable.ts';
import { CONNECTION_TIMEOUT_MS } from './agent.ts';
import type { Access, Credentials } from './credentials.ts';

/** The server gives a request a minute, which slow webhooks can use up, and a busy watch a bookmark each minute. */
const DEADLINE_MS = 70_000;
/** A kept connection that is silent for this long may have been forgotten by a load balancer, so a new one is tried. */
const KEPT_CONNECTION_PATIENCE_MS = 3000;
const ACCESS_LIFETIME_MS = 60_000;
const LONGEST_RETRY_AFTER_MS = 300_000;

export interface ClientLimits {
  /** For a reply, a page of a list, or an event of a watch. etcd stores no object above 1.5 MiB. */
  replyBytes: number;
  /** The memory for what is kept of one list. */
  listBytes: number;
  /** V8's flags for once much has been read. Without them, garbage would take more memory than the limits allow. */
  heapFlags: string;
}

const DEFAULT_LIMITS: ClientLimits = {
  replyBytes: 8 * MIB,
  listBytes: 96 * MIB,
  heapFlags: '--heap-growing-percent=25',
};
/** For a program that runs for months and shares its memory limit with another. */
export const SMALL_LIMITS: ClientLimits = {
  replyBytes: 2 * MIB,
  listBytes: 16 * MIB,
  heapFlags: '--heap-growing-percent=25 --optimize-for-size --semi-space-growth-factor=1',
};
/** Kubernetes objects have more bytes of JSON than this for each value. */
const BYTES_PER_VALUE = 16;
/** A program that has parsed this much JSON needs `collectGarbageEarly`. Small replies die young, and do not count. */
const HEAVY_READING_BYTES = 2 * MIB;
const SMALL_REPLY_BYTES = 64 * KIB;
/** The rest of an error's body is not read. */
const MAX_ERROR_BYTES = 64 * KIB;

const PATCH_TYPES = {
  json: 'application/json-patch+json',
  merge: 'application/merge-patch+json',
} as const;

const METHODS = { get: 'GET', list: 'GET', watch: 'GET', create: 'POST', patch: 'PATCH', delete: 'DELETE' } as const;

export type Verb = keyof typeof METHODS;

export interface ApiRequest {
  verb: Verb;
  path: string;
  body?: unknown;
  patchType?: keyof typeof PATCH_TYPES;
  /** Asks for the objects' metadata alone. */
  metadataOnly?: boolean | undefined;
  signal?: AbortSignal | undefined;
  /** The longest time without a byte from the server, once the connection has shown life. */
  deadlineMs?: number;
}

export interface Endpoint {
  url: string;
  agent: Agent;
  headers: OutgoingHttpHeaders;
}

export interface ClientOptions {
  userAgent: string;
  limits?: ClientLimits;
  /** Called for each request, with the code 0 if no answer came. */
  onResponse?: (verb: Verb, code: number, path: string) => void;
}

/** Requests over kept-alive connections, each with a deadline and a limit of size. Every failure is an `ApiError`. */
export class KubeClient {
  /** When the server last sent anything but an error of its own, on the wall clock. */
  lastContact: number | undefined;
  /** How long the last write that was answered took. */
  writeLatencyMs = 0;
  readonly limits: ClientLimits;
  #serverAheadMs = 0;
  readonly #credentials: Credentials;
  readonly #options: ClientOptions;
  #access: { value: Promise<Access>; loadedAt: number } | undefined;

  constructor(credentials: Credentials, options: ClientOptions) {
    this.#credentials = credentials;
    this.#options = options;
    this.limits = options.limits ?? DEFAULT_LIMITS;
  }

  /** The time by the server's clock, to within a second. It is this machine's until the server has answered. */
  serverTime(): number {
    return Date.now() + this.#serverAheadMs;
  }

  async request<T>(request: ApiRequest): Promise<T> {
    return parseReply(await this.text(request), this.#replyName(), this.limits);
  }

  /** For a reply that need not be JSON, such as a pod's log. */
  text(request: ApiRequest): Promise<string> {
    return this.#exchange(request, async (response) => {
      const { replyBytes } = this.limits;
      const { chunks, isWhole } = await readBody(response, replyBytes, request.deadlineMs);
      if (isWhole) return Buffer.concat(chunks).toString();
      throw new TooLargeError(`${this.#replyName()} is larger than the limit of ${formatSize(replyBytes)}`);
    });
  }

  /** Hands over a successful response's body as it comes, and resolves at its end. The caller limits what it keeps. */
  stream(request: ApiRequest, onText: (chunk: string) => void, onOpen?: () => void): Promise<void> {
    return this.#exchange(request, (response) => {
      onOpen?.();
      return this.#follow(response, onText);
    });
  }

  #replyName(): string {
    return `the answer of ${this.#credentials.server.origin}`;
  }

  async #exchange<T>(request: ApiRequest, read: (response: IncomingMessage) => Promise<T>): Promise<T> {
    const access = await this.#loadAccess(false);
    try {
      let response = await this.#send(request, access);
      if (response.statusCode === 401) {
        const renewed = await this.#loadAccess(true).catch(() => access);
        if (renewed.authorization !== access.authorization || renewed.agent !== access.agent) {
          response.destroy();
          response = await this.#send(request, renewed);
        }
      }
      if ((response.statusCode ?? 0) >= 300) throw await readRefusal(response);
      return await read(response);
    } catch (error) {
      if (error instanceof ApiError) throw error;
      if (!request.signal?.aborted) closeIdleConnections(access.agent);
      const { server, proxy } = this.#credentials;
      const route = proxy ? `${server.origin} through the proxy ${proxy.host}` : server.origin;
      throw new ApiError(0, `no answer from ${route} (${messageOf(error)}${trustAdvice(error)})`);
    }
  }

  /** Where and how to send a request that this client cannot make itself, such as an upgrade. */
  async endpoint(path: string): Promise<Endpoint> {
    return this.#endpoint(path, await this.#loadAccess(false));
  }

  #endpoint(path: string, { agent, authorization }: Access): Endpoint {
    const { server, impersonation } = this.#credentials;
    const url = `${server.origin}${server.pathname.replace(/\/$/, '')}${path}`;
    return {
      url,
      agent,
      headers: { 'user-agent': this.#options.userAgent, ...impersonation, ...(authorization && { authorization }) },
    };
  }

  #loadAccess(rejected: boolean): Promise<Access> {
    const now = performance.now();
    if (rejected || !this.#access || now - this.#access.loadedAt > ACCESS_LIFETIME_MS) {
      const value = this.#credentials.load(rejected).catch((error: unknown) => {
        this.#access = undefined;
        throw new ApiError(401, `the credentials cannot be used (${messageOf(error)})`);
      });
      this.#access = { value, loadedAt: now };
    }
    return this.#access.value;
  }

  /**
   * A slow server and a dead connection are both silent, so a connection must first show life. A new one does so by
   * its handshake. A kept one does so by the answer, or by the "100 Continue" that the server sends for a write before
   * it calls any webhook. If a kept one shows none, the request is sent again, so every write must be safe to repeat.
   */
  #send(request: ApiRequest, access: Access, mayRepeat = true): Promise<IncomingMessage> {
    const { verb, path, body, patchType, signal, deadlineMs = DEADLINE_MS } = request;
    const { url, agent, headers } = this.#endpoint(path, access);
    const isWrite = body !== undefined;
    const payload = isWrite ? JSON.stringify(body) : '';
    const writeHeaders = {
      'content-type': patchType ? PATCH_TYPES[patchType] : 'application/json',
      'content-length': Buffer.byteLength(payload),
      expect: '100-continue',
    };
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const began = performance.now();
      const outgoing = (url.startsWith('https:') ? httpsRequest : httpRequest)(url, {
        method: METHODS[verb],
        agent,
        signal,
        headers: { accept: acceptedTypes(request), ...headers, ...(isWrite && writeHeaders) },
      });
      let waiting = true;
      let hasContinued = false;
      let deadline: NodeJS.Timeout | undefined;
      const allow = (ms: number, onSilence = (): void => fail(silence(ms))): void => {
        clearTimeout(deadline);
        if (!waiting) return;
        // If this process was frozen, an answer may be waiting. The immediate lets it be read first.
        const timer = setTimeout(() => setImmediate(() => timer === deadline && onSilence()), ms);
        deadline = timer;
      };
      const stopWaiting = (): void => {
        waiting = false;
        clearTimeout(deadline);
        signal?.removeEventListener('abort', abort);
      };
      const end = (error: Error, repeat: boolean): void => {
        if (!waiting) return;
        stopWaiting();
        // This is not enough to end the wait: a request that still waits for its connection emits no error.
        outgoing.destroy();
        if (!signal?.aborted) this.#options.onResponse?.(verb, 0, path);
        if (!repeat) return reject(error);
        closeIdleConnections(agent);
        resolve(this.#send(request, access, false));
      };
      const isRepeatable = (): boolean => mayRepeat && outgoing.reusedSocket;
      // A reset means that the server closed an idle connection just as we used it.
      const fail = (error: NodeJS.ErrnoException): void => end(error, isRepeatable() && error.code === 'ECONNRESET');
      const awaitAnswer = (): void => {
        const patienceMs = Math.min(KEPT_CONNECTION_PATIENCE_MS, deadlineMs / 2);
        if (isRepeatable()) allow(patienceMs, () => end(silence(patienceMs), true));
        else allow(deadlineMs);
      };
      const abort = (): void => fail(new Error('given up'));
      signal?.addEventListener('abort', abort);
      allow(Math.min(CONNECTION_TIMEOUT_MS, deadlineMs));
      outgoing
        .on('finish', () => hasContinued || awaitAnswer())
        .on('continue', () => {
          hasContinued = true;
          allow(deadlineMs);
        })
        .on('error', fail)
        .on('response', (response) => {
          stopWaiting();
          response.setTimeout(deadlineMs, () => response.destroy(silence(deadlineMs)));
          if (isWrite) this.writeLatencyMs = performance.now() - began;
          this.#options.onResponse?.(verb, response.statusCode ?? 0, path);
          this.#noteContact(response);
          this.#noteClock(response);
          // An error can come before the reader is attached, which then finds it on the stream.
          resolve(response.on('error', () => {}));
        })
        .end(payload);
    });
  }

  #follow(response: IncomingMessage, onText: (chunk: string) => void): Promise<void> {
    response.setEncoding('utf8').on('data', (chunk: string) => {
      this.#noteContact(response);
      try {
        onText(chunk);
      } catch (error) {
        response.destroy(error as Error);
      }
    });
    return new Promise((resolve, reject) => finished(response, (error) => (error ? reject(error) : resolve())));
  }

  /** The header has whole seconds, so a clock that is within its second is taken to be right. */
  #noteClock({ headers }: IncomingMessage): void {
    const aheadMs = Date.parse(headers.date ?? '') - Date.now();
    if (!Number.isNaN(aheadMs)) this.#serverAheadMs = Math.min(Math.max(aheadMs, 0), aheadMs + 1000);
  }

  #noteContact({ statusCode = 0 }: IncomingMessage): void {
    if (statusCode < 500 && statusCode !== 401 && statusCode !== 429) this.lastContact = Date.now();
  }
}

function acceptedTypes({ verb, metadataOnly }: ApiRequest): string {
  if (!metadataOnly) return 'application/json, */*';
  const kind = verb === 'list' ? 'PartialObjectMetadataList' : 'PartialObjectMetadata';
  return `application/json;as=${kind};g=meta.k8s.io;v=v1, application/json`;
}

function trustAdvice(error: unknown): string {
  const untrusted = /ISSUER_CERT|LEAF_SIGNATURE|SELF_SIGNED/.test((error as NodeJS.ErrnoException).code ?? '');
  return untrusted ? "; the cluster's CA, or the system's where none is named, must have issued it" : '';
}

function silence(ms: number): Error {
  return new Error(`silent for ${ms / 1000} s`);
}

/** Whatever has cut one connection has most likely cut the idle ones too. */
function closeIdleConnections(agent: Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

let parsedBytes = 0;

/**
 * Little is kept of a reply, but V8 lets the heap grow fourfold before it frees the rest, which would undo the limits.
 * The flags are not set at the start, because Node cannot use its code cache once a flag has changed.
 */
function collectGarbageEarly(moreBytes: number, heapFlags: string): void {
  if (parsedBytes > HEAVY_READING_BYTES || moreBytes < SMALL_REPLY_BYTES) return;
  parsedBytes += moreBytes;
  if (parsedBytes > HEAVY_READING_BYTES) process.getBuiltinModule('node:v8').setFlagsFromString(heapFlags);
}

/** Reads until the body ends or passes `maxBytes`. A body that only trickles fails at the deadline. */
async function readBody(
  response: IncomingMessage,
  maxBytes: number,
  deadlineMs = DEADLINE_MS,
): Promise<{ chunks: Buffer[]; isWhole: boolean }> {
  const began = performance.now();
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) break;
    if (performance.now() - began > deadlineMs) throw new Error(`not finished after ${deadlineMs / 1000} s`);
  }
  return { chunks, isWhole: bytes <= maxBytes };
}

/** A tenant can nest a value of their own at will, so such a value is cut, and the objects beside it are still read. */
export function parseReply<T>(text: string, what: string, { replyBytes, heapFlags }: ClientLimits): T {
  collectGarbageEarly(text.length, heapFlags);
  try {
    const reply = parseJson(text, what, {
      maxLength: replyBytes,
      maxValues: replyBytes / BYTES_PER_VALUE,
      cutDeepValues: true,
    });
    if (typeof reply !== 'object' || reply === null) throw new Error(`${what} is not a JSON object`);
    return reply as T;
  } catch (error) {
    throw error instanceof LimitError ? new TooLargeError(error.message) : asApiError(error);
  }
}

export async function readRefusal(response: IncomingMessage): Promise<ApiError> {
  const { statusCode: code = 0, headers } = response;
  const text = Buffer.concat((await readBody(response, MAX_ERROR_BYTES)).chunks).toString();
  const status = parseJsonOrUndefined(text, { maxLength: MAX_ERROR_BYTES }) as { message?: unknown } | undefined;
  // A proxy in front of the server answers in plain text.
  const message = typeof status?.message === 'string' ? status.message : text.trim();
  const retryAfter = headers['retry-after'] ?? '';
  const waitMs = Number(retryAfter) * 1000 || Date.parse(retryAfter) - Date.now() || 0;
  return new ApiError(code, `HTTP ${code}: ${shortened(message, 400)}`, Math.min(waitMs, LONGEST_RETRY_AFTER_MS));
}

/** A request that failed. `code` is the HTTP status, or 0 when no answer came and a write may have been applied. */
export class ApiError extends Error {
  readonly code: number;
  readonly retryAfterMs: number;

  constructor(code: number, message: string, retryAfterMs = 0) {
    super(message);
    this.code = code;
    this.retryAfterMs = retryAfterMs;
  }
}

/** The server answered, with more than we take. */
export class TooLargeError extends ApiError {
  constructor(message: string) {
    super(0, message);
  }
}

export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(0, messageOf(error));
}
