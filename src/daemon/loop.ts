import { healthOf } from '../core/supervision/explain.ts';
import { nextStep, type SupervisionRules } from '../core/supervision/next-step.ts';
import type { Health } from '../core/model/health.ts';
import { afterEvent, INITIAL, type Event, type Supervision } from '../core/supervision/supervision.ts';
import type { StateFile } from './state-file.ts';
import type { Actions } from './actions.ts';
import type { ImexFiles } from './imex/files.ts';

/** The loop turns at least this often, to renew the state file and to look at the hosts file and a stopped child. */
const LONGEST_SLEEP_MS = 2000;

export interface LoopOptions {
  rules: SupervisionRules;
  actions: Actions;
  files: ImexFiles;
  stateFile: StateFile;
  /** Called at the end of each turn, when the state file is already up to date. */
  onTurn: (state: Supervision, health: Health) => void;
}

/** Events in, actions out. A turn runs to its end before the next event is looked at. */
export class Loop {
  state = INITIAL;
  turnedAt = performance.now();
  readonly #options: LoopOptions;
  readonly #events: Event[] = [];
  #turning = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: LoopOptions) {
    this.#options = options;
  }

  readonly emit = (event: Event): void => {
    this.#events.push(event);
    this.turn();
  };

  /** For SIGCHLD, which also comes after each query. */
  noticeStop(): void {
    if (this.#runStateChange()) this.turn();
  }

  readonly turn = (): void => {
    if (this.#turning) return;
    this.#turning = true;
    const now = performance.now();
    let wakeAt = Infinity;
    try {
      const change = this.#runStateChange();
      if (change?.stopped) this.#options.actions.query.cancel();
      if (change) this.#events.push(change);
      if (this.#options.files.hostsTouched()) this.#events.push({ kind: 'files-touched' });
      const before = this.state;
      const timed = this.#events.length === 0;
      wakeAt = this.#act(now);
      // A turn that only begins a query has nothing to tell, and the query's end brings another.
      if (!timed || this.state.queries === before.queries) this.#publish(now);
      this.turnedAt = now;
    } finally {
      this.#turning = false;
      clearTimeout(this.#timer);
      const sleep = this.#events.length > 0 ? 0 : Math.min(Math.ceil(wakeAt - performance.now()), LONGEST_SLEEP_MS);
      this.#timer = setTimeout(this.turn, Math.max(sleep, 1));
    }
  };

  #runStateChange(): (Event & { kind: 'run-state' }) | undefined {
    const { child } = this.state;
    if (child.phase !== 'running') return undefined;
    const stopped = this.#options.actions.process.isStopped();
    return stopped === (child.sight.kind === 'stopped') ? undefined : { kind: 'run-state', stopped };
  }

  #act(now: number): number {
    const { rules, actions } = this.#options;
    for (;;) {
      for (const event of this.#events.splice(0)) this.state = afterEvent(this.state, event, now);
      const step = nextStep(this.state, rules, now);
      if (!step.action) return step.wakeAt;
      this.state = step.state;
      actions.perform(step.action, this.state, this.emit);
    }
  }

  #publish(now: number): void {
    const { stateFile, onTurn } = this.#options;
    // What the file says leaves out the file's own failure, or writing it would be a change each time.
    const error = stateFile.renew(healthOf({ ...this.state, stateFileError: undefined }), now);
    this.state = afterEvent(this.state, { kind: 'state-file-written', error }, now);
    onTurn(this.state, healthOf(this.state));
  }
}
