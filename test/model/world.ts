// Several nodes, one server and a clock, and what can happen to them.
import assert from 'node:assert/strict';
import { slotNames } from '../../src/imex/core/names.ts';
import { Daemon } from './daemon.ts';
import { nameOf, Server } from './server.ts';

const ROUND_MS = 250;
const SLOTS = 3;
const TIMEOUT_MS = 20_000;
/** In this long with a working API server, a daemon has got over any backoff, has read its pod, and can object. */
const CHANCE_MS = 11_000;
const QUIET_MS = 46_000;

export class World {
  now = 0;
  nodes = [];
  /** `from to`: the first cannot reach the second's ports. */
  cuts = new Set();
  #pods = 0;
  #jitter = 0;

  /** `cliques` has one letter for each node. */
  constructor({ store, byAddresses, cliques, unresponsiveTimeoutMs = 0 }) {
    const names = byAddresses ? undefined : slotNames(SLOTS);
    this.rules = { store, names, slots: SLOTS, deadMemberTimeoutMs: TIMEOUT_MS, unresponsiveTimeoutMs, gated: true };
    this.server = new Server(store, cliques.length);
    for (const clique of cliques) this.addNode(clique);
  }

  chance = () => (this.#jitter = (this.#jitter + 0.618) % 1);

  get living() {
    return this.nodes.filter(({ daemon }) => daemon);
  }

  addNode(clique) {
    const at = this.nodes.length;
    const node = { name: `node-${at}`, clique, disk: 'good', clockMs: (at % 3) * 7_000_000, wallClockMs: 0 };
    this.nodes.push(node);
    this.newPod(node);
  }

  newPod(node) {
    this.server.deletePod(node.podUid);
    this.#pods += 1;
    const files = { hosts: new Map(), nodes: node.files?.nodes };
    const podUid = `pod-${this.#pods}`;
    Object.assign(node, { podUid, address: `10.0.0.${this.#pods}`, files, hadChanceAt: -Infinity });
    const { name, clique, address } = node;
    const made = { name: podUid, node: name, scheduled: true, clique, addresses: [address], annotations: {} };
    this.server.setPod(podUid, { ...made, createdAt: timeAt(this.now), ready: false, readySince: this.#stamp(node) });
    this.restartContainer(node);
  }

  restartContainer(node) {
    Object.assign(node, { imex: undefined, terminating: false });
    this.restartSupervisor(node);
  }

  restartSupervisor(node) {
    Object.assign(node, { daemon: new Daemon(this, node), ableSince: this.now, diesWithImex: false });
  }

  powerOff(node) {
    Object.assign(node, { daemon: undefined, imex: undefined });
  }

  portAt(from, address) {
    const to = this.living.find((node) => node.address === address);
    if (!to || this.cuts.has(`${from.name} ${to.name}`)) return 'silent';
    return to.imex ? 'accepted' : 'refused';
  }

  /** What `nvidia-imex-ctl -N` answers on the node. It has the rows of the peers that it can reach. */
  matrixAt(node) {
    const { imex } = node;
    const serves = (other) => other.imex?.isUp(this.now) && !other.imex.stopped && !other.imex.hung;
    if (imex) imex.wasInDoubt ||= node.matrixFails || !serves(node) || this.now - imex.startedAt >= 300_000;
    if (!serves(node) || node.matrixFails) return { why: 'it has failed' };
    const reaches = (from, to) => !this.cuts.has(`${from.name} ${to.name}`) || from === to;
    const links = (from, to) => serves(to) && reaches(from, to) && from.imex.knows(to.imex) && to.imex.knows(from.imex);
    const reached = this.living.filter((other) => serves(other) && imex.knows(other.imex) && reaches(node, other));
    const addresses = imex.nodes.map((line) => imex.view.get(line) ?? line);
    imex.lostBy = new Map(addresses.map((address) => [address, new Set()]));
    const rows = reached.map((from) => {
      const connections = Object.fromEntries(from.imex.nodes.map((_, position) => [position, 'NEVER_CONNECTED']));
      for (const to of this.living) if (links(from, to)) connections[to.imex.position] = 'CONNECTED';
      for (const [position, address] of addresses.entries()) {
        if (connections[position] !== 'CONNECTED') imex.lostBy.get(address).add(from.address);
      }
      if (links(from, node) && links(node, from)) imex.connected.add(from.address);
      return { position: from.imex.position, status: 'READY', version: null, connections };
    });
    return { matrix: { rows } };
  }

  /** A member that was alive and could reach the API server at any time within the timeout never loses its slot. */
  assertRemovable(entry) {
    const node = this.nodes.find(({ name, address }) => name === entry.node && address === entry.address);
    const ago = this.now - (node?.hadChanceAt ?? -Infinity);
    assert.ok(
      ago >= TIMEOUT_MS - 2 * ROUND_MS,
      `${entry.node} lost its slot, though it was alive and heard ${ago} ms ago`,
    );
  }

  /** The keeper, and the kubelet with its probe. */
  tend(node) {
    if (node.daemon?.alive === false) {
      if (node.diesWithImex || node.terminating) this.restartContainer(node);
      else this.restartSupervisor(node);
    }
    if (node.terminating && node.daemon?.left && !node.imex) this.newPod(node);
    if (!this.server.pods.has(node.podUid)) return;
    const { ready: was } = this.server.pods.get(node.podUid);
    // A supervisor that has just taken over has not said yet.
    const ready = Boolean(node.daemon && !node.kubeletIsDown && (node.daemon.view?.serving ?? (was && node.imex)));
    if (ready !== was) this.server.setPod(node.podUid, { ready, readySince: this.#stamp(node) });
  }

  /** Lets time pass with everything working, except that the nodes in `cutOff` cannot reach the server. */
  run(ms, cutOff = [], noticed = false) {
    for (const end = this.now + ms; this.now < end; this.now += ROUND_MS) {
      for (const node of this.nodes) {
        this.tend(node);
        const reaches = !cutOff.includes(node);
        const api = reaches ? ['seePods', 'seeList', 'serve', 'reply'] : noticed ? ['noticeOutage'] : [];
        for (const step of ['answer', 'tick', ...api]) if (node.daemon?.alive) node.daemon[step]();
        // With an IMEX that does not answer, a new supervisor holds back all that it has to say.
        const heard = reaches && node.daemon?.view !== undefined && !node.terminating;
        // An outage of the server is no fault of the node's.
        if (cutOff === this.nodes && node.daemon && node.hadChanceAt === this.now - ROUND_MS)
          node.hadChanceAt = this.now;
        if (!heard) node.ableSince = this.now + ROUND_MS;
        else if (this.now - node.ableSince >= CHANCE_MS) node.hadChanceAt = this.now;
      }
    }
  }

  /** The longest backoff, of a crashing IMEX or of a suspicion, is over before the server counts as quiet. */
  runUntilQuiet() {
    for (let [began, wroteAt] = [this.now, this.now]; this.now - wroteAt < QUIET_MS;) {
      assert.ok(wroteAt - began < 120_000, 'writes did not stop');
      const { writes } = this.server;
      this.run(1000);
      if (this.server.writes > writes) wroteAt = this.now;
    }
  }

  /** Ends every fault but the deaths, and brings a replacement for each of those that no spare waits for. */
  heal() {
    this.server.rewrite((entries) => entries.filter((entry) => nameOf(entry).startsWith('node-')));
    this.cuts.clear();
    const dead = this.nodes.filter(({ daemon }) => !daemon);
    // By addresses, IMEX starts only with exactly the domain's number of entries.
    if (!this.rules.names) for (const node of dead.splice(0)) this.restartContainer(node);
    for (const node of this.living) {
      Object.assign(node, {
        disk: 'good',
        kubeletIsDown: false,
        stalled: new Set(),
        patchesAreRefused: false,
        matrixFails: false,
      });
      this.tend(node);
      node.daemon.actionsLeft = Infinity;
      if (!node.imex) continue;
      Object.assign(node.imex, { hung: false, stopped: false, stopsAtSignal: false }).run(this.now);
      node.daemon.turn({ kind: 'run-state', stopped: false });
    }
    this.run(1000);
    for (const { clique } of dead) {
      if (this.living.filter((node) => node.clique === clique).length < SLOTS) this.addNode(clique);
    }
  }

  /** Every living node has a slot as far as there are slots: the dead keep no replacement waiting. */
  assertAgreement() {
    const { names } = this.rules;
    for (const node of this.living) {
      const entries = this.server.entries.filter(({ cliqueID }) => cliqueID === node.clique);
      const rack = this.living.filter(({ clique }) => clique === node.clique);
      const [alive, dead] = [true, false].map((lives) =>
        entries.filter((entry) => rack.some(({ name }) => name === nameOf(entry)) === lives),
      );
      const wanted = Math.min(rack.length, SLOTS);
      assert.equal(
        alive.length,
        wanted,
        `in clique ${node.clique}, ${alive.length} of ${wanted} living nodes have a slot`,
      );
      for (const entry of dead) assert.equal(entry.status, 'NotReady', `the dead ${nameOf(entry)} is still Ready`);
      const own = entries.find((entry) => nameOf(entry) === node.name);
      const { imex } = node;
      assert.equal(imex !== undefined, own !== undefined, `${node.name} has an IMEX or an entry, but not both`);
      if (!own) continue;
      assert.deepEqual([own.ipAddress, own.status], [node.address, 'Ready'], `the entry of ${node.name} is not true`);
      if (!names) {
        assert.deepEqual(imex.nodes.toSorted(), entries.map(({ ipAddress }) => ipAddress).sort(), 'nodes files differ');
        continue;
      }
      const listed = new Map(entries.map(({ index, ipAddress }) => [names[index], ipAddress]));
      assert.deepEqual(node.files.hosts, listed, `the hosts file of ${node.name} differs from the list`);
      assert.equal(imex.position, own.index, `the IMEX of ${node.name} runs under another index`);
      for (const [name, address] of listed) assert.equal(imex.view.get(name), address, `${node.name} lost a signal`);
    }
  }

  /** A pod's condition has the time of its node's wall clock. */
  #stamp(node) {
    return timeAt(this.now + node.wallClockMs);
  }
}

const timeAt = (ms) => new Date(ms).toISOString();
