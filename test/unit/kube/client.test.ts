import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { pour, scriptedServer } from './scripted-server.ts';

test("serverTime follows the server's clock, whether that is ahead or behind", async (t) => {
  const { client, next } = await scriptedServer(t);
  for (const minutes of [10, -10, 0]) {
    const request = client.text({ verb: 'get', path: '/' });
    (await next()).answer({}, 200, { date: new Date(Date.now() + minutes * 60_000).toUTCString() });
    await request;
    assert.ok(Math.abs(client.serverTime() - Date.now() - minutes * 60_000) < 30_000);
  }
});

test('silence before an answer, and in the middle of one, fails with the code 0', async (t) => {
  const { client, next } = await scriptedServer(t);
  for (const begin of [() => {}, (response) => response.write('{')]) {
    const request = client.request({ verb: 'get', path: '/', deadlineMs: 1000 });
    const failure = assert.rejects(request, { code: 0, message: /silent for 1 s/ });
    begin((await next()).response);
    await failure;
  }
});

test('an answer without end is refused, and an error without end keeps its code', async (t) => {
  const { client, next } = await scriptedServer(t);
  for (const [status, expected] of [
    [200, { code: 0, message: /larger than the limit of 8 MiB/ }],
    [502, { code: 502, message: /^HTTP 502: <p>Bad gateway.{300,400}$/ }],
  ]) {
    const failure = assert.rejects(client.request({ verb: 'get', path: '/' }), expected);
    pour((await next()).response.writeHead(status), '<p>Bad gateway</p>'.repeat(5000));
    await failure;
  }
});

test('an answer that only trickles fails at its deadline', async (t) => {
  const { client, next } = await scriptedServer(t);
  const failure = assert.rejects(client.request({ verb: 'get', path: '/', deadlineMs: 2000 }), /not finished|silent/);
  const { response } = await next();
  const trickle = setInterval(() => response.write(' '), 50);
  t.after(() => clearInterval(trickle));
  await failure;
});

test('a value that is nested too deep is cut, and the rest of the answer is kept', async (t) => {
  const { client, next } = await scriptedServer(t);
  const request = client.request({ verb: 'get', path: '/' });
  (await next()).response.end(`{"deep":${'['.repeat(5000)}${']'.repeat(5000)},"name":"a"}`);
  const { deep, name } = await request;
  assert.deepEqual([deep.flat(Infinity), name], [['(left out: nested deeper than the limit of 64 levels)'], 'a']);
});

for (const call of [{ verb: 'get' }, { verb: 'patch', body: {} }]) {
  test(`a ${call.verb} on a kept connection that has stalled is sent again on a new one`, async (t) => {
    const { client, next } = await scriptedServer(t, { keepAlive: true });
    const warming = [1, 2].map(() => client.request({ verb: 'get', path: '/' }));
    const first = [await next(), await next()];
    const kept = first.map(({ request }) => request.socket);
    for (const { answer } of first) answer({});
    await Promise.all(warming);

    const request = client.request({ ...call, path: '/' });
    assert.ok(kept.includes((await next()).request.socket));
    const again = await next();
    assert.ok(!kept.includes(again.request.socket));
    again.answer({ arrived: true });
    assert.deepEqual(await request, { arrived: true });
  });
}

test('a connection that draws a reserved port gives it back at once, and another is made', async (t) => {
  const drawn = [];
  // The kernel cannot be told which port to choose, so the first one that it offers counts as reserved.
  const reservedPorts = { includes: (port) => drawn.push(port) === 1 };
  const { client, next } = await scriptedServer(t, { keepAlive: true, reservedPorts });
  const request = client.request({ verb: 'get', path: '/' });
  const served = await next();
  assert.deepEqual(drawn.slice(1), [served.request.socket.remotePort]);
  const serverPort = served.request.socket.localPort;
  served.answer({});
  await request;
  // Another program may share the port, so this looks for our own connection, in any state, and does not listen.
  const hex = (port) => port.toString(16).toUpperCase().padStart(4, '0');
  const ours = new RegExp(`:${hex(drawn[0])} 0100007F:${hex(serverPort)} `);
  assert.doesNotMatch(readFileSync('/proc/net/tcp', 'utf8'), ours);
});
