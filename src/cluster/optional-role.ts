// What a daemon writes beyond the stock role: Events, its Node's history of faults, and its claim's status.
// Each is tried when there is something to write, and nothing else depends on any of them.
import { readInterfaces } from '../imex/interfaces.ts';
import { asApiError, type ApiError, type KubeClient } from '../kube/client.ts';
import { resourcePath, type KubeObject } from '../kube/objects.ts';
import type { ClusterSettings } from '../settings/cluster.ts';
import type { NodeView } from '../supervisor/core/node-view.ts';
import type { Log } from '../text/log.ts';
import { printable, shortened } from '../text/printable.ts';
import { ClaimStatus } from './claim.ts';
import { FaultLog, type LoggedEvent, type Notice } from './core/fault-log.ts';
import { EVENT_SOURCE, FAULT_ANNOTATION, FAULTS_ANNOTATION, formatFault, withFaults } from './core/fault-record.ts';
import type { PodFacts } from './core/pod.ts';
import { isRefusal, type OptionalWrite } from './optional-write.ts';

const MAX_MESSAGE_LENGTH = 1000;
/** Leaves room for the suffix in an Event's name of 253 characters. */
const MAX_NAME_LENGTH = 220;

/** For each subject: the reason of its log line, what is lost without it, and the chart's value that grants it. */
const SUBJECTS = {
  'domain-events': ['EventsUnavailable', 'the ComputeDomain gets no Events', 'events'],
  'pod-events': ['EventsUnavailable', 'the pod gets no Events', 'events'],
  node: ['NodeHistoryUnavailable', 'the Node keeps no history of faults', 'nodeHistory'],
  claim: ['ClaimStatusUnavailable', "the ResourceClaim's status is not reported", 'claimStatus'],
} as const;

type Subject = keyof typeof SUBJECTS;

/** What an Event is about. */
interface InvolvedObject {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  uid: string;
}

export interface OptionalWritesOptions {
  client: KubeClient;
  cluster: ClusterSettings;
  log: Log;
  wake: () => void;
}

/** What one turn of the loop knows. */
export interface Turn {
  view: NodeView;
  pod: PodFacts | undefined;
  /** The name of the pod's ResourceClaim. */
  claim: string | undefined;
  /** The daemon pods of the clique. */
  pods: readonly PodFacts[];
  /** What has happened among the members since the last turn. */
  notices: readonly Notice[];
  leaving: boolean;
  now: number;
}

export class OptionalWrites {
  readonly #options: OptionalWritesOptions;
  readonly #faults = new FaultLog();
  readonly #claim: ClaimStatus;
  /** For each subject, the logged Events that it is done with. */
  readonly #done = {
    'domain-events': new WeakSet<LoggedEvent>(),
    'pod-events': new WeakSet<LoggedEvent>(),
    node: new WeakSet<LoggedEvent>(),
  };
  readonly #lastRefusals = new Map<Subject, string>();
  /** Keeps the names of two daemons' Events on one ComputeDomain apart. */
  readonly #suffix = Math.random().toString(16).slice(2, 8).padEnd(6, '0');

  constructor(options: OptionalWritesOptions) {
    const { client, cluster, wake } = options;
    this.#options = options;
    this.#claim = new ClaimStatus({ client, address: cluster.pod.address, interfaces: readInterfaces, wake });
  }

  /** The writes that are due, and when to ask again if nothing else happens. */
  writes({ view, pod, claim, pods, notices, leaving, now }: Turn): { writes: OptionalWrite[]; wakeAt: number } {
    const { client, cluster } = this.#options;
    const times = { now, wall: client.serverTime() };
    for (const notice of notices) this.#faults.add(notice, view, times);
    const wakeAt = this.#faults.observe(view, pods, times);

    const writes: OptionalWrite[] = [];
    const want = (subject: Subject, soon: boolean, send: (() => Promise<void>) | undefined): void => {
      if (send) writes.push({ subject, soon, send, failed: (error) => this.#failed(subject, error) });
    };
    // The record of a fault never waits, because the job's end may remove this pod at any moment.
    if (!cluster.isStatic) {
      const { namespace, name, uid } = cluster.domain;
      const domain = { apiVersion: 'resource.nvidia.com/v1beta1', kind: 'ComputeDomain', namespace, name, uid };
      want('domain-events', true, this.#nextEvent('domain-events', domain));
    }
    want('node', true, this.#nextHistory());
    if (pod) {
      const { namespace, name, uid } = pod;
      want(
        'pod-events',
        leaving,
        this.#nextEvent('pod-events', { apiVersion: 'v1', kind: 'Pod', namespace, name, uid }),
      );
      want('claim', false, leaving ? this.#claim.last(pod) : this.#claim.next(pod, claim, view));
    }
    return { writes, wakeAt };
  }

  close(): void {
    this.#claim.close();
  }

  /** The pod gets every Event. The ComputeDomain and the Node get those about faults. */
  #due(subject: Exclude<Subject, 'claim'>): LoggedEvent[] {
    const done = this.#done[subject];
    return this.#faults.events.filter((event) => !done.has(event) && (event.fault || subject === 'pod-events'));
  }

  #nextEvent(subject: 'domain-events' | 'pod-events', about: InvolvedObject): (() => Promise<void>) | undefined {
    const [event] = this.#due(subject);
    return event && (() => this.#writeEvent(event, about).then(() => void this.#done[subject].add(event)));
  }

  async #writeEvent(event: LoggedEvent, involvedObject: InvolvedObject): Promise<void> {
    const { client, cluster } = this.#options;
    const { id, type, reason, message, count, firstAt, lastAt, fault } = event;
    const start = involvedObject.name.slice(0, MAX_NAME_LENGTH).replace(/[.-]+$/, '');
    const name = `${start}.${id.toString(16)}${this.#suffix}`;
    const body = {
      metadata: { name, annotations: fault && { [FAULT_ANNOTATION]: formatFault(fault) } },
      involvedObject,
      type,
      reason,
      message: shortened(printable(message), MAX_MESSAGE_LENGTH),
      source: { component: EVENT_SOURCE, host: cluster.node },
      reportingComponent: EVENT_SOURCE,
      reportingInstance: cluster.node,
      firstTimestamp: new Date(firstAt),
      lastTimestamp: new Date(lastAt),
      count,
    };
    const path = (object?: string): string => resourcePath('v1', 'events', involvedObject.namespace, object);
    const create = (): Promise<unknown> => client.request({ verb: 'create', path: path(), body });
    const patch = (): Promise<unknown> => client.request({ verb: 'patch', patchType: 'merge', path: path(name), body });
    // A repeat may find no Event, since they expire. A first write may find one, if a create got no answer.
    const [likely, other, otherIf] = lastAt > firstAt ? [patch, create, 404] : [create, patch, 409];
    await likely().catch((thrown: unknown) => (asApiError(thrown).code === otherIf ? other() : Promise.reject(thrown)));
  }

  #nextHistory(): (() => Promise<void>) | undefined {
    const events = this.#due('node');
    if (events.length === 0) return undefined;
    return async () => {
      const { client, cluster } = this.#options;
      const path = resourcePath('v1', 'nodes', undefined, cluster.node);
      const patch = (body: object): Promise<KubeObject> =>
        client.request({ verb: 'patch', patchType: 'merge', path, body });
      // An empty patch reads the Node. An admission policy can confine a patch to the own node, but not a get.
      const { annotations, resourceVersion } = (await patch({})).metadata ?? {};
      const faults = events.flatMap(({ fault }) => fault ?? []);
      const history = withFaults(annotations?.[FAULTS_ANNOTATION], faults, client.serverTime());
      // The version keeps us from undoing what the daemon of another domain has just written.
      await patch({ metadata: { resourceVersion, annotations: { [FAULTS_ANNOTATION]: history } } });
      for (const event of events) this.#done.node.add(event);
    };
  }

  #failed(subject: Subject, error: ApiError): void {
    const { log } = this.#options;
    const [reason, loss, value] = SUBJECTS[subject];
    // The writer tries again, and the member list's watch tells of an outage.
    if (!isRefusal(error)) return log.debug(reason, error.message);
    // What was refused is dropped, so that only a new fault makes an idle daemon ask again.
    if (subject !== 'claim') for (const event of this.#due(subject)) this.#done[subject].add(event);

    // Kubernetes 1.36 names resourceclaims/driver to a writer that lacks the verbs on it.
    const lacksRole = /cannot \w+ resource|resourceclaims\/driver/.test(error.message);
    const cause = lacksRole
      ? `that needs the optional role (the chart's value "${value}"), and all else works`
      : error.message;
    if (this.#lastRefusals.get(subject) !== cause) (lacksRole ? log.info : log.warn)(reason, `${loss}: ${cause}`);
    this.#lastRefusals.set(subject, cause);
  }
}
