import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { after, before, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { execa } from 'execa';
import { parse } from 'yaml';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { PODS } from '../../sim/cluster/objects.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { claimAddress } from '../../sim/host/claims.ts';
import { until } from '../../sim/until.ts';
import { PlainHost } from '../cluster/plain-host/host.ts';
import { ALERTS, DASHBOARD, read, scrapeConfigs } from './manifests.ts';
import { findPrometheus, findPromtool } from './programs.ts';
import { startPrometheus } from './prometheus.ts';

const programs = { prometheus: await findPrometheus(), promtool: await findPromtool() };
let cluster, prometheus, job, statics, hostImex, host;
const pods = {};
const UP = 'up{job="compute-domain-daemon"}';

async function listen(host, port) {
  const server = createServer((socket) => socket.on('error', () => {}).end('READY\n')).listen(port, host);
  await once(server, 'listening');
  return server;
}

/** A Ready pod with the domain's label, in which nothing listens. */
async function addIdlePod(name, container, { uid }) {
  const { plane } = cluster;
  const spec = { containers: [{ name: container, image: 'image' }] };
  await plane.request('POST', PODS, { metadata: { name, labels: { [DOMAIN_LABEL]: uid } }, spec });
  await plane.request('PATCH', `${PODS}/${name}/status`, {
    status: { phase: 'Running', podIP: await claimAddress(), conditions: [{ type: 'Ready', status: 'True' }] },
  });
}

before(async () => {
  cluster = await startCluster();
  const { plane } = cluster;
  job = await cluster.createDomain({ name: 'job', namespace: 'team', env: { DEAD_MEMBER_TIMEOUT: '1s' } });
  for (const node of ['healthy', 'doomed']) {
    pods[node] = await job.addPod(node);
    await pods[node].untilEntry('Ready');
  }
  pods.fabricless = await job.addPod('fabricless', { clique: '' });
  await addIdlePod('workload', 'trainer', job);

  const troubled = await cluster.createDomain({ name: 'troubled', namespace: 'lab' });
  pods.blocked = await troubled.addPod('blocked', { clique: 'x.1', start: false });
  hostImex = await listen(pods.blocked.address, troubled.ports.command);
  pods.blocked.start();
  await troubled.addPod('unpulled', { start: false });

  statics = await cluster.createDomain({ isStatic: true });
  pods.static = await statics.addPod('static', { keeper: true });
  await pods.static.untilEntry('Ready');
  const address = await claimAddress();
  host = new PlainHost(address, { HTTP_ENDPOINT: `${address}:8080` });
  await host.startWith(address);

  // All that runs on this host shares ::1, so this fails if the PodMonitor's port is somebody else's.
  await new Promise((closed, failed) => listen('::1', 8080).then((server) => server.close(closed), failed));
  const ipv6 = await cluster.createDomain({ name: 'six', freePorts: true });
  pods.six = await ipv6.addPod('six', { address: '::1', env: { HTTP_ENDPOINT: '[::1]:8080' } });
  await pods.six.untilEntry('Ready');

  const podMonitor = parse(read('deploy/monitoring/pod-monitor.yaml'));
  podMonitor.metadata.namespace = DRIVER_NAMESPACE;
  const hosts = [{ targets: [host.env.HTTP_ENDPOINT], labels: { clique: 'rack1' } }];
  prometheus = await startPrometheus(programs.prometheus, scrapeConfigs(podMonitor, plane.kubeconfig), hosts);
});
after(async () => {
  hostImex?.close();
  await host?.daemon?.kill();
  await prometheus?.stop();
  await cluster?.stop();
});

/** Waits until the query's series have exactly these values of some labels, such as `'domain node'` and `['job a']`. */
async function untilLabels(query, labels, expected, secondsAhead = 0) {
  const of = (series) => labels.replace(/\w+/g, (label) => series[label] ?? '-');
  const values = async () => (await prometheus.query(query, secondsAhead)).map(of).toSorted();
  await until(
    async () => isDeepStrictEqual(await values(), expected.toSorted()),
    `${query} to have ${labels} ${expected}`,
    {
      intervalMs: 250,
      describe: async () => `It has: ${await values()}`,
    },
  );
}

const exercised = new Set();
function untilAlert(alertname, labels, expected, matchers = '') {
  exercised.add(alertname);
  return untilLabels(
    `ALERTS{alertname="ComputeDomain${alertname}", ${matchers}}`,
    `domain_namespace/domain ${labels}`,
    expected,
  );
}

test('each daemon is scraped once: on IPv4 and IPv6 with no declared port, a static one, and a plain host', async () => {
  await untilLabels(`${UP} == 1`, 'node', [...Object.keys(pods), host.address]);
  await untilLabels(`${UP} == 0`, 'node', ['unpulled']);
  await untilLabels('up{job="compute-domain-daemon-unready"} == 1', 'node', ['blocked']);
  await untilLabels('compute_domain_daemon_ready', 'node', [...Object.keys(pods), host.address]);
  await untilLabels(`${UP} and on (node) up{node="static"}`, 'domain_uid', [statics.uid]);
  const labels = `job="compute-domain-daemon", domain_uid="${job.uid}", clique="${job.clique}", domain="job"`;
  await untilLabels(`compute_domain_daemon_member_info{${labels}}`, 'index', ['0', '1']);
});

test('promtool finds nothing wrong with the metrics, and the docs list them all', async () => {
  await untilLabels('compute_domain_daemon_peer_connected == 1', 'node', ['doomed', 'healthy']);
  for (const pod of [pods.healthy, pods.blocked, pods.fabricless]) {
    await execa(programs.promtool, ['check', 'metrics'], { input: (await pod.get('/metrics')).body });
  }
  const { body } = await pods.healthy.get('/metrics');
  const names = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name).toSorted();
  const documented = read('docs/monitoring.md').split('\n## Metrics\n')[1].split('\n## ')[0];
  assert.deepEqual(
    names(documented.match(/^\|[^|]*/gm).join(), /`(\w+)`/g),
    names(body, /^# TYPE compute_domain_daemon_(\w+)/gm),
  );
});

test('a healthy domain raises no alert', async () => {
  await untilLabels('count by (node) (ALERTS{node="blocked"})', 'node', ['blocked']);
  await untilLabels(`ALERTS{domain_uid="${job.uid}"}`, 'alertname', []);
});

test('each alert is raised by its fault, for the node or clique at fault alone', async () => {
  await pods.doomed.powerOff();
  pods.six.imex.steer({ crashAtStart: true });
  pods.six.imex.signal('SIGKILL');
  host.imex.signal('SIGSTOP');
  for (let restarts = 1; restarts <= 3; restarts++) {
    process.kill(pods.static.supervisorPid(), 'SIGKILL');
    await untilLabels('compute_domain_daemon_supervisor_restarts_total > 0', 'node value', [`static ${restarts}`]);
  }

  await untilAlert('SupervisorKeepsRestarting', 'node', ['-/- static']);
  await untilAlert('DaemonCannotStart', 'node', ['lab/troubled unpulled']);
  await untilAlert('ForeignIMEX', 'node', ['lab/troubled blocked']);
  await untilAlert('IMEXKeepsExiting', 'node', ['default/six six'], 'node!="blocked"');
  await untilAlert('MemberNotReady', 'node', [`-/- ${host.address}`]);
  await untilAlert('MemberDead', 'clique peer_node', [`team/job ${job.clique} doomed`]);
  await untilLabels(`ALERTS{domain_uid="${job.uid}"}`, 'alertname', ['ComputeDomainMemberDead']);
  const { expr } = ALERTS.find(({ alert }) => alert === 'ComputeDomainAPIUnreachable');
  await untilLabels(expr, 'node', []);
  await untilLabels(expr, 'node', ['blocked', 'healthy', 'six', 'static'], 600);
  exercised.add('APIUnreachable');
});

test("an alert's runbook link leads to its page in this Prometheus", async () => {
  const { alerts } = await prometheus.api('alerts');
  assert.ok(alerts.length > 0);
  for (const { labels, annotations } of alerts) {
    const link = new URL(annotations.runbook_url);
    assert.deepEqual([link.hostname, link.searchParams.get('search')], ['127.0.0.1', labels.alertname]);
    // conda-forge builds Prometheus without its web pages. On a page's route it says so, and on any other it gives 404.
    assert.match(await (await fetch(link)).text(), /<title>Prometheus|Error opening React index\.html/);
    assert.equal((await fetch(`${link.origin}${link.pathname}-none`)).status, 404);
  }
});

test('what holds a job, or leaves its links in doubt, raises an alert', async () => {
  const names = ['held', 'blind', 'split', 'stock'];
  const [held, blind, split, stock] = await Promise.all(names.map((name) => cluster.createDomain({ name })));
  const [first, seer, ...trays] = [
    await held.addPod('first'),
    await blind.addPod('seer'),
    ...(await split.addPods(['left', 'right', 'cut-off'])),
  ];
  await Promise.all([first, seer, ...trays].map((pod) => pod.untilEntry('Ready')));
  const late = await held.addPod('late', { imex: { cut: [first.address] } });
  await blind.addPod('blind', { imex: { domainReply: 'nonsense' } });
  seer.imex.steer({ domainReply: 'nonsense' });
  trays[2].imex.steer({ cut: [trays[0].address, trays[1].address] });
  await addIdlePod('go-daemon', 'compute-domain-daemon', stock);

  await untilAlert('JobHeld', 'culprit', ['default/held -']);
  await untilAlert('ReleasedUnproved', 'clique', [`default/blind ${blind.clique}`]);
  await untilAlert('ConnectionsUnknown', 'clique', [`default/blind ${blind.clique}`]);
  await untilAlert('PeerUnconnected', 'culprit', ['default/split cut-off']);
  await untilAlert('RunsAnotherDaemon', 'domain_uid', [`-/- ${stock.uid}`]);

  await late.kill();
  await untilAlert('DaemonDown', 'node', ['default/held late']);
  await untilAlert('CliqueDegraded', 'peer_node', ['default/held late']);
  seer.imex.signal('SIGKILL');
  await untilAlert('IMEXRestarted', 'node', ['default/blind seer']);
});

/** Fills in the dashboard's variables as Grafana does, with All for those that are not `chosen`. */
async function dashboardWith(chosen) {
  const variables = { __rate_interval: '10m', __range: '1h' };
  const filled = (text) => text.replace(/\$(\w+)/g, (_, name) => variables[name] ?? assert.fail(`no $${name}`));
  for (const { name, query, allValue } of DASHBOARD.templating.list.filter(({ type }) => type === 'query')) {
    const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(filled(query));
    const values = await prometheus.api(`label/${label}/values`, { 'match[]': series });
    assert.ok(chosen[name] ? values.includes(chosen[name]) : values.length > 0, `${query} gives ${values}`);
    variables[name] = chosen[name] ?? allValue ?? `(${values.join('|')})`;
  }
  return filled;
}

test('the dashboard can be seen by domain and by node, for static daemons and plain hosts too', async () => {
  const members = DASHBOARD.panels.find(({ title }) => title === 'Members').targets[0].expr;
  for (const [chosen, nodes] of [
    [{ domain: 'job' }, ['healthy', 'fabricless']],
    [{ node: 'static' }, ['static']],
    [{ clique: 'rack1' }, [host.address]],
  ]) {
    await untilLabels((await dashboardWith(chosen))(members), 'node', nodes);
  }
  for (const { expr } of DASHBOARD.panels.flatMap(({ targets }) => targets)) assert.match(expr, /node=~"\$node"/);
});

test('every panel of the dashboard has data', async () => {
  const filled = await dashboardWith({});
  for (const { title, targets, transformations = [] } of DASHBOARD.panels) {
    const columns = transformations.flatMap(({ options }) => options.include.names);
    for (const { expr, legendFormat = '' } of targets) {
      const labels = [...columns, ...[...legendFormat.matchAll(/{{(\w+)}}/g)].map(([, label]) => label)];
      const shows = (series) => Number.isFinite(series.value) && labels.every((label) => label in series);
      await until(async () => (await prometheus.query(filled(expr))).some(shows), `data for ${title}: ${expr}`);
    }
  }
});

test('a replacement raises its alert, even if it has acted before its first scrape', async () => {
  await job.addPod('spare');
  await untilAlert('MemberRemoved', 'node peer_node', ['team/job spare doomed']);
  await untilLabels(`compute_domain_daemon:not_ready_entry{domain="job"}`, 'peer_node', []);
});

test('every rule has met its fault, and none has failed to evaluate', async () => {
  const { groups } = await prometheus.api('rules');
  const rules = groups.flatMap((group) => group.rules);
  assert.deepEqual(
    rules.filter(({ health }) => health !== 'ok'),
    [],
  );
  const alerts = rules.filter(({ type }) => type === 'alerting').map(({ name }) => name);
  assert.deepEqual(alerts.toSorted(), [...exercised].map((name) => `ComputeDomain${name}`).toSorted());
});
