import assert from 'node:assert/strict';
import { readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { HostsFile } from '../../../src/imex/hosts-file.ts';

const NAME = 'compute-domain-daemon-0000';
const LINE = `127.0.0.2\t${NAME}\n`;
const newPath = () => join(temporaryFolder('hosts'), 'hosts');

test('the file is written in place, shrinks again, and keeps bytes that are not UTF-8', () => {
  const path = newPath();
  const original = Buffer.from('# caf\xe9\n', 'latin1');
  writeFileSync(path, original);
  const { ino } = statSync(path);
  assert.deepEqual(
    [new HostsFile(path).ensure([NAME], new Map()), new HostsFile(path).ensure([NAME], new Map())],
    [true, false],
  );
  new HostsFile(path).ensure([], new Map());
  assert.deepEqual([readFileSync(path), statSync(path).ino], [original, ino]);
});

test('a writer that has just emptied the file gets to finish first', (t) => {
  const path = newPath();
  writeFileSync(path, '');
  // Keeps the file young however slow the machine is.
  utimesSync(path, new Date(), new Date(Date.now() + 600_000));
  t.mock.method(Atomics, 'wait', () => writeFileSync(path, '127.0.0.1 localhost\n'));
  new HostsFile(path).ensure([NAME], new Map());
  assert.equal(readFileSync(path, 'utf8'), `127.0.0.1 localhost\n${LINE}`);
});

test('a file that stays empty gets our lines', () => {
  const path = newPath();
  writeFileSync(path, '');
  new HostsFile(path).ensure([NAME], new Map());
  assert.equal(readFileSync(path, 'utf8'), LINE);
});

test('a change by somebody else is seen, even one that keeps the size and the time, and so is a removal', () => {
  const hosts = new HostsFile(newPath());
  assert.equal(hosts.touched(), false, 'a file that is not in use is not looked at');
  hosts.ensure([NAME], new Map());
  assert.equal(hosts.touched(), false);

  const { atime, mtime } = statSync(hosts.path);
  writeFileSync(hosts.path, LINE.replace('127.0.0.2', '127.0.0.3'));
  utimesSync(hosts.path, atime, mtime);
  assert.equal(hosts.touched(), true);
  hosts.ensure([NAME], new Map());
  assert.equal(hosts.touched(), false);

  rmSync(hosts.path);
  assert.equal(hosts.touched(), true);
});
