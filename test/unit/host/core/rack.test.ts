import assert from 'node:assert/strict';
import { test } from 'node:test';
import { blockOf, parseNodeAddresses, parseRackFile, placeNodes } from '../../../../src/host/core/rack.ts';

const parse = (text) => Object.fromEntries(parseRackFile(text, 'rack'));

test('a rack file reads the same however it was saved', () => {
  const clean = 'tray-[1-2] 10.0.0.[1-2]\ntray-3\ntray-4 fd00::4\n';
  const rack = { 'tray-1': '10.0.0.1', 'tray-2': '10.0.0.2', 'tray-3': undefined, 'tray-4': 'fd00::4' };
  for (const text of [
    clean,
    `\ufeff${clean.replaceAll('\n', '\r\n').toUpperCase()}`,
    clean.replaceAll('\n', '\r').trimEnd(),
    `# rack 7\n\n${clean.replaceAll(' ', '\t\u00a0').replaceAll('\n', '  # ours\n ')}`,
    `tray-[1-4]\n${clean.replace('fd00::4', 'fd00:0::04')}tray-1\n`,
  ]) {
    assert.deepEqual(parse(text), rack);
  }
});

test('a line that could be misread is refused, by its number', () => {
  for (const [line, why] of Object.entries({
    'tray-2 tray-3 tray-4': /more than two words/,
    'tray-2, tray-3': /a comma with no name/,
    'tray-2,10.0.0.2': /an address for a name/,
    '10.0.0.2 tray-2': /an address for a name/,
    'tray-[2-4] 10.0.0.2': /3 names but 1 after them/,
    'tray-2 10.0.0.256': /"10.0.0.256" is not a valid address/,
    'tray-2 -': /"-" is not an address/,
    'tray-1 10.0.0.9': /tray-1 is at 10.0.0.1 further up/,
  })) {
    assert.throws(() => parse(`tray-1 10.0.0.1\n${line}`), new RegExp(`rack line 2: .*${why.source}`));
  }
  assert.throws(() => parse(Buffer.from('tray-1', 'utf16le').toString()), /save it as UTF-8/);
});

test("the rack is the node's smallest block", () => {
  const topology = `BlockName=r1,r2 BlockIndex=3 Nodes=Tray-[1-4]
BlockName=empty BlockIndex=0 BlockSize=2
BlockName=r1 BlockIndex=1 Nodes=Tray-[1-2] BlockSize=2
BlockName=r2 BlockIndex=2 Nodes=Tray-[3-4] BlockSize=2
AggregatedBlock=r1,r2 BlockIndex=3 Nodes=Tray-[1-5] BlockSize=4
SwitchName=s1 Level=0 LinkSpeed=1 Nodes=Tray-[1-5]`;
  assert.deepEqual([...blockOf('Tray-3', topology).keys()], ['tray-3', 'tray-4']);
  assert.equal(blockOf('Tray-5', topology), undefined);
});

test("a node is at the rack file's address, or else at its NodeAddr, or else at its name", () => {
  const addresses = parseNodeAddresses(`NodeName=a Arch=x86_64
   NodeAddr=10.9.0.1 NodeHostName=a

NodeName=c CoresPerSocket=1

NodeName=B Arch=x86_64
   NodeAddr=10.9.0.2 NodeHostName=b
   Reason=wrong NodeAddr=10.6.6.6`);
  const place = (text) => placeNodes(['c', 'B', 'a'], parseRackFile(text, 'rack'), addresses).map(({ host }) => host);
  assert.deepEqual(place('a 10.0.0.1\nb,c'), ['c', '10.9.0.2', '10.0.0.1']);
  assert.throws(() => place('a 10.9.0.2\nb,c'), /B and a are both at 10.9.0.2/);
});
