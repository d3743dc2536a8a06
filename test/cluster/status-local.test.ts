import assert from 'node:assert/strict';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { execa } from 'execa';
import { unpack } from './dump/unpack.ts';
import { PlainHost } from './plain-host/host.ts';

/** As from an operator's shell, which has none of the service's settings. */
function shell(host, ...args) {
  for (const name of ['PEERS_FILE', 'NODE_ADDRESS', 'IMEX_SET']) delete host.env[name];
  return host.command(...args);
}

async function startPair(t, env) {
  const [a, b] = [await PlainHost.create(t, env), await PlainHost.create(t)];
  await Promise.all([a, b].map((host) => host.startWith(a.address, b.address)));
  await a.until(() => a.imex.link(1) === 'CONNECTED' && b.imex.link(0) === 'CONNECTED', 'the pair to connect');
  return [a, b];
}

describe('on a plain host', { concurrency: 2 }, () => {
  test("status --local shows the view and IMEX's matrix, and the matrix without a supervisor too", async (t) => {
    const [a, b] = await startPair(t);
    b.imex.steer({ connections: { 0: 'RECOVERING' } });
    const { stdout, exitCode } = await shell(a, 'status', '--local');
    assert.equal(exitCode, 0, stdout);
    assert.match(stdout, /^\S+ has been Ready \(IMEXReady\) for /);
    assert.match(stdout, new RegExp(`IMEX +pid ${a.imex.pid()}, .*0 restarts`));
    assert.match(stdout, new RegExp(`\n  1  ${b.address} +READY +\\S+ +R -\n`));
    assert.match(stdout, /DEGRADED. It has 16 empty slots/);

    a.daemon.signal('SIGSTOP');
    const frozen = await shell(a, 'status', '--local', '-o', 'json');
    assert.equal(frozen.exitCode, 1);
    const { view, viewError, imex } = JSON.parse(frozen.stdout);
    assert.equal(view, null);
    assert.match(viewError, /gives no answer/);
    assert.equal(imex.state, 'READY');
    assert.deepEqual(
      imex.matrix.rows.map(({ address, connections }) => [address, connections]),
      [
        [a.address, { 1: 'CONNECTED' }],
        [b.address, { 0: 'RECOVERING' }],
      ],
    );
  });

  test('status --local ends when nvidia-imex-ctl hangs, and says what it has', async (t) => {
    const host = await PlainHost.create(t);
    await host.startWith(host.address);
    host.imex.steer({ hangDomainQuery: true });
    const { stdout, exitCode } = await shell(host, 'status', '--local');
    assert.equal(exitCode, 0, stdout);
    assert.match(stdout, /has been Ready[^]*answers READY\nIt gives no matrix: nvidia-imex-ctl -N .*within 25 s$/);
  });

  test('where nothing runs, both say so, and where they looked', async (t) => {
    const host = await PlainHost.create(t, { HOST_IMEX_CONFIG: '/absent.cfg', CONFIG_DIR: '/absent' });
    const { stdout, exitCode } = await shell(host, 'status', '--local');
    assert.equal(exitCode, 1);
    assert.match(
      stdout,
      /^No supervisor answers: .*\n\nIMEX cannot be asked: .*\/absent\/imexd.cfg or .* \/absent.cfg$/,
    );
    const dumped = await shell(host, 'dump', '--local', '--file', host.path('dump.tar.gz'));
    assert.equal(dumped.exitCode, 0, dumped.stderr);
    assert.match(dumped.stderr, /Missing or cut:\n  the supervisor's view: /);
  });

  test('dump --local holds the files and logs, no key, and overwrites nothing', async (t) => {
    const host = await PlainHost.create(t, { IMEX_SET: 'IMEX_CLIENT_KEY=hunter2' });
    const keyFile = host.path('etc/tls.key');
    writeFileSync(keyFile, 'hunter2');
    await execa('mkfifo', [host.path('pipe')]);
    const config = `IMEX_SERVER_KEY=${keyFile}\nIMEX_CLIENT_KEY=hunter2\nLOG_FILE_NAME=${host.path('pipe')}\n`;
    writeFileSync(host.path('etc/config.cfg'), config);
    writeFileSync(host.path('bin/journalctl'), '#!/bin/sh\necho "journal of $*"\n', { mode: 0o755 });
    host.imex.steer({ stderr: 'a line of IMEX' });
    await host.startWith(host.address);

    const file = host.path('dump.tar.gz');
    const { stdout, stderr, exitCode } = await shell(host, 'dump', '--local', '--file', file);
    assert.deepEqual([exitCode, stdout], [0, file], stderr);
    assert.equal(statSync(file).mode & 0o777, 0o600);
    const bytes = readFileSync(file);
    const files = await unpack(bytes);
    assert.equal(JSON.parse(files['status.json']).view.child.pid, host.imex.pid());
    assert.ok(files['imexd.cfg'].includes(`IMEX_SERVER_KEY=${keyFile}\nIMEX_CLIENT_KEY=[removed]\n`));
    assert.equal(files['nodes.cfg'], host.read('run/nodes.cfg'));
    assert.equal(files['peers-file'], `${host.address}\n`);
    assert.match(files['imex-output.log'], /a line of IMEX/);
    assert.match(files['journal.log'], /--unit=compute-domain-daemon.service/);
    assert.match(files['missing.txt'], /^imex.log: .*pipe is not a regular file\n$/);
    assert.doesNotMatch(JSON.stringify(files), /hunter2/);

    const again = await shell(host, 'dump', '--local', '--file', file);
    assert.equal(again.exitCode, 2);
    assert.match(again.stderr, /it exists/);
    assert.deepEqual(readFileSync(file), bytes);
  });

  test('dump refuses wrong usage, and writes nothing', async (t) => {
    const host = await PlainHost.create(t);
    const file = host.path('dump.tar.gz');
    for (const [args, message] of [
      [[], /ComputeDomain, pod\/NAME, or --local/],
      [['job', '--local'], /one of these/],
      [['--local', '--item-timeout', '0'], /--item-timeout: "0"/],
    ]) {
      const { exitCode, stderr } = await shell(host, 'dump', '--file', file, ...args);
      assert.equal(exitCode, 2);
      assert.match(stderr, message);
      assert.ok(!existsSync(file));
    }
  });
});
