import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readTarget } from '../../src/commands/connect.ts';
import { CATALOGUE } from '../../src/settings/catalogue.ts';
import { readImexSet } from '../../src/settings/imex-set.ts';
import { SettingsReader } from '../../src/settings/reader.ts';
import { readSettings } from '../../src/settings/settings.ts';
import { parseDuration } from '../../src/text/duration.ts';
import { InputError } from '../../src/text/input-error.ts';
import { printable } from '../../src/text/printable.ts';
import { fc, textOf } from './runs.ts';

const UID = '11111111-2222-3333-4444-555555555555';
const IN_POD = {
  clique: `${UID}.0`,
  domainUid: UID,
  domainName: 'job',
  domainNamespace: 'team',
  node: 'node-a',
  podIp: '10.0.0.1',
  podName: 'daemon',
  podNamespace: 'driver',
  podUid: UID,
};
const ON_HOST = { peersFile: '/etc/peers' };

/** The result, or undefined after a refusal that is one printable line. */
function unlessRefused(read) {
  try {
    return read();
  } catch (error) {
    assert.ok(error instanceof InputError, error);
    assert.equal(printable(error.message), error.message);
    return undefined;
  }
}

test('any value of any setting is taken, or is refused in one printable line', () => {
  const value = textOf('0', '1', '9999', 's', 'm', '.', ':', '[', ']', '::1', '=', ',', '/', '-', 'true', 'A', 'a');
  const names = fc.constantFrom(...Object.keys(CATALOGUE));
  for (const sound of [IN_POD, ON_HOST]) {
    assert.ok(readSettings(sound));
    fc.assert(
      fc.property(names, value, (name, text) => {
        const settings = unlessRefused(() => readSettings({ ...sound, [name]: text }));
        if (!settings) return;
        const shown = [...settings.ignored, settings.configDir, settings.hostsFile, ...settings.imexSet.values()];
        assert.deepEqual(shown.map(printable), shown);
        assert.ok(Number.isInteger(settings.slots) && Number.isFinite(settings.unresponsiveTimeoutMs));
      }),
    );
  }
});

test("no override from the driver stops a daemon, adds a line to IMEX's config, or sets a key that is ours", () => {
  const overrides = textOf('A=', 'b = ', 'daemonize=', 'SERVER_PORT=', '1', '70000', ',', '=', 'x');
  fc.assert(
    fc.property(overrides, (imexConfigOverrides) => {
      const pairs = readImexSet(new SettingsReader({ imexConfigOverrides }));
      for (const [key, value] of pairs) assert.match(`${key}=${value}`, /^[A-Z_][A-Z\d_]*=\P{Cc}*$/u);
      assert.ok(!pairs.has('DAEMONIZE') && Number(pairs.get('SERVER_PORT') ?? 1) <= 65_535);
    }),
  );
});

test('a duration is the sum of its parts, and anything beside them spoils it', () => {
  const units = Object.entries({ ms: 1, s: 1000, m: 60_000, h: 3_600_000 });
  const parts = fc.array(fc.tuple(fc.nat(9999), fc.constantFrom(...units)), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(parts, fc.constantFrom(' ', '-', 'd', '7', '\n', '.'), (given, stray) => {
      const text = given.map(([amount, [unit]]) => `${amount}${unit}`).join('');
      assert.equal(
        parseDuration(text),
        given.reduce((sum, [amount, [, ms]]) => sum + amount * ms, 0),
      );
      assert.equal(parseDuration(text + stray), undefined);
    }),
  );
  assert.equal(parseDuration('1'.repeat(2 ** 20)), undefined);
});

test("a command's target cannot change the meaning of a path or a selector", () => {
  fc.assert(
    fc.property(textOf('pod/', 'job/', 'jobs.batch/', 'a', '0', '-', '.', '..', '/', ',', '=', '%2f'), (text) => {
      const name = unlessRefused(() => readTarget(text))?.name;
      if (name !== undefined) assert.match(name, /^(?!.*\.\.)[a-z\d][a-z\d.-]*$/);
    }),
  );
});
