import { createServer, type IncomingMessage } from 'node:http';
import type { NodeView } from '../core/model/node-view.ts';
import { Troubles, type Log } from '../text/log.ts';
import { messageOf, printable } from '../text/printable.ts';

const BIND_RETRY_MS = 10_000;
const LONGEST_LOOP_AGE_MS = 10_000;
/** So that clients cannot use up the file descriptors that queries need. */
const MOST_CONNECTIONS = 128;
const TEXT = 'text/plain; charset=utf-8';

export interface HttpOptions {
  host: string | undefined;
  port: number;
  metricsPath: string;
  view: () => NodeView;
  loopAgeMs: () => number;
  metrics: () => Promise<{ type: string; body: string }>;
  log: Log;
}

interface Reply {
  code: number;
  body: string;
  type?: string;
}

/** Serves the read-only routes. A port that is taken is a warning, and is tried again. */
export function serveHttp(options: HttpOptions): void {
  const { host, port, log } = options;
  const troubles = new Troubles(log, 'HTTPUnavailable');
  const server = createServer({ headersTimeout: 10_000, requestTimeout: 10_000 }, (request, response) => {
    void reply(request, options)
      .catch((error: unknown): Reply => ({ code: 500, body: `${messageOf(error)}\n` }))
      .then(({ code, body, type = TEXT }) => {
        const headers = { 'content-type': type, 'x-content-type-options': 'nosniff', allow: 'GET, HEAD' };
        response.writeHead(code, headers).end(body);
      });
  });
  server.maxConnections = MOST_CONNECTIONS;
  server.on('listening', () => troubles.set([]) && log.info('HTTPAvailable', `serving on port ${port}`));
  server.on('error', (error) => {
    troubles.set([
      `no probes or metrics are served over HTTP (${error.message}): free the port, or change HTTP_ENDPOINT`,
    ]);
    if (!server.listening) setTimeout(() => server.listen({ host, port }), BIND_RETRY_MS);
  });
  server.listen({ host, port });
}

async function reply({ method, url = '' }: IncomingMessage, options: HttpOptions): Promise<Reply> {
  if (method !== 'GET' && method !== 'HEAD') return { code: 405, body: 'all routes are read-only: use GET\n' };
  switch (url.split('?')[0]) {
    case '/livez': {
      const age = options.loopAgeMs();
      if (age < LONGEST_LOOP_AGE_MS) return { code: 200, body: 'ok\n' };
      return { code: 503, body: `the loop has not turned for ${Math.round(age / 1000)} s\n` };
    }
    case '/readyz': {
      const { serving, reason, message } = options.view();
      return {
        code: serving ? 200 : 503,
        body: `${serving ? 'Ready' : 'NotReady'} ${reason}: ${printable(message)}\n`,
      };
    }
    case '/status': {
      // JSON leaves some control characters as they are, and this is read in terminals.
      const lines = JSON.stringify(options.view(), undefined, 2).split('\n').map(printable);
      return { code: 200, type: 'application/json', body: `${lines.join('\n')}\n` };
    }
    case options.metricsPath:
      return { code: 200, ...(await options.metrics()) };
    default:
      return { code: 404, body: `the routes are /livez, /readyz, /status and ${options.metricsPath}\n` };
  }
}
