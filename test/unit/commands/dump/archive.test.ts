import assert from 'node:assert/strict';
import { createWriteStream } from 'node:fs';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { Archive, MAX_FILE_BYTES } from '../../../../src/commands/dump/archive.ts';
import { unpack } from '../../../cluster/dump/unpack.ts';

const never = () => new Promise(() => {});

async function filesAfter(fill, deadlineMs = 60_000) {
  const output = new PassThrough();
  const bytes = buffer(output);
  const archive = new Archive(output, 'dump', deadlineMs);
  await fill(archive);
  await archive.finish();
  return unpack(await bytes);
}

test('a source that fails or hangs is listed, and what it gave until then is kept', async () => {
  const files = await filesAfter(async (archive) => {
    await archive.collect('refused', () => Promise.reject(new Error('no\n\u001b[2J, token=hunter2')));
    await archive.collect('hung', never);
    await archive.collectEnd('slow.log', (onText) => never(onText('first\n')));
    await archive.collectEnd('empty.log', async () => {});
  }, 20);
  assert.deepEqual(files, {
    'slow.log': 'first\n',
    'empty.log': '',
    'missing.txt':
      'refused: no\\n\\u001b[2J, token=[removed]\nhung: not done within 20ms\nslow.log: not done within 20ms\n',
  });
});

test('a long log keeps its end, in whole lines', async () => {
  const line = (number) => `${number} ${'é.'.repeat(300)}\n`;
  const files = await filesAfter((archive) =>
    archive.collectEnd('long.log', async (onText) => {
      for (let number = 0; number <= 20_000; number++) onText(line(number));
    }),
  );
  const size = Buffer.byteLength(files['long.log']);
  assert.ok(size <= MAX_FILE_BYTES && size > MAX_FILE_BYTES - 1000, `${size} bytes`);
  assert.match(files['long.log'].slice(0, 10), /^\d{5} é/);
  assert.ok(files['long.log'].endsWith(line(20_000)));
  assert.equal(files['missing.txt'], 'long.log: only its last 4 MiB are kept\n');
});

test('a line of any length is survived', async () => {
  const files = await filesAfter(async (archive) => {
    await archive.add('longest', `token="${'a '.repeat(MAX_FILE_BYTES / 2 - 4)}`);
    await archive.add('longer', `token="${'a '.repeat(2 * MAX_FILE_BYTES)}`);
  });
  assert.deepEqual([files.longest, files.longer], ['token="[removed]', '']);
});

test('no file can act on a terminal, and JSON keeps its values', async () => {
  const name = 'a\u001b[2J\u009b\u2028\u202e';
  const files = await filesAfter(async (archive) => {
    await archive.add('log', `${name}\tb\nc\n`);
    await archive.add('json', { [name]: name });
  });
  assert.equal(files.log, 'a\\u001b[2J\\u009b\\u2028\\u202e\tb\nc\n');
  assert.match(files.json, /^[ -~\n]+$/);
  assert.deepEqual(JSON.parse(files.json), { [name]: name });
});

test('a claim that is nested 5,000 deep loses only its depths', async () => {
  const parameters = JSON.parse(`${'{"a":'.repeat(5000)}1${'}'.repeat(5000)}`);
  const files = await filesAfter((archive) => archive.add('claim', { driver: 'gpu.nvidia.com', parameters }));
  assert.equal(JSON.parse(files.claim).driver, 'gpu.nvidia.com');
  assert.match(files.claim, /nested too deeply/);
});

test('no name leads out of the folder', async () => {
  const files = await filesAfter((archive) => archive.add('nodes/../..//a b\n/x', 'text'));
  assert.deepEqual(Object.keys(files).sort(), ['missing.txt', 'nodes/_./_./_/a_b_/x']);
});

test('once stopped, it waits for nothing and is still whole', async () => {
  const files = await filesAfter(async (archive) => {
    const underWay = archive.collect('first', never);
    archive.stop(new Error('interrupted'));
    await underWay;
    await archive.collect('second', never);
  });
  assert.deepEqual(files, { 'missing.txt': 'first: interrupted\nsecond: interrupted\n' });
});

test('a full disk is an error', async () => {
  const archive = new Archive(createWriteStream('/dev/full'), 'dump', 60_000);
  await assert.rejects(async () => {
    await Promise.all(['a', 'b', 'c'].map((name) => archive.add(name, 'some text\n'.repeat(100_000))));
    await archive.finish();
  }, /ENOSPC/);
});
