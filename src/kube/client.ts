import { request as httpRequest, type Agent, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { finished } from 'node:stream';
import { messageOf, shortened } from '../text/printable.ts';
import { SIGN_OF_LIFE_MS } from './agent.ts';
import type { Access, Credentials } from './credentials.ts';

/** The server gives a request a minute, which slow webhooks can use up, and a busy watch a bookmark each minute. */
const DEADLINE_MS = 70_000;
const ACCESS_LIFETIME_MS = 60_000;
const LONGEST_RETRY_AFTER_MS = 300_000;

const PATCH_TYPES = {
  json: 'application/json-patch+json',
  merge: 'application/merge-patch+json',
  apply: 'application/apply-patch+yaml',
} as const;

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'patch';

export interface ApiRequest {
  verb: Verb;
  path: string;
  body?: unknown;
  patchType?: keyof typeof PATCH_TYPES;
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
  /** Called for each request, with the code 0 if no answer came. */
  onResponse?: (verb: Verb, code: number, path: string) => void;
}

/** Requests over kept-alive connections, each with a deadline. Every failure is an `ApiError`. */
export class KubeClient {
  /** When the server last sent anything but an error of its own, on the wall clock. */
  lastContact: number | undefined;
  /** How long the last write that was answered took. */
  writeLatencyMs = 0;
  #serverAheadMs = 0;
  readonly #credentials: Credentials;
  readonly #options: ClientOptions;
  #access: { value: Promise<Access>; loadedAt: number } | undefined;

  constructor(credentials: Credentials, options: ClientOptions) {
    this.#credentials = credentials;
    this.#options = options;
  }

  /** The time by the server's clock, to within a second. It is this machine's until the server has answered. */
  serverTime(): number {
    return Date.now() + this.#serverAheadMs;
  }

  async request<T>(request: ApiRequest): Promise<T> {
    const text = await this.text(request);
    try {
      return JSON.parse(text) as T;
    } catch {
      throw new ApiError(0, `the answer of ${this.#credentials.server.origin} is not JSON`);
    }
  }

  /** For an answer that need not be JSON, such as a pod's log. */
  async text(request: ApiRequest): Promise<string> {
    let text = '';
    await this.stream(request, (chunk) => (text += chunk));
    return text;
  }

  /** Hands over a successful response's body as it comes, and resolves at its end. */
  async stream(request: ApiRequest, onText: (chunk: string) => void, onOpen?: () => void): Promise<void> {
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
      const code = response.statusCode ?? 0;
      let failure = '';
      if (code < 300) onOpen?.();
      await this.#read(response, code < 300 ? onText : (chunk) => (failure += chunk));
      if (code >= 300) throw refusal(code, failure, response.headers['retry-after']);
    } catch (error) {
      if (error instanceof ApiError) throw error;
      // Whatever cut this connection has most likely cut the idle ones too.
      if (!request.signal?.aborted)
        for (const socket of Object.values(access.agent.freeSockets).flat()) socket?.destroy();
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
   * A slow server and a dead connection are both silent, so a connection must first show life: a new one by its
   * handshake, and a kept one by the "100 Continue" that the server sends for a write before it calls any webhook.
   */
  #send(request: ApiRequest, access: Access): Promise<IncomingMessage> {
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
        method: verb === 'create' ? 'POST' : verb === 'patch' ? 'PATCH' : 'GET',
        agent,
        signal,
        headers: { accept: 'application/json, */*', ...headers, ...(isWrite && writeHeaders) },
      });
      let waiting = true;
      let deadline: NodeJS.Timeout | undefined;
      const allow = (ms: number): void => {
        clearTimeout(deadline);
        if (waiting) deadline = setTimeout(() => fail(silence(ms)), ms);
      };
      const stopWaiting = (): void => {
        waiting = false;
        clearTimeout(deadline);
        signal?.removeEventListener('abort', abort);
      };
      // Not left to `destroy`, of which a request that still waits for a proxy's tunnel says nothing.
      const fail = (error: NodeJS.ErrnoException): void => {
        if (!waiting) return;
        stopWaiting();
        outgoing.destroy();
        if (!signal?.aborted) this.#options.onResponse?.(verb, 0, path);
        // The server closed an idle connection just as we used it. Every write of ours is safe to repeat.
        if (outgoing.reusedSocket && error.code === 'ECONNRESET') resolve(this.#send(request, access));
        else reject(error);
      };
      const abort = (): void => fail(new Error('given up'));
      signal?.addEventListener('abort', abort);
      allow(Math.min(SIGN_OF_LIFE_MS, deadlineMs));
      outgoing
        .on('finish', () => (isWrite && outgoing.reusedSocket) || allow(deadlineMs))
        .on('continue', () => allow(deadlineMs))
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

  #read(response: IncomingMessage, onText: (chunk: string) => void): Promise<void> {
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

function trustAdvice(error: unknown): string {
  const untrusted = /ISSUER_CERT|LEAF_SIGNATURE|SELF_SIGNED/.test((error as NodeJS.ErrnoException).code ?? '');
  return untrusted ? "; the cluster's CA, or the system's where none is named, must have issued it" : '';
}

function silence(ms: number): Error {
  return new Error(`silent for ${ms / 1000} s`);
}

export function refusal(code: number, body: string, retryAfter: string | undefined): ApiError {
  let message = body.trim();
  try {
    message = String((JSON.parse(body) as { message?: unknown }).message ?? message);
  } catch {
    // A proxy in front of the server answers in plain text.
  }
  const waitMs = Number(retryAfter) * 1000 || Date.parse(retryAfter ?? '') - Date.now() || 0;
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

export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(0, messageOf(error));
}
