import type { IncomingMessage, ServerResponse } from 'node:http';
import { request as httpsRequest, type Agent } from 'node:https';
import type { Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { failureStatus, type Fault, type SeenRequest } from './faults.ts';

export interface Upstream {
  server: string;
  agent: Agent;
}

export interface Client {
  request: IncomingMessage;
  response: ServerResponse;
  /** The connection under the TLS session, since only that can be reset. */
  tcp: Socket | undefined;
}

/** One request on its way through the proxy. */
export class Exchange {
  readonly seen: SeenRequest;
  readonly #client: Client;
  readonly #upstream: Upstream;
  readonly #lagMs: () => number;
  /** Aborted when nothing more from the server may reach the client. */
  readonly #cut = new AbortController();

  constructor(seen: SeenRequest, client: Client, upstream: Upstream, lagMs: () => number) {
    this.seen = seen;
    this.#client = client;
    this.#upstream = upstream;
    this.#lagMs = lagMs;
    client.response.once('close', () => this.#cut.abort());
  }

  async serve(fault: Fault | undefined): Promise<void> {
    this.seen.fault = fault?.kind;
    if (fault && this.interrupt(fault)) return;
    try {
      if (this.#client.request.headers.expect) this.#client.response.writeContinue();
      if (fault?.kind === 'throttle') this.#fail(429, { 'retry-after': String(fault.retryAfterSeconds) });
      else if (fault?.kind === 'refuse') this.#fail(fault.code);
      else {
        if (fault?.kind === 'hold') await fault.until;
        await this.#forward(fault?.kind === 'misreport' ? fault.code : undefined);
      }
    } catch {
      if (!this.#cut.signal.aborted) this.#client.response.destroy();
    }
  }

  /** Applies a fault that can strike at any time. Returns false for the others. */
  interrupt({ kind }: Fault): boolean {
    if (kind !== 'drop' && kind !== 'reset' && kind !== 'stall' && kind !== 'expire') return false;
    const { response, tcp } = this.#client;
    // A stalled connection carries no event either.
    if (kind === 'expire' && this.#cut.signal.aborted) return true;
    this.seen.fault = kind;
    this.#cut.abort();
    if (kind === 'reset' && tcp && !tcp.destroyed) tcp.resetAndDestroy();
    if (kind === 'drop') response.destroy();
    if (kind === 'expire') {
      this.seen.code = 200;
      response.end(`${JSON.stringify({ type: 'ERROR', object: failureStatus(410, 'too old resource version') })}\n`);
    }
    return true;
  }

  async #forward(misreport: number | undefined): Promise<void> {
    const { request, response } = this.#client;
    const { server, agent } = this.#upstream;
    const { signal } = this.#cut;
    const lag = async (since: number): Promise<void> => {
      const remaining = since + this.#lagMs() - Date.now();
      if (remaining > 0) await delay(remaining);
    };
    await lag(this.seen.at);
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      const { method, headers } = request;
      // A write that has left the client arrives, whether or not the client still waits for it.
      const options = { method, headers, agent, signal: this.seen.verb === 'write' ? undefined : signal };
      httpsRequest(server + this.seen.url, options, resolve)
        .on('error', reject)
        .end(this.seen.body);
    });
    if (misreport || signal.aborted) {
      answer.on('error', () => undefined).resume();
      return misreport ? this.#fail(misreport) : undefined;
    }
    this.seen.code = answer.statusCode;
    response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
    for await (const chunk of answer) {
      if (this.seen.verb === 'watch') await lag(Date.now());
      signal.throwIfAborted();
      response.write(chunk);
    }
    if (!signal.aborted) response.end();
  }

  #fail(code: number, headers: Record<string, string> = {}): void {
    this.seen.code = code;
    this.#client.response
      .writeHead(code, { 'content-type': 'application/json', ...headers })
      .end(JSON.stringify(failureStatus(code, `a fault of the proxy (${this.seen.fault})`)));
  }
}
