import Counter from 'prom-client/lib/counter.js';
import Gauge from 'prom-client/lib/gauge.js';
import Histogram from 'prom-client/lib/histogram.js';
import Registry from 'prom-client/lib/registry.js';
import { printable } from '../text/printable.ts';
import { REASONS } from './core/health.ts';
import {
  readCounts,
  RESTART_REASONS,
  SIGNAL_REASONS,
  SKIP_REASONS,
  withCount,
  type Count,
  type Measure,
} from './core/measurement.ts';
import type { NodeView } from './core/node-view.ts';

const PREFIX = 'compute_domain_daemon_';
const QUERY_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5];

/** Counts what the supervisor does, and answers scrapes. */
export class Metrics {
  /** What the next supervisor goes on from. The array is replaced whenever a count changes. */
  counts: readonly Count[] = [];
  readonly #registry = new Registry();
  readonly #counters = {
    'signal-sent': this.#counter('signals_sent_total', 'SIGUSR1 signals sent to IMEX.', ['reason']),
    'signal-skipped': this.#counter('signals_skipped_total', 'Changes of the peers that needed no SIGUSR1.', [
      'reason',
    ]),
    restart: this.#counter('imex_restarts_total', 'Times that IMEX ended and had to be started again.', ['reason']),
    'dead-member': this.#counter('dead_members_by_node_total', 'What this daemon did about a silent member.', [
      'action',
      'peer_node',
    ]),
    'api-request': this.#counter('api_requests_total', 'Requests to the API server; code 0 means no answer.', [
      'verb',
      'code',
    ]),
  };
  readonly #queries = new Histogram({
    name: `${PREFIX}imex_query_duration_seconds`,
    help: 'Time that nvidia-imex-ctl -q took.',
    buckets: QUERY_BUCKETS,
    registers: [this.#registry],
  });
  #ofProcess: Promise<Registry> | undefined;

  /** `stored` is the `counts` of an earlier supervisor's record, whatever state that is in. */
  constructor(stored?: unknown) {
    // A series must exist at 0, or `increase` misses its first step.
    for (const reason of SIGNAL_REASONS) this.#counters['signal-sent'].inc({ reason }, 0);
    for (const reason of SKIP_REASONS) this.#counters['signal-skipped'].inc({ reason }, 0);
    for (const reason of RESTART_REASONS) this.#counters.restart.inc({ reason }, 0);
    for (const count of readCounts(stored)) this.#add(count);
  }

  readonly measure: Measure = (measurement) => {
    switch (measurement.kind) {
      case 'query':
        return this.#queries.observe(measurement.seconds);
      case 'api-request':
        return this.#counters['api-request'].inc({ verb: measurement.verb, code: measurement.code });
      default:
        return this.#add({ ...measurement, count: 1 });
    }
  };

  get imexRestarts(): number {
    return this.counts.reduce((sum, { kind, count }) => (kind === 'restart' ? sum + count : sum), 0);
  }

  async render(view: NodeView): Promise<{ type: string; body: string }> {
    this.#ofProcess ??= processMetrics();
    const all = Registry.merge([await this.#ofProcess, viewMetrics(view), this.#registry]);
    return { type: all.contentType, body: await all.metrics() };
  }

  #add(count: Count): void {
    const labels =
      count.kind === 'dead-member'
        ? { action: count.action, peer_node: printable(count.node ?? '') }
        : { reason: count.reason };
    this.#counters[count.kind].inc(labels, count.count);
    this.counts = withCount(this.counts, count);
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [this.#registry] });
  }
}

/** The metrics that the view holds. They are made afresh for each scrape, so no series outlasts its fact. */
function viewMetrics(view: NodeView): Registry {
  const registry = new Registry();
  const common = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
    name: PREFIX + name,
    help,
    registers: [registry],
  });
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ ...common(name, help), labelNames });
  /** It has no sample while its value is null. */
  const single = (name: string, help: string, value: number | boolean | null): void => {
    if (value === null) gauge(name, help).remove();
    else gauge(name, help).set(Number(value));
  };
  const { domain, lastApiContact } = view;

  single('ready', 'Whether this node is Ready.', view.ready);
  const state = gauge('state', 'The reason for which this node is Ready or not; one of them is 1.', 'reason');
  for (const reason of REASONS) state.set({ reason }, Number(reason === view.reason));
  single('time_to_ready_seconds', 'From the start of the supervisor to its first Ready.', view.secondsToReady);
  single('foreign_imex', "Whether a process that is not the child holds IMEX's command port.", view.foreignImex);
  // Every node waits a moment for its mesh at the start. Only a hold that names a peer is a fault.
  gauge('held', "Whether a broken link keeps this node's job from starting, and the likely culprit.", 'culprit').set(
    { culprit: printable(view.hold?.culprit ?? '') },
    Number(Boolean(view.hold?.peers.length)),
  );
  single('released_unproved', 'Whether this node turned Ready with no proof of its links.', view.unproved !== null);
  single('connections_unknown', 'Whether nvidia-imex-ctl -N hangs or fails.', view.connectionsUnknown !== null);
  single(
    'last_api_contact_timestamp_seconds',
    'When the API server last answered or sent an event.',
    lastApiContact === null ? null : Date.parse(lastApiContact) / 1000,
  );

  const peerInfo = gauge('peer_info', 'Always 1. Names the peer at this index.', 'index', 'peer_node', 'status');
  const connected = gauge('peer_connected', 'Whether IMEX is connected to the peer at this index, if known.', 'index');
  for (const { index, node, status, connection } of view.peers) {
    peerInfo.set({ index, peer_node: printable(node), status }, 1);
    if (connection !== null) connected.set({ index }, Number(connection === 'CONNECTED'));
  }

  gauge('member_info', 'Always 1. Names the domain and the slot.', 'domain_namespace', 'domain', 'index').set(
    { domain_namespace: domain?.namespace ?? '', domain: domain?.name ?? '', index: view.index ?? '' },
    1,
  );
  gauge('build_info', 'Always 1.', 'version', 'node_version').set(
    { version: view.version, node_version: process.version },
    1,
  );

  new Counter(common('supervisor_restarts_total', 'Times that the keeper started another supervisor.')).inc(
    view.supervisorRestarts,
  );
  new Counter(common('dropped_log_lines_total', 'Log lines that nobody read in time.')).inc(view.droppedLogLines);
  return registry;
}

/** These cost memory and a timer, so they begin with the first scrape. */
async function processMetrics(): Promise<Registry> {
  const { default: collectDefaultMetrics } = await import('prom-client/lib/defaultMetrics.js');
  const registry = new Registry();
  // At the default precision, watching the event loop costs 5 ms of CPU each second.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 1000 });
  for (const { name } of registry.getMetricsAsArray()) {
    // The first are gauges with a counter's name, and the others mean nothing at that precision.
    if (/^nodejs_(active_\w+_total|eventloop_lag_\w+_seconds)$/.test(name)) registry.removeSingleMetric(name);
  }
  return registry;
}
