// One container: the product's two state machines, with each of their inputs and outputs held until the world moves it.
import assert from 'node:assert/strict';
import { QUERY_DEADLINE_MS } from '../../src/core/timing.ts';
import { healthOf } from '../../src/core/supervision/explain.ts';
import { Membership } from '../../src/core/membership/membership.ts';
import { nextStep } from '../../src/core/supervision/next-step.ts';
import { afterEvent, INITIAL } from '../../src/core/supervision/supervision.ts';
import { Imex } from './imex.ts';
import { entriesIn, nameOf } from './server.ts';

export class Daemon {
  state = INITIAL;
  imex;
  left = false;
  /** It dies after this many more actions. */
  actionsLeft = Infinity;
  /** Its place in the object's history; -1 before the first list. */
  #at = -1;
  #placedAt = 0;
  #startedFrom = 0;
  #list = { kind: 'unknown', why: 'not read' };
  #listedAt = -Infinity;
  #relist = true;
  #pods;
  #write;
  #probes = [];
  #asked;
  #wake = { list: Infinity, child: Infinity };

  constructor(world, node) {
    this.world = world;
    this.node = node;
    const self = { node: node.name, address: node.address, clique: node.clique };
    const pod = { name: node.podUid, uid: node.podUid };
    this.membership = new Membership({ ...world.rules, self, pod }, world.chance);
    this.membership.labelled(world.server.pods.get(node.podUid), world.now);
  }

  get alive() {
    return this.actionsLeft > 0;
  }

  /** Moves the copy of the list on by some versions; those in between are missed events. */
  seeList(versions = Infinity) {
    const { history } = this.world.server;
    const at = this.#relist ? history.length - 1 : Math.min(this.#at + versions, history.length - 1);
    if (at === this.#at && !this.#relist) return;
    if (this.#relist) this.#listedAt = this.world.now;
    this.#relist = false;
    this.#copy(at);
    this.#listTurn();
  }

  seePods() {
    if (this.#pods === this.world.server.pods) return;
    this.#pods = this.world.server.pods;
    this.#listTurn();
  }

  /** The write in flight reaches the server, or does not. */
  serve(fate = 'served') {
    const flight = this.#write;
    if (!flight || flight.outcome) return;
    const { server } = this.world;
    const reaches = fate === 'served' || fate === 'unreported';
    const applied = reaches && server.serve(flight.write, this.node.name, this.node.podUid);
    const failed = { kind: 'failed', message: fate, retryAfterMs: fate === 'throttled' ? 2000 : 0 };
    if (fate === 'served' && applied) flight.at = server.history.length - 1;
    if (fate === 'served' || fate === 'refused')
      flight.outcome = { kind: flight.at ? 'applied' : 'refused', message: '' };
    else flight.outcome = fate === 'forbidden' ? { kind: 'forbidden', message: '' } : failed;
  }

  reply() {
    const flight = this.#write;
    if (!flight?.outcome) return;
    this.#write = undefined;
    if (flight.at > this.#at) this.#copy(flight.at);
    this.membership.settle(flight.write, flight.outcome, this.world.now);
    this.#listTurn();
  }

  /** Ends what has been asked of the machine and the network, as far as it can end by now. */
  answer() {
    const { now } = this.world;
    for (const probe of this.#probes.splice(0)) {
      const port = this.world.portAt(probe.address);
      this.membership.probed(probe, { peerPort: port, httpPort: port, witnessed: true }, now);
      this.#listTurn();
    }
    const { imex } = this;
    if (imex?.terminated && !imex.stopped && !imex.hung) this.exit();
    const asked = this.#asked;
    const blocked = asked?.id && imex && imex.isUp(now) && (imex.stopped || imex.hung);
    if (!asked || (blocked && now - asked.at < QUERY_DEADLINE_MS)) return;
    this.#asked = undefined;
    if (!asked.id) return this.emit({ kind: 'port-checked', foreign: false });
    let result = { kind: blocked ? 'timeout' : 'failure', detail: '' };
    if (!blocked && imex?.isUp(now)) {
      result = { kind: 'answer', state: 'READY' };
      imex.heardAt = now;
    }
    this.emit({ kind: 'query-ended', id: asked.id, result });
  }

  /** Only the timers that the core asked for fire, so one that it forgets leaves the world stuck. */
  tick() {
    if (this.#wake.child <= this.world.now) this.emit();
    if (this.#wake.list <= this.world.now) this.#listTurn();
  }

  exit() {
    if (!this.imex) return;
    this.imex = undefined;
    this.emit({ kind: 'exited', how: 'exited' });
  }

  terminate() {
    this.node.terminating = true;
    this.membership.leave();
    this.emit({ kind: 'shutdown' });
    this.#listTurn();
  }

  emit(event) {
    const { now } = this.world;
    if (event) this.state = afterEvent(this.state, event, now);
    for (let steps = 0; this.alive; steps += 1) {
      assert.ok(steps < 20, 'a turn does not end');
      const step = nextStep(this.state, this.world.rules, now);
      this.#wake.child = step.wakeAt;
      if (!step.action) break;
      this.state = step.state;
      const answer = this.#perform(step.action, now);
      if (answer) this.state = afterEvent(this.state, answer, now);
      this.actionsLeft -= 1;
    }
    const { ready } = healthOf(this.state);
    if (ready !== this.ready) this.#wake.list = now;
    this.ready = ready;
  }

  #copy(at) {
    this.#at = at;
    this.#list = this.world.server.store.read(this.world.server.history[at]);
  }

  #listTurn() {
    const { now } = this.world;
    const pods = this.#pods && [...this.#pods.values()];
    const copies = { list: this.#list, listedAt: this.#listedAt, pods, latencyMs: 0 };
    const placement = this.membership.observe(copies, now);
    if (placement.kind === 'placed') this.#placedAt = this.#at;
    this.emit({ kind: 'placement', placement });
    const plan = this.membership.plan({ ...healthOf(this.state), peers: [] }, now);
    this.annotations = plan.annotations;
    assert.ok(!(plan.write && this.#write), 'two writes are in flight');
    if (plan.write?.dead && plan.write.kind !== 'mark-dead') this.world.assertRemovable(plan.write.dead);
    if (plan.write) this.#write = { write: plan.write };
    this.#probes.push(...plan.probes);
    this.#relist ||= plan.relist;
    this.left ||= plan.left;
    this.#wake.list = plan.wakeAt;
  }

  #perform(action, now) {
    const { files, disk, address } = this.node;
    switch (action.kind) {
      case 'write-files': {
        const hosts = disk === 'torn' ? new Map() : (action.layout.hosts ?? new Map());
        this.imex?.noteHosts(files.hosts, hosts);
        Object.assign(files, { hosts }, disk === 'good' && { nodes: action.layout.nodes });
        return { kind: 'files-written', layout: action.layout, error: disk === 'good' ? undefined : disk };
      }
      case 'check-port':
      case 'query':
        this.#asked = { id: action.id, at: now };
        return undefined;
      case 'spawn':
        assert.equal(this.imex, undefined, 'a second IMEX was started');
        this.imex = new Imex(files, address, now);
        this.#startedFrom = this.#placedAt;
        return { kind: 'spawned', pid: 1, identity: action.identity };
      case 'signal':
        return this.imex.signal(now);
      case 'terminate':
        assert.ok(this.#mayEnd(now), `IMEX was restarted without a reason (${action.cause})`);
        Object.assign(this.imex, { terminated: true, stopped: false });
        return undefined;
      case 'kill':
        this.imex = undefined;
        return { kind: 'exited', how: 'was killed' };
    }
  }

  /** Judged from the server's history and IMEX's own state, not from the reason that the core gives. */
  #mayEnd(now) {
    const { imex, node, world } = this;
    const { unresponsiveTimeoutMs, names } = world.rules;
    if (node.terminating || (unresponsiveTimeoutMs > 0 && now - imex.heardAt >= unresponsiveTimeoutMs)) return true;
    const lists = world.server.history.slice(this.#startedFrom, this.#at + 1).map(entriesIn);
    const others = (entries) =>
      entries.filter((entry) => entry.cliqueID === node.clique && nameOf(entry) !== node.name);
    const index = names ? imex.position : lists[0].find((entry) => nameOf(entry) === node.name).index;
    const displaced = lists.some((entries) => others(entries).some((entry) => entry.index === index));
    return displaced || String(node.files.nodes) !== String(imex.nodes);
  }
}
