// IMEX as its guide describes it. It judges the signals that it gets, knowing nothing of the supervisor's state.
import assert from 'node:assert/strict';

const STARTUP_MS = 200;
const WINDOW_MS = 5000;

let started = 0;

export class Imex {
  id = String(++started);
  /** Its node's entry has been Ready while it ran. */
  released = false;
  /** The addresses to which it has been connected in both directions, and those whose port it has found open. */
  connected = new Set();
  reached = new Set();
  /** For each address, the peers whose rows called it unconnected in the last matrix. */
  lostBy = new Map();
  /** Its matrix has failed, or a link has been down for five minutes. */
  wasInDoubt = false;
  stopped = false;
  hung = false;
  terminated = false;
  /** A stop that comes between the next signal's sending and its handling. */
  stopsAtSignal = false;
  /** When it last gave an answer. */
  heardAt;
  /** Names that have gained an address in the hosts file since the start or the last signal. */
  #gained = new Set();
  #pending = false;
  #handledAt = -Infinity;

  constructor(files, address, now) {
    this.files = files;
    this.address = address;
    this.startedAt = this.heardAt = now;
    this.nodes = files.nodes;
    this.view = files.hosts;
    this.position = this.nodes.findIndex((line) => (files.hosts.get(line) ?? line) === address);
    assert.notEqual(this.position, -1, 'IMEX was started before its own name resolved');
  }

  isUp(now) {
    return now - this.startedAt >= STARTUP_MS;
  }

  /** Whether it was told that this address has this line of the nodes file. */
  knows({ position, address }) {
    const line = this.nodes[position];
    return (this.view.get(line) ?? line) === address;
  }

  noteHosts(before, after) {
    for (const [name, address] of after) if (before.get(name) !== address) this.#gained.add(name);
  }

  signal(now) {
    assert.ok(this.isUp(now), 'a signal came before the handler was installed');
    assert.ok(
      [...this.#gained].some((name) => this.files.hosts.has(name)),
      'a signal was sent without a new address',
    );
    assert.ok(!this.#pending, 'a signal fell inside the window: the last one has not been handled');
    this.#gained.clear();
    this.#pending = true;
    this.stopped ||= this.stopsAtSignal;
    this.stopsAtSignal = false;
    this.run(now);
  }

  run(now) {
    if (this.stopped || !this.#pending) return;
    assert.ok(now - this.#handledAt > WINDOW_MS, 'a signal fell inside the window');
    this.#pending = false;
    this.#handledAt = now;
    this.view = this.files.hosts;
  }
}
