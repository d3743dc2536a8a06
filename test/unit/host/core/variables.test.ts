import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { formatAssignments, parseAssignments } from '../../../../src/host/core/variables.ts';
import { settingsProblems } from '../../../../src/host/setup.ts';
import { fc } from '../../../property/runs.ts';

const SYSTEM = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
const valueOf = (name, text) => parseAssignments(text).values.get(name);

test('a setting means the same however people write it', () => {
  for (const text of [
    'PEER_SCOPE=rack-7',
    'export PEER_SCOPE=rack-7\r\n',
    '  peer_scope = rack-7  ',
    'PEER_SCOPE=rack-7 # by the door',
    'PEER_SCOPE="rack-7" # by the "door"',
    "PEER_SCOPE=old\rPEER_SCOPE='rack-7'",
    '; note\n# note \\\nPEER_SCOPE=rack\\\n-7',
  ]) {
    assert.deepEqual([valueOf('PEER_SCOPE', text), parseAssignments(text).faults], ['rack-7', []], text);
  }
});

test("a # inside a value stays, a comment alone is no value, and others' variables keep their case", () => {
  assert.deepEqual([valueOf('A', 'A=x#y'), valueOf('A', 'A="x # y"'), valueOf('A', 'A= # none')], ['x#y', 'x # y', '']);
  assert.equal(valueOf('https_proxy', 'https_proxy=p'), 'p');
});

test("PATH is expanded, and never loses the system's folders", () => {
  assert.equal(valueOf('PATH', ''), SYSTEM);
  assert.equal(valueOf('PATH', 'PATH=/opt/slurm/bin'), `/opt/slurm/bin:${SYSTEM}`);
  assert.equal(valueOf('PATH', 'PATH=$PATH:/a\nexport PATH="/b:${PATH}"'), `/b:${SYSTEM}:/a`);
});

test('a line that is no setting is named by its number and not quoted, and the others count', () => {
  const { values, faults } = parseAssignments('A=1\nPEER_NAMES listed\nB="secret\nC=3');
  assert.deepEqual([values.get('A'), values.has('B'), values.get('C')], ['1', false, '3']);
  assert.deepEqual(faults.join().match(/line \d|secret/g), ['line 2', 'line 3']);
});

test('a value in quotes may span lines, as a certificate does', () => {
  const { values, faults } = parseAssignments('CERT="-----BEGIN\nabc==\n-----END"\nA=1');
  assert.deepEqual(
    [values.get('CERT'), [...values.keys()], faults],
    ['-----BEGIN\nabc==\n-----END', ['PATH', 'CERT', 'A'], []],
  );
});

test('what is read from any text is read again from its saved form', () => {
  const unit = fc.constantFrom(...'a= "\'#\\$`:\t\n\u2028', 'export ', 'PATH=', '\nB=');
  const property = fc.property(fc.string({ unit }), (text) => {
    const { values } = parseAssignments(`A=${text}`);
    assert.deepEqual(parseAssignments(formatAssignments(values)), { values, faults: [] });
  });
  fc.assert(property);
});

for (const release of ['0.1', '0.2.0']) {
  test(`the settings file of ${release} opens whole, with each of its examples switched on`, () => {
    const stored = readFileSync(
      new URL(`../../../fixtures/stored/${release}/compute-domain-daemon.env`, import.meta.url),
      'utf8',
    );
    const examples = [...stored.matchAll(/^#(\w+)=(.*)$/gm)].map(([, name, value]) => [name, value]);
    const { values, faults } = parseAssignments(stored.replace(/^#(?=\w+=)/gm, ''));
    assert.ok(examples.length > 3);
    for (const [name, value] of examples) assert.ok(values.get(name).startsWith(value), name);
    assert.deepEqual([faults, settingsProblems(Object.fromEntries(values))], [[], []]);
  });
}
