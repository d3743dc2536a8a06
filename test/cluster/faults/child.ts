import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { untilAgreed } from '../../../sim/chaos/agreement.ts';
import { childrenOf, isAlive } from '../../../sim/host/processes.ts';
import { readIfPresent } from '../../../sim/host/program.ts';
import { sharedInstallation } from '../../../sim/imex/install.ts';
import { until } from '../../../sim/until.ts';
import { assertServing, logLines, untilQueried, untilReason, viewOf, watchImex } from './stage.ts';

/** Makes a pod's PATH one folder, with only some of the simulated programs. Returns how to add others. */
function ownPrograms(domain, pod, ...names) {
  const { bin } = sharedInstallation();
  const folder = mkdtempSync(join(domain.folder, 'bin-'));
  const install = (name) => {
    rmSync(join(folder, name), { force: true });
    symlinkSync(join(bin, name), join(folder, name));
  };
  names.forEach(install);
  for (const name of ['node', 'bash', 'sleep']) {
    const places = pod.env.PATH.split(':').map((place) => resolve(place, name));
    symlinkSync(places.find(existsSync), join(folder, name));
  }
  pod.env.PATH = folder;
  return { folder, install };
}

const missingProgram = (missing, present, reason) => async (stage) => {
  const { domain, pod } = await stage.unstarted({}, { env: { IMEX_UNRESPONSIVE_TIMEOUT: '20s' } });
  const { install } = ownPrograms(domain, pod, present);
  pod.start();
  await untilReason(pod, new RegExp(`^NotReady ${reason}: .*${missing} was not found on PATH`));
  await pod.untilEntry('NotReady');

  install(missing);
  await untilAgreed(domain, [pod]);
  assert.equal(pod.imex.starts(), 1);
};

export const childFaults = {
  async 'false Ready: a hang, a stop, another state and a failing query each have their reason, and restart nothing'(
    stage,
  ) {
    const { pod } = await stage.form(1);
    const { imex } = pod;
    const before = watchImex([pod]);
    const cases = [
      [() => imex.steer({ hang: true }), /IMEXUnresponsive: .*no answer within/, () => imex.steer({ hang: false })],
      [() => imex.signal('SIGSTOP'), /IMEXStopped: .*SIGCONT/, () => imex.signal('SIGCONT')],
      [
        () => imex.steer({ state: 'WAITING_FOR_RECOVERY' }),
        /IMEXNotReady: .*WAITING_FOR_RECOVERY/,
        () => imex.steer({ state: undefined }),
      ],
      [
        () => imex.steer({ dropQueries: true }),
        /IMEXUnresponsive: .*without an answer/,
        () => imex.steer({ dropQueries: false }),
      ],
    ];
    for (const [inject, reason, heal] of cases) {
      inject();
      assert.equal((await untilReason(pod, reason)).passed, false);
      await pod.untilEntry('NotReady');
      assert.equal((await pod.get('/readyz')).status, 503);
      assert.equal((await pod.get('/livez')).status, 200);
      assert.equal((await pod.check('--live')).passed, true);
      heal();
      await pod.untilEntry('Ready');
    }
    await before.assertUndisturbed();
  },

  async 'IMEX_UNRESPONSIVE_TIMEOUT: silence restarts IMEX under its index, and a state other than READY does not'(
    stage,
  ) {
    const { domain, pod } = await stage.form(1, { env: { IMEX_UNRESPONSIVE_TIMEOUT: '8s' } });
    const starts = pod.imex.starts();
    pod.imex.steer({ state: 'WAITING_FOR_RECOVERY' });
    await untilQueried(pod, 4);
    assert.equal(pod.imex.starts(), starts);

    const hungAt = Date.now();
    pod.imex.steer({ state: undefined, hang: true });
    await until(() => pod.imex.starts() > starts, 'a restart');
    pod.imex.steer({ hang: false });
    // The silence counts from the start of the query that was in flight.
    assert.ok(pod.imex.journal('shutdown').at(-1).at - hungAt >= 5000);
    assert.notDeepEqual(logLines(pod, /IMEXTerminating.*IMEX_UNRESPONSIVE_TIMEOUT/), []);
    await untilAgreed(domain, [pod]);
    assert.equal(pod.imex.view().index, 0);
  },

  async 'slow IMEX: a start and answers that each outlast IMEX_UNRESPONSIVE_TIMEOUT restart nothing'(stage) {
    const options = { env: { IMEX_UNRESPONSIVE_TIMEOUT: '3s' }, imex: { startupMs: 12_000, queryMs: 4000 } };
    const { pod } = await stage.unstarted({}, options);
    pod.start();
    await pod.untilEntry('Ready');
    await untilQueried(pod, 3);
    await assertServing(pod);
    assert.equal(pod.imex.starts(), 1);
  },

  async 'greedy input: endless output of a query is cut short, and memory stays under 150 MiB'(stage) {
    const { domain, pod } = await stage.form(1);
    pod.imex.steer({ floodQueries: true });
    await untilReason(pod, /^NotReady IMEXUnresponsive: .*more than 1 MiB/);
    await untilQueried(pod, 3);
    const peakKiB = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pod.pid}/status`, 'utf8'))[1]);
    assert.ok(peakKiB < 150 * 1024, `${peakKiB} KiB`);
    pod.imex.steer({ floodQueries: undefined });
    await untilAgreed(domain, [pod]);
    assert.equal(pod.imex.starts(), 1);
  },

  async 'crash loop: each start waits longer, the entry stays NotReady, and the reason has the exit code'(stage) {
    const { domain, pod } = await stage.unstarted({}, { imex: { crashAtStart: true } });
    pod.start();
    await until(() => pod.imex.journal('failed').length >= 4, 'four crashes');
    await untilReason(pod, /^NotReady IMEXExited: .*exited with code 1/);
    assert.equal((await pod.entry()).status, 'NotReady');

    pod.imex.steer({ crashAtStart: false });
    await untilAgreed(domain, [pod]);
    const starts = pod.imex.journal('start');
    const pauses = pod.imex.journal('failed').map(({ at }, crash) => starts[crash + 1].at - at);
    for (const [crash, least] of [0, 1000, 2000, 4000].entries())
      assert.ok(pauses[crash] >= least, `pauses: ${pauses}`);
  },

  'missing binary: nvidia-imex is named, and used once it is there': missingProgram(
    'nvidia-imex',
    'nvidia-imex-ctl',
    'IMEXExited',
  ),
  'missing binary: nvidia-imex-ctl is named, and IMEX is left running': missingProgram(
    'nvidia-imex-ctl',
    'nvidia-imex',
    'IMEXUnresponsive',
  ),

  async 'hung query: one that ignores SIGTERM is killed with its children before the next begins'(stage) {
    const { domain, pod } = await stage.unstarted();
    const { folder, install } = ownPrograms(domain, pod, 'nvidia-imex');
    const calls = join(folder, 'calls');
    const script = `#!/bin/sh\ntrap '' TERM INT\nsleep 120 &\necho $$ $! >>"\${0%/*}/calls"\nwait\n`;
    writeFileSync(join(folder, 'nvidia-imex-ctl'), script, { mode: 0o755 });
    const pidsOfCalls = () =>
      readIfPresent(calls)
        .split('\n')
        .slice(0, -1)
        .map((line) => line.split(' '));
    pod.start();
    const piledUp = [];
    const threeCalls = () => {
      const pids = pidsOfCalls();
      piledUp.push(
        ...pids
          .slice(0, -1)
          .map(([shell]) => shell)
          .filter(isAlive),
      );
      return pids.length >= 3;
    };
    await until(threeCalls, 'three queries');
    await untilReason(pod, /^NotReady IMEXUnresponsive/);
    assert.deepEqual(piledUp, []);

    install('nvidia-imex-ctl');
    await untilAgreed(domain, [pod]);
    await until(() => !readFileSync(calls, 'utf8').trim().split(/\s+/).some(isAlive), 'every query to have ended');
    assert.equal(pod.imex.starts(), 1);
  },

  async 'hung query: a hang of the query about peers does not touch readiness'(stage) {
    const { pod } = await stage.form(2, {}, { imex: { hangDomainQuery: true } });
    await until(() => pod.imex.journal('domain-query').length >= 2, 'the query to be given up and asked again');
    await untilReason(pod, /^Ready IMEXReady/);
    await pod.untilEntry('Ready');
    assert.equal(pod.imex.starts(), 1);
  },

  async 'false Ready: READY from another IMEX on the command port does not count, and that IMEX is named'(stage) {
    stage.breaksRules = true;
    // Ours stays alive, and has yet to find the port taken.
    const { domain, pod } = await stage.unstarted({}, { imex: { startupMs: 600_000 } });
    const foreign = createServer((socket) => socket.on('error', () => {}).once('data', () => socket.end('READY\n')));
    await once(foreign.listen(domain.ports.command, pod.address), 'listening');
    stage.cleanUps.push(() => foreign.close());
    pod.start();
    await untilReason(pod, /^NotReady IMEXStarting: .*host's own nvidia-imex/);
    await until(() => pod.imex.starts() === 1, 'our IMEX to start');

    pod.imex.steer({ startupMs: 2000 });
    await until(() => pod.imex.journal('failed').length >= 2, 'our IMEX to fail twice');
    assert.equal((await viewOf(pod)).foreignImex, true);
    assert.deepEqual(logLines(pod, /IMEXReady/), []);
    assert.equal((await pod.entry()).status, 'NotReady');

    foreign.close();
    await untilAgreed(domain, [pod]);
    assert.equal((await viewOf(pod)).foreignImex, false);
  },

  async 'false Ready: READY from the IMEX of another pod that writes the same config file does not count'(stage) {
    const { domain, pod: other } = await stage.form(1);
    const pod = await stage.addPod(domain, { start: false });
    const { folder } = ownPrograms(domain, pod, 'nvidia-imex');
    // The other pod wins the race for the file before each query.
    const theirs = readFileSync(join(other.configDir, 'imexd.cfg'), 'utf8');
    const ctl = join(sharedInstallation().bin, 'nvidia-imex-ctl');
    writeFileSync(join(folder, 'theirs'), theirs);
    const script = `#!/usr/bin/env bash\nprintf '%s\\n' "$(<'${folder}/theirs')" >"$2"\nexec '${ctl}' "$@"\n`;
    writeFileSync(join(folder, 'nvidia-imex-ctl'), script, { mode: 0o755 });
    pod.start();
    await untilReason(pod, /^NotReady IMEXUnresponsive: .*imexd.cfg was changed by somebody else/);
    assert.deepEqual(logLines(pod, /IMEXReady|WaitingForMesh/), []);
  },

  async 'child handle race: IMEX and its query end in the same instant, and IMEX is started again'(stage) {
    const { domain, pod } = await stage.form(1);
    pod.imex.steer({ hang: true });
    await untilReason(pod, /^NotReady IMEXUnresponsive/);
    await untilQueried(pod, 1);
    // Frozen, so that it learns of both exits together.
    pod.signal('SIGSTOP');
    const children = childrenOf(pod.pid);
    pod.imex.signal('SIGKILL');
    await until(() => !children.some(isAlive), 'IMEX and the query to end');
    pod.imex.steer({ hang: false });
    pod.signal('SIGCONT');

    await until(() => pod.imex.starts() === 2, 'a second IMEX');
    await untilAgreed(domain, [pod]);
  },

  async 'child handle race: IMEX dies as peers come, and no successor gets its signal or runs beside it'(stage) {
    const { domain, pod } = await stage.form(1);
    const pods = [pod];
    for (let round = 0; round < 3; round++) {
      const doomed = await until(() => pod.imex.pid(), 'an IMEX');
      const peer = await stage.addPod(domain);
      pods.push(peer);
      // The supervisor learns of the peer from the same event.
      const listed = () =>
        domain.caches.cliques
          .all()
          .some(({ daemons = [] }) => daemons.some(({ nodeName }) => nodeName === peer.nodeName));
      await until(listed, 'the peer to join', { intervalMs: 1 });
      process.kill(doomed, 'SIGKILL');
      await until(() => pod.imex.pid() !== doomed, 'it to die');
    }
    await untilAgreed(domain, pods);
    assert.equal(pod.imex.starts(), 4);
  },
};
