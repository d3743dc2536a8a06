import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer } from 'node:https';
import { createServer as createTcpServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import { Exchange, type Upstream } from './exchange.ts';
import { isWatch, type Fault, type Match, type SeenRequest } from './faults.ts';

interface Rule {
  fault: Fault;
  /** Undefined for all requests. */
  match: Match | undefined;
}

/** Stands between a daemon and the API server, under the server's own certificate, and misbehaves on request. */
export class FaultProxy {
  /** Oldest first. */
  readonly requests: SeenRequest[] = [];
  readonly #server: Server;
  readonly #upstream: Upstream;
  readonly #rules = new Set<Rule>();
  readonly #open = new Set<Exchange>();
  readonly #stalled = new WeakSet<Socket>();
  readonly #connections = new Map<number | undefined, Socket>();

  constructor(plane: ControlPlane) {
    const cert = readFileSync(plane.caFile);
    const key = readFileSync(join(plane.folder, 'apiserver.key'));
    this.#upstream = {
      server: plane.server,
      agent: new Agent({ ca: cert, servername: 'kubernetes', keepAlive: true }),
    };
    const serve = (request: IncomingMessage, response: ServerResponse): void => {
      this.#serve(request, response).catch(() => response.destroy());
    };
    // With no listener of its own, Node would send "100 Continue" even on a stalled connection.
    const https = createServer({ cert, key, keepAliveTimeout: 0 }, serve).on('checkContinue', serve);
    this.#server = createTcpServer((socket) => {
      const port = socket.remotePort;
      this.#connections.set(port, socket);
      socket.once('close', () => this.#connections.delete(port));
      const stalled = [...this.#rules].some(({ fault, match }) => fault.kind === 'stall' && !match);
      if (stalled) socket.on('error', () => socket.destroy()).resume();
      else https.emit('connection', socket);
    });
  }

  /** For a pod's `server` option. */
  get url(): string {
    return `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async listen(): Promise<this> {
    await once(this.#server.listen(0, '127.0.0.1').unref(), 'listening');
    return this;
  }

  /** Applies a fault to matching requests until the returned function is called. Of several, the newest wins. */
  inject(fault: Fault, match?: Match): () => void {
    const rule = {
      fault,
      match: fault.kind === 'expire' ? (seen: SeenRequest) => isWatch(seen) && matches(match, seen) : match,
    };
    this.#rules.add(rule);
    for (const exchange of this.#open)
      if (isWatch(exchange.seen) && matches(match, exchange.seen)) exchange.interrupt(fault);
    return () => void this.#rules.delete(rule);
  }

  /** Applies a fault to the watches that are open now, and to no later request. */
  strike(fault: Fault, match?: Match): void {
    this.inject(fault, match)();
  }

  /** The connections that are open now, idle ones too, carry nothing from here on. New ones work. */
  stallOpenConnections(): void {
    for (const socket of this.#connections.values()) this.#stalled.add(socket);
    for (const exchange of this.#open) exchange.interrupt({ kind: 'stall' });
  }

  /** The matching requests that came at or after a time. */
  seen(match: Match, since = 0): SeenRequest[] {
    return this.requests.filter((request) => request.at >= since && match(request));
  }

  stop(): void {
    this.#server.close();
    for (const socket of this.#connections.values()) socket.destroy();
    this.#upstream.agent.destroy();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url = '', headers, socket } = request;
    const seen: SeenRequest = {
      verb: method !== 'GET' ? 'write' : /[?&]watch=(true|1)\b/.test(url) ? 'watch' : 'read',
      list: /^[^?]*\/computedomain(clique)?s\b/.test(url),
      url,
      body: await text(request),
      token: headers.authorization?.replace(/^Bearer /, ''),
      at: Date.now(),
      fault: undefined,
      code: undefined,
    };
    this.requests.push(seen);
    const fault = (): Fault | undefined => [...this.#rules].findLast(({ match }) => matches(match, seen))?.fault;
    const lagMs = (): number => {
      const current = fault();
      return current?.kind === 'delay' ? current.ms : 0;
    };
    const tcp = this.#connections.get(socket.remotePort);
    const exchange = new Exchange(seen, { request, response, tcp }, this.#upstream, lagMs);
    this.#open.add(exchange);
    response.once('close', () => this.#open.delete(exchange));
    await exchange.serve(tcp && this.#stalled.has(tcp) ? { kind: 'stall' } : fault());
  }
}

function matches(match: Match | undefined, seen: SeenRequest): boolean {
  return match?.(seen) ?? true;
}

/** The control plane must serve on 127.0.0.1, or its certificate does not fit. */
export function startProxy(plane: ControlPlane): Promise<FaultProxy> {
  return new FaultProxy(plane).listen();
}
