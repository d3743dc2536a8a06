import assert from 'node:assert/strict';
import { isIP, SocketAddress } from 'node:net';
import { test } from 'node:test';
import { canonicalAddress, compareAddresses, peerAddress } from '../../../src/text/address.ts';
import { fc } from '../../property/runs.ts';

test('spellings of one address give one text', () => {
  for (const [text, expected] of [
    ['10.0.0.7', '10.0.0.7'],
    ['FD00:0:0:0:0:0:0:0007', 'fd00::7'],
    ['fd00:0:0:1:0:0:0:7', 'fd00:0:0:1::7'],
    ['::ffff:10.0.0.7', '10.0.0.7'],
    ['::ffff:a00:7', '10.0.0.7'],
    ['::10.0.0.7', '::a00:7'],
  ]) {
    assert.equal(canonicalAddress(text), expected);
  }
});

test('what only a lenient parser would take is refused', () => {
  const texts = [
    '',
    '10.1',
    '010.0.0.1',
    '0x0a.0.0.1',
    '167772161',
    '10.0.0.256',
    '10.0.0.1\n',
    ' 10.0.0.1',
    '10.0.0.1/24',
  ];
  for (const text of [...texts, 'fe80::1%eth0', '[::1]', '1::2::3', '::ffff:010.0.0.1', '::00001', 'node-a']) {
    assert.equal(canonicalAddress(text), undefined, text);
  }
});

test('no peer can be at an unspecified address, or at that of an empty slot', () => {
  for (const text of ['0.0.0.0', '0::0', '127.0.0.2']) assert.equal(peerAddress(text), undefined);
  assert.equal(peerAddress('127.0.0.3'), '127.0.0.3');
});

test("it accepts what Node's own parser does, and keeps the value", () => {
  const pieces = fc.constantFrom(':', ':', '::', '.', '0', '1', 'ffff', '0a', '256', '1.2.3.4', '1:2:3', 'g');
  const texts = fc.oneof(
    fc.ipV4(),
    fc.ipV4Extended(),
    fc.ipV6(),
    fc.array(pieces, { maxLength: 9 }).map((a) => a.join('')),
  );
  const value = (text) =>
    new SocketAddress({ address: isIP(text) === 4 ? `::ffff:${text}` : text, family: 'ipv6' }).address;
  fc.assert(
    fc.property(texts, (text) => {
      const canonical = canonicalAddress(text);
      assert.equal(canonical !== undefined, isIP(text) !== 0);
      if (canonical) assert.equal(value(canonical), value(text));
    }),
  );
});

test('addresses sort by value', () => {
  const sorted = ['9.0.0.1', '10.0.0.2', '10.0.0.10', 'fd00::2', 'fd00::10'];
  assert.deepEqual(sorted.toReversed().sort(compareAddresses), sorted);
});
