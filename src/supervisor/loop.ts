import type { MatrixAnswer } from '../imex/core/answers.ts';
import { answerOf } from './core/child.ts';
import { namedMatrix } from './core/connections.ts';
import type { FreshMatrix, NodeView } from './core/node-view.ts';
import { healthOf } from './core/explain.ts';
import { failureOf, nextStep, type Action, type SupervisionRules } from './core/next-step.ts';
import { isBeingAdopted } from './core/record.ts';
import { afterEvent, type ChildEvent, type Supervision } from './core/supervision.ts';
import { LATE_MS, LONGEST_SLEEP_MS } from '../timing.ts';
import { messageOf } from '../text/printable.ts';
import type { Actions } from './actions.ts';
import type { Keeper } from './keeper.ts';
import type { MemberSource, Wake } from './source.ts';
import type { StateFile } from './state-file.ts';
import type { Viewer } from './view.ts';

export interface LoopParts {
  rules: SupervisionRules;
  /** `INITIAL`, or that of an adoption. */
  state: Supervision;
  source: MemberSource;
  actions: Pick<Actions, 'start' | 'observe' | 'perform' | 'output'>;
  viewer: Pick<Viewer, 'update'>;
  stateFile: Pick<StateFile, 'renew'>;
  /** Why `check` cannot learn this node's health, if it cannot. */
  probeError: () => string | undefined;
  /** Notes what the next supervisor needs. */
  saveRecord: (state: Supervision, view: NodeView, now: number) => void;
  keeper: Pick<Keeper, 'heartbeat'> | undefined;
}

/** The daemon's one loop. Everything else only stores what it has learnt, and asks for a turn. */
export class Loop {
  /** As of the last turn. */
  view: NodeView;
  turnedAt = -Infinity;
  readonly #parts: LoopParts;
  readonly #events: ChildEvent[] = [];
  #state: Supervision;
  #next: { at: number; cancel: () => void } | undefined;
  #onChildGone: (() => void) | undefined;
  /** What the commands that want a fresh matrix wait for, and the answer once it has come. */
  #wanted: { promise: Promise<FreshMatrix>; resolve: (fresh: FreshMatrix) => void; answer?: MatrixAnswer } | undefined;

  /** Starts the source, and makes the first turn. */
  constructor(parts: LoopParts) {
    this.#parts = parts;
    this.#state = parts.state;
    parts.source.start(this.wake);
    parts.actions.start((event) => this.#take(event));
    this.view = this.#turn();
  }

  #turn(): NodeView {
    const { source, actions, viewer, stateFile, probeError, saveRecord, keeper } = this.#parts;
    const now = performance.now();
    // First, so that it also covers the outcomes that have come in since the pause.
    if (this.#next && now - this.#next.at > LATE_MS) this.#events.unshift({ kind: 'paused' });
    // Before anything that could throw, so that there always is a next turn.
    this.#next?.cancel();
    this.#next = undefined;
    this.#turnBy(now + LONGEST_SLEEP_MS);
    this.turnedAt = now;

    const observed = source.observe(now);
    const { placement, arriving } = observed;
    this.#events.push({ kind: 'placement', placement, arriving }, ...actions.observe());
    this.#turnBy(this.#stepChild(now));
    this.#turnBy(now + actions.output.copy());
    const state = this.#state;
    const view = (this.view = viewer.update(state, healthOf(state, probeError(), observed.hold), observed, now));
    if (!('pid' in state.child)) this.#onChildGone?.();
    this.#handOutMatrix(view);
    saveRecord(state, view, now);
    if (!isBeingAdopted(state)) {
      stateFile.renew(view, now);
      this.#turnBy(source.publish(view, now));
    }
    keeper?.heartbeat(now);
    return view;
  }

  /** Acts until there is nothing left to do now. Returns when there will be. */
  #stepChild(now: number): number {
    for (;;) {
      for (const event of this.#events.splice(0)) this.#state = afterEvent(this.#state, event, now);
      const step = nextStep(this.#state, this.#parts.rules, now);
      if (!step.action) return step.wakeAt;
      this.#state = step.state;
      this.#perform(step.action);
    }
  }

  #perform(action: Action): void {
    const failed = (error: unknown): ChildEvent | undefined => failureOf(action, messageOf(error));
    try {
      const { now, later } = this.#parts.actions.perform(action);
      if (now) this.#events.push(now);
      void later?.catch(failed).then((event) => event && this.#take(event));
    } catch (error) {
      const event = failed(error);
      if (!event) throw error;
      this.#events.push(event);
    }
  }

  /** All who ask before the next answer of `-N` get that answer, with the view that has taken it in. */
  freshMatrix(): Promise<FreshMatrix> {
    if (this.#wanted) return this.#wanted.promise;
    let resolve!: (fresh: FreshMatrix) => void;
    const promise = new Promise<FreshMatrix>((given) => (resolve = given));
    this.#wanted = { promise, resolve };
    this.#take({ kind: 'matrix-wanted' });
    return promise;
  }

  #handOutMatrix(view: NodeView): void {
    if (!this.#wanted) return;
    const { child, layout } = this.#state;
    const { resolve, answer } = this.#wanted;
    const willAnswer = layout && answerOf(child);
    if (!answer && willAnswer) return;
    this.#wanted = undefined;
    if (answer && 'matrix' in answer && layout) {
      return resolve({ view, matrix: namedMatrix(answer.matrix, layout), matrixError: null });
    }
    const why = answer && 'why' in answer ? answer.why : `IMEX was not asked (${view.reason}: ${view.message})`;
    resolve({ view, matrix: null, matrixError: why });
  }

  #take(event: ChildEvent): void {
    if (this.#wanted && event.kind === 'connections-read') this.#wanted.answer = event.answer;
    this.#events.push(event);
    this.wake();
  }

  /** Resolves when IMEX has ended. */
  endChild(): Promise<void> {
    this.#take({ kind: 'shutdown' });
    return new Promise((resolve) => (this.#onChildGone = resolve));
  }

  readonly wake: Wake = (restMs = 0) => this.#turnBy(this.turnedAt + restMs);

  #turnBy(at: number): void {
    const now = performance.now();
    if (this.#next && this.#next.at <= Math.max(at, now)) return;
    this.#next?.cancel();
    const waitMs = Math.ceil(at - now);
    const turn = (): void => void this.#turn();
    if (waitMs > 0) {
      const timer = setTimeout(turn, waitMs);
      this.#next = { at, cancel: () => clearTimeout(timer) };
    } else {
      const immediate = setImmediate(turn);
      this.#next = { at: now, cancel: () => clearImmediate(immediate) };
    }
  }
}
