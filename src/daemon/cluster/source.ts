import type { ListWrite, WriteOutcome } from '../../core/membership/list-write.ts';
import { Membership } from '../../core/membership/membership.ts';
import type { MembershipRules } from '../../core/membership/seat.ts';
import type { MemberList } from '../../core/model/entry.ts';
import { samePlacement, type Placement } from '../../core/model/layout.ts';
import type { Measure } from '../../core/model/measurement.ts';
import { INDEX_ANNOTATION, REPLACED_ANNOTATION } from '../../core/model/pod-report.ts';
import { asApiError, type KubeClient } from '../../kube/client.ts';
import type { Pod } from '../../kube/objects.ts';
import { Troubles, type Log } from '../../text/log.ts';
import { cliqueStore, statusStore, type DomainIdentity, type ListObject, type ListStore } from './list-store.ts';
import { probeMember, type MemberPorts } from './member-probe.ts';
import type { PodIdentity } from './own-pod.ts';
import { PodNotes } from './pod-notes.ts';
import { QuietGate } from './quiet-gate.ts';
import { ClusterWatch } from './watch.ts';
import { tellOfWrite } from './write-log.ts';

const LEAVE_DEADLINE_MS = 17_000;
const NOTES_DEADLINE_MS = 2000;

export interface ClusterSourceOptions {
  client: KubeClient;
  domain: DomainIdentity;
  pod: PodIdentity;
  rules: MembershipRules;
  ports: MemberPorts;
  log: Log;
  measure: Measure;
}

/** Carries out a `Membership`'s plans against the API server. */
export class ClusterSource {
  readonly gate = new QuietGate();
  readonly notes: PodNotes;
  readonly #options: ClusterSourceOptions;
  readonly #store: ListStore;
  readonly #watch: ClusterWatch;
  readonly #membership: Membership;
  readonly #troubles: Record<'api' | 'entries' | 'owner', Troubles>;
  #onPlacement: (placement: Placement) => void = () => {};
  #onLeft: (() => void) | undefined;
  #list: MemberList | undefined;
  #placement: Placement | undefined;
  #ready = false;
  #turnIsDue = false;
  #stopped = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: ClusterSourceOptions) {
    const { client, domain, pod, rules, log } = options;
    this.#options = options;
    this.#store = rules.store === 'clique' ? cliqueStore(domain, pod.namespace) : statusStore(domain);
    this.#membership = new Membership(rules, Math.random);
    this.#watch = new ClusterWatch({
      client,
      pod,
      store: this.#store,
      clique: domain.clique,
      awaitPodIp: rules.store === 'status',
      onChange: () => this.#wake(),
      gatherMs: (of) => this.#membership.slackMs(of),
    });
    this.notes = new PodNotes(client, this.gate, () => this.pod, log);
    this.#troubles = {
      api: new Troubles(log, 'APIUnavailable'),
      entries: new Troubles(log, 'EntrySkipped'),
      owner: new Troubles(log, 'OwnerRefused'),
    };
  }

  /** The own pod, once it has been labelled. */
  get pod(): Pod | undefined {
    return this.#watch.pod;
  }

  start(onPlacement: (placement: Placement) => void): void {
    this.#onPlacement = onPlacement;
    this.#watch.start();
  }

  report(ready: boolean): void {
    if (ready === this.#ready) return;
    this.#ready = ready;
    this.#membership.report(ready);
    this.gate.noteChange();
    this.#wake();
  }

  reload(): void {
    this.#watch.list.relist();
  }

  async leave(): Promise<void> {
    const { log, domain, rules } = this.#options;
    this.#membership.leave();
    const gone = new Promise<void>((resolve) => (this.#onLeft = resolve));
    this.#wake();
    const left = await within(LEAVE_DEADLINE_MS, gone);
    this.#stopped = true;
    clearTimeout(this.#timer);
    this.#watch.stop();
    const from = `from ComputeDomain ${domain.namespace}/${domain.name}`;
    // The driver's own tests look for these words.
    if (left) log.info('Left', `Successfully removed daemon on ${rules.self.node} ${from}`);
    else log.warn('LeaveFailed', `gave up removing the entry ${from}; the controller prunes it when the pod is gone`);
    // While the index is noted, newcomers keep away from it.
    await within(left ? NOTES_DEADLINE_MS : 0, this.notes.finish(left ? { [INDEX_ANNOTATION]: null } : {}));
  }

  #wake(): void {
    if (this.#turnIsDue) return;
    this.#turnIsDue = true;
    // After the events that have already arrived, so that a burst costs one turn.
    setImmediate(() => {
      this.#turnIsDue = false;
      if (!this.#stopped) this.#turn();
    });
  }

  #turn(): void {
    const membership = this.#membership;
    const now = performance.now();
    const view = this.#watch.view(now);
    if (view.list !== this.#list) this.gate.noteChange();
    this.#list = view.list;
    const wasSeated = membership.seat.kind === 'seated';
    const placement = membership.observe(view, now);
    if (!this.#placement || !samePlacement(placement, this.#placement)) {
      this.#placement = placement;
      this.#onPlacement(placement);
    }

    const plan = membership.plan(now, Date.now());
    if (plan.write) void this.#write(plan.write, view.podUid);
    this.#watch.list.reconsider();
    if (plan.relist) this.#watch.list.relist();
    if (plan.left) this.#onLeft?.();
    for (const probe of plan.probes) {
      void probeMember(probe, this.#options.ports).then((result) => {
        membership.probed(probe, result, performance.now());
        this.#wake();
      });
    }
    clearTimeout(this.#timer);
    if (plan.wakeAt < Infinity) this.#timer = setTimeout(() => this.#wake(), Math.min(plan.wakeAt - now, 60_000));
    if (!this.#onLeft) this.#tell(wasSeated);
  }

  #tell(wasSeated: boolean): void {
    const { log } = this.#options;
    const { seat, skipped, pacing, ownership, replaced } = this.#membership;
    if (wasSeated && seat.kind !== 'seated') {
      log.warn('EntryLost', `this node's entry in ${this.#store.title} was removed or changed by somebody else`);
    }
    const writing = pacing.trouble && `${this.#store.title} cannot be written: ${pacing.trouble}`;
    if (this.#troubles.api.set([...this.#watch.troubles, writing]))
      log.info('APIAvailable', 'the API server serves again');
    this.#troubles.entries.set(skipped);
    if (ownership === 'refused') {
      this.#troubles.owner.set([
        'the cluster forbids this pod to own the clique, which may be deleted before the pod is',
      ]);
    }
    if (seat.kind === 'seated') this.notes.set({ [INDEX_ANNOTATION]: String(seat.index) });
    if (seat.kind === 'full') this.notes.set({ [INDEX_ANNOTATION]: null });
    if (replaced) this.notes.set({ [REPLACED_ANNOTATION]: replaced });
  }

  async #write(write: ListWrite, uid: string): Promise<void> {
    const { client, pod, log, measure } = this.#options;
    let outcome: WriteOutcome = { kind: 'applied' };
    try {
      this.#watch.list.offer(await client.request<ListObject>(this.#store.request(write, { name: pod.name, uid })));
      tellOfWrite(write, this.#store.title, log, measure);
    } catch (thrown) {
      const { code, message, retryAfterMs } = asApiError(thrown);
      // A failed JSON Patch test comes back as 422.
      if (code === 404 || code === 409 || code === 422) outcome = { kind: 'refused', message };
      else if (code === 429) outcome = { kind: 'throttled', message, retryAfterMs };
      else outcome = code === 403 ? { kind: 'forbidden', message } : { kind: 'failed', message, retryAfterMs };
      log.debug('WriteNotApplied', message, { write: write.kind });
    }
    this.#membership.settle(write, outcome, performance.now());
    this.#wake();
  }
}

/** Whether `work` ended in time. */
function within(ms: number, work: Promise<void>): Promise<boolean> {
  return new Promise((resolve) => {
    const deadline = setTimeout(resolve, ms, false);
    void work.then(() => {
      clearTimeout(deadline);
      resolve(true);
    });
  });
}
