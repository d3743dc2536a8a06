import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readRequest } from '../../../../src/commands/wait/wait.ts';
import { InputError } from '../../../../src/text/input-error.ts';

test('wait reads its arguments', () => {
  const request = readRequest(undefined, {
    daemonset: 'a.b',
    driver: 'GPU.example.com',
    nodes: '18',
    timeout: '1m30s',
  });
  assert.deepEqual(request, {
    target: { kind: 'daemonset', name: 'a.b' },
    connected: false,
    oneClique: false,
    nodes: 18,
    timeoutMs: 90_000,
  });
});

test('wait refuses what it could only misread, and names the flag and the value', () => {
  for (const [domain, flags, start] of [
    ['job', { daemonset: 'plugin' }, '--daemonset: "plugin"'],
    ['job', { driver: 'gpu' }, '--driver: "gpu"'],
    [undefined, { daemonset: 'plugin', driver: '' }, '--driver: ""'],
    [undefined, { daemonset: 'plugin', driverNamespace: 'gpu' }, '--driver-namespace: "gpu"'],
    [undefined, { daemonset: 'plugin', connected: true }, '--connected: '],
    [undefined, { daemonset: 'plugin', oneClique: true }, '--one-clique: '],
    [undefined, { daemonset: '' }, '--daemonset: ""'],
    ...['', 'Job', 'a,b=c', 'default/job', 'a'.repeat(254)].map((name) => [name, {}, `DOMAIN: "${name.slice(0, 100)}`]),
    ...['', '0', '-1', '1.5', '1e3', '0x10', 'all'].map((nodes) => ['job', { nodes }, `--nodes: "${nodes}"`]),
    ...['', '30', '-1s', '1d', '9999h'].map((timeout) => ['job', { timeout }, `--timeout: "${timeout}"`]),
  ]) {
    assert.throws(
      () => readRequest(domain, { timeout: '5m', ...flags }),
      (error) => error instanceof InputError && error.message.startsWith(start),
      start,
    );
  }
});
