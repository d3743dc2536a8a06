import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until } from '../../../sim/until.ts';
import { SMALL_LIMITS } from '../../../src/kube/client.ts';
import { Watcher } from '../../../src/kube/watcher.ts';
import { object, page, pour, scriptedServer } from './scripted-server.ts';

const read = ({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`;
const line = (type, value) => `${JSON.stringify({ type, object: value })}\n`;

async function started(t) {
  const { client, next } = await scriptedServer(t);
  const errors = [];
  const onChange = () => watcher.error && errors.push(watcher.error.code);
  const watcher = new Watcher(client, { path: '/pods', read, onChange }).start();
  t.after(() => watcher.stop());
  const holds = (...objects) => until(() => watcher.objects.join() === objects.join(), `${objects}`, { intervalMs: 5 });
  return { watcher, next, errors, holds };
}

test('events change the copy, wherever the chunks cut them', async (t) => {
  const { next, holds } = await started(t);
  (await next()).answer(page(5, [object('a', 1), object('b', 2)]));
  const { query, response } = await next();
  assert.equal(query.resourceVersion, '5');
  const text = Buffer.from(line('DELETED', object('a', 6)) + line('ADDED', object('é', 7)));
  const cut = text.indexOf('é') + 1;
  response.write(text.subarray(0, cut));
  await holds('b@2');
  response.write(text.subarray(cut));
  await holds('b@2', 'é@7');
});

test('a list in flight finishes, and one more follows however often it was asked for', async (t) => {
  const { watcher, next, holds } = await started(t);
  const first = await next();
  const doubtedAt = performance.now();
  watcher.relist();
  watcher.relist();
  first.answer(page(5, [object('a', 1)]));
  await holds('a@1');
  assert.ok(watcher.listedAt < doubtedAt);
  (await next()).answer(page(6, []));
  assert.equal((await next()).query.watch, 'true');
  assert.ok(watcher.listedAt > doubtedAt);
  assert.equal(watcher.lists, 2);
});

test('the answer to a write is not undone by an older list or event', async (t) => {
  const { watcher, next, holds } = await started(t);
  const list = await next();
  watcher.offer(object('a', 9));
  list.answer(page(5, [object('a', 1)]));
  (await next()).response.write(line('MODIFIED', object('a', 7)) + line('ADDED', object('b', 8)));
  await holds('a@9', 'b@8');
});

test('a watch that ends early is followed by a list, which holds even if versions have gone back', async (t) => {
  const { next, errors, holds } = await started(t);
  (await next()).answer(page(100, [object('a', 90)]));
  (await next()).response.end(line('ADDED', object('b', 101)));
  (await next()).answer(page(20, [object('a', 10)]));
  const { query, response } = await next();
  assert.equal(query.resourceVersion, '20');
  response.write(line('MODIFIED', object('a', 21)));
  await holds('a@21');
  assert.deepEqual(errors, []);
});

test('a watch that has run its time goes on from its last bookmark', async (t) => {
  const { next } = await started(t);
  (await next()).answer(page(5, []));
  const { query, response } = await next();
  const now = performance.now.bind(performance);
  t.mock.method(performance, 'now', () => now() + query.timeoutSeconds * 1000);
  response.end(line('BOOKMARK', object('', 44)));
  const { watch, resourceVersion } = (await next()).query;
  assert.deepEqual([watch, resourceVersion], ['true', '44']);
});

test('a watch is given up if a line of it never ends, or its objects outgrow the copy', async (t) => {
  const { client, next } = await scriptedServer(t, { limits: SMALL_LIMITS });
  const watcher = new Watcher(client, { path: '/pods', onChange: () => {} }).start();
  t.after(() => watcher.stop());
  const megabyte = 'x'.repeat(2 ** 20);

  (await next()).answer(page(1, []));
  const { response } = await next();
  for (let at = 0; at < 18; at += 1) response.write(line('ADDED', object(`large-${at}`, 2 + at, { megabyte })));
  const relist = await next();
  assert.equal(watcher.objects.length, 15);

  relist.answer(page(50, []));
  pour((await next()).response, megabyte);
  await until(() => watcher.error, 'the second failure');
  assert.match(watcher.error.message, /an event of the watch is larger than the limit of 2 MiB/);
});
