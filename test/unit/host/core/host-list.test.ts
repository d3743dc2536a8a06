import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expandHostList } from '../../../../src/host/core/host-list.ts';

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

test('what is no host list is refused, and so is one that would fill the memory', () => {
  const bad = ['', 'a,', 'n[1-', 'n1]', 'n[]', 'n[3-1]', 'n[a-c]', 'n[1–3]', 'n[[1]]', 'n{1..3}', '"n1"', 'a;b'];
  for (const list of bad) assert.throws(() => expandHostList(list), /write it as tray-7/, list);
  for (const list of ['n[1-999999999999]', 'n[1-999][1-999][1-999]']) {
    assert.throws(() => expandHostList(list), /more than 65536 names/);
  }
});
