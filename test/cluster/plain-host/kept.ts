// A plain host under a keeper, and the ways to look at it and to hurt it.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { claimAddress } from '../../../sim/host/claims.ts';
import { childrenOf, isAlive } from '../../../sim/host/processes.ts';
import { askSupervisor } from '../../../src/supervisor/socket.ts';
import { runningSupervisor } from '../../../src/supervisor/succession.ts';
import { LAUNCHER, PlainHost } from './host.ts';

export const [A, B] = [await claimAddress(), await claimAddress()];
const DIST = join(dirname(LAUNCHER), '../dist');

/** It asks until there is an answer, because on a busy machine one can miss its deadline. */
export const viewOf = (host) => host.until(() => askSupervisor(host.path('run')), "the supervisor's view");
export const supervisorOf = (host) => runningSupervisor(host.path('run'))?.pid;
export const untilView = (host, what, holds) => host.until(async () => holds(await viewOf(host)), what);
export const check = async (host) => (await host.command('check')).stdout;

/**
 * Has an installation of its own, which a test may break or replace, and A as its peer. /bin/sh is bash on some hosts.
 * `period` is the keeper's, in seconds.
 */
export async function kept(t, { shell = '/bin/sh', period = 10, env = {}, prepare = (_host) => {} } = {}) {
  const host = await PlainHost.create(t, { KEEP_SUPERVISOR: 'true', ...env });
  host.launcher = host.path('opt/bin/compute-domain-daemon');
  for (const folder of ['opt/bin', 'opt/dist']) mkdirSync(host.path(folder), { recursive: true });
  const script = readFileSync(LAUNCHER, 'utf8').replace('/bin/sh', shell);
  writeFileSync(host.launcher, script.replace(/^keeper_period=\d+/m, `keeper_period=${period}`), { mode: 0o755 });
  /** Installs a version whose bundle has been through `change`. */
  host.install = (change = (text) => text) => {
    cpSync(DIST, host.path('opt/dist'), { recursive: true, filter: (path) => !path.endsWith('.cache') });
    writeFileSync(host.path('opt/dist/daemon.js'), change(readFileSync(join(DIST, 'daemon.js'), 'utf8')));
  };
  host.install();
  host.list(A, host.address);
  await prepare(host);
  host.start('-v', '4');
  await host.untilReady();
  return host;
}

/** Does the damage while no supervisor can see it. */
export async function killSupervisor(host, damage = () => {}) {
  const [{ supervisorRestarts }, pid] = [await viewOf(host), supervisorOf(host)];
  process.kill(pid, 'SIGSTOP');
  await damage();
  process.kill(pid, 'SIGKILL');
  await untilView(host, 'the next supervisor', (view) => view.supervisorRestarts > supervisorRestarts);
}

export async function assertCleanStop(host) {
  const started = childrenOf(host.daemon.pid);
  assert.deepEqual(await host.stop(), { code: 0, signal: null });
  assert.deepEqual([host.imex.pids(), host.imex.journal('shutdown').length], [[], 1]);
  await host.until(() => !started.some(isAlive), "the keeper's children to end");
}
