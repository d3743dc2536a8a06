import type { ListWrite, WriteOutcome } from './core/list-write.ts';
import { Membership, type Plan } from './core/membership.ts';
import type { Layout } from '../imex/core/layout.ts';
import type { Measure } from '../supervisor/core/measurement.ts';
import { domainScope, slotNames } from '../imex/core/names.ts';
import type { NodeView } from '../supervisor/core/node-view.ts';
import { LEAVE_DEADLINE_MS } from '../timing.ts';
import { asApiError, type KubeClient } from '../kube/client.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import { Troubles, type Log } from '../text/log.ts';
import { readInterfaces } from '../imex/interfaces.ts';
import type { MemberSource, Observation, Wake } from '../supervisor/source.ts';
import { BackgroundWriter, type BackgroundWrite } from './background-writer.ts';
import { ClaimStatus } from './claim-status.ts';
import { cliqueStore, outcomeOf, statusStore, type ListObject, type ListStore } from './list-store.ts';
import { probeMember, type MemberPorts } from './member-probe.ts';
import { PodEvents } from './pod-events.ts';
import { PodRequests } from './pod-requests.ts';
import { Watches } from './watches.ts';

export interface ClusterSourceOptions {
  client: KubeClient;
  cluster: ClusterSettings;
  slots: number;
  ports: MemberPorts;
  log: Log;
  measure: Measure;
  adopted?: Layout | undefined;
}

/** The members of a clique or of a domain's status. It carries out the plans of a `Membership`, and decides nothing. */
export class ClusterSource implements MemberSource {
  readonly node: string;
  readonly domain: ClusterSettings['domain'];
  readonly #options: ClusterSourceOptions;
  readonly #store: ListStore;
  readonly #membership: Membership;
  readonly #watches: Watches;
  readonly #writer = new BackgroundWriter(() => this.#wake());
  readonly #pods: PodRequests;
  readonly #events: PodEvents;
  readonly #claim: ClaimStatus;
  readonly #troubles: Record<'api' | 'entries' | 'owner', Troubles>;
  #wake: Wake = () => {};
  #restMs: Plan['restMs'] = { list: 0, pods: 0 };
  #phase: { kind: 'member' } | { kind: 'leaving'; left: boolean; end: () => void } | { kind: 'ended' } = {
    kind: 'member',
  };

  constructor(options: ClusterSourceOptions) {
    const { client, cluster, slots, log, adopted } = options;
    const { node, domain, pod, store, deadMemberTimeoutMs } = cluster;
    const scope = cluster.peerNames === 'scoped' ? domainScope(domain.uid) : undefined;
    const names = cluster.peersBy === 'names' ? slotNames(slots, scope) : undefined;
    const self = { node, address: pod.address, clique: domain.clique };
    this.node = node;
    this.domain = domain;
    this.#options = options;
    this.#store = store === 'clique' ? cliqueStore(cluster, pod.namespace) : statusStore(domain);
    const { title } = this.#store;
    const rules = { self, pod, slots, names, store, title, deadMemberTimeoutMs, adopted };
    this.#membership = new Membership(rules, Math.random);
    this.#watches = new Watches(client, this.#store, pod.namespace, (of) => this.#wake(this.#restMs[of]));
    this.#events = new PodEvents(client, log);
    const wake = (): void => this.#wake();
    this.#pods = new PodRequests({ ...options, membership: this.#membership, watches: this.#watches, wake });
    this.#claim = new ClaimStatus({ client, log, address: pod.address, interfaces: readInterfaces, wake });
    this.#troubles = {
      api: new Troubles(log, 'APIUnavailable'),
      entries: new Troubles(log, 'EntrySkipped'),
      owner: new Troubles(log, 'OwnerRefused'),
    };
  }

  start(wake: Wake): void {
    this.#wake = wake;
    this.#watches.list.start();
    if (this.#options.adopted) this.#watches.followPods();
  }

  observe(now: number): Observation {
    const placement = this.#membership.observe(this.#watches.copies, now);
    return { placement, arriving: this.#membership.arrivals.count, lastApiContact: this.#options.client.lastContact };
  }

  publish(view: NodeView, now: number): number {
    if (this.#phase.kind === 'ended') return Infinity;
    const plan = this.#membership.plan(view);
    this.#restMs = plan.restMs;
    if (plan.list.write) void this.#writeList(plan.list.write);
    if (plan.list.relist) this.#watches.list.relist();
    for (const probe of plan.suspects.probes) {
      void probeMember(probe, this.#options.ports).then((result) => {
        this.#membership.probed(probe, result, performance.now());
        this.#wake(this.#restMs.pods);
      });
    }
    this.#events.add(plan.events);
    const wakeAt = this.#writer.begin([...this.#pods.begin(plan), ...this.#optionalWrites(plan, view, now)], now);
    this.#log(plan);
    if (this.#phase.kind === 'leaving' && plan.list.left && this.#writer.idle) this.#phase.end();
    return Math.min(plan.wakeAt, wakeAt);
  }

  reload(): void {
    this.#watches.list.relist();
  }

  async leave(): Promise<void> {
    const phase = { kind: 'leaving' as const, left: false, end() {} };
    await new Promise<void>((resolve) => {
      phase.end = resolve;
      setTimeout(resolve, LEAVE_DEADLINE_MS).unref();
      this.#phase = phase;
      this.#membership.leave();
      this.#writer.finish(performance.now());
      this.#wake();
    });
    this.#phase = { kind: 'ended' };
    this.#watches.stop();
    this.#claim.close();
    if (phase.left) return;
    const message = `gave up removing the entry from ${this.#domainTitle}; the controller prunes it when the pod is gone`;
    this.#options.log.warn('LeaveFailed', message);
  }

  get #domainTitle(): string {
    const { uid, namespace, name } = this.domain;
    return this.#options.cluster.isStatic ? `ComputeDomainDaemonSet ${uid}` : `ComputeDomain ${namespace}/${name}`;
  }

  async #writeList(write: ListWrite): Promise<void> {
    const { client, cluster, log, measure } = this.#options;
    const owner = { name: cluster.pod.name, uid: this.#membership.pod.facts?.uid ?? '' };
    let outcome: WriteOutcome = { kind: 'applied' };
    try {
      this.#watches.list.offer(await client.request<ListObject>(this.#store.request(write, owner)));
      if ('dead' in write && write.dead) {
        measure({
          kind: 'dead-member',
          action: write.kind === 'mark-dead' ? 'marked' : 'removed',
          node: write.dead.node,
        });
      }
      if ('entry' in write) {
        const { index, address } = write.entry;
        const did = write.kind === 'take-over' ? "took over this node's entry in" : 'joined';
        log.info('Joined', `${did} ${this.#store.title}`, { index, address });
      }
      if (write.kind === 'set-status')
        log.debug('EntryWritten', `the entry says ${write.ready ? 'Ready' : 'NotReady'}`);
    } catch (thrown) {
      const error = asApiError(thrown);
      outcome = outcomeOf(error);
      log.debug('WriteNotApplied', error.message, { write: write.kind });
    }
    this.#membership.settle(write, outcome, performance.now());
    this.#wake();
  }

  #optionalWrites({ quietAt }: Plan, view: NodeView, now: number): (BackgroundWrite | undefined)[] {
    const pod = this.#membership.pod.facts;
    if (!pod) return [];
    const leaving = this.#phase.kind === 'leaving';
    const claim = this.#watches.pods.objects.find(({ uid }) => uid === pod.uid)?.claim;
    return [
      this.#events.next(pod, leaving, now),
      leaving ? this.#claim.last(pod) : this.#claim.next(pod, claim, view),
    ].map((write) => write && { ...write, heldUntil: quietAt });
  }

  #log({ notices, troubles, list: { left } }: Plan): void {
    const { log } = this.#options;
    for (const { type, reason, message } of notices) (type === 'Warning' ? log.warn : log.info)(reason, message);
    if (this.#phase.kind === 'leaving') {
      // The driver's own tests look for these words.
      if (left && !this.#phase.left)
        log.info('Left', `Successfully removed daemon on ${this.node} from ${this.#domainTitle}`);
      this.#phase.left ||= left;
      return;
    }
    const mended = this.#troubles.api.set([...this.#watches.troubles, ...troubles.api]);
    if (mended) log.info('APIAvailable', 'the API server serves again');
    this.#troubles.entries.set(troubles.entries);
    this.#troubles.owner.set([troubles.owner]);
  }
}
