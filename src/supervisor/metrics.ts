import { collectDefaultMetrics, Registry, type Metric } from 'prom-client';
import { REASONS } from './core/health.ts';
import { QUERY_BUCKETS, type Count, type Tally } from './core/measurement.ts';
import type { NodeView } from './core/node-view.ts';

interface Sample {
  value: number;
  labels?: Record<string, string | number>;
  /** Of a histogram's name. */
  suffix?: string;
}

interface Definition {
  name: string;
  type: 'gauge' | 'counter' | 'histogram';
  help: string;
  read(view: NodeView, tally: Tally): Sample[];
}

const define =
  (type: Definition['type']) =>
  (name: string, help: string, read: Definition['read']): Definition => ({ name, type, help, read });
const [gauge, counter, histogram] = [define('gauge'), define('counter'), define('histogram')];

/** No sample while the value is not known. */
const single = (value: number | boolean | null): Sample[] => (value === null ? [] : [{ value: Number(value) }]);

/** One sample for each value of a label. They start at 0, so that the first increase shows in a rate. */
function sums<Label extends string, C extends Count & Record<Label, string>>(
  counts: C[],
  label: Label,
  values: C[Label][],
): Sample[] {
  return [...new Set([...values, ...counts.map((one) => one[label])])].map((value) => ({
    labels: { [label]: value },
    value: counts.reduce((sum, one) => sum + (one[label] === value ? one.count : 0), 0),
  }));
}

const METRICS: Definition[] = [
  gauge('ready', 'Whether this node is Ready.', (view) => single(view.ready)),
  gauge('state', 'The reason for which this node is Ready or not; one of them is 1.', (view) =>
    REASONS.map((reason) => ({ labels: { reason }, value: Number(reason === view.reason) })),
  ),
  gauge('time_to_ready_seconds', 'From the start of the supervisor to its first Ready.', (view) =>
    single(view.secondsToReady),
  ),
  gauge('peers', 'Other members of the clique, by the status of their entry.', ({ peers }) =>
    ['Ready', 'NotReady', 'Unknown'].map((status) => ({
      labels: { status },
      value: peers.filter((peer) => peer.status === status).length,
    })),
  ),
  gauge('peer_info', "Always 1. Names the peer at this index, and its entry's status.", ({ peers }) =>
    peers.map(({ index, node, status }) => ({ labels: { index, peer_node: node, status }, value: 1 })),
  ),
  gauge('peer_connected', 'Whether IMEX is connected to the peer at this index, once IMEX has said.', ({ peers }) =>
    peers
      .filter(({ connection }) => connection !== null)
      .map(({ index, connection }) => ({ labels: { index }, value: Number(connection === 'CONNECTED') })),
  ),
  gauge('foreign_imex', "Whether a process that is not the child holds IMEX's command port.", (view) =>
    single(view.foreignImex),
  ),
  gauge('last_api_contact_timestamp_seconds', 'When the API server last answered or sent an event.', (view) =>
    single(view.lastApiContact === null ? null : Date.parse(view.lastApiContact) / 1000),
  ),
  gauge('member_info', 'Always 1. Names the domain and the slot.', ({ domain, index }) => [
    { labels: { domain_namespace: domain?.namespace ?? '', domain: domain?.name ?? '', index: index ?? '' }, value: 1 },
  ]),
  gauge('build_info', 'Always 1.', ({ version }) => [{ labels: { version, node_version: process.version }, value: 1 }]),

  counter('signals_sent_total', 'SIGUSR1 signals sent to IMEX.', (_, tally) =>
    sums(tally.of('signal-sent'), 'reason', ['addition', 'replacement', 'swap', 'certificates']),
  ),
  counter('signals_skipped_total', 'Changes of the peers that needed no SIGUSR1 of their own.', (_, tally) =>
    sums(tally.of('signal-skipped'), 'reason', ['removal', 'readiness', 'fresh_process', 'merged']),
  ),
  counter('imex_restarts_total', 'Times that IMEX ended and had to be started again.', (_, tally) =>
    sums(tally.of('restart'), 'reason', ['exited', 'identity', 'unresponsive']),
  ),
  counter('supervisor_restarts_total', 'Times that the keeper started another supervisor.', (view) =>
    single(view.supervisorRestarts),
  ),
  counter('dropped_log_lines_total', 'Log lines that were dropped because nobody read them in time.', (view) =>
    single(view.droppedLogLines),
  ),
  counter('dead_members_total', 'What this daemon did about members that went silent.', (_, tally) =>
    sums(tally.of('dead-member'), 'action', ['marked', 'removed', 'suspected', 'refuted', 'declared']),
  ),
  counter('dead_members_by_node_total', 'The same, for each member.', (_, tally) =>
    tally
      .of('dead-member')
      .map(({ action, node, count }) => ({ labels: { action, peer_node: node ?? '' }, value: count })),
  ),
  counter('api_requests_total', 'Requests to the API server; code 0 means no answer.', (_, tally) =>
    tally.of('api-request').map(({ verb, code, count }) => ({ labels: { verb, code }, value: count })),
  ),

  histogram('imex_query_duration_seconds', 'Time that nvidia-imex-ctl -q took.', (_, { queries }) => [
    ...QUERY_BUCKETS.map((limit, at) => ({
      suffix: '_bucket',
      labels: { le: limit === Infinity ? '+Inf' : limit },
      value: queries.atMost[at] ?? 0,
    })),
    { suffix: '_sum', value: queries.seconds },
    { suffix: '_count', value: queries.atMost.at(-1) ?? 0 },
  ]),
];

export type RenderMetrics = (view: NodeView) => Promise<{ type: string; body: string }>;

/** Each scrape reads the view and the tally afresh, so nothing here keeps a value. */
export function createMetrics(tally: Tally): RenderMetrics {
  const ofProcess = new Registry();
  // At the default precision, watching the event loop costs 5 ms of CPU each second.
  collectDefaultMetrics({ register: ofProcess, eventLoopMonitoringPrecision: 1000 });
  for (const { name } of ofProcess.getMetricsAsArray()) {
    // The first are gauges with a counter's name, and the others mean nothing at that precision.
    if (/^nodejs_(active_\w+_total|eventloop_lag_\w+_seconds)$/.test(name)) ofProcess.removeSingleMetric(name);
  }
  return async (view) => {
    const registry = Registry.merge([ofProcess]);
    for (const { name: shortName, type, help, read } of METRICS) {
      const name = `compute_domain_daemon_${shortName}`;
      const values = read(view, tally).map(({ value, labels = {}, suffix = '' }) => ({
        metricName: name + suffix,
        labels,
        value,
      }));
      // prom-client's own classes only count up, but its registry takes anything with a `get`.
      registry.registerMetric({ name, get: () => ({ name, help, type, values }) } as unknown as Metric);
    }
    return { type: registry.contentType, body: await registry.metrics() };
  };
}
