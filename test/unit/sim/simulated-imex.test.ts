// Every other test trusts the simulated IMEX. test/imex has the facts that the real one can be asked too; this has
// the steering, the journal, and what needs a GPU or a second version.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { execa } from 'execa';
import { claimAddress, claimPort } from '../../../sim/host/claims.ts';
import { Program, readIfPresent } from '../../../sim/host/program.ts';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { SimulatedImex } from '../../../sim/imex/imex.ts';
import { CONFIG_TEMPLATE } from '../../../sim/imex/install.ts';
import { mayDial } from '../../../sim/imex/program/wire.ts';
import { until } from '../../../sim/until.ts';

function launch(t, address, hosts, { steering = {}, settings = '', names = 'a\nb\n' } = {}) {
  const folder = temporaryFolder('test');
  const [config, nodes, hostsFile, log] = ['config', 'nodes', 'hosts', 'log'].map((name) => join(folder, name));
  writeFileSync(config, CONFIG_TEMPLATE.replace(/{{.*IP }}/, address).replace(/{{.*Path }}/, nodes) + settings);
  writeFileSync(nodes, names);
  writeFileSync(hostsFile, hosts);
  const imex = new SimulatedImex(folder, address, steering);
  const env = { ...imex.env, HOSTS_FILE: hostsFile };
  const start = () => {
    const started = new Program('nvidia-imex', ['-c', config], log, env);
    t.after(() => started.kill());
    return started;
  };
  const wait = (condition, what) => until(condition, what, { describe: () => imex.describe() });
  const run = (args, options) => execa('nvidia-imex-ctl', ['-c', config, ...args], { env, reject: false, ...options });
  const ctl = (...args) => run(args, {});
  const domain = async () => JSON.parse((await ctl('-N', '-j')).stdout);
  return {
    imex,
    program: start(),
    start,
    run,
    ctl,
    domain,
    wait,
    seen: (event) => wait(() => imex.journal(event).at(-1), event),
    linked: (index, state) => wait(() => imex.link(index) === state, `link ${index} to be ${state}`),
    answers: (state) => wait(async () => (await ctl('-q')).stdout === state, state),
    log: () => readIfPresent(log),
    recoveryFile: join(folder, 'persist.dat'),
    nodes,
    hostsFile,
  };
}

async function launchPair(t, first = {}, second = {}) {
  const addresses = [await claimAddress(), await claimAddress()];
  const hosts = `${addresses[0]} a\n${addresses[1]} b\n`;
  const [a, b] = [first, second].map((options, index) => ({
    address: addresses[index],
    ...launch(t, addresses[index], hosts, options),
  }));
  await Promise.all([a.linked(1, 'CONNECTED'), b.linked(0, 'CONNECTED')]);
  return { a, b };
}

const matrix = ({ nodes }) =>
  Object.values(nodes).map(({ status, connections }) =>
    [status, ...Object.values(connections).map((to) => to.status)].join(' '),
  );

async function launchAlone(t, options) {
  const address = await claimAddress();
  return { address, ...launch(t, address, `127.0.0.2 a\n${address} b\n`, options) };
}

describe('the simulated IMEX', { concurrency: 3 }, () => {
  test('takes its identity from its address, and reloads the hosts file but not the nodes file', async (t) => {
    const { address, imex, ctl, seen, nodes, hostsFile } = await launchAlone(t);
    assert.equal((await seen('serving')).index, 1);
    assert.equal((await ctl('-q')).stdout, 'READY');
    writeFileSync(nodes, 'b\n');
    writeFileSync(hostsFile, `${address} b\n`);
    imex.signal('SIGUSR1');
    const { index, addresses } = await seen('reload');
    assert.deepEqual({ index, addresses }, { index: 1, addresses: [null, address] });
  });

  test('records a SIGUSR1 that it drops', async (t) => {
    const { imex, seen, wait } = await launchAlone(t);
    await seen('serving');
    await wait(() => imex.signal('SIGUSR1') ?? imex.journal('dropped').length > 0, 'a dropped signal');
    assert.ok(imex.journal('reload').length > 0);
  });

  test('answers nothing while it starts, and dies of a SIGUSR1 then', async (t) => {
    const { imex, program, ctl, seen } = await launchAlone(t, { steering: { startupMs: 600_000 } });
    await seen('start');
    assert.equal((await ctl('-q')).exitCode, 1);
    imex.signal('SIGUSR1');
    assert.equal((await program.exited).signal, 'SIGUSR1');
    assert.equal(imex.journal('killed-early').length, 1);
  });

  for (const [what, options, reason] of [
    ['it is not in the nodes file', { names: 'a\n' }, /no entry/],
    ['it would go to the background', { settings: 'DAEMONIZE=1\n' }, /DAEMONIZE/],
    ['it is told to', { steering: { crashAtStart: true } }, /told to crash/],
  ]) {
    test(`exits when ${what}`, async (t) => {
      const { program, seen } = await launchAlone(t, options);
      assert.match((await seen('failed')).reason, reason);
      assert.equal((await program.exited).code, 1);
    });
  }

  test('cannot run beside another IMEX', async (t) => {
    const { address, seen } = await launchAlone(t);
    await seen('serving');
    assert.match((await launch(t, address, `${address} a\n`).seen('failed')).reason, /NV_ERR_IN_USE/);
  });

  test('answers no query unless its config enables them', async (t) => {
    const { ctl, seen } = await launchAlone(t, { settings: 'IMEX_CMD_ENABLED=0\n' });
    await seen('serving');
    assert.match((await ctl('-q')).stderr, /Failed to connect/);
  });

  test('can be steered while it runs', async (t) => {
    const { imex, program, ctl, seen } = await launchAlone(t, { steering: { hang: true, ignoreSigterm: true } });
    await seen('serving');
    const held = ctl('-q');
    await seen('query');
    imex.signal('SIGTERM');
    await seen('ignored');
    imex.steer({ hang: false, ignoreSigterm: false, state: 'WAITING_FOR_RECOVERY' });
    assert.equal((await held).stdout, 'WAITING_FOR_RECOVERY');
    imex.signal('SIGTERM');
    assert.equal((await program.exited).code, 0);
  });

  test('answers slowly, or without end', async (t) => {
    const { imex, ctl, run, seen } = await launchAlone(t, { steering: { queryMs: 400 } });
    await seen('serving');
    const { stdout, durationMs } = await ctl('-q');
    assert.deepEqual([stdout, durationMs >= 400], ['READY', true]);
    imex.steer({ queryMs: undefined, floodQueries: true });
    assert.ok((await run(['-q'], { maxBuffer: 1_000_000 })).isMaxBuffer);
  });

  test('prints what it is told to, and exits with a last line', async (t) => {
    const { imex, program, wait, log } = await launchAlone(t, {
      steering: { stdout: 'one' },
      settings: 'LOG_FILE_NAME=log\n',
    });
    await wait(() => log() === 'one\n', 'the first line');
    imex.steer({ stderr: 'two' });
    await wait(() => log() === 'one\ntwo\n', 'the second line');
    imex.steer({ chatterBytes: 10_000 });
    await wait(() => log().length > 40_000, 'the chatter');
    imex.steer({ exitWith: '[ERROR] NV_ERR_IN_USE' });
    assert.equal((await program.exited).code, 1);
    assert.ok(log().endsWith('\n[ERROR] NV_ERR_IN_USE\n'));
  });

  test('cannot be asked without a command address on a host without IPv6', async (t) => {
    const { ctl, seen } = await launchAlone(t, {
      settings: 'IMEX_CMD_BIND_INTERFACE_IP=\n',
      steering: { noIpv6: true },
    });
    await seen('serving');
    assert.match((await ctl('-q')).stderr, /Failed to connect to IMEX at \[::\]/);
  });

  test('dials nothing but loopback, unless a test names its hosts', () => {
    const addresses = [
      '127.9.8.7',
      '::1',
      '10.0.0.1',
      '192.0.2.1',
      '169.254.0.1',
      '0.0.0.0',
      '::',
      'fd00::1',
      'a',
      null,
    ];
    assert.deepEqual(addresses.filter(mayDial), ['127.9.8.7', '::1']);
  });

  test('is connected only once each end has dialled the other', async (t) => {
    const [first, second] = [await claimAddress(), await claimAddress()];
    const hosts = `${first} a\n${second} b\n`;
    const a = launch(t, first, `${first} a\n127.0.0.2 b\n`);
    await a.seen('serving');
    const b = launch(t, second, hosts);
    await b.seen('serving');
    assert.deepEqual(matrix(await b.domain()), ['READY CONNECTED NEVER_CONNECTED', 'READY NEVER_CONNECTED CONNECTED']);
    writeFileSync(a.hostsFile, hosts);
    a.imex.signal('SIGUSR1');
    await Promise.all([a.linked(1, 'CONNECTED'), b.linked(0, 'CONNECTED')]);
    assert.match((await a.ctl('-N')).stdout, /^Domain State: UP$/m);
  });

  test('reports a steered link in one direction, an unavailable row, and another version at both ends', async (t) => {
    const { a, b } = await launchPair(t);
    a.imex.steer({ connections: { 1: 'INVALID' } });
    assert.deepEqual(matrix(await b.domain()), ['READY CONNECTED INVALID', 'READY CONNECTED CONNECTED']);
    a.imex.steer({ connections: undefined, rowUnavailable: true });
    for (const asker of [a, b]) {
      assert.deepEqual(matrix(await asker.domain()), ['UNAVAILABLE INVALID INVALID', 'READY CONNECTED CONNECTED']);
    }
    a.imex.steer({ version: '570.1' });
    await Promise.all([a.linked(1, 'VERSION_MISMATCH'), b.linked(0, 'VERSION_MISMATCH')]);
    a.imex.steer({ version: undefined });
    await Promise.all([a.linked(1, 'CONNECTED'), b.linked(0, 'CONNECTED')]);
  });

  test('loses a cut peer at both ends, gives it up after the grace time, and finds it again', async (t) => {
    const { a, b } = await launchPair(t, { settings: 'IMEX_NODE_DISCONNECTED_GRACE_TIME=0\n' });
    a.imex.steer({ cut: [b.address] });
    await Promise.all([a.linked(1, 'DISCONNECTED'), b.linked(0, 'RECOVERING')]);
    assert.deepEqual(matrix(await b.domain()), ['UNAVAILABLE INVALID INVALID', 'READY RECOVERING CONNECTED']);
    a.imex.steer({ cut: undefined });
    await Promise.all([a.linked(1, 'CONNECTED'), b.linked(0, 'CONNECTED')]);
  });

  test('is slow to give the matrix if a cut drops packets', async (t) => {
    const { a, b } = await launchPair(t);
    a.imex.steer({ cut: [b.address], cutDropsPackets: true, droppedMs: 700 });
    const { stdout, durationMs } = await a.ctl('-N', '-j');
    assert.deepEqual([JSON.parse(stdout).nodes[1].status, durationMs >= 700], ['UNAVAILABLE', true]);
  });

  test('takes its links down for a moment on SIGUSR1', async (t) => {
    const { a, b } = await launchPair(t);
    a.imex.signal('SIGUSR1');
    for (const { imex, wait } of [a, b]) {
      await wait(() => imex.linkChanges().length === 3, 'the link to go and come back');
      assert.deepEqual(
        imex.linkChanges().map(({ state }) => state),
        ['CONNECTED', 'RECOVERING', 'CONNECTED'],
      );
    }
  });

  test('shows a made-up peer as unreachable, unless it is told to pretend', async (t) => {
    const address = await claimAddress();
    const { imex, domain, seen } = launch(t, address, `${address} a\n192.0.2.1 b\n`);
    await seen('serving');
    assert.deepEqual(matrix(await domain()), ['READY CONNECTED NEVER_CONNECTED', 'UNAVAILABLE INVALID INVALID']);
    imex.steer({ pretendPeers: true });
    assert.equal((await domain()).status, 'UP');
  });

  test('waits longer before each retry', async (t) => {
    const [own, peer, port] = [await claimAddress(), await claimAddress(), await claimPort()];
    const dialledAt = [];
    const server = createServer((socket) => dialledAt.push(performance.now()) && socket.destroy());
    await once(server.listen(port, peer), 'listening');
    t.after(() => server.close());
    const { wait } = launch(t, own, `${own} a\n${peer} b\n`, { settings: `SERVER_PORT=${port}\n` });
    await wait(() => dialledAt.length >= 4, 'three retries');
    assert.ok(dialledAt[3] - dialledAt[2] >= 1990, String(dialledAt));
  });

  test('waits for its importers after an unclean end, unless the nodes file is another', async (t) => {
    const { a, b } = await launchPair(t, { steering: { importers: [1] } });
    await a.wait(() => existsSync(a.recoveryFile), 'the recovery file');
    await Promise.all([a.program.kill(), b.program.kill()]);
    const second = a.start();
    await a.answers('WAITING_FOR_RECOVERY');
    const peer = b.start();
    await a.answers('READY');

    await Promise.all([second.kill(), peer.kill()]);
    assert.ok(existsSync(a.recoveryFile));
    writeFileSync(a.nodes, 'a\nb\nc\n');
    a.start();
    await a.answers('READY');
    assert.ok(!existsSync(a.recoveryFile));
  });

  test('leaves no recovery state after a clean end', async (t) => {
    const { a } = await launchPair(t, { steering: { importers: [1] } });
    await a.wait(() => existsSync(a.recoveryFile), 'the recovery file');
    a.imex.signal('SIGTERM');
    await a.program.exited;
    assert.ok(!existsSync(a.recoveryFile));
  });
});
