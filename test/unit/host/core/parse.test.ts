import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { printable } from '../../../../src/text/printable.ts';
import { parsePeersFile } from '../../../../src/host/core/parse.ts';

function parse(text: string, slots = 18) {
  const list = parsePeersFile(text, slots);
  return 'fault' in list ? list.fault : list.listed.map(({ index, host }) => `${index}=${host}`).join(' ');
}

const SAVED = {
  plain: '10.0.0.1\n-\nnode-b.rack\nfd00::a\n',
  'CRLF and a byte-order mark': '\ufeff10.0.0.1\r\n-\r\nnode-b.rack\r\nfd00::a\r\n',
  'CR alone, and no final newline': '10.0.0.1\r-\rnode-b.rack\rfd00::a',
  comments: '# rack 7\n10.0.0.1 # tray 1\n- # repair\n  #10.0.0.9\nnode-b.rack#3\nfd00::a\n',
  'blank lines and stray spaces': '\n \t10.0.0.1\u00a0\n\n - \n\t\nnode-b.rack  \nfd00::a\n\n',
  'other spellings': '::ffff:10.0.0.1\n-\nNode-B.RACK\nFD00:0:0::000A\n',
};
for (const [how, text] of Object.entries(SAVED)) {
  test(`a file saved with ${how} gives the same list`, () =>
    assert.equal(parse(text), '0=10.0.0.1 2=node-b.rack 3=fd00::a'));
}

const BAD = {
  'is not a valid address': [
    '10.77.200.999',
    '10.0.0',
    '010.0.0.1',
    '10.0.0.l',
    '0xa000001',
    '167772161',
    '10.0.0.2.',
    '10.0.0.2/24',
    '10.0.0.2:50000',
    'fe80::1%eth0',
    '[fd00::1]',
  ],
  'is an address that no peer can have': ['0.0.0.0', '::', '127.0.0.2'],
  'is more than one word': ['10.0.0.2 node-b', 'a,b', 'a;b'],
  'is neither an address nor a host name': [
    'node[01-04]',
    '"node"',
    '--help',
    'a..b',
    '$(id)',
    'n\u00f6de',
    '\u2013',
    'a'.repeat(64),
  ],
  'is the name of a slot': ['compute-domain-daemon-0001'],
  'repeats line 2': ['10.0.0.1', '::FFFF:10.0.0.1'],
};
for (const [why, lines] of Object.entries(BAD)) {
  test(`a line that ${why} is named by its number`, () => {
    for (const line of lines) {
      const fault = parse(`# rack\r\n10.0.0.1\r\n\r\n${line}\r\n`);
      assert.ok(fault.startsWith(`line 4: ${JSON.stringify(line)} ${why}`), fault);
    }
  });
}

test('names that only look like numbers or options in part are names', () => {
  assert.equal(parse('7a\n10.0.0.1.rack\ngb_01\nnode.\n'), '0=7a 1=10.0.0.1.rack 2=gb_01 3=node.');
});

test('a file with no entry is a fault, and one with only empty slots is a list of nobody', () => {
  for (const text of ['', '\ufeff', '\n\n', '# soon\n']) assert.match(parse(text), /^is empty/);
  assert.equal(parse('-\n-\n'), '');
});

test('empty slots count against the number of slots', () => {
  assert.equal(parse('a\n-\nb\n', 3), '0=a 2=b');
  assert.match(parse('a\n-\nb\n', 2), /^line 3: "b" is one more than the 2 slots hold.*MAX_NODES_PER_IMEX_DOMAIN/);
});

test('UTF-16 is named', () => assert.match(parse(Buffer.from('\ufeffa\n', 'utf16le').toString()), /save it as UTF-8/));

test('any text gives one printable line, and a long one is cut short', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (text) => printable(parse(text)) === parse(text)),
    { seed: 1 },
  );
  for (const unit of ['a', '1.', '1', 'a-', '\r', ':', ' ']) assert.ok(parse(`x${unit.repeat(2 ** 19)}!`).length < 400);
});

test('a list that IMEX gets as written has no limit and no empty slot, but may list nobody', () => {
  const many = Array.from({ length: 72 }, (_, at) => `tray-${at}`).join('\n');
  assert.match(parse(many, 'listed'), / 71=tray-71$/);
  assert.match(parse('a\n-\nb\n', 'listed'), /^line 2: "-" is an empty slot, and PEER_NAMES=listed has none/);
  assert.equal(parse('-\n', 'listed'), '');
});
