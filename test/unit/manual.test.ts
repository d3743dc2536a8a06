import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { CATALOGUE } from '../../src/settings/catalogue.ts';
import { REASONS } from '../../src/supervisor/core/health.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PAGES = ['README.md', 'CHANGELOG.md', 'SECURITY.md', ...readdirSync(join(ROOT, 'docs')).map((f) => `docs/${f}`)];

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link of the manual leads to a file, and to a heading in it', () => {
  const links = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? join(dirname(page), file) : page,
      anchor,
    })),
  );
  assert.ok(links.length > 0);
  const broken = links.filter(
    ({ target, anchor }) => !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  assert.deepEqual(broken, []);
});

test('the reference names every reason, and every setting that is not left to the driver or to kubectl', () => {
  const settings = Object.values(CATALOGUE).filter(({ setBy }) => setBy !== 'driver');
  const names = [...REASONS, ...settings.map(({ variable }) => variable)].filter((name) => name !== 'KUBECONFIG');
  const reference = read('docs/reference.md');
  assert.deepEqual(
    names.filter((name) => !reference.includes(`\`${name}\``)),
    [],
  );
});
