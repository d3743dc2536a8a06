// One supervisor: the product's two state machines, with each of their inputs and outputs held until the world moves it.
import assert from 'node:assert/strict';
import { Membership } from '../../src/cluster/core/membership.ts';
import { linkTo, NO_CONNECTIONS } from '../../src/supervisor/core/connections.ts';
import { healthOf } from '../../src/supervisor/core/explain.ts';
import { nextStep } from '../../src/supervisor/core/next-step.ts';
import { adopted, isBeingAdopted, recordOf } from '../../src/supervisor/core/record.ts';
import { afterEvent, INITIAL } from '../../src/supervisor/core/supervision.ts';
import { QUERY_DEADLINE_MS } from '../../src/timing.ts';
import { judgeWrite, noteReleases } from './gate-rules.ts';
import { Imex } from './imex.ts';
import { entriesIn, nameOf } from './server.ts';

const OUTCOMES = { throttled: 'throttled', forbidden: 'forbidden', unreported: 'failed', dropped: 'failed' };

const withPod = (pod) => pod && { pods: [pod] };

export class Daemon {
  state = INITIAL;
  /** It dies after this many more actions. */
  actionsLeft = Infinity;
  /** Its place in the object's history; -1 before the first list. */
  #at = -1;
  #list = { kind: 'unknown', why: 'not read' };
  #listedAt = -Infinity;
  #relist = true;
  #pods;
  #inContact = true;
  /** Requests on their way, each `{ send(), settle(outcome), outcome }`. */
  #flights = [];
  #probes = [];
  #asked;
  #matrixQuery;
  /** When this supervisor last had a list in which a node was Ready, by address. */
  #sawReadyAt = new Map();
  #wakeAt = -Infinity;

  /** An IMEX that runs on the node is taken over, with what the last supervisor had noted of it. */
  constructor(world, node) {
    this.world = world;
    this.node = node;
    if (node.imex) this.state = adopted(node.recordIsDamaged ? undefined : JSON.parse(node.record), 1, this.now);
    node.recordIsDamaged = false;
    node.stalled = new Set();
    const index = this.state.layout?.self.index ?? (world.rules.names && node.imex?.position);
    const adoption = node.imex && { layout: this.state.layout, index, wasHeld: node.wasHeld };
    const self = { node: node.name, address: node.address, clique: node.clique };
    const pod = { name: node.podUid, uid: node.podUid };
    this.membership = new Membership({ ...world.rules, self, pod, adopted: adoption }, world.chance);
  }

  get alive() {
    return this.actionsLeft > 0;
  }

  get left() {
    return ['left', 'done'].includes(this.membership.phase);
  }

  /** Each node's monotonic clock has an origin of its own. */
  get now() {
    return this.world.now + this.node.clockMs;
  }

  /** Moves the copy of the list on by some versions; those in between are missed events. */
  seeList(versions = Infinity) {
    const { history } = this.world.server;
    if (this.node.stalled.has('list')) return;
    const at = this.#relist ? history.length - 1 : Math.min(this.#at + versions, history.length - 1);
    if (at === this.#at && !this.#relist && this.#inContact) return;
    if (this.#relist) this.#listedAt = this.now;
    this.#relist = false;
    this.#inContact = true;
    this.#copy(at);
    this.turn();
  }

  seePods() {
    if (this.#pods === this.world.server.pods || this.node.stalled.has('pods')) return;
    this.#pods = this.world.server.pods;
    this.turn();
  }

  /** Its watches and its requests fail, where they might also have hung. */
  noticeOutage() {
    this.serve('dropped');
    this.reply();
    if (!this.#inContact) return;
    this.#inContact = false;
    this.turn();
  }

  /** The requests on their way reach the server, or do not. */
  serve(fate = 'served') {
    for (const flight of this.#flights.filter(({ outcome }) => !outcome)) {
      const own = flight.kind === 'annotate-pod' && this.node.patchesAreRefused ? 'forbidden' : fate;
      this.node.hadPatchesRefused ||= flight.kind === 'annotate-pod' && own !== 'served';
      const applied = (own === 'served' || own === 'unreported') && flight.send();
      const kind = OUTCOMES[own] ?? (applied ? 'applied' : 'conflict');
      flight.outcome = { kind, message: fate, retryAfterMs: fate === 'throttled' ? 2000 : 0 };
    }
  }

  reply() {
    const answered = this.#flights.filter(({ outcome }) => outcome);
    this.#flights = this.#flights.filter(({ outcome }) => !outcome);
    for (const { settle, outcome } of answered) settle(outcome);
    if (answered.length > 0) this.turn();
  }

  /** Ends what has been asked of the machine and the network, as far as it can end by now. */
  answer() {
    const { world, node } = this;
    const probes = this.#probes.splice(0);
    for (const probe of probes) {
      const port = world.portAt(node, probe.address);
      if (port === 'accepted') node.imex?.reached.add(probe.address);
      const witnesses = probe.witnesses.map((address) => world.portAt(node, address));
      const witnessed = witnesses.length === 0 || [port, ...witnesses].some((state) => state !== 'silent');
      this.#step({ kind: 'probe-ended', probe, result: { peerPort: port, httpPort: port, witnessed } });
    }
    if (probes.length > 0) this.turn();
    if (node.imex?.terminated && !node.imex.stopped && !node.imex.hung) this.exit();
    this.#answerMatrix();
    const { imex } = node;
    const asked = this.#asked;
    const blocked = asked?.id && imex && imex.isUp(world.now) && (imex.stopped || imex.hung);
    if (!asked || (blocked && world.now - asked.at < QUERY_DEADLINE_MS)) return;
    this.#asked = undefined;
    if (!asked.id) return this.turn({ kind: 'port-checked', foreign: false });
    let result = { kind: blocked ? 'timeout' : 'failure', detail: '' };
    if (!blocked && imex?.isUp(world.now)) {
      result = { kind: 'answer', state: 'READY' };
      imex.heardAt = world.now;
    }
    this.turn({ kind: 'query-ended', id: asked.id, result });
  }

  #answerMatrix() {
    const id = this.#matrixQuery;
    if (id === undefined) return;
    this.#matrixQuery = undefined;
    this.turn({ kind: 'connections-read', id, answer: this.world.matrixAt(this.node) });
  }

  /** Only the timers that the core asked for fire, so one that it forgets leaves the world stuck. */
  tick() {
    if (this.#wakeAt <= this.now) this.turn();
  }

  exit() {
    if (!this.node.imex) return;
    this.node.imex = undefined;
    this.turn({ kind: 'exited', how: 'exited' });
  }

  terminate() {
    this.node.terminating = true;
    this.#step({ kind: 'leave' });
    this.turn({ kind: 'shutdown' });
  }

  turn(event) {
    if (!this.alive) return;
    const { now, membership } = this;
    const pods = this.#pods && [...this.#pods.values()];
    const cluster = { list: this.#list, listedAt: this.#listedAt, pods, inContact: this.#inContact, latencyMs: 0 };
    noteReleases(this.world);
    this.#step({ kind: 'cluster-seen', cluster });
    for (const { address, ready } of this.#list.entries ?? []) if (ready) this.#sawReadyAt.set(address, now);
    const { placement, arriving, hold } = membership.observation;
    if (placement.kind === 'placed' && this.#at >= 0) this.node.placedAt = this.#at;
    if (event) this.state = afterEvent(this.state, event, now);
    this.state = afterEvent(this.state, { kind: 'placement', placement, arriving }, now);
    this.#stepChild(now);
    if (!this.alive || isBeingAdopted(this.state)) return;

    this.view = this.#viewOf(hold);
    this.node.wasHeld = this.view.reason === 'WaitingForMesh';
    this.#step({ kind: 'node-seen', view: this.view, optional: [] });
    this.#wakeAt = Math.min(this.#wakeAt, membership.wakeAt);
  }

  #viewOf(hold) {
    const { child, layout } = this.state;
    const { name, imex } = this.node;
    const health = healthOf(this.state, undefined, hold);
    const connections = child.phase === 'running' ? child.connections : NO_CONNECTIONS;
    const peerView = (peer) => ({ ...peer, status: peer.ready ? 'Ready' : 'NotReady', ...linkTo(peer, connections) });
    return {
      ...health,
      node: name,
      hold: health.reason === 'WaitingForMesh' ? hold : null,
      child: imex ? { startedAt: imex.id } : null,
      peers: (layout?.peers ?? []).map(peerView),
      connectionsUnknown: connections.unknown ?? null,
      signalPending: false,
    };
  }

  #stepChild(now) {
    for (let steps = 0; this.alive; steps += 1) {
      assert.ok(steps < 20, 'a turn does not end');
      const step = nextStep(this.state, this.world.rules, now);
      this.#wakeAt = step.wakeAt;
      if (!step.action) break;
      this.state = step.state;
      const answer = this.#perform(step.action, this.world.now);
      if (answer) this.state = afterEvent(this.state, answer, now);
      this.node.record = JSON.stringify(recordOf(this.state, now) ?? null);
      this.actionsLeft -= 1;
    }
  }

  #step(event) {
    for (const { request, probe, watch } of this.membership.step(event, this.now)) {
      if (request) this.#flights.push(this.#flightOf(request));
      if (probe) this.#probes.push(probe);
      this.#relist ||= watch === 'list';
      this.node.stalled.delete(watch);
    }
  }

  #flightOf(request) {
    const { world, node } = this;
    const { server } = world;
    const { kind, write } = request;
    const toList = kind === 'write-list';
    assert.ok(!toList || !this.#flights.some((flight) => flight.toList), 'two writes to the list are in flight');
    const judgeApplied = toList && judgeWrite(this, write, this.#sawReadyAt);
    if (toList && write.dead && write.kind !== 'mark-dead') world.assertRemovable(write.dead);
    const requests = {
      'write-list': () => {
        const before = server.entries;
        if (!server.serve(write, node.name, node.podUid)) return undefined;
        judgeApplied(before);
        return { at: server.history.length - 1 };
      },
      'write-suspicion': () => withPod(server.serveSuspicion(write)),
      'label-pod': () => withPod(server.pods.get(node.podUid)),
      'read-own-pod': () => withPod(server.pods.get(node.podUid)),
      'annotate-pod': () => withPod(server.annotate(node.podUid, request.annotations)),
      'read-gate-switch': () => ({}),
      'list-unlabelled-pods': () => ({ pods: [] }),
    };
    let answer;
    const settle = (outcome) => {
      const { at, pods } = outcome.kind === 'applied' ? answer : {};
      if (at > this.#at) this.#copy(at);
      for (const pod of pods ?? []) this.#offer(pod);
      this.#step({ kind: 'request-ended', request, outcome, pods });
    };
    return { kind, toList, send: () => (answer = requests[kind]()), settle };
  }

  #offer(pod) {
    if (pod.version > this.#pods?.get(pod.uid)?.version) this.#pods = new Map(this.#pods).set(pod.uid, pod);
  }

  #copy(at) {
    this.#at = at;
    this.#list = this.world.server.store.read(this.world.server.history[at]);
  }

  #perform(action, now) {
    const { node } = this;
    const { files, disk, address, imex } = node;
    switch (action.kind) {
      case 'write-files': {
        const hosts = disk === 'torn' ? new Map() : (action.layout.hosts ?? new Map());
        imex?.noteHosts(files.hosts, hosts);
        Object.assign(files, { hosts }, disk === 'good' && { nodes: action.layout.nodes });
        return { kind: 'files-written', layout: action.layout, error: disk === 'good' ? undefined : disk };
      }
      case 'compare-files': {
        const { layout } = action;
        const same = String(layout.nodes) === String(imex.nodes) && layout.self.position === imex.position;
        return { kind: 'files-compared', layout, same, known: imex.view };
      }
      case 'read-connections':
        this.#matrixQuery = action.id;
        return undefined;
      case 'check-port':
      case 'query':
        this.#asked = { id: action.id, at: now };
        return undefined;
      case 'spawn':
        assert.equal(imex, undefined, 'a second IMEX was started');
        node.imex = new Imex(files, address, now);
        node.wasHeld = false;
        node.startedFrom = node.placedAt;
        return { kind: 'spawned', pid: 1 };
      case 'signal':
        return imex.signal(now);
      case 'terminate':
        assert.ok(imex.terminated || this.#mayEnd(now), `IMEX was restarted without a reason (${action.cause})`);
        Object.assign(imex, { terminated: true, stopped: false });
        return undefined;
      case 'kill':
        node.imex = undefined;
        return { kind: 'exited', how: 'was killed' };
    }
  }

  /** Judged from the server's history and IMEX's own state, not from the reason that the core gives. */
  #mayEnd(now) {
    const { node, world } = this;
    const { imex } = node;
    const { unresponsiveTimeoutMs, names } = world.rules;
    if (node.terminating || (unresponsiveTimeoutMs > 0 && now - imex.heardAt >= unresponsiveTimeoutMs)) return true;
    const lists = world.server.history.slice(node.startedFrom, Math.max(this.#at, node.placedAt) + 1).map(entriesIn);
    const others = (entries) =>
      entries.filter((entry) => entry.cliqueID === node.clique && nameOf(entry) !== node.name);
    const index = names ? imex.position : lists[0].find((entry) => nameOf(entry) === node.name).index;
    const displaced = lists.some((entries) => others(entries).some((entry) => entry.index === index));
    return displaced || String(node.files.nodes) !== String(imex.nodes);
  }
}
