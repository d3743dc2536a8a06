// Trouble in and around the supervisor, on plain hosts. The same in pods is in faults/supervisor.ts.
import assert from 'node:assert/strict';
import {
  closeSync,
  constants,
  createReadStream,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { describe, test } from 'node:test';
import { execa } from 'execa';
import { Program } from '../../sim/host/program.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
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
import { MountedSecret, mtlsSettings } from './plain-host/secret.ts';

const BUSYBOX = ['/bin/busybox', '/usr/bin/busybox'].find(existsSync);
const SHELLS = ['/bin/sh', '/bin/bash --posix', ...(BUSYBOX ? [`${BUSYBOX} ash`] : [])];
const BROKEN = () => '(function () { throw new Error("a broken build"); })';

describe('IMEX outlives its supervisor', { concurrency: 6 }, () => {
  test('a frozen supervisor fails no probe, and is replaced', async (t) => {
    const host = await kept(t);
    process.kill(supervisorOf(host), 'SIGSTOP');
    host.list(B, host.address);
    const lines = new Set();
    await host.until(async () => lines.add(await check(host)) && host.known()[0] === B, 'IMEX to be told');
    assert.deepEqual(
      [...lines].filter((line) => !line.startsWith('Ready')),
      [],
    );
    assert.match([...lines].join(), /Ready NoSupervisor: the keeper is replacing/);
    assert.match(host.log(), /SupervisorRestarted: the last supervisor gave no heartbeat/);
    assert.equal(host.imex.starts(), 1);
  });

  for (const shell of SHELLS) {
    test(`${shell}: the next supervisor does the whole job with the IMEX of a killed one`, async (t) => {
      const host = await kept(t, { shell });
      await killSupervisor(host);
      host.list(B, host.address);
      await host.untilKnown(B, host.address);
      host.daemon.signal('SIGUSR2');
      await host.untilLogged("this node's view");
      host.imex.steer({ stderr: 'said under the second' });
      await host.untilLogged('IMEXOutput: said under the second');
      host.imex.signal('SIGSTOP');
      await untilView(host, 'the stop', ({ reason }) => reason === 'IMEXStopped');
      assert.equal(host.imex.starts(), 1);
      host.imex.signal('SIGKILL');
      await untilView(host, 'a second IMEX', (view) => view.ready && view.imexRestarts === 1);
      await killSupervisor(host);
      const { imexRestarts, history } = await viewOf(host);
      assert.deepEqual([imexRestarts, history.some(({ reason }) => reason === 'IMEXExited')], [1, true]);
      await assertCleanStop(host);
    });

    test(`${shell}: the keeper replaces a frozen supervisor, and ends its own IMEX when no supervisor can start`, async (t) => {
      const [host, other] = await Promise.all([kept(t, { shell, period: 4 }), kept(t)]);
      host.install(BROKEN);
      process.kill(supervisorOf(host), 'SIGSTOP');
      await host.untilLogged('could not start');
      assert.match((await host.command('check', '--live')).stdout, /^Live NoSupervisor: nvidia-imex/);
      host.imex.signal('SIGSTOP');
      await host.stop();
      assert.deepEqual([host.imex.pids(), host.imex.journal('shutdown').length], [[], 1]);
      assert.deepEqual(other.imex.journal('shutdown'), []);
    });
  }

  test('a second SIGTERM does not end the supervisor that starts in order to clean up', async (t) => {
    const host = await kept(t);
    const [starts, go] = [host.path('starts'), host.path('go')];
    const node = `#!/bin/sh\necho >>${starts}; until [ -e ${go} ]; do sleep 0.1; done; exec node "$@"\n`;
    mkdirSync(host.path('opt/runtime'));
    writeFileSync(host.path('opt/runtime/node'), node, { mode: 0o755 });
    process.kill(supervisorOf(host), 'SIGKILL');
    for (const count of [1, 2]) {
      await host.until(() => host.read('starts').length === count, 'a supervisor to be on its way');
      host.daemon.signal('SIGTERM');
    }
    writeFileSync(go, '');
    assert.deepEqual(await host.daemon.exited, { code: 0, signal: null });
    assert.deepEqual([host.imex.pids(), host.imex.journal('shutdown').length], [[], 1]);
  });

  test("in a new container, the last one's state file passes no probe", async (t) => {
    const host = await PlainHost.create(t);
    const uptime = Number.parseInt(readFileSync('/proc/uptime', 'utf8'), 10);
    mkdirSync(host.path('run'), { recursive: true });
    writeFileSync(host.path('run/state'), `${uptime + 55} pass IMEXReady: nvidia-imex answers READY\n`);
    assert.match(await check(host), /^Ready IMEXReady/);
    writeFileSync(host.path('bin/node'), '#!/bin/sh\necho slow to start; exec sleep 600\n', { mode: 0o755 });
    const asPid1 = ['--map-root-user', '--pid', '--fork', '--kill-child', LAUNCHER, 'run'];
    const container = new Program('unshare', asPid1, host.path('log'), host.env);
    t.after(() => container.kill());
    await host.untilLogged('slow to start');
    assert.match(await check(host), /^NotReady .*Joining: the supervisor is starting/);
  });

  test('one wrong digit in the record costs IMEX neither its life nor a signal', async (t) => {
    const host = await kept(t);
    for (const key of ['"startedWith":{"identity":"index ', '"self":{"index":', '"id":{"pid":']) {
      await host.until(() => host.read('run/imex.json').includes(key), 'a whole record');
      const damage = () =>
        writeFileSync(host.path('run/imex.json'), host.read('run/imex.json').replace(key, `${key}1`));
      await killSupervisor(host, damage);
      await untilView(host, 'Ready, with no signal due', (view) => view.ready && !view.signalPending);
    }
    assert.equal(host.log().match(/RecordUnreadable/g).length, 3);
    assert.deepEqual([host.imex.starts(), host.imex.signals()], [1, 0]);
  });

  test('the next supervisor signals IMEX for its mTLS files only if they have been rotated', async (t) => {
    const secret = new MountedSecret(temporaryFolder('secret'));
    const host = await kept(t, { env: { IMEX_SET: mtlsSettings(secret.folder) } });
    await killSupervisor(host);
    assert.deepEqual([(await viewOf(host)).signalPending, host.imex.signals()], [false, 0]);
    await killSupervisor(host, () => secret.rotate());
    await host.until(() => host.imex.view().tls === secret.digest(), 'IMEX to have the new files');
  });

  test("IMEX is told to use the system's resolver, and gets none of the supervisor's own variables", async (t) => {
    const host = await kept(t);
    const variables = readFileSync(`/proc/${host.imex.pid()}/environ`, 'utf8').split('\0');
    assert.deepEqual(
      variables.filter((one) => /^(GRPC_DNS|SUPERVISOR)_/.test(one)),
      ['GRPC_DNS_RESOLVER=native'],
    );
  });

  test('a run by hand with a runtime folder of its own leaves IMEX to its supervisor, or to its keeper', async (t) => {
    const host = await kept(t);
    const byHand = () =>
      host.exec(
        'env',
        'KEEP_SUPERVISOR=false',
        LAUNCHER,
        '--runtime-dir',
        host.path('mine'),
        '--config-dir',
        host.path('run'),
        'run',
      );
    await killSupervisor(host);
    assert.match(
      (await byHand()).stderr,
      new RegExp(`under another compute-domain-daemon \\(pid ${supervisorOf(host)}\\)`),
    );
    host.install(BROKEN);
    process.kill(supervisorOf(host), 'SIGKILL');
    await host.untilLogged('the next try is in 4 s');
    assert.match((await byHand()).stderr, /under another compute-domain-daemon/);
    assert.deepEqual(host.imex.journal('shutdown'), []);
  });

  test('one that cannot start backs off and says why, the probes follow IMEX, and a mended one takes over', async (t) => {
    const host = await kept(t);
    host.install(BROKEN);
    process.kill(supervisorOf(host), 'SIGKILL');
    await host.untilLogged('could not start (exit code 1); nvidia-imex is left alone, and the next try is in 8 s');
    assert.match(host.log(), /a broken build/);
    // The broken installation has no check either.
    host.launcher = LAUNCHER;
    await host.until(async () => (await check(host)).startsWith('Ready NoSupervisor'), 'check to ask IMEX itself');
    host.imex.steer({ state: 'WAITING_FOR_RECOVERY' });
    assert.match(await check(host), /^NotReady NoSupervisor/);
    assert.match((await host.command('check', '--live')).stdout, /^Live NoSupervisor/);
    host.imex.steer({ state: undefined });
    host.install();
    assert.equal((await host.command('swap-supervisor')).exitCode, 0);
    assert.equal(host.imex.starts(), 1);
  });

  test('with no record and a peers file that drops this node, the IMEX that is found runs on', async (t) => {
    const host = await kept(t);
    process.kill(supervisorOf(host), 'SIGSTOP');
    rmSync(host.path('run/imex.json'));
    host.list(A);
    process.kill(supervisorOf(host), 'SIGKILL');
    await untilView(
      host,
      'the file to be refused',
      (view) => view.supervisorRestarts > 0 && view.peersFile.lag && view.serving,
    );
    host.list(A, host.address);
    await untilView(host, 'Ready', (view) => view.ready);
    assert.equal(host.imex.starts(), 1);
  });

  test('a stop that comes while no supervisor runs still ends IMEX cleanly', async (t) => {
    const host = await kept(t);
    for (let kills = 0; kills < 3; kills++) await killSupervisor(host);
    process.kill(supervisorOf(host), 'SIGKILL');
    await host.until(() => !supervisorOf(host), 'the supervisor to end');
    await assertCleanStop(host);
  });

  test('a swap brings the installed version, and a config that has changed restarts nothing', async (t) => {
    const host = await kept(t);
    const { version, child } = await viewOf(host);
    host.install((text) => text.replaceAll(`"${version}"`, '"9.9.9"'));
    writeFileSync(host.path('etc/config.cfg'), 'LOG_LEVEL=1\nSERVER_PORT=50100\nIMEX_CMD_PORT=50105\n');
    const { stdout } = await host.command('swap-supervisor');
    assert.match(stdout, new RegExp(`^Version 9.9.9 supervises .*nvidia-imex \\(pid ${child.pid}\\) runs on$`));
    await host.imex.untilSettled();
    const after = await viewOf(host);
    assert.deepEqual([after.ready, after.supervisorRestarts, host.imex.starts(), host.imex.signals()], [true, 0, 1, 0]);
  });

  test('with no keeper a swap is refused, and the first supervisor that refuses its settings ends the keeper', async (t) => {
    const host = await PlainHost.create(t);
    assert.match((await host.command('swap-supervisor')).stderr, /no supervisor runs in/);
    await host.startWith(host.address);
    const refused = await host.command('swap-supervisor');
    assert.match(refused.stderr, /has no keeper.*KEEP_SUPERVISOR=true/);
    assert.equal(refused.exitCode, 1);
    for (const [KEEP_SUPERVISOR, why] of [
      ['true', /a running supervisor/],
      ['yes', /KEEP_SUPERVISOR is neither/],
    ]) {
      Object.assign(host.env, { KEEP_SUPERVISOR });
      const { exitCode, stderr } = await host.command('run');
      assert.match(stderr, why);
      assert.equal(exitCode, 2);
    }
  });

  test('a log that nobody reads blocks neither the supervisor, nor IMEX, nor the shutdown', async (t) => {
    const host = await PlainHost.create(t, { KEEP_SUPERVISOR: 'true' });
    const pipe = host.path('pipe');
    await execa('mkfifo', [pipe]);
    const unread = openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK);
    t.after(() => closeSync(unread));
    host.imex.steer({ chatterBytes: 30_000 });
    host.list(A, host.address);
    host.daemon = new Program(LAUNCHER, ['run'], pipe, host.env);
    await untilView(host, 'lines to be dropped', (view) => view.droppedLogLines > 0);
    await killSupervisor(host);
    host.list(B, host.address);
    await host.untilKnown(B, host.address);
    await untilView(host, 'lines to be dropped again', (view) => view.droppedLogLines > 0);

    let read = '';
    const reader = createReadStream(pipe, 'utf8').on('data', (chunk) => (read += chunk));
    await host.until(() => /LogLinesDropped: \d+ lines/.test(read), 'the loss to be logged');
    reader.pause();
    const { droppedLogLines } = await viewOf(host);
    await untilView(host, 'the log to be full again', (view) => view.droppedLogLines > droppedLogLines);
    await assertCleanStop(host);
    reader.destroy();
  });

  test('with no descriptor to spare, an adopted IMEX is not taken for gone, and the probes pass', async (t) => {
    const host = await kept(t);
    await killSupervisor(host);
    const limit = (soft) => execa('prlimit', ['--pid', String(supervisor), `--nofile=${soft}:`]);
    const supervisor = supervisorOf(host);
    await limit(16);
    await host.untilLogged('EMFILE');
    await host.until(async () => (await check(host)).startsWith('Ready NoSupervisor'), 'check to ask IMEX itself');
    await limit(1024);
    await untilView(host, 'all to be as before', ({ message }) => message === 'nvidia-imex answers READY');
    const { imexRestarts, history } = await viewOf(host);
    const reasons = history.map(({ reason }) => reason);
    assert.deepEqual([host.imex.starts(), imexRestarts, reasons], [1, 0, ['IMEXStarting', 'IMEXReady']]);
  });

  test('an installation that is half written, and so exits with 0, does not end the keeper', async (t) => {
    const host = await kept(t);
    writeFileSync(host.path('opt/dist/main.cjs'), '');
    process.kill(supervisorOf(host), 'SIGKILL');
    await host.untilLogged('could not start (exit code 0)');
    host.install();
    await untilView(host, 'the mended one', (view) => view.ready);
    await assertCleanStop(host);
  });

  test('signals that are meant for a supervisor do not end one that is still starting', async (t) => {
    const host = await kept(t);
    const [waiting, go] = [host.path('waiting'), host.path('go')];
    const node = `#!/bin/sh\n: >${waiting}; until [ -e ${go} ]; do sleep 0.1; done; exec node "$@"\n`;
    mkdirSync(host.path('opt/runtime'));
    writeFileSync(host.path('opt/runtime/node'), node, { mode: 0o755 });
    process.kill(supervisorOf(host), 'SIGKILL');
    await host.until(() => existsSync(waiting), 'the next one to be on its way');
    for (const signal of ['SIGHUP', 'SIGUSR1', 'SIGUSR2']) host.daemon.signal(signal);
    writeFileSync(go, '');
    await untilView(host, 'it to answer', (view) => view.ready);
    assert.equal((await viewOf(host)).supervisorRestarts, 1);
  });

  test('an IMEX that exits is quoted by its own last error', async (t) => {
    const host = await PlainHost.create(t);
    host.imex.steer({ exitWith: '[ERROR] no session: NV_ERR_IN_USE' });
    host.list(host.address);
    host.start();
    const quotes = async () =>
      /IMEXExited: .*code 1, after the error "\[ERROR\] no session: NV_ERR_IN_USE"/.test(await check(host));
    await host.until(quotes, 'check to quote it');
  });
});
