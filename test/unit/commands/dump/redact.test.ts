import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { test } from 'node:test';
import { redactJson, redactText } from '../../../../src/commands/dump/redact.ts';
import { fc } from '../../../property/runs.ts';

const PEM = generateKeyPairSync('rsa', { modulusLength: 1024 }).privateKey.export({ type: 'pkcs8', format: 'pem' });
const BODY = PEM.split('\n').filter((line) => line.length === 64);
const stamped = (text) => text.replace(/^/gm, '2026-03-02T10:15:11.563Z ');

test('a key goes in each form that it is met in', () => {
  const forms = {
    'in a config': `IMEX_SERVER_KEY=${PEM}LOG_LEVEL=4\n`,
    'with CRLF': PEM.replaceAll('\n', '\r\n'),
    'in a JSON line': JSON.stringify({ message: PEM }),
    'on one line': `IMEX_SERVER_CERT=${PEM.replaceAll('\n', ' ')}`,
    'in a log with times': stamped(PEM),
    'without its start': stamped(PEM.slice(PEM.indexOf('\n'))),
    'without its end': PEM.slice(0, PEM.indexOf('-----END')),
    'in UTF-16': Buffer.from(PEM, 'utf16le').toString(),
  };
  for (const [form, text] of Object.entries(forms)) {
    const left = redactText(text).replaceAll('\0', '');
    for (const line of BODY) assert.ok(!left.includes(line.slice(8, 30)), `${form}: ${left}`);
  }
  assert.equal(redactText(forms['in a config']), 'IMEX_SERVER_KEY=[removed]\nLOG_LEVEL=4\n');
  assert.equal(redactText(`data: ${Buffer.from(PEM).toString('base64')}.`), 'data: [removed].');
});

test('tokens and named secrets go, and what stands around them stays', () => {
  for (const [text, left] of [
    ['with eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhYmMifQ.c2lnbmF0dXJl now', 'with [removed] now'],
    ['Authorization: Bearer abc.def-123456', 'Authorization: Bearer [removed]'],
    ['via http://ann:hunter2@proxy:3128/x', 'via http://[removed]@proxy:3128/x'],
    ['IMEX_CLIENT_KEY = two words\r\nA=1', 'IMEX_CLIENT_KEY = [removed]\r\nA=1'],
    ['LOG_LEVEL=3,imex_server_key=hunter2,A=1', 'LOG_LEVEL=3,imex_server_key=[removed],A=1'],
    ['# IMEX_SERVER_KEY=hunter2', '# IMEX_SERVER_KEY=[removed]'],
    ['AWS_SECRET_ACCESS_KEY="a, b" x', 'AWS_SECRET_ACCESS_KEY="[removed]" x'],
    ['{"password":"hunter2","a":1}', '{"password":"[removed]","a":1}'],
    ['{"password":"hun\\"ter2","a":1}', '{"password":"[removed]","a":1}'],
    ['msg="{\\"token\\": \\"hunter2\\"}"', 'msg="{\\"token\\": \\"[removed]\\"}"'],
  ]) {
    assert.equal(redactText(text), left);
    assert.equal(redactText(left), left);
  }
});

test('what a vendor needs stays', () => {
  for (const text of [
    'IMEX_SERVER_KEY=/etc/imex-tls/tls.key\nIMEX_CLIENT_KEY=\nIMEX_CLIENT_CERT=\r\nIMEX_AUTH_SOURCE=FILE\n',
    `registry.example/daemon@sha256:${'0123456789abcdef'.repeat(4)}`,
    '"Reconciling" key="team/training" uid="5dce715f-c470-416b-9d22-7a1b8c4064a3"',
    'no answer from https://10.96.0.1:443 (connect ETIMEDOUT)',
  ]) {
    assert.equal(redactText(text), text);
  }
});

test('a pod keeps the names of what users may fill with secrets, and only the values that we know', () => {
  const env = (pairs) => Object.entries(pairs).map(([name, value]) => ({ name, value }));
  const fromSecret = { name: 'DB', valueFrom: { secretKeyRef: { name: 'db', key: 'url' } } };
  const pod = (secret, imexSet) => ({
    metadata: {
      annotations: { 'kubectl.kubernetes.io/last-applied-configuration': secret, 'compute-domain-daemon/report': '{}' },
    },
    spec: {
      tolerations: [{ key: 'nvidia.com/gpu', operator: 'Exists' }],
      volumes: [
        { csi: { driver: 'files.example', volumeAttributes: secret === 'hunter2' ? { pin: secret } : secret } },
      ],
      containers: [
        {
          command: [secret],
          args: [secret],
          env: [...env({ WANDB: secret, NCCL_DEBUG: 'INFO', NCCL_AUTH_TOKEN: secret }), fromSecret],
          readinessProbe: { httpGet: { httpHeaders: env({ Cookie: secret }) } },
          lifecycle: { postStart: { exec: { command: [secret] } } },
        },
        { command: ['compute-domain-daemon', '-v', '4', 'run'], env: env({ IMEX_SET: imexSet }) },
      ],
    },
  });
  assert.deepEqual(
    redactJson(pod('hunter2', 'IMEX_SERVER_KEY=hunter2,LOG_LEVEL=3')),
    pod('[removed]', 'IMEX_SERVER_KEY=[removed],LOG_LEVEL=3'),
  );
});

test("a claim keeps the parameters of NVIDIA's drivers alone", () => {
  const config = (other) => [
    { opaque: { driver: 'compute-domain.nvidia.com', parameters: { domainID: 'u' } } },
    { opaque: { driver: 'net.example', parameters: other } },
  ];
  assert.deepEqual(redactJson(config({ psk: 'hunter2' })), config('[removed]'));
});

// In quadratic time, each of these would take hours.
test('a megabyte of near misses hides no secret that follows it', () => {
  const pieces = [
    '-----BEGIN A-----',
    '-----END ',
    'eyJ',
    'eyJaaaaaaaa.',
    '-eyJ',
    'bearer ',
    '://a',
    'token=/',
    '_key ',
  ];
  for (const piece of [...pieces, 'token=" ', 'secret:\\', 'a', 'aA+', ' ', '=']) {
    const text = `token=/${piece.repeat(1_000_000 / piece.length)}!\n\npassword=hunter2`;
    assert.ok(redactText(text).endsWith('\npassword=[removed]'), piece);
  }
});

test("whatever a driver's parameters hold, they are redacted without an error, and a named secret goes", () => {
  const key = fc.constantFrom('env', 'annotations', 'command', 'args', 'driver', 'data', 'name', 'value', 'toString');
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, 'token=hunter2'),
      fc.array(tie('tree'), { maxLength: 3 }),
      fc.dictionary(key, tie('tree'), { maxKeys: 3 }),
    ),
  }));
  fc.assert(fc.property(tree, (value) => assert.doesNotMatch(JSON.stringify(redactJson(value)), /hunter2/)));
});
