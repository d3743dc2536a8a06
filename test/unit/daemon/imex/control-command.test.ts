import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { isAlive } from '../../../../sim/host/processes.ts';
import { temporaryFolder } from '../../../../sim/host/reaper.ts';
import { until } from '../../../../sim/until.ts';

// This nvidia-imex-ctl runs its "config file" as a script.
const folder = temporaryFolder('ctl');
writeFileSync(join(folder, 'nvidia-imex-ctl'), '#!/bin/sh\n. "$2"\n', { mode: 0o755 });
process.env.PATH = `${folder}:${process.env.PATH}`;
const { ControlCommand } = await import('../../../../src/daemon/imex/control-command.ts');
const { readState } = await import('../../../../src/daemon/imex/state-query.ts');

const commands = [];
after(() => Promise.all(commands.map((ctl) => ctl.close())));

function command(script) {
  // A name that a shell would split, expand and run.
  const path = join(folder, `script ${commands.length} * '"$(exit);`);
  writeFileSync(path, script);
  const ctl = new ControlCommand(path, ['-q'], 60_000);
  commands.push(ctl);
  return { ctl, pids: () => readFileSync(`${path}.pid`, 'utf8').match(/\d+/g) };
}

for (const manner of ['explained', 'routine']) {
  test(`${manner}: only a state on the last line is an answer, and READY needs exit code 0`, async () => {
    const ask = async (script) => readState(await command(script).ctl.run(manner));
    assert.deepEqual(await ask('printf "note\\nREADY\\r\\n"'), { kind: 'answer', state: 'READY' });
    assert.deepEqual(await ask('cat; printf READY'), { kind: 'answer', state: 'READY' });
    assert.deepEqual(await ask('echo WAITING_FOR_PEERS; exit 1'), { kind: 'answer', state: 'WAITING_FOR_PEERS' });
    for (const script of ['echo READY; exit 1', 'echo READY; kill -KILL $$', 'echo NOT READY', 'true']) {
      assert.equal((await ask(script)).kind, 'failure', script);
    }
  });

  test(`${manner}: cancelling ends a call that ignores SIGTERM, with its children, and the next call works`, async () => {
    const script = '[ -e "$2.pid" ] && exec echo READY; trap "" TERM; sleep 600 & echo $$ $! >"$2.pid"; wait';
    const { ctl, pids } = command(script);
    const result = ctl.run(manner);
    const [call, child] = await until(pids, 'the wrapper to start its child');
    ctl.cancel();
    assert.deepEqual(await result, { kind: 'timeout' });
    assert.equal((await ctl.run(manner)).stdout, 'READY\n');
    assert.equal(existsSync(`/proc/${call}`), false, 'the call must have been reaped before the next');
    await until(() => !isAlive(child), 'the child to end');
  });
}

test('an explained failure has what the program said, as text', async () => {
  const result = await command('printf "no\\033route" >&2; exit 14').ctl.run();
  assert.match(readState(result).detail, /code 14 and said "no\\u001broute"/);
});

test('routine calls share one shell, each has only its own output, and closing ends the shell', async () => {
  const { ctl } = command('echo $PPID');
  const shell = Number((await ctl.run('routine')).stdout);
  assert.notEqual(shell, process.pid);
  assert.deepEqual(await ctl.run('routine'), { kind: 'ended', code: 0, stdout: `${shell}\n`, stderr: '' });
  await ctl.close();
  assert.equal(existsSync(`/proc/${shell}`), false);
});

test('a shell that is killed or stopped in a call gives no answer, and is replaced', async () => {
  for (const [signal, kind] of [
    ['KILL', 'unasked'],
    ['STOP', 'timeout'],
  ]) {
    const { ctl, pids } = command(
      `[ -e "$2.pid" ] && exec echo READY; echo $$ $PPID >"$2.pid"; kill -${signal} $PPID; exec sleep 600`,
    );
    const result = ctl.run('routine');
    const [call, shell] = await until(pids, 'the call');
    if (signal === 'STOP') {
      await until(() => /\) T /.test(readFileSync(`/proc/${shell}/stat`, 'utf8')), 'the shell to stop');
      ctl.cancel();
    }
    assert.equal((await result).kind, kind);
    assert.equal((await ctl.run('routine')).stdout, 'READY\n');
    await until(() => !isAlive(call) && !isAlive(shell), 'the call and its shell to end');
  }
});

test("cancelling ends a wrapper's children, though the wrapper has exited", async () => {
  const { ctl, pids } = command('sleep 600 & echo $! >"$2.pid"');
  const result = ctl.run();
  const [child] = await until(pids, 'the wrapper to start its child');
  ctl.cancel();
  assert.deepEqual(await result, { kind: 'timeout' });
  await until(() => !isAlive(child), 'the child to end');
});

test('cancelling does not throw when the process has been reaped and its pipes are still open', async () => {
  const { ctl, pids } = command('setsid sh -c \'echo $0 >"$1"; while echo; do sleep 0.1; done\' $$ "$2.pid" &');
  const result = ctl.run();
  await until(() => pids() && !existsSync(`/proc/${pids()[0]}`), 'the wrapper to be reaped');
  ctl.cancel();
  assert.deepEqual(await result, { kind: 'timeout' });
});
