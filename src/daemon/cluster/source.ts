import type { ListWrite, WriteOutcome } from '../../core/membership/list-write.ts';
import { Membership, type Plan } from '../../core/membership/membership.ts';
import type { Measure } from '../../core/model/measurement.ts';
import { domainScope, slotNames } from '../../core/model/names.ts';
import type { NodeView } from '../../core/model/node-view.ts';
import { readPod } from '../../core/model/pod.ts';
import { LEAVE_DEADLINE_MS } from '../../core/timing.ts';
import { asApiError, type ApiError, type KubeClient } from '../../kube/client.ts';
import type { ClusterSettings } from '../../settings/settings.ts';
import { Troubles, type Log } from '../../text/log.ts';
import { readInterfaces } from '../interfaces.ts';
import type { MemberSource, Observation, Wake } from '../source.ts';
import { BackgroundWriter, type BackgroundWrite } from './background-writer.ts';
import { ClaimStatus } from './claim-status.ts';
import { cliqueStore, statusStore, type ListObject, type ListStore } from './list-store.ts';
import { probeMember, type MemberPorts } from './member-probe.ts';
import { PodEvents } from './pod-events.ts';
import { labelWrite, patchPod } from './pod-patches.ts';
import { Watches } from './watches.ts';

const ANNOTATIONS_GAP_MS = 2000;
const ANNOTATIONS_REFUSED_PAUSE_MS = 300_000;

export interface ClusterSourceOptions {
  client: KubeClient;
  cluster: ClusterSettings;
  slots: number;
  ports: MemberPorts;
  log: Log;
  measure: Measure;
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
  readonly #events: PodEvents;
  readonly #claim: ClaimStatus;
  readonly #troubles: Record<'api' | 'entries' | 'owner' | 'annotations', Troubles>;
  #wake: Wake = () => {};
  #restMs: Plan['restMs'] = { list: 0, pods: 0 };
  #phase: { kind: 'member' } | { kind: 'leaving'; left: boolean; end: () => void } | { kind: 'ended' } = {
    kind: 'member',
  };

  constructor(options: ClusterSourceOptions) {
    const { client, cluster, slots, log } = options;
    const { node, domain, pod, store, deadMemberTimeoutMs } = cluster;
    const scope = cluster.peerNames === 'scoped' ? domainScope(domain.uid) : undefined;
    const names = cluster.peersBy === 'names' ? slotNames(slots, scope) : undefined;
    const self = { node, address: pod.address, clique: domain.clique };
    this.node = node;
    this.domain = domain;
    this.#options = options;
    this.#store = store === 'clique' ? cliqueStore(domain, pod.namespace) : statusStore(domain);
    const { title } = this.#store;
    this.#membership = new Membership({ self, pod, slots, names, store, title, deadMemberTimeoutMs }, Math.random);
    this.#watches = new Watches(client, this.#store, pod.namespace, (of) => this.#wake(this.#restMs[of]));
    this.#events = new PodEvents(client, log);
    const wake = (): void => this.#wake();
    this.#claim = new ClaimStatus({ client, log, address: pod.address, interfaces: readInterfaces, wake });
    this.#troubles = {
      api: new Troubles(log, 'APIUnavailable'),
      entries: new Troubles(log, 'EntrySkipped'),
      owner: new Troubles(log, 'OwnerRefused'),
      annotations: new Troubles(log, 'AnnotationFailed'),
    };
  }

  start(wake: Wake): void {
    this.#wake = wake;
    this.#watches.list.start();
  }

  observe(now: number): Observation {
    const placement = this.#membership.observe(this.#watches.copies, now);
    return { placement, lastApiContact: this.#options.client.lastContact };
  }

  publish(view: NodeView, now: number): number {
    if (this.#phase.kind === 'ended') return Infinity;
    const plan = this.#membership.plan(view, Date.now());
    this.#restMs = plan.restMs;
    if (plan.write) void this.#writeList(plan.write);
    if (plan.relist) this.#watches.list.relist();
    for (const probe of plan.probes) {
      void probeMember(probe, this.#options.ports).then((result) => {
        this.#membership.probed(probe, result, performance.now());
        this.#wake(this.#restMs.pods);
      });
    }
    this.#events.add(plan.events);
    const wakeAt = this.#writer.begin(this.#backgroundWrites(plan, view, now), now);
    this.#log(plan);
    if (this.#phase.kind === 'leaving' && plan.left && this.#writer.idle) this.#phase.end();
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
    return `ComputeDomain ${this.domain.namespace}/${this.domain.name}`;
  }

  async #writeList(write: ListWrite): Promise<void> {
    const { client, cluster, log, measure } = this.#options;
    const owner = { name: cluster.pod.name, uid: this.#membership.ownPod?.uid ?? '' };
    let outcome: WriteOutcome = { kind: 'applied' };
    try {
      this.#watches.list.offer(await client.request<ListObject>(this.#store.request(write, owner)));
      if ('dead' in write && write.dead) {
        measure({ kind: 'dead-member', action: write.kind === 'mark-dead' ? 'marked' : 'removed' });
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

  #backgroundWrites(plan: Plan, view: NodeView, now: number): (BackgroundWrite | undefined)[] {
    const { ownPod } = this.#membership;
    const leaving = this.#phase.kind === 'leaving';
    const claim = this.#watches.pods.objects.find(({ uid }) => uid === ownPod?.uid)?.claim;
    const optional = ownPod && [
      this.#events.next(ownPod, leaving, now),
      leaving ? this.#claim.last(ownPod) : this.#claim.next(ownPod, claim, view),
    ];
    return [
      plan.label ? this.#labelWrite() : undefined,
      this.#annotationsWrite(plan),
      ...(optional ?? []).map((write) => write && { ...write, heldUntil: plan.quietAt }),
    ];
  }

  #labelWrite(): BackgroundWrite {
    const { client, cluster } = this.#options;
    return labelWrite(client, this.#membership.ownPod ?? cluster.pod, this.domain.clique, (result) => {
      this.#membership.labelled(typeof result === 'string' ? result : readPod(result), performance.now());
      if (typeof result !== 'string') this.#watches.followPods(result);
    });
  }

  #annotationsWrite({ annotations, quietAt, left }: Plan): BackgroundWrite | undefined {
    const { ownPod } = this.#membership;
    if (!annotations || !ownPod) return undefined;
    const troubles = this.#troubles.annotations;
    return {
      subject: 'annotations',
      heldUntil: left ? -Infinity : quietAt,
      gapMs: ANNOTATIONS_GAP_MS,
      refusedPauseMs: ANNOTATIONS_REFUSED_PAUSE_MS,
      send: async () => {
        const answer = await patchPod(this.#options.client, ownPod, { annotations });
        this.#watches.pods.offer(answer);
        this.#membership.annotated(readPod(answer));
        troubles.set([]);
      },
      failed: ({ message }) =>
        troubles.set([`the pod's annotations cannot be written, so \`status\` lacks this node's reason: ${message}`]),
    };
  }

  #log({ warnings, troubles, left }: Plan): void {
    const { log } = this.#options;
    for (const { reason, message } of warnings) log.warn(reason, message);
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

function outcomeOf({ code, message, retryAfterMs }: ApiError): WriteOutcome {
  // A failed JSON Patch test comes back as 422.
  if (code === 404 || code === 409 || code === 422) return { kind: 'refused', message };
  if (code === 403) return { kind: 'forbidden', message };
  return { kind: code === 429 ? 'throttled' : 'failed', message, retryAfterMs };
}
