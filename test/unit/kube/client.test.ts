import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scriptedServer } from './scripted-server.ts';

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
