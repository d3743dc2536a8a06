// The built daemon and commands under an arm64 Node. IMEX and the control plane stay native.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { execa } from 'execa';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { until } from '../../sim/until.ts';
import { CHECKOUT } from '../cluster/deploy/operator-shell.ts';
import { writeArm64Node } from './debian-node.ts';

const EMULATED_MS = 300_000;
const root = temporaryFolder('arm64');
const command = join(root, 'bin/compute-domain-daemon');
const node = join(root, 'runtime/node');
let cluster, domain, a, b;

const cli = (...args) => execa(command, args, { env: { KUBECONFIG: cluster.plane.kubeconfig } });

before(async () => {
  for (const folder of ['bin', 'dist']) cpSync(join(CHECKOUT, folder), join(root, folder), { recursive: true });
  mkdirSync(join(root, 'runtime'));
  await writeArm64Node(node);
  cluster = await startCluster();
  domain = await cluster.createDomain({ name: 'job', numNodes: 2 });
});
after(() => cluster?.stop());

test('two daemons form a domain, in which the peers connect', async (t) => {
  const { stdout } = await execa(node, ['--print', '`${process.arch} ${process.version}`']);
  assert.match(stdout, /^arm64 /);
  t.diagnostic(`Node: ${stdout}`);
  [a, b] = await domain.addPods(['node-a', 'node-b'], { command, keeper: true });
  await domain.untilReady(2, EMULATED_MS);
  for (const pod of [a, b]) assert.match(readFileSync(`/proc/${pod.supervisorPid()}/cmdline`, 'utf8'), /qemu-aarch64/);

  await cli('wait', 'job', '-n', 'default', '--connected', '--timeout=5m');
  const { domains } = JSON.parse((await cli('status', 'job', '-n', 'default', '-o', 'json')).stdout);
  assert.equal(domains[0].verdict.state, 'Ready');
  assert.match((await a.get('/metrics')).body, /^compute_domain_daemon_ready 1$/m);
});

test('a stopped IMEX turns its entry NotReady, and a killed one is started again', async () => {
  a.imex.signal('SIGSTOP');
  await a.untilEntry('NotReady', EMULATED_MS);
  assert.match((await a.check()).output, /^NotReady IMEXStopped/);
  a.imex.signal('SIGKILL');
  await a.untilEntry('Ready', EMULATED_MS);
  assert.equal(a.imex.starts(), 2);
});

test('IMEX outlives its supervisor', async () => {
  process.kill(b.supervisorPid(), 'SIGKILL');
  const isAdopted = async () => {
    const { supervisorRestarts, ready } = JSON.parse((await b.get('/status')).body);
    return supervisorRestarts === 1 && ready;
  };
  await until(isAdopted, 'the next supervisor to be ready', { timeoutMs: EMULATED_MS, intervalMs: 500 });
  assert.equal(b.imex.starts(), 1);
});

test('on SIGTERM the entry goes, IMEX shuts down, and the exit code is 0', async () => {
  domain.controller.paused = true;
  b.signal('SIGTERM');
  assert.deepEqual(await b.exited(), { code: 0, signal: null });
  assert.equal(await b.entry(), undefined);
  assert.equal(b.imex.journal('shutdown').length, 1);
});
