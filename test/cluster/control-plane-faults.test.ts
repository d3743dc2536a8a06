// Faults of the real API server itself, which other tests cannot share.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { untilAgreed } from '../../sim/chaos/agreement.ts';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { isWatch } from '../../sim/proxy/faults.ts';
import { until } from '../../sim/until.ts';
import { assertServing, logLines, play, untilLogged, untilReason, watchImex } from './faults/stage.ts';

let cluster;
before(async () => {
  cluster = await startCluster({ apiServerFlags: ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'] });
});
after(() => cluster?.stop());

test('owner references refused: a daemon joins without one and warns once', () =>
  play(cluster, async (stage) => {
    const { domain, pods } = await stage.form(2);
    const [first, second] = pods;
    // The plugin lets the creator of an object name any owner, and refuses a change to those who may not delete it.
    const [clique] = await domain.cliques();
    assert.deepEqual(
      clique.metadata.ownerReferences.map(({ uid }) => uid),
      [first.uid],
    );

    second.imex.signal('SIGSTOP');
    await second.untilEntry('NotReady');
    second.imex.signal('SIGCONT');
    await second.untilEntry('Ready');
    assert.equal(logLines(second, /WARN +OwnerRefused/).length, 1);
    assert.equal(stage.proxy(second).seen(({ list, code }) => list && code === 403).length, 1);
  }));

test('API server killed: members serve on, a newcomer waits, and all mend when it is back', () =>
  play(cluster, async (stage) => {
    const { domain, pods } = await stage.form(2, {}, { server: undefined });
    const [steady, stopped] = pods;
    const newcomer = await stage.addPod(domain, { server: undefined, start: false });
    const imex = watchImex(pods);

    await cluster.plane.stopApiServer();
    try {
      newcomer.start();
      stopped.imex.signal('SIGSTOP');
      await untilReason(newcomer, /Joining: .*ECONNREFUSED/);
      await untilLogged(steady, /APIUnavailable/);
      await steady.imex.untilSettled();
      await assertServing(steady);
      assert.equal(newcomer.imex.starts(), 0);
    } finally {
      await cluster.plane.startApiServer();
    }

    await stopped.untilEntry('NotReady');
    stopped.imex.signal('SIGCONT');
    await untilAgreed(domain, [...pods, newcomer]);
    await imex.assertUndisturbed({ signals: 1 });
  }));

test('etcd restored behind a load balancer: an entry that went back in time is put right', () =>
  play(cluster, async (stage) => {
    const { pod, proxy } = await stage.form(1);
    const imex = watchImex([pod]);
    pod.imex.signal('SIGSTOP');
    await pod.untilEntry('NotReady');
    cluster.plane.backUpEtcd();
    pod.imex.signal('SIGCONT');
    await pod.untilEntry('Ready');
    await until(() => proxy.seen((seen) => isWatch(seen) && seen.code === 200).length >= 2, 'both watches');

    // The daemon sees its watches end, and no error after that.
    let release;
    proxy.inject({ kind: 'hold', until: new Promise((resolve) => (release = resolve)) });
    await cluster.plane.restoreEtcd();
    assert.equal((await pod.entry()).status, 'NotReady');
    release();

    await pod.untilEntry('Ready');
    await imex.assertUndisturbed();
  }));
