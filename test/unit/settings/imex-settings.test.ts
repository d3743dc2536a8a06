import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { certificatePaths, renderConfig } from '../../../src/core/model/imex-config.ts';
import { readHostTemplate } from '../../../src/daemon/imex/template.ts';
import type { GivenSettings } from '../../../src/settings/catalogue.ts';
import { readImexSet } from '../../../src/settings/imex-set.ts';
import { SettingsReader } from '../../../src/settings/reader.ts';

const PEM = '-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----';
const pairs = (given: GivenSettings) => readImexSet(new SettingsReader(given));
const render = (text: string, imexSet = '') =>
  renderConfig(
    { path: '/t', text },
    { address: '10.0.0.5', nodesPath: '/run/$&/nodes', overrides: pairs({ imexSet }) },
  );
const FORCED =
  'IMEX_CMD_PORT=50005\nDAEMONIZE=0\nIMEX_CMD_ENABLED=1\nIMEX_NODE_CONFIG_FILE=/run/$&/nodes\nIMEX_CMD_BIND_INTERFACE_IP=10.0.0.5\n';

test("IMEX_SET is laid over the driver's overrides; both take spaces, empty parts, empty values and = in a value", () => {
  const given = { imexConfigOverrides: ' A = 1 ,,B=2,DAEMONIZE=0,', imexSet: 'B=x=y, C=' };
  assert.deepEqual(Object.fromEntries(pairs(given)), { A: '1', B: 'x=y', C: '' });
});

for (const [name, variable] of [
  ['imexSet', 'IMEX_SET'],
  ['imexConfigOverrides', 'IMEX_CONFIG_OVERRIDES'],
] as const) {
  test(`${variable} refuses malformed pairs and the supervisor's own keys, and never shows a key`, () => {
    const refused = {
      'as KEY=VALUE': ['A', '=1', 'a=1', 'A B=1', 'A=1,2', 'A=1\nDAEMONIZE=1', 'A=\u001b'],
      'which the supervisor sets': [
        'DAEMONIZE=1',
        'IMEX_CMD_ENABLED=0',
        'IMEX_NODE_CONFIG_FILE=/x',
        'IMEX_CMD_BIND_INTERFACE_IP=',
      ],
      'give A once': ['A=1,A=2'],
      'a port from 1 to 65535': ['SERVER_PORT=0', 'SERVER_PORT=', 'IMEX_CMD_PORT=65536'],
      'not shown here': [`IMEX_SERVER_KEY=${PEM}`],
    };
    for (const [why, values] of Object.entries(refused)) {
      const message = new RegExp(`^${variable} \\((?!.*c2VjcmV0).*${why}.*$`);
      for (const value of values) assert.throws(() => pairs({ [name]: value }), { message }, value);
    }
  });
}

test('an override changes every line of its key and nothing else, and its value stays text', () => {
  const { text, addedKeys } = render('# A=0\r\nA=1\r\nAB=2\r\n A = 3', 'A=$&{{ .X }},NEW=1');
  const [port, ...forced] = FORCED.split('\n');
  assert.equal(text, `# A=0\r\nA=$&{{ .X }}\r\nAB=2\r\nA=$&{{ .X }}\n${port}\nNEW=1\n${forced.join('\n')}`);
  assert.deepEqual(addedKeys, ['NEW']);
});

test('known placeholders are filled in, and any other is named with its line', () => {
  assert.equal(
    render('A={{.IMEXCmdBindInterfaceIP}} {{ .IMEXDaemonNodesConfigPath }}\n').text,
    `A=10.0.0.5 /run/$&/nodes\n${FORCED}`,
  );
  for (const placeholder of ['{{ .New }}', '{{ if .IMEXCmdBindInterfaceIP }}', '{{ .IMEXCmdBindInterfaceIP']) {
    const start = `"/t" line 2: the placeholder ${JSON.stringify(placeholder)} is unknown`;
    assert.throws(
      () => render(`A=1\nB=${placeholder}\n`),
      ({ message }: Error) => message.startsWith(start),
    );
  }
});

test('the ports follow the overrides', () => {
  const { peerPort, command } = render('SERVER_PORT=1\n', 'SERVER_PORT=61007,IMEX_CMD_PORT=7');
  assert.deepEqual([peerPort, command], [61_007, { address: '10.0.0.5', port: 7 }]);
});

test('mTLS files are watched only when mTLS is on and they are named by path', () => {
  const paths = (enabled: number, source: string, environment = {}) =>
    certificatePaths(
      render(
        `IMEX_ENABLE_AUTH_ENCRYPTION=${enabled}\nIMEX_AUTH_SOURCE=${source}\nIMEX_SERVER_KEY=K\nIMEX_CLIENT_KEY=K\nIMEX_SERVER_CERT=C\n`,
      ),
      environment,
    );
  assert.deepEqual(paths(1, 'FILE'), ['K', 'C']);
  assert.deepEqual(paths(0, 'FILE'), []);
  assert.deepEqual(paths(1, 'ENV_VAL', { K: PEM }), []);
  assert.deepEqual(paths(1, 'ENV_PATH', { K: PEM, C: '/tls.crt' }), ['/tls.crt']);
});

test("a plain host starts from a named config, a template, the host's config or the minimum, in that order", () => {
  const folder = temporaryFolder('template');
  const path = join(folder, 'config.cfg');
  const chosen = (named: boolean) => readHostTemplate(folder, { path, named }).text;
  assert.throws(() => chosen(true), /HOST_IMEX_CONFIG .* cannot be read/);
  assert.match(render(chosen(false)).text, /^SERVER_PORT=50000$[^]*^DAEMONIZE=0\nIMEX_CMD_ENABLED=1$/m);
  writeFileSync(path, 'host');
  assert.equal(chosen(false), 'host');
  writeFileSync(join(folder, 'imexd.cfg.tmpl'), 'template');
  assert.deepEqual([chosen(false), chosen(true)], ['template', 'host']);
});
