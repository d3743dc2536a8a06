import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { untilAgreed } from '../../../sim/chaos/agreement.ts';
import { rewriteList } from '../../../sim/chaos/member-list.ts';
import { PODS } from '../../../sim/cluster/objects.ts';
import { DAEMON } from '../../../sim/cluster/pod.ts';
import { isListWrite } from '../../../sim/proxy/faults.ts';
import { until } from '../../../sim/until.ts';
import { REPORT_ANNOTATION } from '../../../src/cluster/core/pod-report.ts';
import {
  assertServing,
  logLines,
  strangerEntry,
  untilLogged,
  untilQueried,
  untilReason,
  viewOf,
  watchImex,
} from './stage.ts';

/** The supervisor alone, so that whatever it has started stays behind. */
async function kill(pod) {
  pod.signal('SIGKILL');
  await pod.exited();
}

/** `reach` starts the daemon, and returns once it is at the step. The IMEX of that time runs on. */
const killedAt = (reach) => async (stage) => {
  const { domain, pod, proxy } = await stage.unstarted();
  await reach(pod, proxy);
  await kill(pod);
  const left = pod.imex.pids();

  pod.start();
  if (left.length > 0) await untilLogged(pod, /IMEXAdopted/);
  if (left.length > 0) pod.imex.signal('SIGCONT');
  pod.imex.steer({ startupMs: undefined });
  await untilAgreed(domain, [pod]);
  await untilQueried(pod, 2);
  assert.equal(pod.imex.starts(), 1);
  assert.equal((await pod.entry()).index, 0);
  assert.deepEqual(readdirSync(pod.configDir).sort(), ['imexd.cfg', 'imexd.cfg.tmpl', 'nodes.cfg']);
  const [{ metadata }] = await domain.cliques();
  assert.equal(metadata.ownerReferences.length, 1);
};

async function ready(pod) {
  pod.start();
  await pod.untilEntry('Ready');
}

export const supervisorFaults = {
  'supervisor killed: with its join in flight': killedAt(async (pod, proxy) => {
    proxy.inject({ kind: 'delay', ms: 1500 }, (seen) => seen === proxy.seen(isListWrite)[0]);
    pod.start();
    await until(() => proxy.seen(isListWrite)[0], 'the join');
  }),
  'supervisor killed: in the middle of writing its files': killedAt(async (pod) => {
    await ready(pod);
    for (const name of ['imexd.cfg.new', 'nodes.cfg.new', 'nodes.cfg'])
      writeFileSync(join(pod.configDir, name), 'compute-dom');
    writeFileSync(join(pod.configDir, 'imexd.cfg'), '');
  }),
  'supervisor killed: while IMEX starts': killedAt(async (pod) => {
    pod.imex.steer({ startupMs: 600_000 });
    pod.start();
    await until(() => pod.imex.pid(), 'IMEX to start');
  }),
  'supervisor killed: while IMEX is Ready': killedAt(ready),
  'supervisor killed: while IMEX is stopped': killedAt(async (pod) => {
    await ready(pod);
    pod.imex.signal('SIGSTOP');
    await pod.untilEntry('NotReady');
  }),
  'supervisor killed: in a shutdown that IMEX ignores': killedAt(async (pod) => {
    pod.imex.steer({ ignoreSigterm: true });
    await ready(pod);
    pod.signal('SIGTERM');
    await untilLogged(pod, /Successfully removed/);
  }),
  'supervisor killed: and its record is damaged': killedAt(async (pod) => {
    await ready(pod);
    pod.signal('SIGSTOP');
    writeFileSync(join(pod.runtimeDir, 'imex.json'), '{"format":1,"imex":{"id":');
  }),

  async 'supervisor killed: with no record, IMEX is kept with no signal, and the entry stays'(stage) {
    const { domain, pod, pods, proxy } = await stage.form(2);
    const imex = watchImex([pod]);
    const report = async () =>
      (await stage.cluster.plane.request('GET', `${PODS}/${pod.name}`)).metadata.annotations?.[REPORT_ANNOTATION];
    await until(async () => JSON.parse(await report()).connected.length > 0, 'the pod to vouch for its peer');
    await kill(pod);
    for (const name of ['imex.json', 'imex.log', 'socket']) rmSync(join(pod.runtimeDir, name));
    const since = Date.now();
    pod.start();
    await untilQueried(pod, 4);
    await untilAgreed(domain, pods);
    await imex.assertUndisturbed();
    assert.deepEqual(proxy.seen(isListWrite, since), []);
  },

  async 'supervisor killed: an IMEX with no record whose index has gone meanwhile is started again'(stage) {
    const { domain, pod } = await stage.form(1);
    await kill(pod);
    rmSync(join(pod.runtimeDir, 'imex.json'));
    const stranger = await strangerEntry(domain, 0);
    await rewriteList(domain, () => [stranger]);
    pod.start();
    await until(() => pod.imex.view().index === 1, 'an IMEX with index 1');
  },

  async 'keeper: through kills with no API server, nothing is written, and a peer that came meanwhile is told'(stage) {
    const { domain, pod, pods, proxy } = await stage.form(2, {}, { keeper: true });
    const imex = watchImex([pod]);
    const before = await viewOf(pod);
    const since = Date.now();
    const heal = proxy.inject({ kind: 'reset' });
    for (let kills = 1; kills <= 3; kills++) {
      process.kill(pod.supervisorPid(), 'SIGKILL');
      await until(async () => (await viewOf(pod)).supervisorRestarts === kills, 'the next supervisor');
      await assertServing(pod);
    }
    const kept = ({ index, since, child, history, imexRestarts, peers }) => [
      index,
      since,
      child.pid,
      child.startedAt,
      history,
      imexRestarts,
      peers.map(({ address }) => address),
    ];
    assert.deepEqual(kept(await viewOf(pod)), kept(before));
    assert.equal(logLines(pod, /WARN +SupervisorRestarted: the last supervisor ended on SIGKILL/).length, 3);

    const peer = await stage.addPod(domain);
    await until(() => peer.entry(), 'the peer to join');
    heal();
    await untilAgreed(domain, [...pods, peer]);
    await imex.assertUndisturbed({ signals: 1 });
    assert.deepEqual(proxy.seen(isListWrite, since), []);
  },

  async 'supervisor killed: check fails though its IMEX still answers'(stage) {
    const { pod } = await stage.form(1);
    await kill(pod);
    await untilReason(pod, /^NotReady NoSupervisor/);
    assert.equal(pod.imex.pids().length, 1);
  },

  async 'frozen supervisor: it wakes to a new peer and a query long overdue, and restarts nothing'(stage) {
    const { domain, pod } = await stage.form(1, { env: { IMEX_UNRESPONSIVE_TIMEOUT: '8s' } });
    const imex = watchImex([pod]);
    const queries = pod.imex.journal('query').length;
    pod.imex.steer({ hang: true });
    await until(() => pod.imex.journal('query').length > queries, 'a query to be in flight', { intervalMs: 10 });
    pod.signal('SIGSTOP');
    pod.imex.steer({ hang: false });
    const peer = await stage.addPod(domain);
    await untilReason(pod, /^NotReady NoSupervisor: .*frozen/);
    await until(() => peer.entry(), 'the peer to join');

    pod.signal('SIGCONT');
    await untilAgreed(domain, [pod, peer]);
    await imex.assertUndisturbed({ signals: 1 });
  },

  async 'second supervisor: on the same folders it refuses to start, and leaves the first one alone'(stage) {
    const { pod } = await stage.form(1);
    const imex = watchImex([pod]);
    const second = await execa(DAEMON, ['run'], { env: pod.env, extendEnv: false, reject: false, timeout: 60_000 });
    assert.ok(second.exitCode > 0, second.stderr);
    assert.match(second.stderr, new RegExp(`RUNTIME_DIR.*running supervisor \\(pid ${pod.pid}\\)`));

    await imex.assertUndisturbed();
    await assertServing(pod);
    await pod.untilEntry('Ready');
  },

  async 'HTTP port in use: it is warned of once, and served when it is free'(stage) {
    const { domain, pod } = await stage.unstarted();
    const squatter = createServer((socket) => socket.destroy());
    await once(squatter.listen(domain.ports.http, pod.address), 'listening');
    stage.cleanUps.push(() => squatter.close());
    await ready(pod);
    await untilReason(pod, /^Ready/);

    squatter.close();
    await untilLogged(pod, /HTTPAvailable/);
    await assertServing(pod);
    assert.equal(logLines(pod, /WARN +HTTPUnavailable: .*HTTP_ENDPOINT/).length, 1);
  },
};
