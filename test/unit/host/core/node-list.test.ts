import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fc } from '../../../property/runs.ts';
import { expandHostList, parseNodeList } from '../../../../src/host/core/node-list.ts';
import { printable } from '../../../../src/text/printable.ts';
import { parsePeersFile } from '../../../../src/host/core/peers.ts';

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
  'commas and semicolons': '10.0.0.1, -;node-b.rack ,fd00::a,\n',
  'lines of /etc/hosts': '10.0.0.1\ttray-1.rack tray-1\n-\nnode-b.rack\nfd00::a tray-4\n',
  'names before addresses': 'tray-1 10.0.0.1\n-\nnode-b.rack\nfd00::a\n',
  'host lists': '10.0.0.[1]\n-\nnode-b.rack\nfd00::a\n',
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
    '10.0.0.2:50000',
  ],
  'is an address that no peer can have': ['0.0.0.0', '::', '127.0.0.2'],
  'is not an address, a host name or a host list': [
    '10.0.0.2/24',
    'fe80::1%eth0',
    '[fd00::1]',
    '"node"',
    '$(id)',
    'n\u00f6de',
    '\u2013',
  ],
  'is neither an address nor a host name': ['--help', 'a..b', 'a'.repeat(64)],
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

test('any text gives one printable line, and a long one is cut short', () => {
  const pieces = fc.constantFrom(...'a17.:-[],; #\n', '10.0.0.', '[1-9]');
  const texts = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: pieces }));
  fc.assert(fc.property(texts, (text) => printable(parse(text)) === parse(text)));
  for (const unit of ['a', '1.', '1', 'a-', '\r', ':', ' ', ',', '[', '[1,', '[1]', 'a '])
    assert.ok(parse(`x${unit.repeat(2 ** 19)}!`).length < 400);
});

test('a list that IMEX gets as written has no slots, but may list nobody', () => {
  const many = Array.from({ length: 72 }, (_, at) => `tray-${at}`).join('\n');
  assert.match(parse(many, 'listed'), / 71=tray-71$/);
  assert.match(parse('a\n-\nb\n', 'listed'), /^line 2: "-" is an empty slot, which only slot names have/);
  assert.equal(parse('-\n', 'listed'), '');
  assert.match(parse('n[1-5000]', 'listed'), /"n4097" is past the limit of 4096 nodes/);
});

test('words on one line are several nodes, or several names of the same nodes', () => {
  for (const [line, nodes] of Object.entries({
    'tray-[1-2] tray-[3-4]': 'tray-1 tray-2 tray-3 tray-4',
    'tray-[1-2] spare': 'tray-1 tray-2 spare',
    'a b c': 'a b c',
    'a, 10.0.0.2': 'a 10.0.0.2',
    '10.0.0.1 - 10.0.0.3': '10.0.0.1 - 10.0.0.3',
    'Tray-[1-2] 10.0.0.[8-9]': '10.0.0.8(tray-1) 10.0.0.9(tray-2)',
    '10.0.0.[8-9] tray-[1-2]': '10.0.0.8(tray-1) 10.0.0.9(tray-2)',
    'tray-[1-2] tray-[1-2]-nvl': 'tray-1-nvl(tray-1) tray-2-nvl(tray-2)',
    '10.0.0.1 tray-1.rack tray-1': '10.0.0.1(tray-1.rack,tray-1)',
  })) {
    const found = parseNodeList(line).nodes.map(({ host, names }) => (names.length ? `${host}(${names})` : host));
    assert.equal(found.join(' '), nodes);
  }
  assert.match(parseNodeList('\ntray-[1-3] 10.0.0.1').fault, /^line 2: .* has 3 names and 1 of their addresses/);
});

test('a peers file does not guess whether two unlike names are one node', () =>
  assert.match(parse('tray-1 spare'), /^line 1: "spare" may be another node or another name/));

test('host lists keep their order and their padding', () => {
  for (const [list, hosts] of Object.entries({
    'tray-7': 'tray-7',
    'tray-[08-10,3],b,a': 'tray-08 tray-09 tray-10 tray-3 b a',
    'n[9-11]': 'n9 n10 n11',
    'r[1-2]n[1,3]-ib': 'r1n1-ib r1n3-ib r2n1-ib r2n3-ib',
    'a[1],b[2-2]': 'a1 b2',
    'fd00::[9-10]': 'fd00::9 fd00::10',
  })) {
    assert.equal(expandHostList(list).join(' '), hosts);
  }
});

test('what is no host list is refused', () => {
  const bad = ['', 'a,', 'n[1-', 'n1]', 'n[]', 'n[3-1]', 'n[a-c]', 'n[1–3]', 'n[[1]]', 'n{1..3}', '"n1"', 'a;b'];
  for (const list of bad) assert.throws(() => expandHostList(list), /write it as .*tray-7/, list);
});

test('20 million names are refused before they are made, in one range, in a product, or over many lines', () => {
  const lines = Array.from({ length: 400 }, (_, rack) => `r${rack}n[1-50000]`);
  for (const text of ['n[1-20000000]', 'n[1-999][1-999][1-20]', `n[${'1-50000,'.repeat(400)}1]`, lines.join('\n')]) {
    assert.match(parseNodeList(text).fault, /goes past the limit of 65536 nodes/);
  }
});
