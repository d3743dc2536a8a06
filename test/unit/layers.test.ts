import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url));
/** Each folder imports only from itself and those before it. */
const ORDER = ['version.ts', 'text', 'core', 'settings', 'kube', 'daemon', 'cli', 'main.ts'];

const files = readdirSync(SOURCE, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .map((path) => ({ path, text: readFileSync(join(SOURCE, path), 'utf8') }));
const importsOf = (path) =>
  [...(files.find((file) => file.path === path)?.text ?? '').matchAll(/(?:from |import\()'([^']+)'/g)].map(
    ([, name]) => (name.startsWith('.') ? relative(SOURCE, join(SOURCE, dirname(path), name)) : name),
  );
const rank = (path) => ORDER.indexOf(path.split('/')[0]);

test('imports point one way', () => {
  assert.deepEqual(
    files.filter(({ path }) => rank(path) < 0),
    [],
  );
  const upwards = files.flatMap(({ path }) =>
    importsOf(path).flatMap((to) => (rank(to) > rank(path) ? `${path} imports ${to}` : [])),
  );
  assert.deepEqual(upwards, []);
});

test('the core imports nothing that can do I/O, through any other file', () => {
  const reached = new Set(files.map(({ path }) => path).filter((path) => path.startsWith('core/')));
  for (const path of reached) for (const to of importsOf(path)) reached.add(to);
  assert.deepEqual(
    [...reached].filter((name) => rank(name) < 0),
    ['ipaddr.js'],
  );
});
