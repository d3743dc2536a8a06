import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, test, type TestContext } from 'node:test';
import { execa } from 'execa';
import { claimAddress } from '../../sim/host/claims.ts';
import { Program, readIfPresent } from '../../sim/host/program.ts';
import { LAUNCHER, PlainHost } from '../cluster/plain-host/host.ts';

const A = await claimAddress();

/** Node cannot open a Unix datagram socket. */
const LISTENER = `
import json, socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(sys.argv[1])
while True:
    print(json.dumps(listener.recv(4096).decode().split("\\n")), flush=True)
`;

async function listen(t: TestContext, host: PlainHost) {
  const listener = new Program('python3', ['-c', LISTENER, host.path('notify')], host.path('heard'));
  t.after(() => listener.kill());
  await host.until(() => existsSync(host.path('notify')) || listener.exit, 'the socket');
  assert.equal(listener.exit, undefined, `python3 is needed: ${readIfPresent(host.path('heard'))}`);
  const heard = (pattern: RegExp) =>
    host
      .read('heard')
      .split('\n')
      .slice(0, -1)
      .flatMap((line): string[] => JSON.parse(line))
      .filter((field) => pattern.test(field));
  return {
    heard,
    phases: () => heard(/^(READY|RELOADING|STOPPING)=/).join(' '),
    untilStatus: (pattern: RegExp) => host.until(() => pattern.test(heard(/^STATUS=/).at(-1) ?? ''), `${pattern}`),
  };
}

async function hostUnderSystemd(t: TestContext, env = {}) {
  const host = await PlainHost.create(t, env);
  host.env.NOTIFY_SOCKET = host.path('notify');
  return host;
}

describe('the notify protocol, on a real socket', { concurrency: 3 }, () => {
  test('READY comes before IMEX runs, the status follows, and a reload and the stop are announced', async (t) => {
    const host = await hostUnderSystemd(t);
    const { heard, phases, untilStatus } = await listen(t, host);
    host.list(A);
    const daemon = host.start();
    await untilStatus(/^STATUS=NotReady WaitingForSlot: .* does not list this node/);
    assert.deepEqual([phases(), host.imex.starts()], ['READY=1', 0]);

    host.list(A, host.address);
    await untilStatus(/^STATUS=Ready IMEXReady: nvidia-imex answers READY; index 1, 1 peer$/);
    assert.doesNotMatch(readFileSync(`/proc/${host.imex.pid()}/environ`, 'utf8'), /NOTIFY_SOCKET/);

    writeFileSync(host.peersFile, 'x\u0085STOPPING=1\u001b\n');
    await untilStatus(/index 1, 1 peer; .* line 1: "x\\u0085STOPPING=1\\u001b" .* the last good list stays in force$/);

    host.list(host.address, A);
    daemon.signal('SIGHUP');
    await untilStatus(/^STATUS=Ready .*; index 0, 1 peer$/);
    await host.until(() => phases() === 'READY=1 RELOADING=1 READY=1', 'the end of the reload');

    assert.deepEqual(await host.stop(), { code: 0, signal: null });
    await host.until(() => phases() === 'READY=1 RELOADING=1 READY=1 STOPPING=1', 'STOPPING');
    assert.deepEqual(heard(/^WATCHDOG=/), []);
  });

  test('a socket that is not there stops nothing, and READY is sent again', async (t) => {
    const host = await hostUnderSystemd(t);
    await host.startWith(host.address);
    await host.untilLogged('NotifyFailed');
    const { phases, untilStatus } = await listen(t, host);
    await untilStatus(/^STATUS=Ready/);
    assert.deepEqual([phases(), host.log().match(/NotifyFailed/g)?.length], ['READY=1', 1]);
  });

  test('under a keeper the watchdog is switched off, and each supervisor is heard but none announces a stop', async (t) => {
    const host = await hostUnderSystemd(t, { KEEP_SUPERVISOR: 'true', WATCHDOG_USEC: '4000000' });
    const { heard, phases, untilStatus } = await listen(t, host);
    host.list(host.address);
    const asMainProcess = ['-c', 'WATCHDOG_PID=$$ exec "$0" run', LAUNCHER];
    host.daemon = new Program('sh', asMainProcess, host.path('log'), host.env);
    await untilStatus(/^STATUS=Ready .* 0 peers$/);
    assert.deepEqual(heard(/^(WATCHDOG_USEC|MAINPID)=/), ['WATCHDOG_USEC=0']);

    const toldBefore = heard(/^STATUS=/).length;
    process.kill(host.supervisorPid(), 'SIGKILL');
    await host.until(() => phases() === 'READY=1 READY=1', 'the second supervisor');
    assert.equal((await host.command('swap-supervisor')).exitCode, 0);
    host.list(host.address, A);
    await untilStatus(/^STATUS=Ready .* 1 peer$/);
    assert.deepEqual([phases(), host.imex.starts()], ['READY=1 READY=1 READY=1', 1]);
    assert.deepEqual(
      heard(/^STATUS=/)
        .slice(toldBefore)
        .filter((status) => !status.startsWith('STATUS=Ready')),
      [],
    );
  });

  test('while no program can be started and no file read, IMEX stays, and all goes on afterwards', async (t) => {
    const host = await hostUnderSystemd(t);
    const { phases, untilStatus } = await listen(t, host);
    host.name('own', host.address);
    await host.startWith('own');
    await untilStatus(/^STATUS=Ready/);
    const limitFiles = (count: number) => execa('prlimit', ['--pid', `${host.supervisorPid()}`, `--nofile=${count}:`]);
    await limitFiles(0);
    host.daemon?.signal('SIGHUP');
    for (const reason of ['NotifyFailed', 'LookUpFailed', 'PeersFileNotInForce']) await host.untilLogged(reason);
    await limitFiles(1000);
    host.list('own', A);
    await untilStatus(/^STATUS=Ready .* 1 peer$/);
    await host.until(() => phases() === 'READY=1 RELOADING=1 READY=1', 'the end of the reload');
    assert.deepEqual([host.imex.starts(), host.log().match(/InternalError.*/g)], [1, null]);
  });
});
