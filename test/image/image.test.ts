import assert from 'node:assert/strict';
import { copyFileSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { execa } from 'execa';
import { parseAllDocuments } from 'yaml';
import manifest from '../../package.json' with { type: 'json' };
import { NODE_MAJOR } from '../../scripts/package/runtime.ts';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { Api } from '../../sim/control-plane/api.ts';
import { DRIVER_NAMESPACE, NVIDIA_API, SERVICE_ACCOUNT } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { openHelm } from '../chart/helm.ts';
import { Container } from './container.ts';
import { BASE_IMAGE, buildImage, CHECKOUT, requireTools } from './local-build.ts';

const NAMESPACE = `/api/v1/namespaces/${DRIVER_NAMESPACE}`;
const read = (file) => readFileSync(file, 'utf8');
const containers: Container[] = [];
let image, cluster;

before(async () => {
  await requireTools();
  image = await buildImage({ REVISION: '0123abc', SOURCE: 'https://example.com/daemon' });
  cluster = await startCluster();
});

after(async () => {
  await Promise.allSettled(containers.map((container) => container.kill()));
  await cluster?.stop();
});

async function createContainer(domain, node) {
  const container = new Container(image, domain, await domain.addPod(node, { start: false }));
  containers.push(container);
  return container;
}

describe('the image', () => {
  test('has OCI labels that agree with the package, and runs as root', () => {
    const labels = Object.entries(image.config.Labels).filter(([name]) => name.startsWith('org.opencontainers.'));
    assert.deepEqual(Object.fromEntries(labels.map(([name, value]) => [name.split('.image.')[1], value])), {
      title: manifest.name,
      description: manifest.description,
      licenses: manifest.license,
      version: manifest.version,
      revision: '0123abc',
      source: 'https://example.com/daemon',
      'base.name': BASE_IMAGE,
    });
    assert.deepEqual([...image.config.Entrypoint, ...image.config.Cmd], ['compute-domain-daemon', 'run']);
    assert.equal(image.config.User ?? '', '');
  });

  test("has the packages' major of Node, as the Dockerfile's default does", async () => {
    const { stdout } = await execa('chroot', [image.root, '/bin/sh', '-c', 'LD_LIBRARY_PATH=/usr/local/lib node -v']);
    assert.match(stdout, new RegExp(`^v${NODE_MAJOR}\\.`));
    assert.match(read(join(CHECKOUT, 'Dockerfile')), new RegExp(`^ARG NODE_IMAGE=node:${NODE_MAJOR}-`, 'm'));
  });

  test('holds the bundle with its licences and SBOM, and no build tool, source or simulation', async (t) => {
    const files = (await execa('find', ['.', '-printf', '/%P\\n'], { cwd: image.root, lines: true })).stdout;
    const tools = /\/s?bin\/(npm|npx|yarn|corepack|tsc|tsx|esbuild|git|make|cc|gcc|[cg]\+\+|ld|python3?|nvidia-.*)$/;
    const sources = /\.[cm]?ts$|\/(node_modules|package\.json|node_api\.h)$|^\/build$/;
    assert.deepEqual(
      files.filter((file) => tools.test(file) || sources.test(file)),
      [],
    );

    const product = join(image.root, 'opt/compute-domain-daemon');
    assert.deepEqual(readdirSync(product).sort(), ['LICENSE', 'NODE-LICENSE', 'bin', 'dist']);
    assert.match(read(join(product, 'dist/THIRD-PARTY-LICENSES.txt')), /^execa \d/m);
    assert.ok(JSON.parse(read(join(product, 'dist/sbom.cdx.json'))).components.some(({ name }) => name === 'execa'));
    assert.doesNotMatch(read(join(product, 'dist/daemon.js')), /SIM_IMEX/);

    const sizeOf = async (path) => parseInt((await execa('du', ['--apparent-size', '-sm', path])).stdout);
    const [all, node, own] = await Promise.all(
      [image.root, join(image.root, 'usr/local/bin/node'), product].map(sizeOf),
    );
    t.diagnostic(`${all} MiB: Debian ${all - node - own}, Node ${node}, the daemon ${own}`);
  });
});

describe('two containers under the stock command and their service account', () => {
  let domain, a: Container, b: Container, firstToken;

  before(async () => {
    domain = await cluster.createDomain({ numNodes: 2 });
    [a, b] = [await createContainer(domain, 'node-a'), await createContainer(domain, 'node-b')];

    // Bound to a Secret, so that deleting the Secret ends it as its expiry would.
    const { metadata } = await cluster.plane.request('POST', `${NAMESPACE}/secrets`, { metadata: { name: 'lease' } });
    const spec = { boundObjectRef: { apiVersion: 'v1', kind: 'Secret', name: metadata.name, uid: metadata.uid } };
    const path = `${NAMESPACE}/serviceaccounts/${SERVICE_ACCOUNT}/token`;
    firstToken = (await cluster.plane.request('POST', path, { spec })).status.token;
    b.projectToken(firstToken);

    copyFileSync(new URL('record-code-cache.cjs', import.meta.url), join(a.shared, 'preload.cjs'));
    a.start({ NODE_OPTIONS: '--require=/run/test/preload.cjs' });
    b.start();
    await domain.untilReady(2);
  });

  test('pass check, and learn of each other through the bind-mounted hosts file', async () => {
    for (const [own, peer] of [
      [a, b],
      [b, a],
    ]) {
      const { exitCode, all } = await own.check();
      assert.match(all, /^Ready IMEXReady/);
      assert.equal(exitCode, 0);
      await until(() => own.pod.imex.view()?.addresses.includes(peer.pod.address), 'IMEX to resolve its peer');
    }
  });

  test('run from files that cannot be written', async () => {
    for (const file of ['/opt/compute-domain-daemon/dist/new', '/tmp/new']) {
      assert.match((await a.exec('touch', file)).all, /Read-only file system/);
    }
  });

  test('load the bundle from its code cache', async () => {
    const verdicts = read(join(a.shared, 'code-cache')).trim().split('\n');
    assert.deepEqual(verdicts, ['daemon.js accepted']);
    assert.equal((await a.pod.get('/metrics')).status, 200);
  });

  test('have the programs that the troubleshooting page runs, and the command as a plugin of kubectl', async () => {
    const page = read(join(CHECKOUT, 'docs/troubleshooting.md'));
    const programs = [...page.matchAll(/kubectl .*\bexec .*? -- ([\w-]+)/g)].map(([, program]) => program);
    assert.ok(programs.length > 0);
    for (const program of new Set(['ps', 'kill', 'openssl', ...programs]))
      assert.equal((await a.exec('which', program)).exitCode, 0, program);
    assert.match((await a.exec('ps', '-e', '-o', 'args')).all, /nvidia-imex -c \/imexd\/imexd\.cfg/);
    assert.equal((await a.exec('kubectl-computedomain', '--version')).all, manifest.version);
    assert.match((await a.exec('compute-domain-daemon', 'status', '--local')).all, /node-b/);
  });

  test('keep their IMEX when the supervisor is killed, and when it is swapped', async () => {
    const view = async () => JSON.parse((await a.pod.get('/status')).body);
    assert.equal(
      (await a.exec('sh', '-c', 'read -r pid _ </run/compute-domain-daemon/supervisor; kill -KILL $pid')).exitCode,
      0,
    );
    await until(
      async () => (await view()).supervisorRestarts === 1 && (await a.check()).exitCode === 0,
      'the next supervisor',
    );
    const { exitCode, all } = await a.exec('compute-domain-daemon', 'swap-supervisor');
    assert.equal(exitCode, 0, all);
    await until(async () => (await a.check()).exitCode === 0, 'the swapped supervisor');
    assert.deepEqual([a.exit, a.pod.imex.starts()], [undefined, 1]);
  });

  test('reap an orphan', async () => {
    const orphan = (await a.exec('sh', '-c', 'sleep 600 >/dev/null 2>&1 & echo $!')).stdout;
    assert.match(read(a.proc(`${orphan}/status`)), /^PPid:\s+1$/m);
    await a.exec('kill', orphan);
    await until(() => !existsSync(a.proc(orphan)), 'the orphan to be reaped');
  });

  test('pass on a signal that is sent to PID 1', async () => {
    const logged = a.pod.log().length;
    process.kill(a.init, 'SIGUSR2');
    await until(() => a.pod.log().slice(logged).includes(b.pod.address), 'the diagnostics in the log');
  });

  test('go on writing after the token is rotated and the old one is refused', async () => {
    b.projectToken(read(b.pod.credentials.tokenFile));
    await cluster.plane.request('DELETE', `${NAMESPACE}/secrets/lease`);
    const old = new Api(cluster.plane.server, read(cluster.plane.caFile), firstToken);
    const refused = () =>
      old.request('GET', `${NVIDIA_API}/computedomains`).then(
        () => false,
        (error) => error.status === 401,
      );
    await until(refused, 'the old token to be refused', { intervalMs: 250 }).finally(() => old.close());

    const [{ pid }] = b.pod.imex.journal('start');
    await b.exec('kill', '-STOP', String(pid));
    await b.pod.untilEntry('NotReady');
    const { exitCode, all } = await b.check();
    assert.match(all, /^NotReady IMEXStopped/);
    assert.equal(exitCode, 1);
    await b.exec('kill', '-CONT', String(pid));
    await b.pod.untilEntry('Ready');

    // Only the new token names the pod.
    const written = ({ pod, resource, code }) =>
      pod === b.pod.name && resource === 'computedomaincliques' && code === 200;
    await until(() => cluster.plane.auditedRequests().some(written), 'a request under the new token');
    assert.equal(b.pod.imex.starts(), 1);
  });

  test('leave on SIGTERM to PID 1: the entry goes, IMEX shuts down, and the exit code is 0', async () => {
    domain.controller.paused = true;
    process.kill(a.init, 'SIGTERM');
    assert.deepEqual(await until(() => a.exit, 'the container to end'), { code: 0, signal: null });
    assert.deepEqual(
      (await domain.entries()).map(({ nodeName }) => nodeName),
      ['node-b'],
    );
    assert.equal(a.pod.imex.journal('shutdown').length, 1);
    assert.equal(read(a.terminationLog), '');
  });
});

describe('a container', () => {
  test('writes a fatal error to /dev/termination-log', async () => {
    const container = await createContainer(await cluster.createDomain(), 'node-c');
    container.start({ COMPUTE_DOMAIN_UUID: '' });
    assert.equal((await until(() => container.exit, 'the container to end')).code, 2);
    assert.match(read(container.terminationLog), /^compute-domain-daemon: .*COMPUTE_DOMAIN_UUID.*CDI.*\n$/);
  });

  test("runs the example's gate under its user", async () => {
    const { spec } = parseAllDocuments(read(join(CHECKOUT, 'deploy/examples/gated-job.yaml')))[1].toJS().spec.template;
    const [{ command, securityContext }] = spec.initContainers;
    const container = await createContainer(await cluster.createDomain(), 'node-e');
    container.start({}, [
      'setpriv',
      `--reuid=${securityContext.runAsUser}`,
      ...command.map((word) => word.replace('$(POD_NAME)', 'absent')),
      '--timeout=1s',
    ]);
    await until(() => container.exit, 'the container to end');
    assert.match(container.pod.log(), /absent/);
  });

  test("runs the pre-pull DaemonSet's command under any user, as on OpenShift, until SIGTERM", async () => {
    const objects = await (await openHelm(4)).render();
    const { spec } = objects.find(({ metadata }) => metadata.name === 'compute-domain-daemon-pre-pull').spec.template;
    const container = await createContainer(await cluster.createDomain(), 'node-d');
    container.start({}, ['setpriv', '--reuid=1000650000', ...spec.containers[0].command]);
    await until(
      () => read(container.proc('1/task/1/children')) && read(container.proc('1/comm')) === 'tini\n',
      'the command to run',
    );
    process.kill(container.init, 'SIGTERM');
    assert.equal((await until(() => container.exit, 'the container to end')).code, 0);
  });
});
