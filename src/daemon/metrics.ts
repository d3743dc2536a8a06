import { collectDefaultMetrics, Counter, Gauge, Registry, type Metric } from 'prom-client';
import {
  QUERY_BUCKETS,
  type Counted,
  type RestartReason,
  type SignalReason,
  type SkipReason,
  type Tally,
} from '../core/model/measurement.ts';
import type { NodeView } from '../core/model/node-view.ts';
import { REASONS } from '../core/model/health.ts';

const SIGNAL_REASONS: SignalReason[] = ['addition', 'replacement', 'swap', 'certificates'];
const SKIP_REASONS: SkipReason[] = ['removal', 'readiness', 'fresh_process', 'merged'];
const RESTART_REASONS: RestartReason[] = ['exited', 'identity', 'unresponsive'];

export type RenderMetrics = (view: NodeView) => Promise<{ type: string; body: string }>;

export function createMetrics(tally: Tally): RenderMetrics {
  const registry = new Registry();
  // At the default precision, watching the event loop costs 5 ms of CPU each second.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 1000 });
  for (const { name } of registry.getMetricsAsArray()) {
    // The first are gauges with a counter's name, and the others mean nothing at that precision.
    if (/^nodejs_(active_\w+_total|eventloop_lag_\w+_seconds)$/.test(name)) registry.removeSingleMetric(name);
  }

  const described = (
    name: string,
    help: string,
    labelNames: string[],
  ): ConstructorParameters<typeof Gauge>[0] & object => ({
    name: `compute_domain_daemon_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const gauge = (name: string, help: string, ...labels: string[]): Gauge => new Gauge(described(name, help, labels));
  /** Its labels are the measurement's fields. Known values start at 0, so that the first increase shows in a rate. */
  const counter = (
    kind: Counted['kind'],
    name: string,
    help: string,
    labels: string[],
    known: string[] = [],
  ): Counter =>
    new Counter({
      ...described(name, help, labels),
      collect() {
        this.reset();
        for (const value of known) this.labels(value).inc(0);
        for (const counted of tally.of(kind)) {
          this.labels(...labels.map((label) => String(Reflect.get(counted, label)))).inc(counted.count);
        }
      },
    });

  const ready = gauge('ready', 'Whether this node is Ready.');
  const state = gauge('state', 'The reason for which this node is Ready or not; one of them is 1.', 'reason');
  const timeToReady = gauge('time_to_ready_seconds', 'From the start of the supervisor to its first Ready.');
  const peers = gauge('peers', 'Other members of the clique, by the status of their entry.', 'status');
  const connected = gauge(
    'peer_connected',
    'Whether IMEX is connected to the peer at this index, once IMEX has said.',
    'index',
  );
  const foreign = gauge('foreign_imex', "Whether a process that is not the child holds IMEX's command port.");
  const contact = gauge('last_api_contact_timestamp_seconds', 'When the API server last answered or sent an event.');
  const member = gauge(
    'member_info',
    'Always 1. Names the domain and the slot.',
    'domain_namespace',
    'domain',
    'index',
  );
  const build = gauge('build_info', 'Always 1.', 'version', 'node_version');
  counter('signal-sent', 'signals_sent_total', 'SIGUSR1 signals sent to IMEX.', ['reason'], SIGNAL_REASONS);
  counter(
    'signal-skipped',
    'signals_skipped_total',
    'Changes of the peers that needed no SIGUSR1 of their own.',
    ['reason'],
    SKIP_REASONS,
  );
  counter(
    'restart',
    'imex_restarts_total',
    'Times that IMEX ended and had to be started again.',
    ['reason'],
    RESTART_REASONS,
  );
  counter(
    'dead-member',
    'dead_members_total',
    'Dead members that this daemon marked NotReady or removed.',
    ['action'],
    ['marked', 'removed'],
  );
  counter('api-request', 'api_requests_total', 'Requests to the API server; code 0 means no answer.', ['verb', 'code']);
  registry.registerMetric(queryHistogram(tally));

  const setIfKnown = (metric: Gauge, value: number | null): void =>
    value === null ? metric.remove() : metric.set(value);
  return async (view) => {
    ready.set(Number(view.ready));
    for (const reason of REASONS) state.set({ reason }, Number(reason === view.reason));
    setIfKnown(timeToReady, view.secondsToReady);
    setIfKnown(contact, view.lastApiContact === null ? null : Date.parse(view.lastApiContact) / 1000);
    for (const status of ['Ready', 'NotReady', 'Unknown']) {
      peers.set({ status }, view.peers.filter((peer) => peer.status === status).length);
    }
    connected.reset();
    for (const peer of view.peers) {
      if (peer.connection !== null) connected.set({ index: peer.index }, Number(peer.connection === 'CONNECTED'));
    }
    foreign.set(Number(view.foreignImex));
    member.reset();
    const { domain, index } = view;
    member.set({ domain_namespace: domain?.namespace ?? '', domain: domain?.name ?? '', index: index ?? '' }, 1);
    build.set({ version: view.version, node_version: process.version }, 1);
    return { type: registry.contentType, body: await registry.metrics() };
  };
}

/** prom-client's own histogram takes only single observations, but its registry takes anything with a `get`. */
function queryHistogram({ queries }: Tally): Metric {
  const name = 'compute_domain_daemon_imex_query_duration_seconds';
  const sample = (suffix: string, value: number | undefined, labels = {}): object => ({
    metricName: name + suffix,
    value,
    labels,
  });
  const get = (): object => ({
    name,
    help: 'Time that nvidia-imex-ctl -q took.',
    type: 'histogram',
    values: [
      ...QUERY_BUCKETS.map((limit, at) =>
        sample('_bucket', queries.atMost[at], { le: limit === Infinity ? '+Inf' : limit }),
      ),
      sample('_sum', queries.seconds),
      sample('_count', queries.atMost.at(-1)),
    ],
  });
  return { name, get } as unknown as Metric;
}
