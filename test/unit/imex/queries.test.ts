import assert from 'node:assert/strict';
import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { execa } from 'execa';
import { isAlive } from '../../../sim/host/processes.ts';
import { temporaryFolder } from '../../../sim/host/reaper.ts';
import { until } from '../../../sim/until.ts';

// This nvidia-imex-ctl runs its "config file" as a script.
const folder = temporaryFolder('ctl');
writeFileSync(join(folder, 'nvidia-imex-ctl'), '#!/bin/sh\n. "$2"\n', { mode: 0o755 });
process.env.PATH = `${folder}:${process.env.PATH}`;
const { ImexQueries } = await import('../../../src/imex/queries.ts');

const commands = [];
after(() => Promise.all(commands.map((ctl) => ctl.cancel())));

function command(script) {
  // A name that a shell would split, expand and run.
  const path = join(folder, `script ${commands.length} * '"$(exit);`);
  writeFileSync(path, script);
  const ctl = new ImexQueries(path);
  commands.push(ctl);
  return { ctl, path, pids: () => readFileSync(`${path}.pid`, 'utf8').match(/\d+/g) };
}

const ask = (script) => command(script).ctl.state(60_000);

test(`only a state on the last line is an answer, and only with exit code 0`, async () => {
  assert.deepEqual(await ask('printf "note\\nREADY\\r\\n"'), { kind: 'answer', state: 'READY' });
  assert.deepEqual(await ask('cat; printf READY'), { kind: 'answer', state: 'READY' });
  assert.deepEqual(await ask('echo WAITING_FOR_PEERS'), { kind: 'answer', state: 'WAITING_FOR_PEERS' });
  for (const script of [
    'echo READY; exit 1',
    'echo INITIALIZING; exit 1',
    'echo UNAVAILABLE',
    'echo READY; kill -SEGV $$',
    'echo NOT READY',
    'true',
  ]) {
    assert.equal((await ask(script)).kind, 'failure', script);
  }
  assert.equal((await ask('echo READY; kill -KILL $$')).kind, 'unasked', 'as when memory runs out');
});

test(`cancelling ends a call that ignores SIGTERM, with its children, and the next call works`, async () => {
  const script = '[ -e "$2.pid" ] && exec echo READY; trap "" TERM; sleep 600 & echo $$ $! >"$2.pid"; wait';
  const { ctl, pids } = command(script);
  const result = ctl.state(60_000);
  const [call, child] = await until(pids, 'the wrapper to start its child');
  ctl.cancel();
  assert.equal((await result).kind, 'timeout');
  assert.equal((await ctl.state(60_000)).state, 'READY');
  assert.equal(existsSync(`/proc/${call}`), false, 'the call must have been reaped before the next');
  await until(() => !isAlive(child), 'the child to end');
});

test('a failure has what the program said, as text', async () => {
  const result = await ask('printf "no\\033route" >&2; exit 14');
  assert.match(result.detail, /code 14 and said "no\\u001broute"/);
});

test("cancelling ends a wrapper's children, though the wrapper has exited", async () => {
  const { ctl, pids } = command('sleep 600 & echo $! >"$2.pid"');
  const result = ctl.state(60_000);
  const [child] = await until(pids, 'the wrapper to start its child');
  ctl.cancel();
  assert.equal((await result).kind, 'timeout');
  await until(() => !isAlive(child), 'the child to end');
});

test('cancelling does not throw when the process has been reaped and its pipes are still open', async () => {
  const { ctl, pids } = command('setsid sh -c \'echo $0 >"$1"; while echo; do sleep 0.1; done\' $$ "$2.pid" &');
  const result = ctl.state(60_000);
  await until(() => pids() && !existsSync(`/proc/${pids()[0]}`), 'the wrapper to be reaped');
  ctl.cancel();
  assert.equal((await result).kind, 'timeout');
});

test('endless output ends the call, on either stream', async () => {
  for (const script of ['yes READY', 'yes >&2']) assert.match((await ask(script)).detail, /printed more than 1 MiB/);
});

test('only exit codes 126 and 127 mean that IMEX was not asked, whatever the program says', async () => {
  const kinds = [];
  for (const code of [1, 126, 127])
    kinds.push((await ask(`echo Resource temporarily unavailable >&2; exit ${code}`)).kind);
  assert.deepEqual(kinds, ['failure', 'unasked', 'unasked']);
});

test('a failure keeps its first words for as long as it lasts', async () => {
  const { ctl, path } = command('');
  const why = async (script) => (writeFileSync(path, script), (await ctl.matrix(60_000)).why);
  const first = await why('echo 10:00 failed; exit 1');
  assert.equal(await why('echo 10:01 failed; exit 1'), first);
  assert.match(await why('echo 10:02 no file; exit 255'), /code 255 and said "10:02 no file"/);
});

test('the matrix of 288 slots is read', async () => {
  const slots = (value) => ({ ...Array.from({ length: 288 }, () => value) });
  const host = 'compute-domain-daemon-4567894567-0000';
  const nodes = slots({ status: 'READY', connections: slots({ host, status: 'NEVER_CONNECTED', changed: true }) });
  const { ctl, path } = command('cat "$2.json"');
  writeFileSync(`${path}.json`, JSON.stringify({ nodes }));
  assert.equal((await ctl.matrix(60_000)).matrix.rows[287].connections[0], 'NEVER_CONNECTED');
});

test('with any number of descriptors left, a query is answered or names the shortage', async (t) => {
  const { ctl } = command('echo READY');
  await ctl.state(60_000);
  const [, usual] = /^Max open files +(\w+)/m.exec(readFileSync('/proc/self/limits', 'utf8'));
  const limit = (soft) => execa('prlimit', [`--pid=${process.pid}`, `--nofile=${soft}:`]);
  const held = [];
  t.after(() => {
    for (const descriptor of held) closeSync(descriptor);
    return limit(usual);
  });
  await limit(200);
  assert.throws(() => {
    for (;;) held.push(openSync('/', 'r'));
  }, /EMFILE/);
  const results = [];
  for (let spare = 0; spare < 12; spare++) {
    const { state, kind, detail } = await ctl.state(60_000);
    results.push(state ?? `${kind} ${/EMFILE/.exec(detail)}`);
    closeSync(held.pop());
  }
  assert.deepEqual([...new Set(results)], ['unasked EMFILE', 'READY']);
});
