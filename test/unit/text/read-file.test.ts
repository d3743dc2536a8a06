import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { MIB } from '../../../src/text/limits.ts';
import { readTextFile, readTextFileSync } from '../../../src/text/read-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'read-file-'));
after(() => rmSync(folder, { recursive: true }));

let files = 0;
const newPath = () => join(folder, String((files += 1)));
function saved(content) {
  const path = newPath();
  writeFileSync(path, content);
  return path;
}

for (const reader of [readTextFile, readTextFileSync]) {
  const read = async (path, limit) => reader(path, limit);

  describe(reader.name, () => {
    test('gives the text without its byte-order mark, also through a link', async () => {
      const link = newPath();
      symlinkSync(saved('\ufeffé=1\r\n'), link);
      assert.equal(await read(link, 100), 'é=1\r\n');
      assert.equal(await read(saved(''), 100), '');
    });

    test('reads a file of just the limit, and refuses one more byte', async () => {
      const text = `a${'é'.repeat(MIB / 2 - 1)}a`;
      assert.equal(await read(saved(text), MIB), text);
      await assert.rejects(read(saved(`${text}a`), MIB), /is larger than the limit of 1 MiB/);
    });

    test('refuses a huge file, and one that claims to be empty', async () => {
      const huge = saved('');
      truncateSync(huge, 100_000 * MIB);
      await assert.rejects(read(huge, MIB), /larger than the limit/);
      await assert.rejects(read('/proc/self/status', 10), /limit of 10 bytes/);
    });

    test('refuses a pipe, a device and a folder without waiting', async () => {
      const pipe = newPath();
      execFileSync('mkfifo', [pipe]);
      await assert.rejects(read(pipe, MIB), /is a pipe/);
      await assert.rejects(read('/dev/zero', MIB), /a device/);
      await assert.rejects(read(folder, MIB), /is a folder/);
    });

    test('names the cause for UTF-16, and keeps the code of a missing file', async () => {
      await assert.rejects(read(saved(Buffer.from('\ufeffa=1', 'utf16le')), MIB), /UTF-16.*save it as UTF-8/);
      await assert.rejects(read(newPath(), MIB), { code: 'ENOENT' });
    });

    test('leaves no descriptor open', async () => {
      const before = readdirSync('/proc/self/fd').length;
      await read(saved('a'), 1);
      await assert.rejects(read(saved('ab'), 1));
      await assert.rejects(read(folder, 1));
      assert.equal(readdirSync('/proc/self/fd').length, before);
    });
  });
}
