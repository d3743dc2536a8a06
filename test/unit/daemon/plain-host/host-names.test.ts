import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as settled } from 'node:timers/promises';
import { HostNames, lookUpName } from '../../../../src/daemon/plain-host/host-names.ts';
import { SILENT_LOG } from '../../../../src/text/log.ts';

function resolver(dns: Record<string, string[] | 'hang' | undefined>) {
  const asked: string[] = [];
  const warnings: string[] = [];
  const lookUp = async (name: string) => {
    asked.push(name);
    const answer = dns[name];
    if (!answer) throw new Error('no such name');
    return answer === 'hang' ? new Promise<never>(() => {}) : answer;
  };
  const names = new HostNames(lookUp, { ...SILENT_LOG, warn: (_, message) => warnings.push(message) }, () => {});
  const follow = async (now: number) => {
    const awaited = names.follow(new Set(Object.keys(dns)), now);
    await settled();
    return awaited;
  };
  return { names, asked, warnings, follow };
}

test('a name is resolved again every 30 s, and a failure keeps its address and is told once', async () => {
  const dns: Parameters<typeof resolver>[0] = { a: ['10.0.0.1'] };
  const { names, asked, warnings, follow } = resolver(dns);
  assert.deepEqual([await follow(0), await follow(1), await follow(29_999), asked.length], [true, false, false, 1]);
  dns.a = undefined;
  for (const now of [30_000, 60_000]) await follow(now);
  assert.deepEqual(
    [names.answers.get('a'), warnings],
    [['10.0.0.1'], ['"a": no such name; it keeps its last address']],
  );
  dns.a = ['10.0.0.2'];
  await follow(90_000);
  assert.deepEqual(names.answers.get('a'), ['10.0.0.2']);
  delete dns.a;
  await follow(90_001);
  assert.equal(names.answers.size, 0);
});

test('a look-up that hangs is awaited for 3 s, is not repeated, and holds up no other', async () => {
  const { names, asked, follow } = resolver({ slow: 'hang', a: ['10.0.0.1'] });
  assert.deepEqual([await follow(0), await follow(2999), await follow(3000)], [true, true, false]);
  names.expire(4000);
  await follow(4000);
  assert.deepEqual([asked, [...names.answers.keys()]], [['slow', 'a', 'a'], ['a']]);
});

test("the system's resolver is understood", async () => {
  assert.ok((await lookUpName('localhost', new AbortController().signal)).includes('127.0.0.1'));
});
