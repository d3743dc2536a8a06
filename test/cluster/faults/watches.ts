import assert from 'node:assert/strict';
import { untilAgreed } from '../../../sim/chaos/agreement.ts';
import { rewriteList } from '../../../sim/chaos/member-list.ts';
import { isListWatch, isListWrite, isWatch } from '../../../sim/proxy/faults.ts';
import { until } from '../../../sim/until.ts';
import { assertServing, logLines, strangerEntry, untilLogged, untilReason, watchImex } from './stage.ts';

const isListRead = ({ verb, list }) => list && verb === 'read';

async function watching(stage) {
  const formed = await stage.form(1);
  await until(() => formed.proxy.seen((seen) => isWatch(seen) && seen.code === 200).length >= 2, 'both watches');
  // On a busy machine the start itself may have been slow enough for a warning.
  const earlier = logLines(formed.pod, /APIUnavailable/).length;
  const newWarnings = () => logLines(formed.pod, /APIUnavailable/).slice(earlier);
  return { ...formed, newWarnings, imex: watchImex(formed.pods) };
}

export const watchFaults = {
  async 'stale connection: a silent watch is given up with no warning, and the peer that it hid is learned'(stage) {
    const { domain, pod, proxy, imex, newWarnings } = await watching(stage);
    proxy.strike({ kind: 'stall' });
    const peer = await stage.addPod(domain);
    await untilReason(peer, /WaitingForMesh/);
    assert.equal(pod.imex.signals(), 0);
    await assertServing(pod);

    await untilAgreed(domain, [pod, peer], 180_000);
    assert.deepEqual(newWarnings(), []);
    await imex.assertUndisturbed({ signals: 1 });
  },

  async 'stale connection: a write from a copy that a silent watch left behind does not hit another entry'(stage) {
    const { domain, pod, proxy } = await watching(stage);
    proxy.strike({ kind: 'stall' });
    const stranger = await strangerEntry(domain, 1, { status: 'Ready' });
    await rewriteList(domain, (entries) => [stranger, ...entries]);

    pod.imex.signal('SIGSTOP');
    await pod.untilEntry('NotReady');
    assert.deepEqual((await domain.entries())[0], stranger);
    assert.ok(proxy.seen(({ code }) => code === 422).length > 0, 'the first write was to be refused');
  },

  async 'slow server: behind a lagging watch, refused writes let a list of 7 s finish'(stage) {
    const { domain, pod, proxy } = await watching(stage);
    proxy.inject({ kind: 'stall' }, isListWatch);
    proxy.inject({ kind: 'delay', ms: 7000 }, isListRead);
    const stranger = await strangerEntry(domain, 1, { status: 'Ready' });
    await rewriteList(domain, (entries) => [stranger, ...entries]);

    const began = Date.now();
    pod.imex.signal('SIGSTOP');
    await pod.untilEntry('NotReady');
    // A kept connection that shows no life is replaced once.
    const codes = proxy.seen(isListRead, began).map(({ code }) => code);
    assert.ok(codes.slice(0, 2).includes(200), `the first list was given up: ${codes}`);
  },

  async 'stale connection: after 410 the list is read again, with a growing pause while it repeats'(stage) {
    const { domain, pod, proxy, imex } = await watching(stage);
    const began = Date.now();
    const heal = proxy.inject({ kind: 'expire' }, isListWatch);
    const peer = await stage.addPod(domain);
    const reads = await until(
      () => proxy.seen(isListRead, began).length >= 5 && proxy.seen(isListRead, began),
      'five lists',
    );
    heal();
    assert.ok(reads[4].at - reads[3].at >= 1500, `the fifth came ${reads[4].at - reads[3].at} ms after the fourth`);

    await untilAgreed(domain, [pod, peer]);
    await imex.assertUndisturbed({ signals: 1 });
  },

  async 'stale connection: a watch that is reset is followed by one list, and by no warning'(stage) {
    const { domain, pod, proxy, imex, newWarnings } = await watching(stage);
    const began = Date.now();
    proxy.strike({ kind: 'reset' });
    const peer = await stage.addPod(domain);

    await untilAgreed(domain, [pod, peer]);
    await until(() => proxy.seen(isListWatch, began).length > 0, 'a new watch');
    assert.equal(proxy.seen(isListRead, began).length, 1);
    assert.deepEqual(newWarnings(), []);
    await imex.assertUndisturbed({ signals: 1 });
  },

  async 'refused watches: lists keep the copy current, and the warning stands until a watch works'(stage) {
    const { domain, pod, proxy } = await watching(stage);
    const heal = proxy.inject({ kind: 'refuse', code: 403 }, isListWatch);
    proxy.strike({ kind: 'drop' }, isListWatch);
    await untilLogged(pod, /APIUnavailable.*403/);
    const peer = await stage.addPod(domain);
    await untilAgreed(domain, [pod, peer]);
    assert.doesNotMatch(pod.log(), /HTTP 403[^]*APIAvailable/);

    heal();
    await untilLogged(pod, /APIAvailable/);
  },

  async 'stale connection: a write on a kept connection that has gone silent is given up after 10 s'(stage) {
    const { pod, proxy } = await watching(stage);
    pod.imex.signal('SIGSTOP');
    await pod.untilEntry('NotReady');
    await until(() => proxy.seen(isListWrite).at(-1).code, 'the answer, which frees its connection');
    const heal = proxy.inject({ kind: 'stall' });
    pod.imex.signal('SIGCONT');
    await untilLogged(pod, /cannot be written.*silent for 10 s/);
    heal();
    await pod.untilEntry('Ready');
  },

  async 'stale connection: a rotated token is read on the first 401, and never logged'(stage) {
    const { pod, proxy } = await watching(stage);
    const old = proxy.requests[0].token;
    await pod.credentials.rotate();
    proxy.inject({ kind: 'refuse', code: 401 }, ({ token }) => token === old);

    pod.imex.signal('SIGSTOP');
    await pod.untilEntry('NotReady');
    assert.notEqual(proxy.seen(isListWrite).at(-1).token, old);
    // The write may have been sent twice, if the proxy was slow to answer on a kept connection.
    assert.ok(proxy.seen((seen) => isListWrite(seen) && seen.code === 401).length <= 2);
    assert.deepEqual(logLines(pod, /HTTP 401/), []);
    assert.ok(!pod.log().includes(old));
  },
};
