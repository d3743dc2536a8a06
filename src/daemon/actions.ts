import type { QueryResult } from '../core/supervision/child.ts';
import { STOP_CAUSES } from '../core/supervision/explain.ts';
import type { Log } from '../text/log.ts';
import type { Measure } from '../core/model/measurement.ts';
import { TERMINATION_GRACE_MS, type Action } from '../core/supervision/next-step.ts';
import type { NodeView } from '../core/model/node-view.ts';
import { skippedSignal } from '../core/supervision/signals.ts';
import type { Event, Supervision } from '../core/supervision/supervision.ts';
import { messageOf } from '../text/printable.ts';
import { probePort } from './tcp-probe.ts';
import { ImexProcess } from './imex/process.ts';
import { StateQuery } from './imex/state-query.ts';
import type { ImexFiles } from './imex/files.ts';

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

/** Carries out the core's actions on the real child and files, and says what it does. */
export class Actions {
  lastSignal: NodeView['lastSignal'] = null;
  readonly process: ImexProcess;
  readonly query: StateQuery;
  readonly #options: ActionsOptions;
  #ending = false;

  constructor(options: ActionsOptions) {
    const { files, measure } = options;
    const { configPath, config } = files;
    this.#options = options;
    this.process = new ImexProcess(configPath);
    this.query = new StateQuery({
      configPath,
      port: config.command.port,
      portIsOpen: () => this.#portIsOpen(),
      measure,
    });
  }

  perform(action: Action, state: Supervision, emit: (event: Event) => void): void {
    const { files, leftoversGone, log, measure } = this.#options;
    switch (action.kind) {
      case 'write-files': {
        const { layout } = action;
        const reason = skippedSignal(state, layout);
        if (reason) {
          measure({ kind: 'signal-skipped', reason });
          (reason === 'removal' ? log.info : log.debug)('SignalSkipped', `no SIGUSR1: ${SKIPS[reason]}`, {
            cause: reason,
          });
        }
        return emit({ kind: 'files-written', layout, error: files.write(layout) });
      }
      // The core waits for the answer to each of these three, so they give one whatever goes wrong.
      case 'check-port':
        return void leftoversGone
          .then(() => Promise.all([this.#portIsOpen(), this.process.load()]))
          .then(
            ([foreign]) => emit({ kind: 'port-checked', foreign }),
            (error: unknown) => emit({ kind: 'exited', how: `could not be started (${messageOf(error)})` }),
          );
      case 'spawn':
        return this.#spawn(action.identity, emit);
      case 'query':
        return void this.query
          .ask(action.child)
          .catch((error: unknown): QueryResult => ({ kind: 'unasked', detail: messageOf(error) }))
          .then((result) => emit({ kind: 'query-ended', id: action.id, result }));
      case 'signal': {
        const { reason, names } = action;
        this.process.signal('SIGUSR1');
        this.lastSignal = { at: new Date().toISOString(), reason };
        measure({ kind: 'signal-sent', reason });
        const gained = names.map((name) => `${name} is ${state.layout?.hosts?.get(name)}`).join(', ');
        return log.info('SignalSent', `sent SIGUSR1 to nvidia-imex: ${gained || 'its mTLS files are new'}`, {
          cause: reason,
        });
      }
      case 'terminate': {
        const { cause } = action;
        this.#ending = true;
        // A stopped process handles SIGTERM only once it runs.
        this.process.signal('SIGCONT', 'SIGTERM');
        if (cause === 'identity' || cause === 'unresponsive') measure({ kind: 'restart', reason: cause });
        return (cause === 'shutdown' ? log.info : log.warn)(
          'IMEXTerminating',
          `ending nvidia-imex because ${STOP_CAUSES[cause]}`,
        );
      }
      case 'kill':
        this.process.signal('SIGKILL');
        return log.warn('IMEXKilled', `nvidia-imex did not end within ${TERMINATION_GRACE_MS / 1000} s of SIGTERM`);
    }
  }

  #spawn(identity: string, emit: (event: Event) => void): void {
    const { log, measure } = this.#options;
    this.#ending = false;
    const pid = this.process.spawn((how) => {
      const crashed = !this.#ending;
      emit({ kind: 'exited', how });
      this.query.cancel();
      if (crashed) measure({ kind: 'restart', reason: 'exited' });
    });
    if (pid === undefined) return;
    log.info('IMEXSpawned', `started nvidia-imex with ${identity}`, { pid });
    emit({ kind: 'spawned', pid, identity });
  }

  async #portIsOpen(): Promise<boolean> {
    const { address, port } = this.#options.files.config.command;
    return (await probePort(address, port, PORT_DEADLINE_MS)) === 'accepted';
  }
}
