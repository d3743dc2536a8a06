import assert from 'node:assert/strict';
import { test } from 'node:test';
import { blockOf, isRecentEnough, matchPeers, parseNodeRecords } from '../../../../src/host/core/rack.ts';
import { parseRackFile, placeNodes, showsFabric } from '../../../../src/host/core/rack.ts';
import { fc } from '../../../property/runs.ts';

const parse = (text) => Object.fromEntries(parseRackFile(text, 'rack'));

test('a rack file reads the same however it was written', () => {
  const clean = 'tray-[1-2] 10.0.0.[1-2]\ntray-3\ntray-4 fd00::4\n';
  const rack = { 'tray-1': '10.0.0.1', 'tray-2': '10.0.0.2', 'tray-3': undefined, 'tray-4': 'fd00::4' };
  for (const text of [
    clean,
    clean.replaceAll('\n', '\r\n').toUpperCase(),
    `# rack 7\n\n${clean.replaceAll(' ', '\t\u00a0').replaceAll('\n', '  # ours\n ')}`,
    `tray-[1-2] tray-[3-4]\n${clean.replace('fd00::4', 'fd00:0::04')}tray-1, tray-2\n`,
    '10.0.0.1 tray-1\n10.0.0.2\ttray-2\ntray-3\nfd00::4 tray-4',
  ]) {
    assert.deepEqual(parse(text), rack);
  }
});

test('a line that could be misread is refused, by its number', () => {
  for (const [line, why] of Object.entries({
    '10.0.0.2': /"10.0.0.2" has no name/,
    'tray-2 10.0.0.256': /"10.0.0.256" is not a valid address/,
    'tray-1 10.0.0.9': /tray-1 is at 10.0.0.1 further up/,
  })) {
    assert.throws(() => parse(`tray-1 10.0.0.1\n${line}`), new RegExp(`rack line 2: .*${why.source}`));
  }
});

test("the rack is the node's smallest block", () => {
  const topology = `BlockName=r1,r2 BlockIndex=3 Nodes=Tray-[1-4]
BlockName=empty BlockIndex=0 Nodes=(null) BlockSize=2
BlockName=r1 BlockIndex=1 Nodes=Tray-[1-2] BlockSize=2
BlockName=r2 BlockIndex=2 Nodes=Tray-[3-4] BlockSize=2
AggregatedBlock=r1,r2 BlockIndex=3 Nodes=Tray-[1-5] BlockSize=4
SwitchName=s1 Level=0 LinkSpeed=1 Nodes=Tray-[1-5]`;
  assert.deepEqual(blockOf('Tray-3', topology), ['tray-3', 'tray-4']);
  assert.equal(blockOf('Tray-5', topology), undefined);
  assert.throws(() => blockOf('n1', 'BlockName=b Nodes=n[1-60000]\n'.repeat(9999)), /over 500000 names/);
});

test("a node's record gives its address and whether Slurm counts its GPUs, whatever its reason says", () => {
  fc.assert(
    fc.property(fc.oneof(fc.string(), fc.constant('NodeAddr=10.6.6.6 Gres=gpu:1 NodeName=x')), (reason) => {
      const records = parseNodeRecords(`NodeName=a Arch=x86_64
   Gres=nic:1,gpu:gb200:4(S:0-1)
   NodeAddr=10.9.0.1 NodeHostName=a

NodeName=B Arch=x86_64
   Gres=(null)
   NodeAddr=b-nvl NodeHostName=b
   Reason=${reason}`);
      assert.deepEqual(Object.fromEntries(records), {
        a: { host: '10.9.0.1', countsGpus: true },
        b: { host: 'b-nvl', countsGpus: false },
      });
    }),
  );
});

test('a node with no known address goes by its name, and two nodes cannot have one', () => {
  const hosts = placeNodes(['C', 'B'], (name) => ({ b: 'FD00:0::2' })[name]).map(({ host }) => host);
  assert.deepEqual(hosts, ['c', 'fd00::2']);
  assert.throws(() => placeNodes(['a', 'b'], () => '10.9.0.2'), /a and b are both at 10.9.0.2/);
});

test("a job's peers are found in a lasting domain by name or address, and all count if none can be told", () => {
  const peers = [
    { position: 1, node: 'b', address: '10.1.0.2' },
    { position: 2, node: '10.1.0.3', address: '10.1.0.3' },
    { position: 3, node: '10.1.0.4', address: '10.1.0.4' },
  ];
  const match = (nodes, isLasting = true) => {
    const found = matchPeers(nodes, 'a', { address: '10.1.0.1', peers }, isLasting);
    return [found.peers.map(({ position }) => position), found.missing, found.outside];
  };
  const [own, far] = [
    { name: 'a', host: '10.1.0.1' },
    { name: 'far', host: '10.2.0.1' },
  ];
  const near = [
    { name: 'B', host: '10.0.0.2' },
    { name: 'c', host: 'c', addresses: ['10.1.0.3'] },
  ];
  assert.deepEqual(match([own, ...near, far]), [[1, 2], [], ['far']]);
  assert.deepEqual(match([own, far]), [[], [], ['far']]);
  assert.deepEqual(match([own, far], false), [[], ['far'], []]);
  assert.deepEqual(match([{ name: 'a', host: '10.0.0.1' }, far]), [[1, 2, 3], [], []]);
  assert.deepEqual(match([{ name: 'a', host: '10.0.0.1' }]), [[], [], []]);
});

test('what was learned serves every job inside the block, and one beyond it only while it is recent', () => {
  const learned = { at: 0, block: ['a', 'b'], nodes: [] };
  const serves = (nodes, run, minutes) => isRecentEnough(learned, { nodes, run }, minutes * 60_000);
  assert.deepEqual(
    [serves(['A', 'b'], 3, 9999), serves(['a', 'c'], 0, 9), serves(['a', 'c'], 0, 11), serves(['a', 'c'], 1, 0)],
    [true, true, false, false],
  );
});

test('only a GPU that is on a fabric between nodes, or has failed to join one, has a fabric', () => {
  const [zeros, uuid] = ['00000000-0000-0000-0000-000000000000', '6a130f54-faaa-4b8f-847f-be44ab70f917'];
  const report = (state, status, id) =>
    `    GSP\n        State : Enabled\n    Fabric\n        State  : ${state}\n        Status : ${status}\n        CliqueId : 0\n        ClusterUUID : ${id}\n`;
  for (const [text, expected] of [
    [report('Completed', 'Success', uuid), true],
    [report('Completed', 'Insufficient Resources', zeros), true],
    [report('In Progress', 'N/A', 'N/A'), true],
    [report('Completed', 'Success', zeros), false],
    [report('N/A', 'N/A', 'N/A'), false],
    ['    Fabric\n        State : Completed\n        Status : Success\n    Processes : None', false],
    ['    Product Name : Tesla V100', false],
  ]) {
    assert.equal(showsFabric(text), expected, text);
  }
});
