import type { Measure } from '../core/model/measurement.ts';
import type { NodeView } from '../core/model/node-view.ts';
import type { QueryResult } from '../core/supervision/child.ts';
import { STOP_CAUSES } from '../core/supervision/explain.ts';
import type { Action } from '../core/supervision/next-step.ts';
import type { ChildEvent } from '../core/supervision/supervision.ts';
import { CONNECTIONS_DEADLINE_MS, QUERY_DEADLINE_MS, TERMINATION_GRACE_MS } from '../core/timing.ts';
import type { Log } from '../text/log.ts';
import type { ImexFiles } from './imex/files.ts';
import { listensOn } from './imex/proc.ts';
import { ImexProcess } from './imex/process.ts';
import { ImexQueries } from './imex/queries.ts';
import { probePort } from './tcp-probe.ts';

const PORT_DEADLINE_MS = 500;

const SKIPS = {
  removal: 'a peer has left',
  readiness: "a peer's readiness has changed",
  fresh_process: 'the next IMEX reads the new peers when it starts',
  merged: 'one is already due',
} as const;

export interface ActionsOptions {
  files: ImexFiles;
  /** No IMEX is spawned before this has resolved. */
  leftoversGone: Promise<void>;
  log: Log;
  measure: Measure;
}

/** What is known at once, and what is known later. */
export interface Outcome {
  now?: ChildEvent;
  later?: Promise<ChildEvent>;
}

/** Carries out the core's actions on the real child and files, and says what it does. */
export class Actions {
  lastSignal: NodeView['lastSignal'] = null;
  readonly #options: ActionsOptions;
  readonly #process: ImexProcess;
  readonly #queries: ImexQueries;
  #lastQuery = 0;
  #ending = false;

  constructor(options: ActionsOptions) {
    this.#options = options;
    this.#process = new ImexProcess(options.files.configPath);
    this.#queries = new ImexQueries(options.files.configPath);
  }

  /** What gives no event of its own, and so is looked at in each turn. */
  observe(): ChildEvent[] {
    const events: ChildEvent[] = [{ kind: 'run-state', stopped: this.#process.isStopped() }];
    return this.#options.files.hostsTouched() ? [...events, { kind: 'files-touched' }] : events;
  }

  perform(action: Action): Outcome {
    const { files, log, measure } = this.#options;
    switch (action.kind) {
      case 'write-files': {
        const { layout, skipped } = action;
        if (skipped) {
          measure({ kind: 'signal-skipped', reason: skipped });
          const line = skipped === 'removal' ? log.info : log.debug;
          line('SignalSkipped', `no SIGUSR1: ${SKIPS[skipped]}`, { cause: skipped });
        }
        return { now: { kind: 'files-written', layout, error: files.write(layout) } };
      }
      case 'check-port':
        return { later: this.#checkPort() };
      case 'spawn':
        return this.#spawn(action.identity);
      case 'query':
        return { later: this.#query(action).then((result) => ({ kind: 'query-ended', id: action.id, result })) };
      case 'read-connections': {
        const row = this.#queries.ownRow(action.position, CONNECTIONS_DEADLINE_MS);
        return { later: row.then((answer) => ({ kind: 'connections-read', id: action.id, answer })) };
      }
      case 'signal': {
        const { reason } = action;
        this.#process.signal('SIGUSR1');
        this.lastSignal = { at: new Date().toISOString(), reason };
        measure({ kind: 'signal-sent', reason });
        const gained = action.gained.map(([name, address]) => `${name} is ${address}`).join(', ');
        log.info('SignalSent', `sent SIGUSR1 to nvidia-imex: ${gained || 'its mTLS files are new'}`, { cause: reason });
        return {};
      }
      case 'terminate': {
        const { cause } = action;
        this.#ending = true;
        // A stopped process handles SIGTERM only once it runs.
        this.#process.signal('SIGCONT', 'SIGTERM');
        if (cause === 'identity' || cause === 'unresponsive') measure({ kind: 'restart', reason: cause });
        const line = cause === 'shutdown' ? log.info : log.warn;
        line('IMEXTerminating', `ending nvidia-imex because ${STOP_CAUSES[cause]}`);
        return {};
      }
      case 'kill':
        this.#process.signal('SIGKILL');
        log.warn('IMEXKilled', `nvidia-imex did not end within ${TERMINATION_GRACE_MS / 1000} s of SIGTERM`);
        return {};
    }
  }

  /** Resolves when no process of a query is left. */
  async close(): Promise<void> {
    this.#lastQuery = 0;
    await this.#queries.cancel();
  }

  async #checkPort(): Promise<ChildEvent> {
    await this.#options.leftoversGone;
    const [foreign] = await Promise.all([this.#portIsOpen(), this.#process.load()]);
    return { kind: 'port-checked', foreign };
  }

  #spawn(identity: string): Outcome {
    const { log, measure } = this.#options;
    const { pid, ended } = this.#process.spawn();
    this.#ending = false;
    const later = ended.then((how): ChildEvent => {
      if (!this.#ending) measure({ kind: 'restart', reason: 'exited' });
      return { kind: 'exited', how };
    });
    if (pid === undefined) return { later };
    log.info('IMEXSpawned', `started nvidia-imex with ${identity}`, { pid });
    return { now: { kind: 'spawned', pid, identity }, later };
  }

  async #query({ id, pid, port }: Action & { kind: 'query' }): Promise<QueryResult> {
    const { files, measure } = this.#options;
    this.#lastQuery = id;
    if (port === 'owned' && !listensOn(pid, files.config.command.port)) {
      return { kind: 'failure', detail: 'another process has the command port' };
    }
    // A query that a later one has overtaken must not go on to cancel that one.
    if (port === 'open' && (!(await this.#portIsOpen()) || this.#lastQuery !== id)) {
      return { kind: 'failure', detail: 'the command port is not open' };
    }
    const began = performance.now();
    const result = await this.#queries.state(QUERY_DEADLINE_MS);
    measure({ kind: 'query', seconds: (performance.now() - began) / 1000 });
    return result;
  }

  async #portIsOpen(): Promise<boolean> {
    const { address, port } = this.#options.files.config.command;
    return (await probePort(address, port, PORT_DEADLINE_MS)) === 'accepted';
  }
}
