import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chooseProxy } from '../../../src/kube/proxy.ts';

const chosen = (server, env, proxyUrl) => chooseProxy(new URL(server), proxyUrl, env)?.href;

test('NO_PROXY is read as Go reads it', () => {
  const cases = [
    ['https://api.corp.test', '', 'proxy'],
    ['https://api.corp.test', '*', 'direct'],
    ['https://api.corp.test', 'other.test, CORP.test ,', 'direct'],
    ['https://api.corp.test', 'orp.test', 'proxy'],
    ['https://api.corp.test', '.corp.test', 'direct'],
    ['https://api.corp.test', '*.corp.test', 'direct'],
    ['https://corp.test', '.corp.test', 'proxy'],
    ['https://corp.test', 'corp.test', 'direct'],
    ['https://corp.test', 'corp.test:443', 'direct'],
    ['https://corp.test:6443', 'corp.test:443', 'proxy'],
    ['https://corp.test', 'other.test corp.test', 'proxy'],
    ['https://corp.test', '0.0.0.0/0', 'proxy'],
    ['https://10.1.2.3:6443', '10.0.0.0/8', 'direct'],
    ['https://10.1.2.3:6443', '10.1.2.200/24', 'direct'],
    ['https://10.1.2.3:6443', '10.0.0.0/16', 'proxy'],
    ['https://10.1.2.3:6443', '10.0.0.0/33,10.0.0.0/,10.*,.2.3,::/0', 'proxy'],
    ['https://10.1.2.3:6443', '10.1.2.3', 'direct'],
    ['https://10.1.2.3:6443', '10.1.2.3:6443', 'direct'],
    ['https://10.1.2.3:6443', '10.1.2.3:443', 'proxy'],
    ['https://[fd00::1]:6443', 'fd00::/8', 'direct'],
    ['https://[fd00::1]:6443', 'FD00:0::1', 'direct'],
    ['https://[fd00::1]:6443', '[fd00::1]:6443', 'direct'],
    ['https://[fd00::1]:6443', 'fd00::2', 'proxy'],
    ['https://localhost:6443', '', 'direct'],
    ['https://127.0.0.9:6443', '', 'direct'],
    ['https://[::1]:6443', '', 'direct'],
  ];
  const found = cases.map(([server, NO_PROXY]) => [
    server,
    NO_PROXY,
    chosen(server, { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY }) ? 'proxy' : 'direct',
  ]);
  assert.deepEqual(found, cases);
});

test("the server's scheme picks the variable, capitals win, and proxy-url wins over all", () => {
  const env = { HTTPS_PROXY: 'a.test:1', https_proxy: 'b.test', http_proxy: 'socks5://c.test', ALL_PROXY: 'd.test' };
  assert.equal(chosen('https://api.test', env), 'http://a.test:1/');
  assert.equal(chosen('http://api.test', env), 'socks5://c.test');
  assert.equal(chosen('https://api.test', { ...env, no_proxy: 'api.test' }), undefined);
  assert.equal(chosen('https://api.test', { ALL_PROXY: 'd.test' }), undefined);
  assert.equal(chosen('https://localhost', { ...env, NO_PROXY: '*' }, 'https://e.test'), 'https://e.test/');
});

test('a value that is no proxy is named, without its password', () => {
  for (const HTTPS_PROXY of ['ftp://me:s3cret@a.test', 'http://me:s3cret@a.test:port', 'me:s3cret@']) {
    assert.throws(
      () => chosen('https://api.test', { HTTPS_PROXY }),
      ({ message }) => /^HTTPS_PROXY: ".*" is not a proxy/.test(message) && !message.includes('s3cret'),
    );
  }
});
