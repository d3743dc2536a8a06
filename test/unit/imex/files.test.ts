import assert from 'node:assert/strict';
import { readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { parseConfig } from '../../../src/imex/core/config.ts';
import { layoutAsListed, layoutByNames } from '../../../src/imex/core/layout.ts';
import { slotNames } from '../../../src/imex/core/names.ts';
import { ImexFiles } from '../../../src/imex/files.ts';
import { SILENT_LOG } from '../../../src/text/log.ts';

const member = (index, address) => ({ index, node: address, address, ready: undefined });
const LAYOUT = layoutByNames(member(1, '10.0.0.5'), [member(0, '10.0.0.1')], slotNames(3));
const PID = 4242;

/** A host whose first supervisor has written the files. */
function host() {
  const folder = temporaryFolder('files');
  const [template, hostsFile] = [join(folder, 'config.cfg'), join(folder, 'hosts')];
  const makeConfig = () => parseConfig({ path: template, text: readFileSync(template, 'utf8') });
  const settings = { configDir: folder, runtimeDir: folder, hostsFile, makeConfig, keepsNamesPrivate: () => false };
  const warnings = [];
  const log = { ...SILENT_LOG, warn: (reason, message) => warnings.push(`${reason}: ${message}`) };
  writeFileSync(template, 'IMEX_CMD_PORT=1\n');
  const first = new ImexFiles(settings, log);
  first.write(LAYOUT);
  const adopt = () => new ImexFiles(settings, log, { pid: PID, config: first.config.text });
  const stamps = () =>
    [first.configPath, first.nodesPath, hostsFile].map((path) => statSync(path, { bigint: true }).mtimeNs);
  return { template, first, warnings, adopt, stamps };
}

test('an adopted IMEX keeps its files untouched, and the next one gets the new config', () => {
  const { template, warnings, adopt, stamps } = host();
  writeFileSync(template, 'IMEX_CMD_PORT=2\n');
  const before = stamps();
  const files = adopt();
  assert.deepEqual([files.write(LAYOUT, PID), files.config.command.port, stamps()], [undefined, 1, before]);
  files.write(LAYOUT);
  assert.deepEqual([files.config.command.port, readFileSync(files.configPath, 'utf8')], [2, files.config.text]);
  assert.deepEqual(warnings, [
    'IMEXConfigChanged: the running IMEX keeps its old IMEX_CMD_PORT until it is next started',
  ]);
});

test('a template that has become unusable does not stop an adoption', () => {
  const { template, first, warnings, adopt } = host();
  writeFileSync(template, 'IMEX_CMD_PORT=none\n');
  const files = adopt();
  files.write(LAYOUT);
  assert.equal(files.config.text, first.config.text);
  assert.match(warnings.join('\n'), /^IMEXConfigChanged: .* stays in use: .*IMEX_CMD_PORT is "none".*$/);
});

test("IMEX knows a slot's address if the hosts file has it, and is assumed to have resolved any other name", () => {
  const { first } = host();
  const moved = layoutByNames(member(1, '10.0.0.5'), [member(0, '10.0.0.2'), member(2, '10.0.0.3')], slotNames(3));
  const listed = layoutAsListed(member(1, '10.0.0.5'), [member(0, '10.0.0.2')], ['a', 'b']);
  const known = (layout) => [...first.addressesKnownTo(PID, layout).values()];
  assert.deepEqual([LAYOUT, moved, listed].map(known), [
    ['10.0.0.1', '10.0.0.5'],
    ['10.0.0.5'],
    ['10.0.0.2', '10.0.0.5'],
  ]);
});

test('a query is not trusted if somebody else wrote the config meanwhile, even if we have repaired it since', () => {
  const { first } = host();
  const guard = first.guardConfig();
  assert.equal(guard(true), undefined);
  writeFileSync(first.configPath, 'IMEX_CMD_PORT=9\n');
  assert.match(guard(true), /changed by somebody else/);
  first.write(LAYOUT);
  assert.match(guard(true), /changed by somebody else/);
  assert.equal(first.guardConfig()(true), undefined);
});

test('a hosts file past the limit is refused by name, and a config of any size is replaced', () => {
  const { first } = host();
  for (const path of [first.hostsPath, first.configPath]) truncateSync(path, 2 ** 30);
  assert.match(first.write(LAYOUT).message, /hosts.* is larger than the limit of 8 MiB/);
  assert.equal(readFileSync(first.configPath, 'utf8'), first.config.text);
});
