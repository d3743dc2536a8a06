import assert from 'node:assert/strict';
import { symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readImexConfig, renderConfig } from '../../../src/imex/core/config.ts';
import { commandAddress, hostConfigWarnings, nodesFileOf, readHostTemplate } from '../../../src/host/imex-config.ts';
import { temporaryFolder } from '../../../sim/host/reaper.ts';

const PACKAGED = 'IMEX_CMD_ENABLED=1\nIMEX_CMD_PORT=50005\nIMEX_CMD_BIND_INTERFACE_IP=';
const MTLS = `${PACKAGED}\nIMEX_ENABLE_AUTH_ENCRYPTION=1\nIMEX_SECURITY_TARGET_OVERRIDE=`;
const OWN = '10.0.0.5';

/** The command address that IMEX gets, and the reasons of the warnings. */
function outcome(text: string, { nodeAddress, hasIpv6 = true, isListed = false, overrides = {} } = {}) {
  const host = readImexConfig(text);
  const address = commandAddress(host, nodeAddress, hasIpv6);
  const values = { address, nodesPath: '/n', overrides: new Map(Object.entries(overrides)) };
  const config = renderConfig({ path: '/c', text }, values);
  const reasons = hostConfigWarnings('/c', host, config, isListed).map(([reason]) => reason);
  return [config.settings.get('IMEX_CMD_BIND_INTERFACE_IP'), ...reasons];
}

test("the command port stays where the host's own tools ask", () => {
  assert.deepEqual(outcome(PACKAGED, { nodeAddress: OWN }), ['']);
  assert.deepEqual(outcome(`${PACKAGED}192.168.0.5`, { nodeAddress: OWN, hasIpv6: false }), ['192.168.0.5']);
});

test('it follows NODE_ADDRESS where no tool of the host can be asking', () => {
  for (const text of ['IMEX_CMD_ENABLED=0', 'LOG_LEVEL=4', `${PACKAGED}{{ .IMEXCmdBindInterfaceIP }}`]) {
    assert.deepEqual(outcome(text, { nodeAddress: OWN }), [OWN]);
  }
});

test('without IPv6, all addresses are spelled out', () => {
  for (const text of [PACKAGED, 'LOG_LEVEL=4', `${PACKAGED}{{ .IMEXCmdBindInterfaceIP }}`]) {
    assert.deepEqual(outcome(text, { hasIpv6: false }), ['0.0.0.0']);
  }
});

test("a command port that the host's tools or the peers cannot reach is warned of", () => {
  assert.deepEqual(outcome(PACKAGED, { overrides: { IMEX_CMD_PORT: '7' } }), ['', 'HostToolsCutOff']);
  assert.deepEqual(outcome(`${PACKAGED}127.0.0.1`, { nodeAddress: OWN }), [OWN, 'HostToolsCutOff']);
  assert.deepEqual(outcome(`${PACKAGED}127.0.0.1`), ['127.0.0.1', 'CommandPortLocal']);
});

test("certificates that would be checked against slots' names are warned of", () => {
  assert.deepEqual(outcome(MTLS), ['', 'SlotNamesAuthenticated']);
  assert.deepEqual([outcome(MTLS, { isListed: true }), outcome(`${MTLS}imex`)], [[''], ['']]);
});

test('a config with no setting in it is warned of', () =>
  assert.deepEqual(outcome('# soon\n'), [undefined, 'EmptyIMEXConfig']));

const chosen = (folder, path, more = {}) =>
  readHostTemplate(
    { hostImexConfig: { path: join(folder, path), named: false, ...more }, peersFile: '/p', ...more },
    folder,
  ).text;

test("a host starts from a named config, a template, the host's config or the minimum, in that order", () => {
  const folder = temporaryFolder('template');
  assert.throws(() => chosen(folder, 'config.cfg', { named: true }), /HOST_IMEX_CONFIG .* cannot be read/);
  assert.match(chosen(folder, 'absent/config.cfg'), /^SERVER_PORT=50000$/m);
  writeFileSync(join(folder, 'config.cfg'), '\ufeffhost');
  assert.equal(chosen(folder, 'config.cfg'), 'host');
  writeFileSync(join(folder, 'imexd.cfg.tmpl'), 'template');
  assert.deepEqual([chosen(folder, 'config.cfg'), chosen(folder, 'config.cfg', { named: true })], ['template', 'host']);
});

test('the minimum never stands in for a config on a disk that is not mounted', () => {
  const folder = temporaryFolder('template');
  for (const link of ['config.cfg', 'linked']) symlinkSync(join(folder, 'not-mounted'), join(folder, link));
  for (const path of ['config.cfg', 'linked/config.cfg']) assert.throws(() => chosen(folder, path), /mount the disk/);
  // An empty mount point looks like no config at all, and the list that the config names would appear later.
  assert.throws(() => chosen(folder, 'empty/config.cfg', { peersFile: undefined }), /mount the disk/);
});

test('a config of 50 MB, or in UTF-16, is refused with the cause', () => {
  const folder = temporaryFolder('template');
  writeFileSync(join(folder, 'config.cfg'), '\ufeffLOG_LEVEL=4\n', 'utf16le');
  assert.throws(() => chosen(folder, 'config.cfg'), /save it as UTF-8/);
  truncateSync(join(folder, 'config.cfg'), 50e6);
  assert.throws(() => chosen(folder, 'config.cfg'), /larger than the limit of 1 MiB/);
});

test("the list is the file that IMEX's config names last, or that of NVIDIA's package", () => {
  const named = (text) => nodesFileOf({ path: '', text });
  assert.equal(named('IMEX_NODE_CONFIG_FILE=/a\r\nIMEX_NODE_CONFIG_FILE = /shared/b\r\n'), '/shared/b');
  for (const text of ['', '#IMEX_NODE_CONFIG_FILE=/a', 'IMEX_NODE_CONFIG_FILE={{.IMEXDaemonNodesConfigPath}}']) {
    assert.equal(named(text), '/etc/nvidia-imex/nodes_config.cfg');
  }
});
