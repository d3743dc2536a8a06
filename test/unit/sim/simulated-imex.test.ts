// Every other test trusts the simulated IMEX to punish what the real one punishes.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { execa } from 'execa';
import { claimAddress } from '../../../sim/host/claims.ts';
import { Program } from '../../../sim/host/program.ts';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { SimulatedImex } from '../../../sim/imex/imex.ts';
import { CONFIG_TEMPLATE } from '../../../sim/imex/install.ts';
import { until } from '../../../sim/until.ts';

function launch(t, address, hosts, { steering = {}, settings = '', names = 'a\nb\n' } = {}) {
  const folder = temporaryFolder('test');
  const [config, nodes, hostsFile] = ['config', 'nodes', 'hosts'].map((name) => join(folder, name));
  writeFileSync(config, CONFIG_TEMPLATE.replace(/{{.*IP }}/, address).replace(/{{.*Path }}/, nodes) + settings);
  writeFileSync(nodes, names);
  writeFileSync(hostsFile, hosts);
  const imex = new SimulatedImex(folder, address, steering);
  const env = { ...imex.env, HOSTS_FILE: hostsFile };
  const program = new Program('nvidia-imex', ['-c', config], join(folder, 'log'), env);
  t.after(() => program.kill());
  const ctl = (...args) => execa('nvidia-imex-ctl', ['-c', config, ...args], { env, reject: false });
  const seen = (event) => until(() => imex.journal(event).at(-1), event, { describe: () => imex.describe() });
  const connectionTo = async (index) => {
    const { nodes: rows } = JSON.parse((await ctl('-N', '-j')).stdout);
    return rows[imex.view().index].connections[index].status;
  };
  return { imex, program, ctl, seen, connectionTo, nodes, hostsFile };
}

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

  test('drops a SIGUSR1 inside the window, and handles one after it', async (t) => {
    const { imex, seen } = await launchAlone(t);
    await seen('serving');
    const signalUntilSecondReload = () => {
      imex.signal('SIGUSR1');
      return imex.journal('reload')[1];
    };
    const second = await until(signalUntilSecondReload, 'a second reload');
    assert.ok(second.at - imex.journal('reload')[0].at > 4500);
    assert.ok(imex.journal('dropped').length > 0);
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

  test('reports a connection only while both ends run and know of each other', async (t) => {
    const [first, second] = [await claimAddress(), await claimAddress()];
    const hosts = `${first} a\n${second} b\n`;
    const a = launch(t, first, `${first} a\n127.0.0.2 b\n`);
    const b = launch(t, second, hosts);
    await Promise.all([a.seen('serving'), b.seen('serving')]);
    assert.equal(await b.connectionTo(0), 'NEVER_CONNECTED');
    writeFileSync(a.hostsFile, hosts);
    a.imex.signal('SIGUSR1');
    await a.seen('reload');
    assert.equal(await b.connectionTo(0), 'CONNECTED');
    assert.equal(JSON.parse((await a.ctl('-N', '-j')).stdout).status, 'UP');
    a.imex.steer({ version: '570.1', connections: { 1: 'INVALID' } });
    assert.deepEqual([await a.connectionTo(1), await b.connectionTo(0)], ['INVALID', 'VERSION_MISMATCH']);
    await a.program.kill();
    assert.equal(await b.connectionTo(0), 'RECOVERING');
  });
});
