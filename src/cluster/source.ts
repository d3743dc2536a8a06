import { domainScope, slotNames } from '../imex/core/names.ts';
import type { PortState } from '../imex/tcp-probe.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ClusterSettings } from '../settings/cluster.ts';
import type { Measure } from '../supervisor/core/measurement.ts';
import type { NodeView } from '../supervisor/core/node-view.ts';
import type { MemberSource, Observation, Wake } from '../supervisor/source.ts';
import { Troubles, type Log } from '../text/log.ts';
import { LEAVE_DEADLINE_MS } from '../timing.ts';
import type { Action, MembershipEvent } from './core/actions.ts';
import type { Adoption } from './core/entry-state.ts';
import type { Notice } from './core/fault-log.ts';
import { Membership } from './core/membership.ts';
import { isAnswer, type Probe, type ProbeResult } from './core/port-evidence.ts';
import { cliqueStore, statusStore } from './list-store.ts';
import { OptionalWrites } from './optional-role.ts';
import { Requests } from './requests.ts';
import { Watches } from './watches.ts';

export interface MemberPorts {
  peerPort: number;
  httpPort: number;
  connect: (address: string, port: number) => Promise<PortState>;
}

export interface ClusterSourceOptions {
  client: KubeClient;
  cluster: ClusterSettings;
  slots: number;
  ports: MemberPorts;
  log: Log;
  measure: Measure;
  adopted?: Adoption | undefined;
}

/** The members of a clique or of a domain's status. It carries out the actions of a `Membership`, and decides nothing. */
export class ClusterSource implements MemberSource {
  readonly node: string;
  readonly domain: ClusterSettings['domain'];
  readonly #options: ClusterSourceOptions;
  readonly #membership: Membership;
  readonly #watches: Watches;
  readonly #requests: Requests;
  readonly #optional: OptionalWrites;
  readonly #troubles: Record<'api' | 'entries' | 'owner' | 'annotations' | 'gateSwitch', Troubles>;
  /** Since the last turn. */
  readonly #notices: Notice[] = [];
  #wake: Wake = () => {};
  #onLeft: (() => void) | undefined;
  #ended = false;

  constructor(options: ClusterSourceOptions) {
    const { client, cluster, slots, log, adopted } = options;
    const { node, domain, pod, deadMemberTimeoutMs } = cluster;
    const scope = cluster.peerNames === 'scoped' ? domainScope(domain.uid) : undefined;
    const names = cluster.peersBy === 'names' ? slotNames(slots, scope) : undefined;
    const self = { node, address: pod.address, clique: domain.clique };
    const store = cluster.store === 'clique' ? cliqueStore(cluster, pod.namespace) : statusStore(domain);
    // A static daemon's entry speaks of no job.
    const gated = cluster.meshGate && !cluster.isStatic;
    const { title } = store;
    const rules = {
      self,
      pod,
      slots,
      names,
      store: cluster.store,
      title,
      deadMemberTimeoutMs,
      gated,
      adopted,
    };
    this.node = node;
    this.domain = domain;
    this.#options = options;
    this.#membership = new Membership(rules, Math.random);
    this.#watches = new Watches(client, store, pod.namespace, (watch) => this.#wake(this.#membership.restMs[watch]));
    this.#requests = new Requests({ ...options, store, watches: this.#watches });
    this.#optional = new OptionalWrites({ client, cluster, log, wake: () => this.#wake() });
    this.#troubles = {
      api: new Troubles(log, 'APIUnavailable'),
      entries: new Troubles(log, 'EntrySkipped'),
      owner: new Troubles(log, 'OwnerRefused'),
      annotations: new Troubles(log, 'AnnotationFailed'),
      gateSwitch: new Troubles(log, 'DomainUnreadable'),
    };
  }

  start(wake: Wake): void {
    this.#wake = wake;
    this.#watches.list.start();
    if (this.#options.adopted) this.#watches.followPods();
  }

  observe(now: number): Observation {
    if (!this.#ended) this.#step({ kind: 'cluster-seen', cluster: this.#watches.state }, now);
    return { ...this.#membership.observation, lastApiContact: this.#options.client.lastContact };
  }

  publish(view: NodeView, now: number): number {
    if (this.#ended) return Infinity;
    const membership = this.#membership;
    const { ownPod, phase } = membership;
    const pods = this.#watches.pods.objects.filter(({ clique }) => clique === this.domain.clique);
    const optional = this.#optional.writes({
      view,
      pod: ownPod,
      claim: pods.find(({ uid }) => uid === ownPod?.uid)?.claim,
      pods,
      notices: this.#notices.splice(0),
      leaving: phase !== 'member',
      now,
    });
    this.#step({ kind: 'node-seen', view, optional: optional.writes }, now);

    if (phase === 'member') this.#logTroubles();
    if (phase === 'leaving' && membership.phase !== 'leaving') {
      // The driver's own tests look for these words.
      this.#options.log.info('Left', `Successfully removed daemon on ${this.node} from ${this.#domainTitle}`);
    }
    if (membership.phase === 'done') this.#onLeft?.();
    return Math.min(membership.wakeAt, optional.wakeAt);
  }

  reload(): void {
    this.#watches.list.relist();
  }

  async leave(): Promise<void> {
    await new Promise<void>((resolve) => {
      this.#onLeft = resolve;
      setTimeout(resolve, LEAVE_DEADLINE_MS).unref();
      this.#step({ kind: 'leave' });
      this.#wake();
    });
    this.#ended = true;
    this.#watches.stop();
    this.#optional.close();
    if (this.#membership.phase !== 'leaving') return;
    const message = `gave up removing the entry from ${this.#domainTitle}; the controller prunes it when the pod is gone`;
    this.#options.log.warn('LeaveFailed', message);
  }

  get #domainTitle(): string {
    const { uid, namespace, name } = this.domain;
    return this.#options.cluster.isStatic ? `ComputeDomainDaemonSet ${uid}` : `ComputeDomain ${namespace}/${name}`;
  }

  #step(event: MembershipEvent, now = performance.now()): void {
    for (const action of this.#membership.step(event, now)) void this.#perform(action);
  }

  async #perform(action: Action): Promise<void> {
    const { ports, log } = this.#options;
    switch (action.kind) {
      case 'request': {
        const { request } = action;
        const answer = await this.#requests.send(request, this.#membership.ownPod);
        this.#step({ kind: 'request-ended', request, ...answer });
        return this.#wake();
      }
      case 'probe': {
        const { probe } = action;
        this.#step({ kind: 'probe-ended', probe, result: await probeMember(probe, ports) });
        return this.#wake(this.#membership.restMs.pods);
      }
      case 'relist':
        return this.#watches[action.watch].relist();
      case 'notify': {
        const { type, reason, message } = action.notice;
        this.#notices.push(action.notice);
        return (type === 'Warning' ? log.warn : log.info)(reason, message);
      }
    }
  }

  #logTroubles(): void {
    const { api, entries, owner, annotations, gateSwitch } = this.#membership.troubles;
    const mended = this.#troubles.api.set([...this.#watches.troubles, ...api]);
    if (mended) this.#options.log.info('APIAvailable', 'the API server serves again');
    this.#troubles.entries.set(entries);
    this.#troubles.owner.set([owner]);
    this.#troubles.annotations.set([annotations]);
    this.#troubles.gateSwitch.set([gateSwitch]);
  }
}

/** Witnesses are asked only after silence, and all but the first only if that one is silent too. */
async function probeMember({ address, witnesses }: Probe, ports: MemberPorts): Promise<ProbeResult> {
  const [peerPort, httpPort] = await Promise.all([
    ports.connect(address, ports.peerPort),
    ports.connect(address, ports.httpPort),
  ]);
  const someAnswer = async (addresses: readonly string[]): Promise<boolean> =>
    (await Promise.all(addresses.map((witness) => ports.connect(witness, ports.peerPort)))).some(isAnswer);
  const witnessed =
    isAnswer(peerPort) ||
    isAnswer(httpPort) ||
    witnesses.length === 0 ||
    (await someAnswer(witnesses.slice(0, 1))) ||
    (await someAnswer(witnesses.slice(1)));
  return { peerPort, httpPort, witnessed };
}
