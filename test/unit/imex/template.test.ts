import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { readHostTemplate } from '../../../src/imex/template.ts';

test("a plain host starts from a named config, a template, the host's config or the minimum, in that order", () => {
  const folder = temporaryFolder('template');
  const path = join(folder, 'config.cfg');
  const chosen = (named: boolean) => readHostTemplate(folder, { path, named }).text;
  assert.throws(() => chosen(true), /HOST_IMEX_CONFIG .* cannot be read/);
  assert.match(chosen(false), /^SERVER_PORT=50000$/m);
  writeFileSync(path, 'host');
  assert.equal(chosen(false), 'host');
  writeFileSync(join(folder, 'imexd.cfg.tmpl'), 'template');
  assert.deepEqual([chosen(false), chosen(true)], ['template', 'host']);
});
