import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseVariables, prologSettings } from '../../../../src/host/slurm/settings.ts';

const read = (text) => prologSettings(parseVariables(text));

test("the settings file is read in systemd's way", () => {
  const { portFor, ...rest } = read(
    '#PROLOG_PORT_COUNT=1\r\n PROLOG_WAIT = 1s\r\nPROLOG_WAIT="2m" \r\n;RUNTIME_DIR=/no\nPROLOG_FIRST_PORT=5\nPROLOG_FIRST_PORT=',
  );
  assert.deepEqual(rest, { waitMs: 120_000, failOnSharedNode: false, runtimeDir: '/run/compute-domain-daemon' });
  assert.deepEqual([portFor(7), portFor(4007), portFor(3999)], [61_007, 61_007, 64_999]);
});

test('a bad setting is named with its value and the fix', () => {
  for (const [line, why] of Object.entries({
    'PROLOG_WAIT=60': /PROLOG_WAIT in \S+ is "60": use a duration with a unit/,
    'PROLOG_PORT_COUNT=0': /PROLOG_PORT_COUNT .* use a whole number/,
    'PROLOG_FIRST_PORT=65000': /4000 ports from 65000 go past 65535/,
    'PROLOG_ON_SHARED_NODE=drain': /use pass or fail/,
    'IMEX_SET=LOG_LEVEL=1, SERVER_PORT=1': /would give all jobs one port/,
  })) {
    assert.throws(() => read(line), why);
  }
});
