import { once } from 'node:events';
import { Agent, createServer } from 'node:http';
import { KubeClient } from '../../../src/kube/client.ts';
import { until } from '../../../sim/until.ts';

/** A server whose every answer the test gives by hand, for orders of events that a real one cannot be made to keep. */
export async function scriptedServer(t) {
  const waiting = [];
  const server = createServer((request, response) => {
    const query = Object.fromEntries(new URL(request.url, 'http://server').searchParams);
    const answer = (body, code = 200, headers = {}) => response.writeHead(code, headers).end(JSON.stringify(body));
    waiting.push({ query, response, answer });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const agent = new Agent();
  const credentials = { server: new URL(`http://127.0.0.1:${server.address().port}`), load: async () => ({ agent }) };
  return {
    client: new KubeClient(credentials, { userAgent: 'test' }),
    next: () => until(() => waiting.shift(), 'a request', { intervalMs: 5 }),
  };
}

export const object = (name, version, fields = {}) => ({
  metadata: { name, resourceVersion: `${version}` },
  ...fields,
});
export const page = (version, items, more) => ({ metadata: { resourceVersion: `${version}`, continue: more }, items });
