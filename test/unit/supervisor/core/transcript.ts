// Transcripts of the child's life: events at given times, and the actions and health that follow.
import assert from 'node:assert/strict';
import { layoutByNames } from '../../../../src/imex/core/layout.ts';
import { slotNames } from '../../../../src/imex/core/names.ts';
import { linkTo } from '../../../../src/supervisor/core/connections.ts';
import { healthOf } from '../../../../src/supervisor/core/explain.ts';
import { nextStep } from '../../../../src/supervisor/core/next-step.ts';
import { afterEvent, INITIAL } from '../../../../src/supervisor/core/supervision.ts';
import { QUERY_DEADLINE_MS } from '../../../../src/timing.ts';

export const READY = { kind: 'answer', state: 'READY' };

/** An address that ends in `!` is that of a member that is NotReady. */
const member = ([index, text]) => ({
  index: Number(index),
  node: `node-${index}`,
  address: text.replace('!', ''),
  ready: !text.endsWith('!'),
});
export const layout = (peers = {}, index = 0, slots = 8) =>
  layoutByNames(member([index, 'self']), Object.entries(peers).map(member), slotNames(slots));

export class Transcript {
  state = INITIAL;
  now = 0;
  diskError;
  shortage;
  /** What each query gets; undefined leaves it unanswered. It comes after `replyMs`, or is a timeout. */
  reply = READY;
  replyMs = 0;
  /** IMEX's words by index, or a text that says why there are none; undefined leaves the question unanswered. */
  row;
  /** The rows of the peers that `-N` reaches, by index. */
  peerRows = {};
  foreign = false;
  sameFiles = true;
  /** The addresses that an IMEX which is adopted with no record finds. */
  known;
  arriving;
  /** Why the last change of the files cost no signal. */
  skipped;
  /** When connections were asked for. */
  reads = [];
  #actions = [];
  #later;

  constructor(unresponsiveTimeoutMs = 0) {
    this.rules = { unresponsiveTimeoutMs };
  }

  get health() {
    return healthOf(this.state);
  }

  get links() {
    return this.state.layout.peers.map((peer) => linkTo(peer, this.state.child.connections).connection);
  }

  /** The signals, spawns and endings since the last call, as `time action`. */
  taken() {
    return this.#actions.splice(0);
  }

  emit(event) {
    if (event) this.state = afterEvent(this.state, event, this.now);
    const step = nextStep(this.state, this.rules, this.now);
    if (!step.action) return step.wakeAt;
    this.state = step.state;
    return this.emit(this.#perform(step.action));
  }

  #perform({ kind, layout, id, reason, cause, skipped }) {
    this.skipped = skipped ?? this.skipped;
    if (/spawn|signal|terminate|kill/.test(kind))
      this.#actions.push(`${this.now} ${kind} ${reason ?? cause ?? ''}`.trim());
    if (kind === 'compare-files') return { kind: 'files-compared', layout, same: this.sameFiles, known: this.known };
    if (kind === 'write-files')
      return { kind: 'files-written', layout, error: this.diskError, shortage: this.shortage };
    if (kind === 'check-port') return { kind: 'port-checked', foreign: this.foreign };
    if (kind === 'spawn') return { kind: 'spawned', pid: 7 };
    if (kind === 'read-connections') {
      this.reads.push(this.now);
      return this.row && this.rowEvent(id, this.row);
    }
    if (kind !== 'query' || !this.reply) return undefined;
    const event = {
      kind: 'query-ended',
      id,
      result: this.replyMs > QUERY_DEADLINE_MS ? { kind: 'timeout' } : this.reply,
    };
    if (this.replyMs === 0) return event;
    this.#later = { at: this.now + Math.min(this.replyMs, QUERY_DEADLINE_MS), event };
    return undefined;
  }

  rowEvent(id, row) {
    const rows = Object.entries({ 0: row, ...this.peerRows }).map(([position, connections]) => ({
      position: Number(position),
      status: 'READY',
      version: '580',
      connections,
    }));
    return { kind: 'connections-read', id, answer: typeof row === 'string' ? { why: row } : { matrix: { rows } } };
  }

  place(...args) {
    this.emit({ kind: 'placement', placement: { kind: 'placed', layout: layout(...args) }, arriving: this.arriving });
    return this;
  }

  until(time) {
    for (;;) {
      const at = Math.min(this.emit(), this.#later?.at ?? Infinity);
      if (at > time) break;
      this.now = at;
      const due = this.#later?.at === at && this.#later;
      if (!due) continue;
      this.#later = undefined;
      this.emit(due.event);
    }
    this.now = time;
    return this;
  }
}

/** With the peer A at index 1, at 1000. */
export function ready(unresponsiveTimeoutMs = 0, fields = {}) {
  const t = Object.assign(new Transcript(unresponsiveTimeoutMs), fields).place({ 1: 'A' }).until(1000);
  assert.deepEqual([t.taken(), t.health.reason], [['0 spawn'], 'IMEXReady']);
  return t;
}
