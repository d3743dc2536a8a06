import assert from 'node:assert/strict';
import { statSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { ImexOutput, lastErrorIn, quotedError } from '../../../src/imex/output.ts';

function open(path = join(temporaryFolder('output'), 'imex.log'), offset = 0) {
  const lines = [];
  const line = (_reason, message) => lines.push(message);
  return { path, lines, output: new ImexOutput(path, offset, { info: line, warn: line }) };
}

test('each whole line is logged once, by this supervisor or the next', () => {
  const first = open();
  const file = first.output.destination();
  writeSync(file, 'one\r\ntw');
  first.output.copy();
  writeSync(file, 'o\nthree');
  const next = open(first.path, first.output.offset);
  next.output.copy();
  next.output.copy(true);
  assert.deepEqual([first.lines, next.lines], [['one'], ['two', 'three']]);
});

test('a flood leaves the file small, and what is left out is counted', () => {
  const { path, lines, output } = open();
  const file = output.destination();
  writeSync(file, 'x'.repeat(5 * 2 ** 20));
  assert.ok(output.copy() < 1000);
  writeSync(file, 'after\n');
  output.copy();
  assert.match(lines[0], /4980736 bytes are left out/);
  assert.deepEqual([lines.length, lines.at(-1), statSync(path).size], [3, 'after', 6]);
});

test("the last error is the driver's own, of this IMEX, without its time", () => {
  const { output } = open();
  const file = output.destination();
  for (const line of [
    '[Dec 01 2026 10:00:00] [ERROR] [tid 39] no session: NV_ERR_IN_USE\u001b',
    '[ERROR] failed to start',
    'bye',
  ]) {
    writeSync(file, `${line}\n`);
    output.copy();
  }
  assert.equal(quotedError(output.lastError()), '"[ERROR] no session: NV_ERR_IN_USE\\u001b"');
  output.destination();
  assert.equal(output.lastError(), undefined);
});

test("a log file of IMEX's own is read too, and one that is none says nothing", () => {
  const { path } = open();
  assert.deepEqual([undefined, '', path, '/dev/null', '/'].map(lastErrorIn), Array(5).fill(undefined));
  writeFileSync(path, `${'[INFO] fine\n'.repeat(1000)}[ERROR] port in use\n[INFO] bye\n`);
  assert.equal(lastErrorIn(path), '[ERROR] port in use');
});

test('a file that cannot be made costs the output, and not IMEX', () => {
  const { lines, output } = open('/nonexistent/imex.log');
  assert.equal(output.destination(), 'ignore');
  assert.match(lines[0], /cannot be written \(ENOENT.*discarded/);
});

test('the warnings of a healthy start are not the cause of an end', () => {
  const { output } = open();
  const file = output.destination();
  writeSync(file, 'WARNING: failed to open the log  errno = 2\n[10:00:00] [WARNING] failed to set its mode\n');
  output.copy();
  assert.equal(output.lastError(), undefined);
});

test('very long lines and very many lines are cut', () => {
  const { lines, output } = open();
  writeSync(output.destination(), `${'x\n'.repeat(50_000)}[ERROR] peers: ${'[10:00:00,'.repeat(4000)}\n`);
  output.copy();
  assert.match(lines[0], /48001 lines are left out/);
  assert.deepEqual([lines.length, lines.at(-1).length, quotedError(output.lastError()).length], [2001, 4000, 302]);
});
