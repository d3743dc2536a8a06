import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Measure, RestartReason, SignalReason, SkipReason } from '../core/model/measurement.ts';
import type { NodeView } from '../core/model/node-view.ts';
import { REASONS } from '../core/model/health.ts';

const SIGNAL_REASONS: SignalReason[] = ['addition', 'replacement', 'swap', 'certificates'];
const SKIP_REASONS: SkipReason[] = ['removal', 'readiness', 'fresh_process', 'merged'];
const RESTART_REASONS: RestartReason[] = ['exited', 'identity', 'unresponsive'];

export interface Metrics {
  measure: Measure;
  render(view: NodeView): Promise<{ type: string; body: string }>;
}

export function createMetrics(): Metrics {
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
  /** Known labels start at 0, so that the first increase shows in a rate. */
  const counter = (name: string, help: string, labels: string[], known: string[] = []): Counter => {
    const metric = new Counter({ ...described(name, help, labels), collect: undefined });
    for (const value of known) metric.labels(value).inc(0);
    return metric;
  };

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
  const sent = counter('signals_sent_total', 'SIGUSR1 signals sent to IMEX.', ['reason'], SIGNAL_REASONS);
  const skipped = counter(
    'signals_skipped_total',
    'Changes of the peers that needed no SIGUSR1 of their own.',
    ['reason'],
    SKIP_REASONS,
  );
  const restarts = counter(
    'imex_restarts_total',
    'Times that IMEX ended and had to be started again.',
    ['reason'],
    RESTART_REASONS,
  );
  const dead = counter(
    'dead_members_total',
    'Dead members that this daemon marked NotReady or removed.',
    ['action'],
    ['marked', 'removed'],
  );
  const requests = counter('api_requests_total', 'Requests to the API server; code 0 means no answer.', [
    'verb',
    'code',
  ]);
  const queries = new Histogram({
    ...described('imex_query_duration_seconds', 'Time that nvidia-imex-ctl -q took.', []),
    collect: undefined,
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5],
  });

  const setIfKnown = (metric: Gauge, value: number | null): void =>
    value === null ? metric.remove() : metric.set(value);
  return {
    measure(measurement) {
      switch (measurement.kind) {
        case 'signal-sent':
          return sent.inc({ reason: measurement.reason });
        case 'signal-skipped':
          return skipped.inc({ reason: measurement.reason });
        case 'restart':
          return restarts.inc({ reason: measurement.reason });
        case 'query':
          return queries.observe(measurement.seconds);
        case 'api-request':
          return requests.inc({ verb: measurement.verb, code: measurement.code });
        case 'dead-member':
          return dead.inc({ action: measurement.action });
      }
    },
    async render(view) {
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
    },
  };
}
