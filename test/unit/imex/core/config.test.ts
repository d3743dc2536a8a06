import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fc } from '../../../property/runs.ts';
import { InputError } from '../../../../src/text/input-error.ts';
import { certificatePaths, renderConfig } from '../../../../src/imex/core/config.ts';

const PEM = '-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----';
const render = (text: string, pairs = '') =>
  renderConfig(
    { path: '/t', text },
    {
      address: '10.0.0.5',
      nodesPath: '/run/$&/nodes',
      overrides: new Map(pairs ? pairs.split(',').map((pair) => pair.split('=')) : []),
    },
  );
const FORCED =
  'IMEX_CMD_PORT=50005\nDAEMONIZE=0\nIMEX_CMD_ENABLED=1\nIMEX_NODE_CONFIG_FILE=/run/$&/nodes\nIMEX_CMD_BIND_INTERFACE_IP=10.0.0.5\n';

test('an override changes every line of its key and nothing else, and its value stays text', () => {
  const { text, addedKeys } = render('# A=0\r\nA=1\r\nAB=2\r\n A = 3', 'A=$&{{ .X }},NEW=1');
  const [port, ...forced] = FORCED.split('\n');
  assert.equal(text, `# A=0\nA=$&{{ .X }}\nAB=2\nA=$&{{ .X }}\n${port}\nNEW=1\n${forced.join('\n')}`);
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

test('a config saved on Windows or typed in lower case gives the same text', () => {
  const clean = 'SERVER_PORT=7\n# site\nIMEX_NODE_CONFIG_FILE=/shared/nodes\n';
  for (const end of ['\r\n', '\r', '\r\r\n']) assert.deepEqual(render(clean.replaceAll('\n', end)), render(clean));
  assert.deepEqual(render(clean.toLowerCase()), render(clean));
});

test('braces in a comment stay as they are', () => {
  const comments = '# {{ ansible_managed }}\nA=1 # {{ site\n';
  assert.equal(render(comments).text, `${comments}${FORCED}`);
});

test('any config is refused with a message, or gets what supervision needs', () => {
  const unit = fc.constantFrom(...'=#{} \r\n\u2028x1', '{{', 'DAEMONIZE', 'daemonize', 'SERVER_PORT');
  const property = fc.property(fc.string({ unit }), (text) => {
    try {
      return render(text).settings.get('DAEMONIZE') === '0';
    } catch (error) {
      return error instanceof InputError;
    }
  });
  fc.assert(property);
});

test('a comment after a value is no part of it', () =>
  assert.equal(render('SERVER_PORT=7  # since May\n').peerPort, 7));
