import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LineBatches } from '../../../src/kube/line-batches.ts';

function reader(t) {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const seen = { batches: [], errors: [], gatherMs: 500 };
  const lines = new LineBatches({
    onLines(batch) {
      if (batch.includes('bad')) throw new Error('bad line');
      seen.batches.push(batch);
    },
    gatherMs: () => seen.gatherMs,
    onError: ({ message }) => seen.errors.push(message),
  });
  return { seen, lines };
}

test('a lone line comes at once, a burst as one batch, and half a line not at all', (t) => {
  const { seen, lines } = reader(t);
  for (const chunk of ['a', '\n', 'b\nc', '\nd']) lines.push(chunk);
  assert.deepEqual(seen.batches, [['a']]);
  t.mock.timers.tick(500);
  t.mock.timers.tick(500);
  lines.push('\n');
  assert.deepEqual(seen.batches, [['a'], ['b', 'c'], ['d']]);
});

test('a reader that is now in a hurry, or the end of the stream, cuts the gathering short', (t) => {
  const { seen, lines } = reader(t);
  for (const chunk of ['a\n', 'b\n']) lines.push(chunk);
  seen.gatherMs = 0;
  lines.reconsider();
  seen.gatherMs = 500;
  t.mock.timers.tick(1);
  lines.push('c\n');
  lines.end();
  assert.deepEqual(seen.batches, [['a'], ['b'], ['c']]);
});

test('an error in a gathered batch is reported', (t) => {
  const { seen, lines } = reader(t);
  for (const chunk of ['a\n', 'bad\n']) lines.push(chunk);
  t.mock.timers.tick(500);
  assert.deepEqual(seen.errors, ['bad line']);
});
