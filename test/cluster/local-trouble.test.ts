// Shortages, damaged folders, wrappers and terminals on a plain host, alone and together with a killed supervisor.
import assert from 'node:assert/strict';
import { chmodSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { childrenOf } from '../../sim/host/processes.ts';
import { Program } from '../../sim/host/program.ts';
import { LAUNCHER, PlainHost } from './plain-host/host.ts';
import {
  A,
  assertCleanStop,
  B,
  check,
  kept,
  killSupervisor,
  supervisorOf,
  untilView,
  viewOf,
} from './plain-host/kept.ts';

const unprivileged = (host) => host.dropPrivileges();
const wipe = (host) => rmSync(host.path('run'), { recursive: true });
const reasonsOf = async (host) => (await viewOf(host)).history.map(({ reason }) => reason);
const untilReady = (host) => untilView(host, 'Ready', (view) => view.ready);

async function assertTold(host, peer) {
  host.list(peer, host.address);
  await host.untilKnown(peer, host.address);
  assert.equal(host.imex.starts(), 1);
}

async function limitProcesses(
  host,
  soft = /^Max processes +(\w+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))[1],
) {
  const family = (pid) => [pid, ...childrenOf(pid).flatMap(family)];
  const pids = await host.until(() => family(host.daemon.pid), 'a list of the processes');
  await host.exec('sh', '-c', `for pid; do prlimit --pid $pid --nproc=${soft}:; done`, 'sh', ...pids.map(String));
}

describe('local trouble costs no IMEX', { concurrency: 8 }, () => {
  test('with no PIDs, probes pass and peers are told, and a supervisor that freezes then is replaced', async (t) => {
    const host = await kept(t, { period: 4, env: { IMEX_UNRESPONSIVE_TIMEOUT: '5s' }, prepare: unprivileged });
    await limitProcesses(host, 1);
    await host.until(async () => /^Ready IMEXReady: .*cannot be asked.*EAGAIN/.test(await check(host)), 'the cause');
    await assertTold(host, B);
    // An answer shows that the turn which told IMEX has ended, and so that the next supervisor finds a current record.
    await viewOf(host);
    process.kill(supervisorOf(host), 'SIGSTOP');
    await host.until(() => !supervisorOf(host), 'the keeper to kill it');
    await limitProcesses(host);
    await untilView(host, 'the next one', ({ message }) => message === 'nvidia-imex answers READY');
    assert.deepEqual(await reasonsOf(host), ['IMEXStarting', 'IMEXReady']);
    await assertCleanStop(host);
  });

  test('under bash, the keeper outlasts a time in which it can start no supervisor', async (t) => {
    const host = await kept(t, { shell: '/bin/bash --posix', prepare: unprivileged });
    await limitProcesses(host, 1);
    process.kill(supervisorOf(host), 'SIGKILL');
    const variables = () => readFileSync(`/proc/${host.daemon.pid}/environ`, 'utf8');
    await host.until(() => variables().includes('COMPUTE_DOMAIN_KEEPER='), 'the keeper to start over');
    await limitProcesses(host);
    await untilReady(host);
    await assertTold(host, B);
    await assertCleanStop(host);
  });

  test('a config that the query cannot read is no silence of IMEX, nor is a kill meanwhile its end', async (t) => {
    const prepare = (host) => {
      const counting = `#!/bin/sh\n[ "$3" != -q ] || echo >>${host.path('queries')}\nPATH=\${PATH#*:} exec nvidia-imex-ctl "$@"\n`;
      writeFileSync(host.path('bin/nvidia-imex-ctl'), counting, { mode: 0o755 });
      return unprivileged(host);
    };
    const host = await kept(t, { env: { IMEX_UNRESPONSIVE_TIMEOUT: '1s' }, prepare });
    t.after(() => chmodSync(host.path('run'), 0o755));
    const untilNamed = (from) =>
      host.until(() => /FilesUnwritable: .*\.cfg.*EACCES.*ready=false/.test(host.log().slice(from)), 'the cause');
    for (const isKilled of [false, true]) {
      const [supervisor, from] = [supervisorOf(host), host.log().length];
      chmodSync(host.path('run'), 0);
      if (isKilled) process.kill(supervisor, 'SIGKILL');
      await untilNamed(from);
      const asked = host.read('queries').length;
      await host.until(() => host.read('queries').length > asked + 2, 'queries to fail for longer than the timeout');
      chmodSync(host.path('run'), 0o755);
      await untilReady(host);
    }
    await assertTold(host, B);
  });

  test('a signal is not lost to a record that could not be renewed', async (t) => {
    const host = await kept(t);
    const stale = host.read('run/imex.json');
    await assertTold(host, B);
    await killSupervisor(host, () => {
      writeFileSync(host.path('run/imex.json'), stale);
      host.list(A, host.address);
    });
    await assertTold(host, A);
  });

  test("after a wiped folder and a kill, IMEX's output is still logged and bounded", async (t) => {
    const host = await kept(t);
    await killSupervisor(host, () => wipe(host));
    await assertTold(host, B);
    host.imex.steer({ stderr: 'x'.repeat(300_000) });
    await host.untilLogged('IMEXOutput: xxx');
    await host.until(() => statSync(`/proc/${host.imex.pid()}/fd/2`).size < 300_000, 'the file to be emptied');
  });

  test('after a wiped folder and a kill, an IMEX whose place has changed is started again', async (t) => {
    const host = await kept(t);
    await killSupervisor(host, () => {
      wipe(host);
      host.list(host.address, A);
    });
    await host.untilKnown(host.address, A);
    assert.deepEqual([host.imex.starts(), host.imex.view().index], [2, 0]);
  });

  for (const [how, line] of Object.entries({
    'adds a flag': 'exec nvidia-imex "$@" --nogpu',
    'stays, and passes no signal on': 'nvidia-imex "$@"; exit',
  })) {
    test(`an IMEX behind a wrapper that ${how} is told, adopted and ended`, async (t) => {
      const wrapper = `#!/bin/sh\nPATH=\${PATH#*:}\n${line}\n`;
      const prepare = (host) => writeFileSync(host.path('bin/nvidia-imex'), wrapper, { mode: 0o755 });
      const host = await kept(t, { prepare });
      await assertTold(host, B);
      await killSupervisor(host, () => rmSync(host.path('run/imex.json')));
      await assertTold(host, A);
      await assertCleanStop(host);
    });
  }

  test('a terminal that takes no more output blocks nothing', async (t) => {
    const host = await PlainHost.create(t);
    host.list(A, host.address);
    // `script` gives the daemon a terminal, and reads nothing from that while it is stopped.
    const command = `sleep 600 | script -qc 'exec ${LAUNCHER} run' /dev/null`;
    host.daemon = new Program('sh', ['-c', command], host.path('log'), host.env);
    await untilReady(host);
    const supervisor = supervisorOf(host);
    t.after(() => existsSync(`/proc/${supervisor}`) && process.kill(-supervisor, 'SIGKILL'));
    const reader = childrenOf(host.daemon.pid).at(-1);
    process.kill(reader, 'SIGSTOP');
    host.imex.steer({ chatterBytes: 30_000 });
    await untilView(host, 'lines to be dropped', (view) => view.droppedLogLines > 0);
    await assertTold(host, B);
    host.imex.steer({ chatterBytes: undefined });
    process.kill(reader, 'SIGCONT');
    await host.untilLogged('LogLinesDropped');
    process.kill(supervisor, 'SIGTERM');
    await host.until(() => !supervisorOf(host), 'the supervisor to end');
  });
});
