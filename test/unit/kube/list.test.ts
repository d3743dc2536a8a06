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

test('a page that is too large is asked for again with fewer objects', async (t) => {
  const { client, next } = await scriptedServer(t);
  const list = listAll(client, { path: '/pods', metadataOnly: true }, ({ metadata }) => metadata.name);
  (await next()).answer(page(9, [object('a', 1)], 'second'));
  (await next()).answer(page(9, [object('b', 2, { padding: 'x'.repeat(9 * 2 ** 20) })]));
  const smaller = await next();
  assert.deepEqual(smaller.query, { limit: '125', continue: 'second' });
  assert.match(smaller.request.headers.accept, /^application\/json;as=PartialObjectMetadataList;/);
  smaller.answer(page(9, [object('b', 2)]));
  assert.deepEqual(await list, ['a', 'b']);
});

for (const [what, pageAt, message] of [
  ['empty pages', (at) => page(9, [], `after-${at}`), /limit of 1000 pages/],
  ['small objects', (at) => page(9, Array(5000).fill({}), `after-${at}`), /limit of 200000 objects/],
  ['large objects', (at) => page(9, Array(4).fill({ text: 'x'.repeat(2 ** 20) }), `after-${at}`), /limit of 96 MiB/],
  ['one page', () => page(9, [], 'same'), /same page/],
  ['something else', () => ({ items: 'none' }), /not a list/],
]) {
  test(`a list of ${what} without end is refused`, async () => {
    let at = 0;
    const client = {
      limits: { replyBytes: 8 * 2 ** 20, listBytes: 96 * 2 ** 20 },
      request: async () => pageAt((at += 1)),
    };
    await assert.rejects(
      listAll(client, { path: '/pods' }, (whole) => whole),
      message,
    );
  });
}
