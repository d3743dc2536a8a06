import type { execa } from 'execa';
import { certificatePaths } from '../imex/core/config.ts';
import type { Layout } from '../imex/core/layout.ts';
import type { Measure } from './core/measurement.ts';
import type { NodeView } from './core/node-view.ts';
import type { MatrixAnswer, StateAnswer } from '../imex/core/answers.ts';
import { STOP_CAUSES } from './core/explain.ts';
import type { Action } from './core/next-step.ts';
import type { ChildEvent } from './core/supervision.ts';
import { MATRIX_DEADLINE_MS, QUERY_DEADLINE_MS, TERMINATION_GRACE_MS } from '../timing.ts';
import type { Log } from '../text/log.ts';
import { messageOf } from '../text/printable.ts';
import { changedSince, watchCertificates } from '../imex/certificates.ts';
import type { ImexFiles } from '../imex/files.ts';
import { hasPlace } from '../imex/identify.ts';
import { ImexOutput, lastErrorIn, quotedError } from '../imex/output.ts';
import { withSlotNames } from '../imex/private-hosts.ts';
import { adoptImex, signalImex, spawnImex, type ImexProcess } from '../imex/process.ts';
import { IMEX } from '../imex/programs.ts';
import { ImexQueries } from '../imex/queries.ts';
import { listensOn, runStateOf, type ProcessId } from '../imex/proc.ts';
import { runtimeFiles } from './runtime-files.ts';
import { isShortage } from '../imex/replace-file.ts';
import type { Inheritance } from './succession.ts';
import { probePort } from '../imex/tcp-probe.ts';

const PORT_DEADLINE_MS = 500;

const SKIPS = {
  removal: 'a peer has left',
  readiness: "a peer's readiness has changed",
  fresh_process: 'the next IMEX reads the new peers when it starts',
  merged: 'one is already due',
} as const;

export interface ActionsOptions {
  files: ImexFiles;
  runtimeDir: string;
  inheritance: Inheritance;
  log: Log;
  measure: Measure;
}

/** The outcomes of an action: one that is known at once, and one that comes later. */
export interface ActionEvents {
  now?: ChildEvent;
  later?: Promise<ChildEvent>;
}

/** Carries out the core's actions on the real child and files, and says what it does. */
export class Actions {
  lastSignal: NodeView['lastSignal'] = null;
  readonly output: ImexOutput;
  readonly #options: ActionsOptions;
  readonly #queries: ImexQueries;
  #process: ImexProcess | undefined;
  #execa: typeof execa | undefined;
  #take: ((event: ChildEvent) => void) | undefined;
  #runState: ReturnType<typeof runStateOf> | undefined;
  #lastQuery = 0;
  #ending = false;

  constructor(options: ActionsOptions) {
    const { files, runtimeDir, inheritance, log } = options;
    this.#options = options;
    this.#queries = new ImexQueries(files.configPath, runtimeDir);
    this.output = new ImexOutput(runtimeFiles(runtimeDir).output, inheritance.record?.outputOffset ?? 0, log);
  }

  get imex(): ProcessId | undefined {
    return this.#process?.id;
  }

  get imexStartedAt(): string | undefined {
    return this.#process?.startedAt;
  }

  /** Call this before `start`, so that every mTLS file is watched before IMEX reads it. */
  async watchCertificates(): Promise<void> {
    const { files, log } = this.#options;
    const paths = certificatePaths(files.config, process.env);
    if (paths.length > 0) await watchCertificates(paths, log, () => this.#take?.({ kind: 'certificates-changed' }));
  }

  /** Takes over what the last supervisor has left. From now on, `take` gets the events that follow from no action. */
  start(take: (event: ChildEvent) => void): void {
    const { files, inheritance, log, measure } = this.#options;
    const { imex, record } = inheritance;
    this.#take = take;
    if (record?.imex && record.imex.id.pid !== imex?.id.pid) {
      measure({ kind: 'restart', reason: 'exited' });
      log.warn('IMEXExited', 'nvidia-imex ended while no supervisor ran');
    }
    if (!imex) return;
    log.info('IMEXAdopted', 'took over the nvidia-imex of the last supervisor', { pid: imex.id.pid });
    const startedAt = imex.startedAt ?? new Date().toISOString();
    void this.#follow(adoptImex(imex.id, startedAt, (stopped) => take({ kind: 'run-state', stopped }))).then(take);
    this.output.adopt(imex.id.pid);
    // IMEX has read its mTLS files at its start and at each signal. They may have been rotated since.
    const readAt = [startedAt, record?.view.lastSignal?.at ?? ''].reduce((a, b) => (a > b ? a : b));
    if (changedSince(certificatePaths(files.config, process.env), readAt)) take({ kind: 'certificates-changed' });
  }

  /** Finds the changes that give no event of their own. Each turn calls it. */
  observe(): ChildEvent[] {
    const state = (this.#runState = this.imex && runStateOf(this.imex));
    const isKnown = state === 'running' || state === 'stopped';
    const events: ChildEvent[] = isKnown ? [{ kind: 'run-state', stopped: state === 'stopped' }] : [];
    return this.#options.files.hostsTouched(this.imex?.pid) ? [...events, { kind: 'files-touched' }] : events;
  }

  /** Since the last `observe`. */
  runStateHasChanged(): boolean {
    return this.#runState !== (this.imex && runStateOf(this.imex));
  }

  perform(action: Action): ActionEvents {
    const { files, log, measure } = this.#options;
    switch (action.kind) {
      case 'compare-files': {
        const { layout } = action;
        const pid = this.imex?.pid ?? 0;
        const known = files.addressesKnownTo(pid, layout);
        return { now: { kind: 'files-compared', layout, same: hasPlace(pid, layout), known } };
      }
      case 'write-files': {
        const { layout, skipped } = action;
        if (skipped) {
          measure({ kind: 'signal-skipped', reason: skipped });
          const line = skipped === 'removal' ? log.info : log.debug;
          line('SignalSkipped', `no SIGUSR1: ${SKIPS[skipped]}`, { cause: skipped });
        }
        const failure = files.write(layout, this.imex?.pid);
        const error = failure ? messageOf(failure) : undefined;
        return { now: { kind: 'files-written', layout, error, shortage: isShortage(failure) } };
      }
      case 'check-port':
        return { later: this.#checkPort() };
      case 'spawn':
        return this.#spawn(action.layout);
      case 'query':
        return { later: this.#query(action).then((result) => ({ kind: 'query-ended', id: action.id, result })) };
      case 'wait-on':
        log.debug('QueryOverdue', 'nvidia-imex-ctl -q has not answered yet');
        return {};
      case 'read-connections':
        return { later: this.#readMatrix().then((answer) => ({ kind: 'connections-read', id: action.id, answer })) };
      case 'signal': {
        const { reason } = action;
        this.#signal('SIGUSR1');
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
        this.#signal('SIGCONT');
        this.#signal('SIGTERM');
        if (cause === 'identity' || cause === 'unresponsive') measure({ kind: 'restart', reason: cause });
        const line = cause === 'shutdown' ? log.info : log.warn;
        line('IMEXTerminating', `ending nvidia-imex because ${STOP_CAUSES[cause]}`);
        return {};
      }
      case 'kill':
        this.#signal('SIGKILL');
        log.warn('IMEXKilled', `nvidia-imex did not end within ${TERMINATION_GRACE_MS / 1000} s of SIGTERM`);
        return {};
    }
  }

  /** Resolves when no process of a query is left. */
  async close(): Promise<void> {
    this.#lastQuery = 0;
    await this.#queries.cancel();
  }

  /** Also loads execa. Loading it at the start would delay the join. */
  async #checkPort(): Promise<ChildEvent> {
    const [foreign, library] = await Promise.all([this.#portIsOpen(), import('execa')]);
    this.#execa = library.execa;
    return { kind: 'port-checked', foreign };
  }

  #signal(signal: NodeJS.Signals): void {
    if (this.#process) signalImex(this.#process, this.#options.files.configPath, signal);
  }

  #spawn(layout: Layout): ActionEvents {
    const { files, runtimeDir, log } = this.#options;
    if (!this.#execa) throw new Error('the port has not been checked');
    const command = withSlotNames(runtimeDir, IMEX, ['-c', files.configPath]);
    const later = this.#follow(
      spawnImex(this.#execa, command, { layout, config: files.config.text }, this.output.destination()),
    );
    if (!this.imex) return { later };
    const { pid } = this.imex;
    log.info('IMEXSpawned', `started nvidia-imex with ${layout.identity}`, { pid });
    return { now: { kind: 'spawned', pid }, later };
  }

  async #follow(imex: ImexProcess): Promise<ChildEvent> {
    const { files, measure } = this.#options;
    this.#process = imex;
    this.#ending = false;
    const how = await imex.ended;
    this.#process = undefined;
    this.output.copy(true);
    if (!this.#ending) measure({ kind: 'restart', reason: 'exited' });
    const error = imex.id && (this.output.lastError() ?? lastErrorIn(files.config.settings.get('LOG_FILE_NAME')));
    return { kind: 'exited', how: error ? `${how}, after the error ${quotedError(error)}` : how };
  }

  async #query({ id, pid, port }: Action & { kind: 'query' }): Promise<StateAnswer> {
    const { files, measure } = this.#options;
    this.#lastQuery = id;
    if (port === 'owned' && !listensOn(pid, files.config.command.port)) {
      return { kind: 'failure', detail: 'another process has the command port' };
    }
    // If a later query has begun during the probe, this one stops here, or it would cancel that one.
    if (port === 'open' && (!(await this.#portIsOpen()) || this.#lastQuery !== id)) {
      return { kind: 'failure', detail: 'the command port is not open' };
    }
    const began = performance.now();
    const configFault = files.guardConfig();
    const result = await this.#queries.state(QUERY_DEADLINE_MS);
    measure({ kind: 'query', seconds: (performance.now() - began) / 1000 });
    const fault = configFault(result.kind === 'answer');
    return fault ? { kind: 'unasked', detail: fault } : result;
  }

  async #readMatrix(): Promise<MatrixAnswer> {
    const configFault = this.#options.files.guardConfig();
    const answer = await this.#queries.matrix(MATRIX_DEADLINE_MS);
    const why = configFault('matrix' in answer);
    return why ? { why } : answer;
  }

  async #portIsOpen(): Promise<boolean> {
    const { address, port } = this.#options.files.config.command;
    return (await probePort(address, port, PORT_DEADLINE_MS)) === 'accepted';
  }
}
