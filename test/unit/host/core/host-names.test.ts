import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HostNames } from '../../../../src/host/core/host-names.ts';

function resolver(dns: Record<string, string[] | 'hang' | undefined>) {
  const asked: string[] = [];
  const names = new HostNames();
  const follow = (now: number) => {
    const due = names.follow(new Set(Object.keys(dns)), now);
    const awaited = names.isAwaiting(now);
    for (const name of due) {
      asked.push(name);
      const addresses = dns[name];
      if (addresses !== 'hang') names.answered(name, addresses ? { addresses } : { failure: 'no such name' }, now);
    }
    return awaited;
  };
  return { names, asked, follow };
}

test('a name is resolved again every 30 s, and a failure keeps its address', () => {
  const dns: Parameters<typeof resolver>[0] = { a: ['10.0.0.1'] };
  const { names, asked, follow } = resolver(dns);
  assert.deepEqual([follow(0), follow(0), follow(1), follow(29_999), asked.length], [true, true, false, false, 2]);
  dns.a = undefined;
  for (const now of [30_000, 60_000]) follow(now);
  assert.deepEqual(
    [names.answers.get('a'), names.failures()],
    [['10.0.0.1'], ['"a": no such name; it keeps its last address']],
  );
  dns.a = ['10.0.0.2'];
  follow(90_000);
  follow(90_000);
  assert.deepEqual([names.answers.get('a'), names.failures()], [['10.0.0.2'], []]);
  delete dns.a;
  follow(90_001);
  assert.equal(names.answers.size, 0);
});

test('a look-up that hangs is awaited for 3 s, is not repeated, and holds up no other', () => {
  const { names, asked, follow } = resolver({ slow: 'hang', a: ['10.0.0.1'] });
  assert.deepEqual([follow(0), follow(2999), follow(3000)], [true, true, false]);
  names.expire(4000);
  follow(4000);
  assert.deepEqual([asked, [...names.answers.keys()]], [['slow', 'a', 'a', 'a'], ['a']]);
});

test('a name whose answers never agree keeps its address, is told of, and is not asked without end', () => {
  const dns = { a: ['10.0.0.1'] };
  const { names, asked, follow } = resolver(dns);
  for (const now of [0, 0]) follow(now);
  for (let step = 0; step < 100; step++) {
    dns.a = [`10.0.1.${step}`];
    follow(30_000 + step * 20);
  }
  assert.deepEqual(
    [asked.length, names.answers.get('a'), names.failures()],
    [5, ['10.0.0.1'], ['"a": each look-up gives another address; it keeps its last address']],
  );
});
