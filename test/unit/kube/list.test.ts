import assert from 'node:assert/strict';
import { test } from 'node:test';
import { listAll } from '../../../src/kube/list.ts';
import { object, page, scriptedServer } from './scripted-server.ts';

test('a list reads every page, keeps what the reader returns, and asks again for a page that was throttled', async (t) => {
  const { client, next } = await scriptedServer(t);
  const list = listAll(client, { path: '/pods', labelSelector: 'a=b' }, ({ size }) => size);
  (await next()).answer(page(9, [object('a', 1, { size: 0 }), object('b', 2)], 'second'));
  (await next()).answer({}, 429);
  const again = await next();
  assert.deepEqual(again.query, { labelSelector: 'a=b', limit: '500', continue: 'second' });
  again.answer(page(9, [object('c', 3, { size: 3 })]));
  assert.deepEqual(await list, [0, 3]);
});

test('a signal ends the wait that a server has asked for', async (t) => {
  const { client, next } = await scriptedServer(t);
  const stop = new AbortController();
  const list = listAll(client, { path: '/pods' }, String, stop.signal);
  const { response, answer } = await next();
  response.socket.on('close', () => stop.abort());
  answer({}, 429, { 'retry-after': '300' });
  await assert.rejects(list, { code: 0 });
});
