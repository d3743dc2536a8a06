import assert from 'node:assert/strict';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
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

test('the files hold a layout if they give this node the same names and place, whoever its peers are', () => {
  const { first } = host();
  const layouts = [
    layoutByNames(member(1, '10.0.0.5'), [], slotNames(3)),
    layoutByNames(member(0, '10.0.0.5'), [], slotNames(3)),
    layoutByNames(member(1, '10.0.0.6'), [], slotNames(3)),
    layoutByNames(member(1, '10.0.0.5'), [], slotNames(3, 'other')),
    layoutAsListed(member(1, '10.0.0.5'), [], ['10.0.0.1', '10.0.0.5']),
  ];
  assert.deepEqual(
    layouts.map((layout) => first.holds(layout)),
    [true, false, false, false, false],
  );
});
