import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { GivenSettings } from '../../../src/settings/catalogue.ts';
import { readImexSet } from '../../../src/settings/imex-set.ts';
import { SettingsReader } from '../../../src/settings/reader.ts';

const PEM = '-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----';
const FAULTY = {
  'as KEY=VALUE': ['A', '=1', 'A B=1', 'A=1\nDAEMONIZE=1', 'A=\u001b'],
  'which the supervisor sets': [
    'DAEMONIZE=1',
    'imex_cmd_enabled=0',
    'IMEX_NODE_CONFIG_FILE=/x',
    'IMEX_CMD_BIND_INTERFACE_IP=',
  ],
  'a port from 1 to 65535': ['SERVER_PORT=0', 'server_port=', 'IMEX_CMD_PORT=65536'],
  "file's path": [`IMEX_SERVER_KEY=${PEM}`, `IMEX_SERVER_KEY=${PEM.replaceAll('\n', ' ')}`],
};

function read(given: GivenSettings) {
  const reader = new SettingsReader(given);
  return [Object.fromEntries(readImexSet(reader)), reader.ignored];
}

test("IMEX_SET is laid over the driver's overrides; both take any case, spaces, empty parts and = in a value", () => {
  const given = { imexConfigOverrides: ' A = 0 ,,a=1,B=2,daemonize=0,', imexSet: 'b=x=Y, C=' };
  assert.deepEqual(read(given), [{ A: '1', B: 'x=Y', C: '' }, []]);
});

test('IMEX_SET refuses a faulty or repeated pair, and never shows a key', () => {
  for (const [why, values] of Object.entries({ ...FAULTY, 'give A once': ['A=1,a=2'] })) {
    const message = new RegExp(`^IMEX_SET \\((?!.*c2VjcmV0).*${why}.*$`);
    for (const imexSet of values) assert.throws(() => read({ imexSet }), { message }, imexSet);
  }
});

test('a faulty pair from the driver is left out with a warning that shows no key, and the others count', () => {
  for (const [why, values] of Object.entries(FAULTY)) {
    for (const value of values) {
      const [pairs, ignored] = read({ imexConfigOverrides: `X=1,${value},Y=2` });
      assert.deepEqual(pairs, { X: '1', Y: '2' }, value);
      assert.match(
        ignored.join('\n'),
        new RegExp(`^IMEX_CONFIG_OVERRIDES pair 2 has no effect: (?!.*c2VjcmV0).*${why}.*$`),
      );
    }
  }
});
