// Several nodes, one server and a clock, and what can happen to them.
import assert from 'node:assert/strict';
import { slotNames } from '../../src/core/model/names.ts';
import { Daemon } from './daemon.ts';
import { nameOf, Server } from './server.ts';

const ROUND_MS = 250;
const SLOTS = 3;

export class World {
  now = 0;
  nodes = [];
  #pods = 0;
  #jitter = 0;

  /** `cliques` has one letter for each node. */
  constructor({ store, byAddresses, cliques, unresponsiveTimeoutMs }) {
    const names = byAddresses ? undefined : slotNames(SLOTS);
    this.rules = { store, names, slots: SLOTS, deadMemberTimeoutMs: 20_000, unresponsiveTimeoutMs };
    this.server = new Server(store, cliques.length);
    for (const [at, clique] of [...cliques].entries()) {
      this.nodes.push({ name: `node-${at}`, clique, disk: 'good', offUntil: -Infinity });
      this.newPod(this.nodes[at]);
    }
  }

  chance = () => (this.#jitter = (this.#jitter + 0.618) % 1);

  get time() {
    return new Date(this.now).toISOString();
  }

  newPod(node) {
    this.server.deletePod(node.podUid);
    this.#pods += 1;
    const files = { hosts: new Map(), nodes: node.files?.nodes };
    Object.assign(node, { podUid: `pod-${this.#pods}`, address: `10.0.0.${this.#pods}`, files });
    const { name, clique, address } = node;
    this.server.setPod(node.podUid, {
      name: node.podUid,
      node: name,
      clique,
      addresses: [address],
      annotations: {},
      createdAt: this.time,
      ready: false,
      readySince: this.time,
    });
    this.restart(node);
  }

  restart(node) {
    if (!node.daemon && node.offUntil === Infinity) node.offUntil = this.now;
    node.terminating = false;
    node.daemon = new Daemon(this, node);
  }

  powerOff(node) {
    Object.assign(node, { daemon: undefined, offUntil: Infinity });
  }

  portAt(address) {
    const daemon = this.nodes.find((node) => node.address === address)?.daemon;
    return daemon ? (daemon.imex ? 'accepted' : 'refused') : 'silent';
  }

  /** The evidence may be a few seconds old, so a node that has only just come back is not protected yet. */
  assertRemovable(entry) {
    const node = this.nodes.find(({ name }) => name === entry.node);
    const live = node?.address === entry.address && this.now - node.offUntil > 5000;
    assert.ok(!live, `${entry.node} lost its slot while it was alive`);
  }

  /** The kubelet's probe, the container's restart and the daemon's note of its index. */
  tend(node) {
    if (node.daemon?.alive === false) this.restart(node);
    if (node.terminating && node.daemon?.left && !node.daemon.imex) this.newPod(node);
    const pod = this.server.pods.get(node.podUid);
    const ready = Boolean(node.daemon?.ready);
    const annotations = { ...pod.annotations, ...node.daemon?.annotations };
    this.server.setPod(node.podUid, { annotations, ...(ready !== pod.ready && { ready, readySince: this.time }) });
  }

  /** Lets time pass with everything working, except that the nodes in `cutOff` cannot reach the server. */
  run(ms, cutOff = []) {
    for (const end = this.now + ms; this.now < end; this.now += ROUND_MS) {
      for (const node of this.nodes) {
        this.tend(node);
        const steps = ['answer', 'tick', ...(cutOff.includes(node) ? [] : ['seePods', 'seeList', 'serve', 'reply'])];
        for (const step of steps) if (node.daemon?.alive) node.daemon[step]();
      }
    }
  }

  heal() {
    this.server.rewrite((entries) => entries.filter((entry) => nameOf(entry).startsWith('node-')));
    for (const node of this.nodes) {
      node.disk = 'good';
      if (!node.daemon?.alive) this.restart(node);
      const { daemon } = node;
      daemon.actionsLeft = Infinity;
      if (!daemon.imex) continue;
      Object.assign(daemon.imex, { hung: false, stopped: false, stopsAtSignal: false }).run(this.now);
      daemon.emit({ kind: 'run-state', stopped: false });
    }
  }

  assertAgreement() {
    const { names } = this.rules;
    for (const node of this.nodes) {
      const entries = this.server.entries.filter(({ cliqueID }) => cliqueID === node.clique);
      const wanted = Math.min(this.nodes.filter(({ clique }) => clique === node.clique).length, SLOTS);
      assert.equal(entries.length, wanted, `clique ${node.clique} has ${entries.length} of ${wanted} entries`);
      const own = entries.find((entry) => nameOf(entry) === node.name);
      const { imex } = node.daemon;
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
}
