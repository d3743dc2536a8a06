import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readImexConfig, renderConfig } from '../../../../src/imex/core/config.ts';
import { commandAddress, hostConfigWarnings } from '../../../../src/host/core/host-config.ts';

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
