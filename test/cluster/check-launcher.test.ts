import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { execa } from 'execa';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { uptimeSeconds } from '../../src/supervisor/state-file.ts';
import { LAUNCHER } from './plain-host/host.ts';

const MAIN = join(dirname(LAUNCHER), '../dist/main.cjs');
/** /bin/sh is dash on Debian and Ubuntu, and so in the image. */
const SHELLS = ['/bin/sh', '/bin/bash'];

async function run(program: string, args: string[], RUNTIME_DIR: string) {
  // With nothing on PATH, the launcher can start neither Node nor any other program.
  const env = { RUNTIME_DIR, PATH: join(RUNTIME_DIR, 'nothing') };
  const { exitCode, stdout, stderr } = await execa(program, args, { env, extendEnv: false, reject: false });
  return { exitCode, stdout, stderr };
}

function folderWith(state: string | undefined) {
  const folder = temporaryFolder('check');
  if (state === 'a folder') mkdirSync(join(folder, 'state'));
  else if (state !== undefined) {
    const text = state.replace(/^now([+-]\d+)/, (_, offset) => String(uptimeSeconds() + Number(offset)));
    writeFileSync(join(folder, 'state'), text);
  }
  return folder;
}

describe('check gives one verdict in every shell and in Node', { concurrency: 2 }, () => {
  const stale = /^NotReady NoSupervisor: .* is out of date, .* it last said IMEXReady: fine$/;
  const garbage = /^NotReady NoSupervisor: .* is not a state file/;
  const cases: [string | undefined, RegExp][] = [
    ['now+55 pass IMEXReady: fine\nleft over', /^Ready IMEXReady: fine$/],
    ['now+55 pass IMEXReady: no newline  ', /^Ready IMEXReady: no newline$/],
    ['now+55 fail IMEXExited: $(id) `id` %s \\n *\n', /^NotReady IMEXExited: \$\(id\) `id` %s \\n \*$/],
    ['now+55 maybe Odd: verdict\n', /^NotReady Odd: verdict$/],
    ['now+0 pass IMEXReady: fine\n', stale],
    ['now+600 pass IMEXReady: fine\n', stale],
    [undefined, /^NotReady NoSupervisor: there is no .* is still starting, /],
    ['', garbage],
    ['12x pass IMEXReady: fine\n', garbage],
    ['99999999999999999999 pass IMEXReady: fine\n', garbage],
    ['a folder', garbage],
  ];
  for (const [state, line] of cases) {
    test(`state: ${JSON.stringify(state)}`, async () => {
      const folder = folderWith(state);
      const inNode = await run(process.execPath, [MAIN, 'check'], folder);
      assert.match(inNode.stdout, line);
      assert.equal(inNode.exitCode, inNode.stdout.startsWith('Ready') ? 0 : 1);
      for (const shell of SHELLS) {
        const { exitCode, stdout } = await run(shell, [LAUNCHER, 'check'], folder);
        assert.deepEqual([exitCode, stdout], [inNode.exitCode, inNode.stdout], shell);
      }
    });
  }

  for (const [state, line] of [
    ['now+55 pass IMEXReady: fine\npass\nfail left over', 'Ready IMEXReady: fine'],
    ['now+55 pass IMEXReady: fine\nfail PeerUnconnected: $(id)\n', 'NotReady PeerUnconnected: $(id)'],
    ['now+55 fail IMEXStopped: first\nfail PeerUnconnected: second\n', 'NotReady IMEXStopped: first'],
    ['now+55 pass IMEXReady: by release 0.1\n', 'Ready IMEXReady: by release 0.1'],
  ]) {
    test(`--imex-peers: ${JSON.stringify(state)}`, async () => {
      const folder = folderWith(state);
      for (const [program, file] of [[process.execPath, MAIN], ...SHELLS.map((shell) => [shell, LAUNCHER])]) {
        const { exitCode, stdout } = await run(program, [file, '-v', '4', 'check', '--imex-peers'], folder);
        assert.deepEqual([exitCode, stdout], [Number(line.startsWith('NotReady')), line], program);
      }
    });
  }

  for (const shell of SHELLS) {
    test(`${shell} answers under the probes' flags, and leaves all others to Node`, async () => {
      const folder = folderWith('now+55 pass IMEXReady: fine\n');
      const passed = { exitCode: 0, stdout: 'Ready IMEXReady: fine', stderr: '' };
      for (const line of ['-v 4 check', 'check -v=6', '--v=2 --logging-format json check', 'check --vmodule=a=1']) {
        assert.deepEqual(await run(shell, [LAUNCHER, ...line.split(' ')], folder), passed, line);
      }
      for (const flags of [['--runtime-dir', folder], [`--runtime-dir=${folder}`]]) {
        assert.deepEqual(await run(shell, [LAUNCHER, 'check', ...flags], '/nowhere'), passed);
      }
      for (const line of ['check --wait 1s', 'check --peers', 'check --help', 'check check', 'check -v', '-v check']) {
        assert.match((await run(shell, [LAUNCHER, ...line.split(' ')], folder)).stderr, /node is not on PATH/, line);
      }
    });
  }
});
