import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url));
/** Each imports only from itself and from those before it. */
const ORDER = 'version.ts timing.ts text kube imex settings supervisor cluster host domain commands daemon.ts main.ts';

const rank = (path) => ORDER.split(' ').indexOf(path.split('/')[0]);
const importsOf = (path) =>
  [...readFileSync(join(SOURCE, path), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)].map(([, name]) =>
    relative(SOURCE, join(SOURCE, dirname(path), name)),
  );

test('imports point one way', () => {
  const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith('.ts'));
  const unranked = files.filter((path) => rank(path) < 0);
  const upwards = files.flatMap((path) =>
    importsOf(path).flatMap((to) => (rank(to) > rank(path) ? `${path} imports ${to}` : [])),
  );
  assert.deepEqual({ unranked, upwards }, { unranked: [], upwards: [] });
});
