import assert from 'node:assert/strict';
import { appendFileSync, existsSync, mkdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { claimAddress } from '../../sim/host/claims.ts';
import { PlainHost } from '../cluster/plain-host/host.ts';

const A = await claimAddress();
const SETTINGS = 'etc/default/compute-domain-daemon';

/** A host that is set up rightly. Its systemctl knows no unit; test:vm has the real one. */
async function soundHost(t) {
  const host = await PlainHost.create(t, { PEER_NAMES: '' });
  host.program = (name, body) => writeFileSync(host.path(`bin/${name}`), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  host.program('systemctl', 'exit 1');
  for (const folder of ['etc/default', 'etc/nvidia-imex']) mkdirSync(host.path(folder));
  writeFileSync(host.path('etc/nvidia-imex/config.cfg'), `LOG_LEVEL=4\nIMEX_NODE_CONFIG_FILE=${host.peersFile}\n`);
  host.list(A, host.address);
  host.set = (line) => appendFileSync(host.path(SETTINGS), `${line}\n`);
  for (const name of ['PATH', 'NODE_ADDRESS', 'RUNTIME_DIR']) host.set(`export ${name}=${host.env[name]} # ours`);
  return host;
}

const MISTAKES = {
  'a line that is no setting': [(host) => host.set('PEER_NAMES listed'), /line 4 is not a setting: write NAME=value/],
  'a misspelt name': [(host) => host.set('PEER_SCPOE=a'), /sets PEER_SCPOE, which nothing reads: write PEER_SCOPE/],
  'a setting that is gone': [(host) => host.set('PROLOG_ON_SHARED_NODE=fail'), /does not use: remove the line/],
  'a bad value': [(host) => host.set('PEER_NAMES=list'), /PEER_NAMES .* "list": use scoped or plain or listed/],
  'a misspelt key for IMEX': [
    (host) => host.set('IMEX_SET=LOG_LEVL=3'),
    /IMEX_SET has LOG_LEVL, .* check the spelling/,
  ],
  'no IMEX': [(host) => host.set(`PATH=${host.path('bin')}`), /no nvidia-imex and no nvidia-imex-ctl: install/],
  'a config on a disk that is not mounted': [
    (host) => {
      rmSync(host.path('etc/nvidia-imex/config.cfg'));
      symlinkSync('/not/mounted', host.path('etc/nvidia-imex/config.cfg'));
    },
    /config.cfg" cannot be read .* mount the disk/,
  ],
  'a bad line in the list': [(host) => host.list('10.0.0.256'), /peers line 1: "10.0.0.256" is not a valid address/],
  'a name that does not resolve': [(host) => host.list(host.address, 'gone'), /line 2: "gone" has not resolved/],
  'a list without this node': [(host) => host.list(A), /peers does not list this node .*: add it/],
  'a unit that runs beside the name of NVIDIA': [
    (host) => host.program('systemctl', 'exit 0'),
    /does not answer to the name nvidia-imex.service.*: replace your copy/,
  ],
};

describe('check-setup', { concurrency: 3 }, () => {
  test("passes a sound host, whose settings also hold others' variables", async (t) => {
    const host = await soundHost(t);
    host.set('HTTP_PROXY=x\nNODE_OPTIONS=\nKRB5_CONFIG=/etc/k');
    const { exitCode, stdout } = await host.command('check-setup');
    assert.deepEqual([exitCode, stdout], [0, "No problem found in this node's set-up"]);
  });

  for (const [name, [make, problem]] of Object.entries(MISTAKES)) {
    test(`names ${name}, with the fix, and nothing else`, async (t) => {
      const host = await soundHost(t);
      make(host);
      const { exitCode, stdout } = await host.command('check-setup');
      assert.match(stdout, problem);
      assert.deepEqual([exitCode, stdout.split('\n').length], [1, 1], stdout);
    });
  }

  test('names an edit that waits for a reload, and a restart that would split the rack', async (t) => {
    const host = await soundHost(t);
    await host.startWith(A, host.address);
    host.list(host.address);
    await host.untilLogged('waits for');
    host.set('PEER_SCOPE=rack-7');
    assert.match((await host.command('check-setup')).stdout, /systemctl reload.*\n.*will get slot names .* splits/);
  });
});

test("NVIDIA's unit is left alone while a site's old copy of ours conflicts with it", async (t) => {
  const host = await soundHost(t);
  const takesNameWith = async (conflicts) => {
    host.program('systemctl', `echo Conflicts=${conflicts}`);
    await host.command('prepare-service');
    return existsSync(host.path('run/systemd/system/nvidia-imex.service.d'));
  };
  assert.deepEqual([await takesNameWith('nvidia-imex.service'), await takesNameWith('shutdown.target')], [false, true]);
});

test('the unit gets the settings in a form that systemd reads as they were meant', async (t) => {
  const host = await soundHost(t);
  writeFileSync(host.path(SETTINGS), '\ufeffexport peer_scope=rack-7 # door\r\nPEERS_FILE=\r\nwhat\r\n');
  const { exitCode, stderr } = await host.command('prepare-service');
  assert.deepEqual(
    [exitCode, host.read('run/compute-domain-daemon/environment')],
    [0, 'PEER_SCOPE="rack-7"\nPEERS_FILE="auto"\n'],
  );
  assert.match(stderr, /line 3 is not a setting/);
  assert.equal(statSync(host.path('run/compute-domain-daemon/environment')).mode & 0o777, 0o600);
});
