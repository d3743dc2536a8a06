import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { stringify } from 'yaml';
import { DAEMON } from '../../sim/cluster/pod.ts';
import { issueCertificate } from '../../sim/control-plane/certificates.ts';
import { startControlPlane } from '../../sim/control-plane/control-plane.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { startHttpTunnels, startSocksTunnels } from '../../sim/proxy/tunnels.ts';
import { endCommands, start } from './operator/command.ts';
import { writeDomain } from './operator/written-domain.ts';

const folder = temporaryFolder('kubeconfig');
const read = (path) => readFileSync(path, 'utf8');
const client = issueCertificate(folder, 'client', { subject: '/O=system:masters/CN=operator' });
const certificate = { cert: read(client.cert), key: read(client.key) };
const root = issueCertificate(folder, 'root');
const intermediate = issueCertificate(folder, 'intermediate', { issuer: root });
/** The API server shows this one to clients that ask for one of its names. */
const leaf = issueCertificate(folder, 'leaf', { issuer: intermediate, serves: ['DNS:localhost', 'DNS:api.test'] });
let plane;
let port;
let token;

function write(name, content, mode = 0o600) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : stringify(content), { mode });
  return path;
}

function config(user, context = {}, name = 'main') {
  return {
    'current-context': name,
    clusters: [{ name: 'c', cluster: { server: plane.server, 'certificate-authority': plane.caFile } }],
    users: [{ name: 'u', user }],
    contexts: [{ name, context: { cluster: 'c', user: 'u', ...context } }],
  };
}

/** A kubeconfig with another `cluster` section. */
function reaching(name, cluster) {
  return write(name, { ...config({ token }), clusters: [{ name: 'c', cluster }] });
}

function plugin(name, script, more = {}, cluster = {}) {
  write(`${name}/plugin`, `#!/bin/sh\n${script}\n`, 0o700);
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: './plugin', ...more };
  const content = config({ exec });
  Object.assign(content.clusters[0].cluster, cluster);
  return write(`${name}/config`, content);
}

async function lists(domain, kubeconfig, args = [], env = {}) {
  const command = await start(kubeconfig, ['status', ...args], env).exits(0);
  assert.match(command.stdout, new RegExp(`^${domain} `, 'm'));
  return command;
}

async function refuses(kubeconfig, message, args = [], env = {}, code = 2) {
  const { stderr } = await start(kubeconfig, ['status', ...args], env).exits(code);
  assert.match(stderr, message);
  assert.equal(stderr.trimEnd().split('\n').length, 1, stderr);
  return stderr;
}

const cannotConnect = (kubeconfig, message, env) => refuses(kubeconfig, message, [], env, 1);

before(async () => {
  const chain = write('chain.crt', read(leaf.cert) + read(intermediate.cert));
  plane = await startControlPlane({
    apiServerFlags: [`--client-ca-file=${client.cert}`, `--tls-sni-cert-key=${chain},${leaf.key}`],
  });
  port = Number(new URL(plane.server).port);
  ({ token } = JSON.parse(readFileSync(plane.kubeconfig, 'utf8')).users[0].user);
  await plane.request('POST', '/api/v1/namespaces', { metadata: { name: 'team' } });
  await writeDomain(plane, 'in-default');
  await writeDomain(plane, 'in-team', { namespace: 'team' });
});
after(async () => {
  endCommands();
  await plane?.stop();
});

describe('the kubeconfig', { concurrency: 3 }, () => {
  test('in a list, the first file to define a name wins, and missing or empty files are passed over', async () => {
    const first = write('first', config({ token }, { namespace: 'team' }));
    const second = write('second', config({ token: 'wrong' }, {}, 'other'));
    const list = [join(folder, 'absent'), write('empty', ''), '/dev/null', first, second].join(':');
    await lists('in-team', list);
    await lists('in-default', list, ['--context', 'other']);
    await lists('in-default', list, ['-n', 'default']);
    await refuses(`${second}:${first}`, /HTTP 401.*log in again/);
  });

  test('--kubeconfig wins over KUBECONFIG, and ~/.kube/config comes last', async () => {
    const path = write('home/.kube/config', config({ token }, { namespace: 'team' }));
    await lists('in-team', plane.kubeconfig, ['--kubeconfig', path]);
    await lists('in-team', undefined, [], { HOME: join(folder, 'home') });
  });

  test('in a pod, ~/.kube/config wins over the service account if it has a current context', async () => {
    const account = dirname(write('account/token', 'refused'));
    write('account/ca.crt', read(plane.caFile));
    write('account/namespace', 'team');
    const mount = 'mount -t tmpfs run /run; mkdir -p "$1"; mount --bind "$0" "$1"; shift; exec "$@"';
    const place = '/var/run/secrets/kubernetes.io/serviceaccount';
    const inPod = (home, content) => {
      write(`${home}/.kube/config`, content);
      const env = { HOME: join(folder, home), KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: port };
      const args = ['--map-root-user', '--mount', 'sh', '-ec', mount, account, place, DAEMON, 'status'];
      return start(undefined, args, env, 'unshare');
    };
    // The context names no namespace, so the pod's own is used.
    assert.match((await inPod('user', config({ token })).exits(0)).stdout, /^in-team /m);
    assert.match((await inPod('nobody', { clusters: [] }).exits(2)).stderr, /in the namespace team: HTTP 401/);
  });

  test('a client certificate works from relative paths, inline, and from a plugin', async () => {
    await lists(
      'in-default',
      write('files', config({ 'client-certificate': 'client.crt', 'client-key': 'client.key' })),
    );
    const inline = { 'client-certificate-data': btoa(certificate.cert), 'client-key-data': btoa(certificate.key) };
    await lists('in-default', write('inline', config(inline)));
    const status = { clientCertificateData: certificate.cert, clientKeyData: certificate.key };
    await lists('in-default', plugin('issuer', `cat ${write('issued', JSON.stringify({ status }))}`));
  });

  test('a tokenFile is relative to its kubeconfig, and is named when it is missing', async () => {
    const path = write('rotating/config', config({ tokenFile: 'token' }));
    await refuses(path, /ENOENT.*rotating\/token/);
    write('rotating/token', `${token}\n`);
    await lists('in-default', path);
  });

  test('an exec plugin gets its settings, may prompt, and runs again only when its token is refused', async () => {
    const calls = join(folder, 'calls');
    const script = `[ -e "$1" ] || TOKEN=expired; echo "$KUBERNETES_EXEC_INFO" >>"$1"; echo 'open the browser' >&2
      printf '{"status":{"token":"%s"}}' "$TOKEN"`;
    const path = plugin(
      'login',
      script,
      {
        args: [calls],
        env: [{ name: 'TOKEN', value: token }],
        provideClusterInfo: true,
      },
      { extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'rack' } }] },
    );
    assert.match((await lists('in-default', path)).stderr, /open the browser/);
    const infos = readFileSync(calls, 'utf8').trimEnd().split('\n').map(JSON.parse);
    assert.equal(infos.length, 2);
    assert.deepEqual(
      [infos[0].apiVersion, infos[0].spec.cluster.server, infos[0].spec.cluster.config],
      ['client.authentication.k8s.io/v1', plane.server, { audience: 'rack' }],
    );
  });

  test('a plugin that is missing, fails or prints nonsense is named, and its output is not', async () => {
    await refuses(
      plugin('lost', '', { command: './absent', installHint: 'Install it.' }),
      /absent" cannot be run: Install it/,
    );
    await refuses(plugin('endless', 'exec yes 2>/dev/null'), /printed more than the limit of 1 MiB/);
    await refuses(plugin('failing', 'exit 3'), /plugin" ended with exit code 3/);
    assert.doesNotMatch(await refuses(plugin('babbling', 'echo s3cret'), /printed no ExecCredential/), /s3cret/);
  });

  test('a plugin that hangs does not outlast the timeout of wait', async () => {
    const wait = start(plugin('hanging', 'exec sleep 600'), ['wait', 'job', '--timeout', '2s']);
    // The plugin shares the command's stderr, so the pipes close only once both have gone.
    assert.match((await wait.exits(1)).stdout, /has not answered in time/);
  });

  test('the authority may be a root or an intermediate, named in the kubeconfig or trusted by the system', async () => {
    const server = `https://localhost:${port}`;
    for (const { cert } of [root, intermediate]) {
      await lists('in-default', reaching('named', { server, 'certificate-authority': cert }));
    }
    const unnamed = reaching('unnamed', { server });
    await lists('in-default', unnamed, [], { SSL_CERT_FILE: root.cert });
    const store = dirname(write('store/company.pem', read(intermediate.cert)));
    await lists('in-default', unnamed, [], { SSL_CERT_DIR: `${join(folder, 'absent')}:${store}` });
    await lists('in-default', reaching('unchecked', { server, 'insecure-skip-tls-verify': true }));
    const byAddress = { server: plane.server, 'certificate-authority': root.cert, 'tls-server-name': 'api.test' };
    await lists('in-default', reaching('renamed', byAddress));

    await cannotConnect(unnamed, /issuer certificate; the cluster's CA/);
    const another = reaching('another', { server, 'certificate-authority': client.cert });
    await cannotConnect(another, /issuer certificate/, { SSL_CERT_FILE: root.cert });
  });

  test('HTTPS_PROXY is used with its login, and a refusal names the proxy but not the password', async (t) => {
    const proxy = await startHttpTunnels(port, { login: 'me:p@ss' });
    t.after(proxy.stop);
    const path = reaching('far', { server: 'https://api.test', 'certificate-authority': intermediate.cert });
    await lists('in-default', path, [], { HTTPS_PROXY: `me:p%40ss@127.0.0.1:${proxy.port}`, NO_PROXY: '10.0.0.0/8' });
    assert.equal(proxy.asked[0], 'api.test:443');
    const env = { https_proxy: `http://me:s3cret@127.0.0.1:${proxy.port}` };
    assert.doesNotMatch(await cannotConnect(path, /through the proxy 127.0.0.1:\d+ .*407/, env), /s3cret/);
  });

  test("proxy-url may be http, https or socks5, and the server's certificate is still checked", async (t) => {
    const tls = { cert: read(leaf.cert), key: read(leaf.key) };
    const proxies = {
      http: await startHttpTunnels(port),
      https: await startHttpTunnels(port, { tls }),
      socks5: await startSocksTunnels(port),
    };
    for (const [scheme, proxy] of Object.entries(proxies)) {
      t.after(proxy.stop);
      const cluster = { 'certificate-authority': plane.caFile, 'proxy-url': `${scheme}://localhost:${proxy.port}` };
      const env = { SSL_CERT_FILE: intermediate.cert };
      await lists('in-default', reaching(scheme, { ...cluster, server: plane.server }), [], env);
      assert.equal(proxy.asked[0], `127.0.0.1:${port}`);
      const server = scheme === 'http' ? '[::1]:6443' : '127.0.0.9:6443';
      await cannotConnect(reaching(scheme, { ...cluster, server: `https://${server}` }), /not in the cert's list/, env);
      assert.equal(proxy.asked.at(-1), server);
    }
  });

  test('--as and --as-group act as another, and each replaces its field of the kubeconfig', async () => {
    await refuses(plane.kubeconfig, /User "zoë" cannot list/, ['--as', 'zoë']);
    await lists('in-default', plane.kubeconfig, ['--as', 'zoë', '--as-group', 'system:masters', '--as-group', 'team']);
    const user = { token, as: 'tenant', 'as-groups': ['system:masters'], 'as-uid': '7' };
    const acting = write('acting', config({ ...user, 'as-user-extra': { 'example.com/why': ['test'] } }));
    await lists('in-default', acting);
    await refuses(acting, /User "tenant" cannot list/, ['--as-group', 'team']);
    await refuses(plane.kubeconfig, /needs a user: add --as/, ['--as-group', 'team']);
    await refuses(plane.kubeconfig, /control character/, ['--as', 'a\nb']);
  });

  test("an oidc provider's id-token is used while it lasts, and then the message says how to renew it", async () => {
    const oidc = (idToken) => {
      const settings = { 'id-token': idToken, 'refresh-token': 'r', 'client-id': 'c', 'idp-issuer-url': plane.server };
      return write('oidc', config({ 'auth-provider': { name: 'oidc', config: settings } }));
    };
    await lists('in-default', oidc(read((await plane.credentials()).tokenFile)));
    const expired = `e30.${Buffer.from('{"exp":1700000000}').toString('base64url')}.s3cret`;
    assert.doesNotMatch(await refuses(oidc(expired), /oidc .*expired at 2023-11-14T.*run any kubectl/), /s3cret/);
    await refuses(oidc(undefined), /has no id-token/);
  });

  test('each mistake gets one line that names it', async () => {
    await refuses(join(folder, 'absent'), /KUBECONFIG.*no file at ".*absent"/);
    await refuses(plane.kubeconfig, /no context "prod".*\("sim"\)/, ['--context', 'prod']);
    await refuses(write('unset', { ...config({ token }), 'current-context': '' }), /no current-context.*\("main"\)/);
    await refuses(write('no-user', config({ token }, { user: 'gone' })), /no user "gone"/);
    await refuses(write('no-cluster', config({ token }, { cluster: 'gone' })), /no cluster "gone"/);
    await refuses('/dev/zero', /is a pipe, a socket or a device/);
    await refuses(write('cycle', 'users: &users [*users]'), /expands to more than/);
    await refuses(write('cloud', config({ 'auth-provider': { name: 'gcp' } })), /"gcp": use your cloud's exec plugin/);
    assert.doesNotMatch(await refuses(write('broken', 'token: [s3cret'), /broken" cannot be read/), /s3cret/);
  });
});
