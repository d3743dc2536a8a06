import { once } from 'node:events';
import { createServer } from 'node:http';
import { directAgent } from '../../../src/kube/agent.ts';
import { KubeClient } from '../../../src/kube/client.ts';
import { until } from '../../../sim/until.ts';

/** A server whose every answer the test gives by hand, for orders of events that a real one cannot be made to keep. */
export async function scriptedServer(t, { keepAlive = false, reservedPorts = [], limits = undefined } = {}) {
  const waiting = [];
  const serve = (request, response) => {
    const query = Object.fromEntries(new URL(request.url, 'http://server').searchParams);
    const answer = (body, code = 200, headers = {}) => response.writeHead(code, headers).end(JSON.stringify(body));
    waiting.push({ query, request, response, answer });
  };
  // With no listener of its own, Node would answer "100 Continue" by itself.
  const server = createServer(serve).on('checkContinue', serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const url = new URL(`http://127.0.0.1:${server.address().port}`);
  const agent = directAgent(url, { keepAlive }, reservedPorts);
  const credentials = { server: url, load: async () => ({ agent }) };
  return {
    client: new KubeClient(credentials, { userAgent: 'test', limits }),
    next: () => until(() => waiting.shift(), 'a request', { intervalMs: 5 }),
  };
}

export const object = (name, version, fields = {}) => ({
  metadata: { name, resourceVersion: `${version}` },
  ...fields,
});
export const page = (version, items, more) => ({ metadata: { resourceVersion: `${version}`, continue: more }, items });

/** Writes until the client hangs up. */
export function pour(response, text) {
  response.write(text, (error) => error || response.destroyed || setImmediate(pour, response, text));
}
