import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseDuration } from '../../../src/text/duration.ts';
import { InputError } from '../../../src/text/input-error.ts';
import { CATALOGUE } from '../../../src/settings/catalogue.ts';
import { readSettings } from '../../../src/settings/settings.ts';

const STOCK = {
  clique: '6a130f54-0000-4b8f-847f-be44ab70f917.7',
  domainUid: '0f0e0d0c-0000-4000-8000-000000000001',
  domainName: 'job',
  node: 'node-a.example.com',
  podIp: 'FD00:0::7',
  podName: 'daemon-abcde',
  podNamespace: 'driver',
};
const read = (more) => readSettings({ ...STOCK, ...more });

test('the defaults are those of the stock pod', () => {
  const { members, ...rest } = read({});
  assert.deepEqual(rest, {
    slots: 18,
    imexSet: new Map(),
    unresponsiveTimeoutMs: 0,
    configDir: '/imexd',
    hostsFile: '/etc/hosts',
    runtimeDir: '/run/compute-domain-daemon',
    http: { host: undefined, port: 8080, metricsPath: '/metrics' },
    log: { verbosity: 4, format: 'text' },
    ignored: [],
  });
  const { store, peersBy, peerNames, deadMemberTimeoutMs, domain, pod } = members;
  assert.deepEqual(
    [store, peersBy, peerNames, deadMemberTimeoutMs, domain.namespace, pod.address],
    ['clique', 'names', 'scoped', 60_000, 'default', 'fd00::7'],
  );
});

test("two gates choose the mode, and the driver's others are ignored", () => {
  const mode = (gates) => ['store', 'peersBy'].map((key) => read({ gates }).members[key]);
  assert.deepEqual(mode('AllBeta=false,Unheard=maybe,Bare,'), ['clique', 'names']);
  assert.deepEqual(mode(' ComputeDomainCliques = False ,'), ['status', 'names']);
  assert.deepEqual(mode('ComputeDomainCliques=0,IMEXDaemonsWithDNSNames=false'), ['status', 'addresses']);
});

test('a static daemon needs no domain, and has cliques and names whatever the gates say', () => {
  const given = { domainUid: '', domainName: '', daemonSetUid: 'abc', gates: 'IMEXDaemonsWithDNSNames=false' };
  const { isStatic, domain, store, peersBy } = read(given).members;
  assert.deepEqual(
    [isStatic, domain, store, peersBy, read({}).members.isStatic],
    [true, { uid: 'abc', name: '', namespace: '', clique: STOCK.clique }, 'clique', 'names', false],
  );
});

test('a node-local IMEX runs only where it is asked for, with no clique, and never under a static daemon', () => {
  const runs = (more) => read({ clique: '', nodeLocalImex: 'true', ...more }).members.nodeLocalImex;
  const others = [{ nodeLocalImex: '' }, { clique: STOCK.clique }, { domainUid: '', daemonSetUid: 'abc' }];
  assert.deepEqual([runs({}), ...others.map(runs)], [true, false, false, false]);
  assert.throws(() => runs({ nodeLocalImex: 'yes' }), /NODE_LOCAL_FABRIC_IPC_ENABLED .* "yes": use true or false/);
});

test('on a plain host, PEER_NAMES and PEER_SCOPE choose the names, and a scope that has no effect is told of', () => {
  const names = (peerNames, peerScope) => {
    const { members, ignored } = readSettings({ peersFile: '/peers', peerNames, peerScope });
    return [members.isListed, members.scope, ...ignored];
  };
  assert.deepEqual(names(), [true, undefined]);
  assert.deepEqual(names('', 'rack-7'), [false, 'rack-7']);
  assert.deepEqual(names('listed', 'rack-7'), [true, undefined, 'PEER_SCOPE has no effect with PEER_NAMES=listed']);
  assert.throws(() => names('list'), /PEER_NAMES .* "list": use scoped or plain or listed/);
  for (const scope of ['Rack 7', 'a.b', 'a-', 'a\n10.0.0.1 b', 'a'.repeat(37)]) {
    assert.throws(() => names('', scope), /PEER_SCOPE .* such as rack-7/);
  }
});

test('the HTTP endpoint takes both families, and empty turns it off', () => {
  assert.deepEqual(read({ httpEndpoint: '[::1]:9' }).http, { host: '::1', port: 9, metricsPath: '/metrics' });
  assert.equal(read({ httpEndpoint: 'localhost:9' }).http.host, 'localhost');
  assert.equal(read({ httpEndpoint: '' }).http, undefined);
});

test('durations are written as for kubectl', () => {
  assert.deepEqual(['0', '250ms', '90s', '1.5m', '1h30m'].map(parseDuration), [0, 250, 90_000, 90_000, 5_400_000]);
  for (const text of ['', '60', '-1s', '1d', 's', '1 s', '1m1']) assert.equal(parseDuration(text), undefined, text);
});

for (const [name, value, fix] of [
  ['domainUid', '', /CDI/],
  ['domainUid', 'a/b', /metadata\.uid/],
  ['domainName', 'job,other=1', /name/],
  ['domainNamespace', 'a.b', /namespace/],
  ['clique', 'rack 1', /<uuid>\.<number>/],
  ['node', '', /spec\.nodeName/],
  ['podName', '../x', /metadata\.name/],
  ['podIp', '10.1', /such as 10\.0\.0\.7/],
  ['podIp', 'fe80::1%eth0', /no zone/],
  ['slots', '0', /from 1 to 10000/],
  ['slots', '1e1', /whole number/],
  ['gates', 'ComputeDomainCliques=yes', /ComputeDomainCliques=true or/],
  ['gates', 'IMEXDaemonsWithDNSNames=false,', /set ComputeDomainCliques=false/],
  ['peerNames', 'short', /scoped or plain/],
  ['peerNames', 'listed', /needs PEERS_FILE/],
  ['daemonSetUid', 'abc', /COMPUTE_DOMAIN_UUID is set too/],
  ['deadMemberTimeout', '60', /90s or 4m/],
  ['unresponsiveTimeout', 'soon', /90s or 4m/],
  ['httpEndpoint', '8080', /:8080/],
  ['httpEndpoint', ':70000', /:8080/],
  ['httpEndpoint', '10.1:80', /:8080/],
  ['metricsPath', '/readyz', /not taken/],
  ['configDir', '/imexd\nDAEMONIZE=1', /control characters/],
  ['verbosity', 'high', /whole number/],
  ['logFormat', 'yaml', /text or json/],
]) {
  test(`${CATALOGUE[name].variable}=${JSON.stringify(value)} is refused in one line with the setting, the value and the fix`, () => {
    assert.throws(
      () => read({ [name]: value }),
      (error) => {
        assert.ok(error instanceof InputError);
        assert.ok(error.message.startsWith(`${CATALOGUE[name].variable} (-`), error.message);
        assert.ok(error.message.includes(JSON.stringify(value)), error.message);
        assert.match(error.message, fix);
        return !error.message.includes('\n');
      },
    );
  });
}
