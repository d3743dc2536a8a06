import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { untilAgreed } from '../../../sim/chaos/agreement.ts';
import { isListWrite, isWrite } from '../../../sim/proxy/faults.ts';
import { until } from '../../../sim/until.ts';
import { assertServing, logLines, untilLogged, untilQueried, untilReason, watchImex } from './stage.ts';

const gaps = (requests) => requests.slice(1).map(({ at }, before) => at - requests[before].at);
const untilSeen = (proxy, match, count, since) =>
  until(() => proxy.seen(match, since).length >= count && proxy.seen(match, since), `${count} requests`);

const outageAtStart = (fault, cause) => async (stage) => {
  const { domain, pod, proxy } = await stage.unstarted();
  const heal = proxy.inject(fault);
  pod.start();
  await untilReason(pod, new RegExp(`^NotReady Joining: .*${cause}`));
  assert.equal((await pod.get('/livez')).status, 200);
  assert.equal(pod.imex.starts(), 0);

  heal();
  await untilAgreed(domain, [pod]);
};

const outageInMidRun = (fault) => async (stage) => {
  const { domain, pod, proxy } = await stage.form(1);
  const imex = watchImex([pod]);
  const heal = proxy.inject(fault);
  proxy.strike({ kind: 'drop' });
  const peer = await stage.addPod(domain);
  await untilLogged(pod, /WARN +APIUnavailable/);
  await untilQueried(pod, 2);
  await assertServing(pod);
  assert.equal(pod.imex.signals(), 0);

  heal();
  await untilAgreed(domain, [pod, peer]);
  await untilLogged(pod, /APIAvailable/);
  await imex.assertUndisturbed({ signals: 1 });
};

/** A webhook for this domain's pods and cliques that never answers, and is ignored after 11 s. */
async function addDeadWebhook(stage, { name, uid, plane }) {
  const server = createServer((socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  stage.cleanUps.push(() => server.close());
  const webhook = {
    name: 'dead.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy: 'Ignore',
    timeoutSeconds: 11,
    objectSelector: { matchLabels: { 'resource.nvidia.com/computeDomain': uid } },
    rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: ['*'] }],
    clientConfig: { url: `https://127.0.0.1:${server.address().port}` },
  };
  const path = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations';
  await plane.request('POST', path, { metadata: { name }, webhooks: [webhook] });
  return server;
}

export const apiFaults = {
  async 'slow server: behind a dead webhook each write lands at its first try, and lists may take 11 s'(stage) {
    const { domain, pod, proxy } = await stage.unstarted();
    let calls = 0;
    (await addDeadWebhook(stage, domain)).on('connection', () => (calls += 1));
    proxy.inject({ kind: 'delay', ms: 11_000 }, ({ verb, list }) => list && verb === 'read');
    pod.start();

    await pod.untilEntry('Ready', 120_000);
    assert.ok(calls >= 2, 'the webhook was to hold the join and the report up');
    assert.equal(proxy.seen(isListWrite).length, 2);
    assert.deepEqual(logLines(pod, /APIUnavailable/), []);
  },

  async 'an outage fails check --published alone, and only while it lasts'(stage) {
    const { pod, proxy } = await stage.form(1);
    const heal = proxy.inject({ kind: 'drop' });
    const published = async () => (await pod.check('--published')).output;
    await until(async () => /^NotReady .*no contact with the API server/.test(await published()), 'it to fail', {
      intervalMs: 500,
    });
    await assertServing(pod);
    assert.match((await pod.check('--live')).output, /^Live IMEXReady/);
    heal();
    await until(async () => (await published()).startsWith('Ready '), 'it to pass again', { intervalMs: 500 });
  },

  'outage at start: connections are reset': outageAtStart({ kind: 'reset' }, 'no answer'),
  'outage at start: connections are silent': outageAtStart({ kind: 'stall' }, 'silent for 10 s'),
  'outage at start: the server answers 503': outageAtStart({ kind: 'refuse', code: 503 }, '503'),
  'outage at start: the role is missing': outageAtStart({ kind: 'refuse', code: 403 }, '403'),
  'outage in mid-run: connections are dropped': outageInMidRun({ kind: 'drop' }),
  'outage in mid-run: connections are silent': outageInMidRun({ kind: 'stall' }),
  'outage in mid-run: the server answers 500': outageInMidRun({ kind: 'refuse', code: 500 }),

  async 'outage in mid-run: an IMEX that exits is started again without the API server'(stage) {
    const { pod, proxy } = await stage.form(1);
    proxy.inject({ kind: 'reset' });
    await untilLogged(pod, /APIUnavailable/);
    pod.imex.signal('SIGKILL');
    await until(() => pod.imex.journal('serving').length === 2, 'a second IMEX');
    await assertServing(pod);
  },

  async 'write storm: Retry-After is honoured by every kind of request, and not in lockstep'(stage) {
    const { domain, pod, proxy } = await stage.unstarted({ mode: 'status-names' });
    const throttle = { kind: 'throttle', retryAfterSeconds: 2 };
    const healAll = proxy.inject(throttle);
    const healJoin = proxy.inject(throttle, isListWrite);
    pod.start();
    const labels = await untilSeen(proxy, ({ body }) => body.includes('"labels"'), 4);
    const lists = await untilSeen(proxy, ({ verb, list }) => list && verb === 'read', 4);
    healAll();
    const joins = await untilSeen(proxy, isListWrite, 4);
    healJoin();

    const pauses = [labels, lists, joins].flatMap(gaps);
    assert.ok(Math.min(...pauses) >= 1990, `a retry came early: ${pauses}`);
    assert.ok(Math.max(...pauses) - Math.min(...pauses) > 100, `the retries have no jitter: ${pauses}`);
    await untilAgreed(domain, [pod]);
  },

  async 'write storm: status changes at one moment need no retry, and idle daemons write nothing'(stage) {
    const { domain, pods } = await stage.form(4, { mode: 'status-names' });
    const began = Date.now();
    for (const pod of pods) pod.imex.signal('SIGSTOP');
    for (const pod of pods) await pod.untilEntry('NotReady');
    for (const pod of pods) pod.imex.signal('SIGCONT');
    await domain.untilReady(4);
    const writesSince = (since, match) => pods.flatMap((pod) => stage.proxy(pod).seen(match, since));
    assert.deepEqual(
      writesSince(began, isListWrite).filter(({ code }) => code >= 400),
      [],
    );

    const idle = async () => {
      const since = Date.now();
      await untilQueried(pods[0], 3);
      return writesSince(since, () => true).length === 0;
    };
    await until(idle, 'three queries of IMEX with no request between them');
  },

  async 'refused writes: a join that keeps getting 409 backs off, says why, and starts no IMEX'(stage) {
    const { domain, pod, proxy } = await stage.unstarted();
    const heal = proxy.inject({ kind: 'refuse', code: 409 }, isListWrite);
    pod.start();
    const joins = await untilSeen(proxy, isListWrite, 4);
    await untilReason(pod, /^NotReady Joining: .*409/);
    assert.ok(Math.min(...gaps(joins)) >= 100, `it spins: ${gaps(joins)}`);
    assert.equal(pod.imex.starts(), 0);

    heal();
    await untilAgreed(domain, [pod]);
  },

  async 'refused writes: check passes while the entry cannot be written, which is warned of once'(stage) {
    const { pod, proxy } = await stage.form(1);
    pod.imex.signal('SIGSTOP');
    await pod.untilEntry('NotReady');
    const began = Date.now();
    const heal = proxy.inject({ kind: 'refuse', code: 500 }, isWrite);
    pod.imex.signal('SIGCONT');
    await untilSeen(proxy, isListWrite, 4, began);
    await assertServing(pod);
    assert.equal((await pod.entry()).status, 'NotReady');
    assert.equal(logLines(pod, /APIUnavailable.*cannot be written: HTTP 500/).length, 1);

    heal();
    await pod.untilEntry('Ready');
    assert.equal(pod.imex.starts(), 1);
  },

  async 'writes that succeed but report failure add no second entry and no second owner'(stage) {
    const domain = await stage.domain();
    const pods = await Promise.all([1, 2, 3].map(() => stage.addPod(domain, { start: false })));
    for (const pod of pods) stage.proxy(pod).inject({ kind: 'misreport', code: 504 }, isListWrite);
    for (const pod of pods) pod.start();

    await untilAgreed(domain, pods);
    const [{ metadata }] = await domain.cliques();
    assert.deepEqual(metadata.ownerReferences.map(({ uid }) => uid).sort(), pods.map(({ uid }) => uid).sort());
    for (const pod of pods) assert.equal(pod.imex.starts(), 1);
  },

  async 'late status: a write that was applied unheard, behind a silent watch, is put right by a fresh read'(stage) {
    const { pod, proxy } = await stage.form(1);
    proxy.strike({ kind: 'stall' });
    const heal = proxy.inject({ kind: 'misreport', code: 504 }, isListWrite);
    pod.imex.signal('SIGSTOP');
    await pod.untilEntry('NotReady');
    heal();
    pod.imex.signal('SIGCONT');
    // Sooner than the watch would be given up.
    await pod.untilEntry('Ready', 45_000);
  },

  async 'late status: the newest state does not wait behind the backoff of an older write'(stage) {
    const { pod, proxy } = await stage.form(1);
    const began = Date.now();
    // Longer than any wait of this test.
    const heal = proxy.inject({ kind: 'throttle', retryAfterSeconds: 200 }, isListWrite);
    pod.imex.signal('SIGSTOP');
    await untilSeen(proxy, ({ code }) => code === 429, 1, began);
    pod.imex.signal('SIGCONT');
    await untilReason(pod, /^Ready/);
    heal();

    pod.imex.steer({ state: 'UNAVAILABLE' });
    await pod.untilEntry('NotReady');
    pod.imex.steer({ state: undefined });
    await pod.untilEntry('Ready');
  },

  async 'late status: a change while a slow write is in flight is written after it'(stage) {
    const { domain, pod, proxy } = await stage.form(1);
    const began = Date.now();
    proxy.inject({ kind: 'delay', ms: 3000 }, isListWrite);
    pod.imex.signal('SIGSTOP');
    await untilSeen(proxy, isListWrite, 1, began);
    pod.imex.signal('SIGCONT');

    const [first, second] = await untilSeen(proxy, isListWrite, 2, began);
    assert.match(first.body, /"NotReady"/);
    assert.match(second.body, /"Ready"/);
    assert.ok(second.at - first.at >= 2990, 'two writes were in flight');
    await untilAgreed(domain, [pod]);
  },
};
