import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { startProxy } from '../../sim/proxy/proxy.ts';
import { until } from '../../sim/until.ts';
import { SILENT_LOG } from '../../src/text/log.ts';
import { readPod } from '../../src/cluster/core/pod.ts';
import { OptionalWrites } from '../../src/cluster/optional-role.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { findCredentials } from '../../src/kube/credentials.ts';
import { applyOptionalRole, giveClaim, putClaimInPodSpecs } from './reports/claims.ts';
import { linesOf, requestsOf, statusOf, twoQueriesLater, untilStatus } from './reports/observations.ts';

let cluster;
let plane;
before(async () => {
  cluster = await startCluster();
  ({ plane } = cluster);
  putClaimInPodSpecs(plane);
});
after(() => cluster?.stop());

/** Two Ready daemons, with the indices 0 and 1. The gate is off, because some pairs are broken from the start. */
async function pair(name, options) {
  const domain = await cluster.createDomain({ env: { MESH_GATE: 'false' } });
  const a = await domain.addPod(`${name}-a`, options);
  await a.untilEntry('Ready');
  const b = await domain.addPod(`${name}-b`);
  await b.untilEntry('Ready');
  return { domain, a, b };
}

const untilConnection = (pod, state) =>
  untilStatus(pod, ({ peers }) => peers[0]?.connection === state, `the connection ${state}`);

const untilReport = (pod, condition) =>
  until(
    async () => {
      const report = JSON.parse((await pod.object()).metadata.annotations['compute-domain-daemon/report']);
      return condition(report) && report;
    },
    `the annotation of ${pod.nodeName} to meet ${condition}`,
    { intervalMs: 150 },
  );

describe('under the stock role', { concurrency: true }, () => {
  test("/status gives the node's view, and SIGUSR2 logs the same", async () => {
    const { domain, a, b } = await pair('view', { flags: ['--logging-format=json'] });
    const status = await untilStatus(
      a,
      ({ peers: [peer] }) => peer?.status === 'Ready' && peer.connection && peer.inbound,
      'its peer',
    );
    const { version, since, secondsToReady, child, lastSignal, lastApiContact, history, peers, ...rest } = status;
    const [{ inbound, latest, ...peer }] = peers;
    assert.deepEqual(peer, {
      index: 1,
      position: 1,
      node: 'view-b',
      address: b.address,
      status: 'Ready',
      connection: 'CONNECTED',
    });
    assert.deepEqual([inbound, latest.outbound], ['CONNECTED', 'CONNECTED']);
    assert.deepEqual(rest, {
      node: 'view-a',
      domain: { uid: domain.uid, name: domain.name, namespace: 'default', clique: domain.clique },
      index: 0,
      position: 0,
      address: a.address,
      ready: true,
      imexReady: true,
      serving: true,
      hold: null,
      unproved: null,
      unpublished: null,
      pending: null,
      reason: 'IMEXReady',
      message: 'nvidia-imex answers READY',
      foreignImex: false,
      signalPending: false,
      peersFile: null,
      configDir: a.configDir,
      hostsFile: a.hostsFile,
      connectionsUnknown: null,
      imexRestarts: 0,
      supervisorRestarts: 0,
      droppedLogLines: 0,
    });
    assert.match(version, /^\d+\.\d+\.\d+/);
    assert.deepEqual([child.pid, child.state, child.version], [a.imex.pid(), 'READY', '580.95.05']);
    assert.deepEqual(history.at(-1), { at: since, reason: 'IMEXReady', message: rest.message });
    assert.equal(lastSignal.reason, 'addition');
    assert.ok(secondsToReady > 0 && child.startedAt < since && since < lastSignal.at && since < lastApiContact);

    a.signal('SIGUSR2');
    const [line] = await until(() => /^.*"reason":"Status".*$/m.exec(a.log()), 'the Status line');
    assert.deepEqual({ ...JSON.parse(line).status, lastApiContact }, status);
    assert.equal((await fetch(`${a.url}/status`, { method: 'POST' })).status, 405);
    assert.match((await a.get('/other')).body, /the routes are .*\/status/);
  });

  test('the annotation has the reason and a version mismatch, and is written on change only', async () => {
    const { a, b } = await pair('note', { imex: { version: '590.1' } });
    const mismatch = await untilReport(a, ({ unconnected }) => unconnected[0]?.status === 'VERSION_MISMATCH');
    const { since, ready, version, history, child } = await statusOf(a);
    assert.ok(ready);
    assert.deepEqual(mismatch, {
      reason: 'IMEXReady',
      message: 'nvidia-imex answers READY',
      since,
      imexVersion: '590.1',
      unconnected: [{ node: b.nodeName, status: 'VERSION_MISMATCH', address: b.address }],
      version,
      imexStartedAt: child.startedAt,
      imexRestarts: 0,
      history,
      connected: [],
      released: true,
      containerRestarts: 0,
    });

    await until(() => linesOf(a, 'EventsUnavailable').length === 2, 'the refusal of its Events');
    const [asked, idleSince] = [a.imex.journal('domain-query').length, Date.now()];
    await until(() => a.imex.journal('domain-query').length > asked, 'the same answer again');
    // A member that reaches no peer can be suspected, so it reads its own pod every 15 s.
    const requests = () => plane.auditedRequests().filter(({ pod, at }) => pod === a.name && at > idleSince);
    await until(() => requests().length > 0, 'a read of its own pod', { intervalMs: 500 });
    await twoQueriesLater(a);
    const kinds = requests().map(({ verb, resource }) => `${verb} ${resource}`);
    assert.deepEqual([...new Set(kinds)], ['list pods']);
    assert.ok(kinds.length <= 2 + (Date.now() - idleSince) / 15_000, `it has read its pod ${kinds.length} times`);

    a.imex.signal('SIGSTOP');
    const stopped = await untilReport(a, ({ reason }) => reason === 'IMEXStopped');
    assert.deepEqual([stopped.imexVersion, stopped.unconnected], ['590.1', mismatch.unconnected]);
  });

  test('a state that we do not know is passed on, and garbled answers do not mend it', async () => {
    const { a } = await pair('odd', { imex: { connections: { 1: 'QUARANTINED' } } });
    await untilConnection(a, 'QUARANTINED');
    assert.match((await a.get('/metrics')).body, /^compute_domain_daemon_peer_connected{.*index="1".*} 0$/m);
    a.imex.steer({ domainReply: '{"nodes": \u001b[2J' });
    const report = await untilReport(a, ({ connectionsUnknown }) => connectionsUnknown);
    assert.deepEqual([report.reason, report.unconnected[0].status], ['IMEXReady', 'QUARANTINED']);
    assert.match(linesOf(a, 'ConnectionsUnknown').join(), /printed no matrix .*\\u001b/);
    assert.equal(linesOf(a, 'PeerUnconnected').length, 1);
  });

  test("an earlier IMEX's connections leave the report before the entry says Ready again", async (t) => {
    const proxy = await startProxy(plane);
    t.after(() => proxy.stop());
    const { a, b } = await pair('again', { server: proxy.url });
    const newContainer = () => a.kill().then(() => a.start());
    for (const restart of [() => a.imex.signal('SIGKILL'), newContainer]) {
      const old = await untilReport(a, ({ connected }) => connected[0]?.address === b.address);
      const isAnnotation = ({ body }) => body.includes('"annotations"');
      const heal = proxy.inject({ kind: 'refuse', code: 500 }, isAnnotation);
      const began = Date.now();
      await restart();
      await untilStatus(a, ({ ready, child }) => ready && child.startedAt !== old.imexStartedAt, 'a new IMEX');
      await a.untilEntry('NotReady');
      const tries = proxy.seen(isAnnotation, began).length;
      await until(() => proxy.seen(isAnnotation, began).length > tries, 'another try');
      assert.equal((await a.entry()).status, 'NotReady');

      heal();
      await a.untilEntry('Ready');
      assert.notEqual((await untilReport(a, () => true)).imexStartedAt, old.imexStartedAt);
    }
    assert.match(linesOf(a, 'AnnotationFailed')[0], /the entry stays NotReady/);
  });

  test('a clique that starts together vouches for all its links with at most six writes a member', async () => {
    const domain = await cluster.createDomain();
    const pods = await domain.addPods(['whole-a', 'whole-b', 'whole-c', 'whole-d']);
    for (const pod of pods) await untilReport(pod, ({ connected }) => connected.length === 3);
    await twoQueriesLater(pods[0]);
    for (const pod of pods) {
      const writes = requestsOf(plane, pod, '').filter((request) => /^(patch|create) 2/.test(request));
      assert.ok(writes.length <= 6, `${pod.nodeName}: ${writes}`);
    }
  });

  test('a peer that never connects is told of, but not at first sight', async () => {
    const { a } = await pair('never', { imex: { connections: { 1: 'NEVER_CONNECTED' } } });
    await untilConnection(a, 'NEVER_CONNECTED');
    const [warning] = linesOf(a, 'PeerUnconnected');
    assert.ok(Date.parse(warning.split(' ')[0]) - a.imex.journal('reload')[0].at > 10_000, warning);
  });

  test('a connection query that hangs is given up and asked again, and readiness does not notice', async () => {
    const a = await (await cluster.createDomain()).addPod('hung', { imex: { hangDomainQuery: true } });
    const { since } = await untilStatus(a, ({ ready }) => ready, 'Ready');
    await until(() => a.imex.journal('domain-query').length === 2, 'the second call');
    const [first, second] = a.imex.journal('domain-query');
    assert.ok(second.at - first.at > 10_000, 'calls never overlap');
    a.imex.steer({ hangDomainQuery: false });
    assert.equal((await untilStatus(a, ({ child }) => child.version, "IMEX's version")).since, since);
    assert.deepEqual(requestsOf(plane, a, 'events'), [], 'a start without a fault asks for no Event');
  });

  test('each optional report is refused once and told once, and all else works', async () => {
    const pod = await (await cluster.createDomain()).addPod('refused', { start: false });
    await (await giveClaim(plane, pod)).allocate();
    pod.start();
    await pod.untilEntry('Ready');
    for (const told of ['EventsUnavailable', 'ClaimStatusUnavailable']) {
      pod.imex.signal('SIGSTOP');
      await pod.untilEntry('NotReady');
      pod.imex.signal('SIGCONT');
      await pod.untilEntry('Ready');
      await until(() => linesOf(pod, told).length > 0, told);
    }
    await twoQueriesLater(pod);
    pod.signal('SIGTERM');
    assert.equal((await pod.exited()).code, 0);
    assert.match(requestsOf(plane, pod, 'events').join(), /^\w+ 403,\w+ 403$/, 'one for the domain, one for the pod');
    assert.deepEqual(requestsOf(plane, pod, 'nodes'), ['patch 403']);
    assert.deepEqual(requestsOf(plane, pod, 'resourceclaims'), ['list 403']);
    assert.equal(pod.log().match(/ INFO .*needs the optional role/g).length, 4);
  });
});

test('a role that is granted later is found', async (t) => {
  const pod = await (await cluster.createDomain()).addPod('granted', { start: false });
  const claim = await giveClaim(plane, pod);
  await claim.allocate();
  const facts = readPod(await pod.object());
  const { kubeconfig } = pod.credentials;
  const [codes, lines] = [[], []];
  const optional = new OptionalWrites({
    client: new KubeClient(await findCredentials({ kubeconfig }), {
      userAgent: 'test',
      onResponse: (_, code) => codes.push(code),
    }),
    cluster: { isStatic: true, node: 'granted', pod: { address: pod.address } },
    log: { ...SILENT_LOG, info: (reason) => lines.push(reason) },
    wake() {},
  });
  t.after(() => optional.close());
  const view = {
    ready: false,
    reason: 'Joining',
    message: 'x'.repeat(40_000),
    since: new Date().toISOString(),
    peers: [],
  };
  // The daemon's writer would wait ten minutes after each refusal.
  const turn = async () => {
    const { writes } = optional.writes({ view, pod: facts, claim: pod.name, pods: [], notices: [], now: 0 });
    for (const { send, failed } of writes) await send().catch(failed);
  };

  await until(() => turn().then(() => codes.filter((code) => code === 403).length >= 3), 'three refusals');
  await applyOptionalRole(plane);
  await until(() => turn().then(claim.own), 'the device');
  assert.equal((await claim.own()).conditions[0].reason, 'Joining');
  assert.deepEqual(lines, ['ClaimStatusUnavailable']);
});
