import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { PROLOG_DEFAULTS } from '../../src/host/slurm/settings.ts';
import { CATALOGUE } from '../../src/settings/catalogue.ts';

const shipped = (name: string) => readFileSync(new URL(`../../systemd/${name}`, import.meta.url), 'utf8');
const UNIT = shipped('compute-domain-daemon.service');

/** systemd-analyze exits 0 on many faults, such as an unknown key, so what it says of the unit counts too. */
async function complaints(text: string) {
  const path = join(temporaryFolder('unit'), 'compute-domain-daemon.service');
  writeFileSync(path, text);
  const { all } = await execa('systemd-analyze', ['verify', path], { all: true });
  return all.split('\n').filter((line) => line.includes('compute-domain-daemon'));
}

test('systemd-analyze finds no fault in the unit, and does in a misspelt copy', async () => {
  assert.deepEqual(await complaints(UNIT), []);
  assert.match((await complaints(UNIT.replace('RestartSec=', 'RestartSecs='))).join(), /RestartSecs/);
});

test('each variable in the unit and the example file is one that is read', () => {
  const variables = [
    ...shipped('compute-domain-daemon.env').matchAll(/^#(\w+)=/gm),
    ...UNIT.matchAll(/^Environment=(\w+)=/gm),
  ].map(([, variable]) => variable);
  const read = [
    ...Object.values(CATALOGUE).map(({ variable }) => variable),
    ...Object.keys(PROLOG_DEFAULTS),
    // By the launcher, and by Kerberos.
    'PATH',
    'KEEP_SUPERVISOR',
    'KRB5_CLIENT_KTNAME',
  ];
  assert.ok(variables.includes('PEERS_FILE'));
  assert.deepEqual(
    variables.filter((variable) => !read.includes(variable)),
    [],
  );
});

test("the example file gives each of the prolog's defaults", () => {
  const examples = [...shipped('compute-domain-daemon.env').matchAll(/^#(PROLOG_\w+)=(.*)$/gm)];
  assert.deepEqual(Object.fromEntries(examples.map(([, name, value]) => [name, value])), PROLOG_DEFAULTS);
});
