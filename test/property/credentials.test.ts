import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { findCredentials } from '../../src/kube/credentials.ts';
import { chooseProxy } from '../../src/kube/proxy.ts';
import { InputError } from '../../src/text/input-error.ts';
import { fc, textOf } from './runs.ts';

test('a kubeconfig with any value in one place is read or refused, and no refusal shows its token', async () => {
  const kubeconfig = join(temporaryFolder('property'), 'config');
  const places = fc.constantFrom(
    ...['clusters', 'users', 'contexts', 'current-context'].map((key) => ['file', key]),
    ...['server', 'certificate-authority', 'proxy-url', 'tls-server-name'].map((key) => ['cluster', key]),
    ...['as', 'as-groups', 'as-user-extra', 'tokenFile', 'client-key', 'exec'].map((key) => ['user', key]),
    ...['cluster', 'user', 'namespace'].map((key) => ['context', key]),
  );
  const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant({ toString: 1 }), textOf('https://', 'a', ':'));
  const holds = async ([section, key], value) => {
    const cluster = { server: 'https://127.0.0.1:6443' };
    const [user, context] = [{ token: 's3cret' }, { cluster: 'a', user: 'a' }];
    const file = {
      'current-context': 'a',
      clusters: [{ name: 'a', cluster }],
      users: [{ name: 'a', user }],
      contexts: [{ name: 'a', context }],
    };
    ({ file, cluster, user, context })[section][key] = value;
    writeFileSync(kubeconfig, JSON.stringify(file));
    await findCredentials({ kubeconfig }).then(
      ({ server, namespace }) => assert.ok(server instanceof URL && typeof namespace === 'string'),
      (error) => assert.ok(error instanceof InputError && !error.message.includes('s3cret'), error),
    );
  };
  await fc.assert(fc.asyncProperty(places, values, holds));
});

test('a rule of NO_PROXY that names the server holds, whatever stands beside it', () => {
  const junk = textOf('10.0.0.0', '/', '8', '999', ':', '::', '[', ']', '.', '*', ',', 'fe80::1%', 'example');
  const servers = fc.constantFrom('api.example', '10.1.2.3', '[fd00::1]');
  fc.assert(
    fc.property(junk, servers, (others, host) => {
      const env = { HTTPS_PROXY: 'proxy.example:3128', NO_PROXY: `${others},${host}:6443` };
      assert.equal(chooseProxy(new URL(`https://${host}:6443`), undefined, env), undefined);
    }),
  );
});
