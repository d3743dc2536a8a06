import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { execa } from 'execa';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { uptimeSeconds } from '../../src/supervisor/state-file.ts';
import { LAUNCHER } from './plain-host/host.ts';

const BUSYBOX = ['/bin/busybox', '/usr/bin/busybox'].find(existsSync);
/** /bin/sh is dash on Debian and Ubuntu, and so in the image. */
const SHELLS = [['/bin/sh'], ['/bin/bash'], ...(BUSYBOX ? [[BUSYBOX, 'ash']] : [])];

async function run([program, ...words]: string[], args: string[], RUNTIME_DIR: string) {
  // With nothing on PATH, the launcher can start neither Node nor any other program.
  const env = { RUNTIME_DIR, PATH: join(RUNTIME_DIR, 'nothing') };
  const { exitCode, stdout, stderr } = await execa(program, [...words, LAUNCHER, ...args], {
    env,
    extendEnv: false,
    reject: false,
  });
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

describe('check gives one verdict in every shell', { concurrency: 2 }, () => {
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
    ['089 pass IMEXReady: fine\n', garbage],
    ['a folder', garbage],
  ];
  const [peers, published] = ['fail PeerUnconnected: $(id)', 'fail Unpublished: no contact'];
  const flagged: [string, string | undefined, RegExp][] = [
    ['--imex-peers', `now+55 pass IMEXReady: fine\npass\n${published}`, /^Ready IMEXReady: fine$/],
    ['--imex-peers', `now+55 pass IMEXReady: fine\n${peers}\n`, /^NotReady PeerUnconnected: \$\(id\)$/],
    ['--imex-peers', `now+55 fail IMEXStopped: first\n${peers}\n`, /^NotReady IMEXStopped: first$/],
    ['--published', `now+55 pass IMEXReady: fine\n${peers}\npass`, /^Ready IMEXReady: fine$/],
    ['--published', `now+55 pass IMEXReady: fine\npass\n${published}`, /^NotReady Unpublished: no contact$/],
    ['--published', 'now+55 fail IMEXStopped: first\npass\npass', /^NotReady IMEXStopped: first$/],
    ['--published', 'now+0 pass IMEXReady: fine\npass\npass', /^Ready IMEXReady: fine$/],
    ['--published', 'now-20 pass IMEXReady: fine\npass\npass', stale],
    ['--live', `now+55 fail IMEXNotReady: it waits\n${peers}\n${published}`, /^Live IMEXNotReady: it waits$/],
    ['--live', 'now+0 pass IMEXReady: fine\n', /^NotLive NoSupervisor: .* is out of date/],
    ['--live', undefined, /^NotLive NoSupervisor: there is no/],
  ];
  for (const [flag, state, line] of [...cases.map((one) => ['-v=4', ...one]), ...flagged]) {
    test(`${flag} on the state ${JSON.stringify(state)}`, async () => {
      for (const shell of SHELLS) {
        const { exitCode, stdout } = await run(shell, ['check', flag], folderWith(state));
        assert.match(stdout, line, `${shell}: ${stdout}`);
        assert.equal(exitCode, stdout.startsWith('Not') ? 1 : 0);
      }
    });
  }

  test('--live passes with no state file for as long as an IMEX of this runtime folder exists', async (t) => {
    const [folder, other] = [folderWith(undefined), folderWith(undefined)];
    const program = join(folder, 'nvidia-imex');
    writeFileSync(program, 'echo; read -r _');
    const imex = execa('sh', [program, '-c', '/imexd/imexd.cfg'], { env: { RUNTIME_DIR: folder }, reject: false });
    t.after(() => imex.kill());
    await once(imex.stdout, 'data');
    for (const shell of SHELLS) {
      const passed = { exitCode: 0, stdout: `Live NoSupervisor: nvidia-imex (pid ${imex.pid}) runs`, stderr: '' };
      assert.deepEqual(await run(shell, ['check', '--live'], folder), passed);
      assert.equal((await run(shell, ['check', '--live'], other)).exitCode, 1);
    }
  });

  for (const shell of SHELLS) {
    test(`${shell} answers under the probes' flags, and leaves all others to Node`, async () => {
      const folder = folderWith('now+55 pass IMEXReady: fine\n');
      const passed = { exitCode: 0, stdout: 'Ready IMEXReady: fine', stderr: '' };
      for (const line of ['-v 4 check', 'check -v=6', '--v=2 --logging-format json check', 'check --vmodule=a=1']) {
        assert.deepEqual(await run(shell, line.split(' '), folder), passed, line);
      }
      for (const flags of [['--runtime-dir', folder], [`--runtime-dir=${folder}`]]) {
        assert.deepEqual(await run(shell, ['check', ...flags], '/nowhere'), passed);
      }
      for (const line of [
        'check --wait 1s',
        'check --peers',
        'check --help',
        'check --live --published',
        'check check',
        'check -v',
        '-v check',
      ]) {
        assert.match((await run(shell, line.split(' '), folder)).stderr, /node is not on PATH/, line);
      }
    });
  }
});
