import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { Socket } from 'node:net';
import type { NodeView } from './core/node-view.ts';
import { LONGEST_LOOP_AGE_MS } from '../timing.ts';
import { Troubles, type Log } from '../text/log.ts';
import { messageOf, printable } from '../text/printable.ts';
import type { Metrics } from './metrics.ts';

const BIND_RETRY_MS = 10_000;
/** So that clients cannot use up the file descriptors that queries need. */
const MAX_CONNECTIONS = 128;
const TEXT = 'text/plain; charset=utf-8';

interface Reply {
  code: number;
  body: string;
  type?: string;
}

export type Routes = (request: IncomingMessage) => Promise<Reply>;

/** The read-only routes of the HTTP port and of the socket. */
export function routes(loop: { view: NodeView; turnedAt: number }, metrics: Metrics, metricsPath = '/metrics'): Routes {
  return async ({ method, url = '' }) => {
    if (method !== 'GET' && method !== 'HEAD') return { code: 405, body: 'all routes are read-only: use GET\n' };
    switch (url.split('?')[0]) {
      case '/livez': {
        const age = performance.now() - loop.turnedAt;
        if (age < LONGEST_LOOP_AGE_MS) return { code: 200, body: 'ok\n' };
        return { code: 503, body: `the loop has not turned for ${Math.round(age / 1000)} s\n` };
      }
      case '/readyz': {
        const { serving, reason, message } = loop.view;
        return {
          code: serving ? 200 : 503,
          body: `${serving ? 'Ready' : 'NotReady'} ${reason}: ${printable(message)}\n`,
        };
      }
      case '/status': {
        // JSON leaves some control characters as they are, and this is read in terminals.
        const lines = JSON.stringify(loop.view, undefined, 2).split('\n').map(printable);
        return { code: 200, type: 'application/json', body: `${lines.join('\n')}\n` };
      }
      case metricsPath:
        return { code: 200, ...(await metrics.render(loop.view)) };
      default:
        return { code: 404, body: `the routes are /livez, /readyz, /status and ${metricsPath}\n` };
    }
  };
}

/** A server in which no client can use up our descriptors or memory, or keep a probe out. */
export function createRouteServer(reply: Routes): Server {
  /** The one that has been quiet for longest comes first. */
  const connections = new Set<Socket>();
  const answering = new WeakSet<Socket>();
  const server = createServer({ headersTimeout: 10_000, requestTimeout: 10_000 }, (request, response) => {
    const { socket } = request;
    // A client that asks again before it has been answered may never read any answer.
    if (answering.has(socket) || !connections.delete(socket)) return void socket.destroy();
    connections.add(socket);
    answering.add(socket);
    response.on('finish', () => answering.delete(socket));
    void reply(request)
      .catch((error: unknown): Reply => ({ code: 500, body: `${messageOf(error)}\n` }))
      .then(({ code, body, type = TEXT }) => {
        const headers = { 'content-type': type, 'x-content-type-options': 'nosniff', allow: 'GET, HEAD' };
        response.writeHead(code, headers).end(body);
      });
  });
  return server.on('connection', (socket) => {
    connections.add(socket.on('close', () => connections.delete(socket)));
    const [quietest] = connections;
    if (quietest && connections.size > MAX_CONNECTIONS) connections.delete(quietest.destroy());
  });
}

/** A port that is taken is a warning, and is tried again. */
export function serveHttp({ host, port }: { host: string | undefined; port: number }, reply: Routes, log: Log): void {
  const troubles = new Troubles(log, 'HTTPUnavailable');
  const server = createRouteServer(reply);
  server.on('listening', () => troubles.set([]) && log.info('HTTPAvailable', `serving on port ${port}`));
  server.on('error', (error) => {
    troubles.set([
      `no probes or metrics are served over HTTP (${error.message}): free the port, or change HTTP_ENDPOINT`,
    ]);
    if (!server.listening) setTimeout(() => server.listen({ host, port }), BIND_RETRY_MS);
  });
  server.listen({ host, port });
}
