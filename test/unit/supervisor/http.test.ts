import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { test } from 'node:test';
import { until } from '../../../sim/until.ts';
import { createRouteServer } from '../../../src/supervisor/http.ts';

const REQUEST = 'GET / HTTP/1.1\r\nHost: x\r\n\r\n';

async function serve(t) {
  const seen = { requests: 0 };
  const server = createRouteServer(async () => ({ code: 200, body: `${++seen.requests}`.repeat(10_000) }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  const open = async () => {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    t.after(() => socket.destroy());
    await once(socket, 'connect');
    return socket;
  };
  return { seen, open, url: `http://127.0.0.1:${port}` };
}

test('hundreds of silent clients keep no probe out, and the oldest make room', async (t) => {
  const { open, url } = await serve(t);
  const clients = [];
  while (clients.length < 400) clients.push((await open()).resume());
  assert.equal((await fetch(url)).status, 200);
  await until(() => clients.slice(0, 272).every(({ closed }) => closed), 'the oldest to be closed');
  assert.equal(clients.at(-1).closed, false);
});

test('thousands of requests whose answers nobody reads cost one answer', async (t) => {
  const { seen, open, url } = await serve(t);
  const greedy = await open();
  greedy.write(REQUEST.repeat(2000));
  await until(() => greedy.resume().closed, 'the client to be closed');
  assert.deepEqual([seen.requests, (await fetch(url)).status], [1, 200]);
});

test('a client that waits for each answer keeps its connection', async (t) => {
  const { seen, open } = await serve(t);
  const client = await open();
  let received = '';
  client.on('data', (chunk) => (received += chunk));
  for (let count = 1; count <= 5; count++) {
    client.write(REQUEST);
    await until(() => received.split('\r\n0\r\n\r\n').length > count, 'the answer');
  }
  assert.equal(seen.requests, 5);
});
