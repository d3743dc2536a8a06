import { setTimeout as sleep } from 'node:timers/promises';
import { certificatePaths } from '../core/model/imex-config.ts';
import type { Log } from '../text/log.ts';
import type { NodeView } from '../core/model/node-view.ts';
import type { Health } from '../core/model/health.ts';
import type { Supervision } from '../core/supervision/supervision.ts';
import { claimRuntimeDir } from './pid-file.ts';
import { StateFile } from './state-file.ts';
import { endLeftoverImex } from './imex/leftover.ts';
import { serveHttp } from './http.ts';
import type { LazyMetrics } from './lazy-metrics.ts';
import type { Settings } from '../settings/settings.ts';
import { Actions } from './actions.ts';
import { ConnectionPoll } from './connection-poll.ts';
import type { ImexFiles } from './imex/files.ts';
import { Loop } from './loop.ts';
import type { MemberSource } from './source.ts';
import { WaitFile } from './wait-file.ts';
import { Viewer } from './viewer.ts';

const SHUTDOWN_DEADLINE_MS = 19_000;

export interface SupervisorParts {
  settings: Settings;
  files: ImexFiles;
  role: MemberSource;
  metrics: LazyMetrics;
  log: Log;
}

/** Joins the loop to its source, its child and its reports. Making one is the first thing that writes. */
export class Supervisor {
  readonly loop: Loop;
  readonly #parts: SupervisorParts;
  readonly #actions: Actions;
  readonly #connections: ConnectionPoll;
  readonly #viewer: Viewer;
  readonly #stateFile: StateFile;
  readonly #waitFile: WaitFile;
  readonly #release: () => void;
  readonly #leftoversGone: Promise<void>;
  #onChildGone: (() => void) | undefined;

  constructor(parts: SupervisorParts) {
    const { settings, files, role, metrics, log } = parts;
    const { unclean, release } = claimRuntimeDir(settings.runtimeDir);
    this.#parts = parts;
    this.#release = release;
    this.#waitFile = new WaitFile(settings, () => role.observe(0).peersFile ?? null);
    this.#leftoversGone = unclean ? endLeftoverImex(files.configPath, log) : Promise.resolve();
    this.#stateFile = new StateFile(settings.runtimeDir);
    this.#actions = new Actions({ files, leftoversGone: this.#leftoversGone, log, measure: metrics.measure });
    this.loop = new Loop({
      rules: settings,
      actions: this.#actions,
      files,
      stateFile: this.#stateFile,
      onTurn: (state, health) => this.#onTurn(state, health),
    });
    this.#connections = new ConnectionPoll(files.configPath, log, this.loop.turn);
    this.#viewer = new Viewer({
      role,
      configDir: settings.configDir,
      log,
      connections: () => this.#connections.latest,
      lastSignal: () => this.#actions.lastSignal,
    });
  }

  get view(): NodeView {
    return this.#viewer.view(this.loop.state);
  }

  async start(): Promise<void> {
    const { settings, files, role, metrics, log } = this.#parts;
    const { loop } = this;
    const certificates = certificatePaths(files.config, process.env);
    if (certificates.length > 0) {
      const { watchCertificates } = await import('./imex/certificates.ts');
      await watchCertificates(certificates, log, () => loop.emit({ kind: 'certificates-changed' }));
    }
    role.start(() => loop.emit({ kind: 'placement', placement: role.observe(0).placement }));
    loop.turn();
    if (!settings.http) return;
    serveHttp({
      ...settings.http,
      view: () => this.view,
      loopAgeMs: () => performance.now() - loop.turnedAt,
      metrics: () => metrics.render(this.view),
      log,
    });
  }

  /** Leaves the list and ends IMEX side by side. */
  async shutDown(): Promise<void> {
    const { role } = this.#parts;
    const childGone = new Promise<void>((resolve) => (this.#onChildGone = resolve));
    const left = role.leave();
    this.loop.emit({ kind: 'shutdown' });
    const finished = [this.#waitFile.finish()];
    await Promise.race([
      Promise.allSettled([left, childGone, this.#actions.query.close(), this.#leftoversGone, ...finished]),
      sleep(SHUTDOWN_DEADLINE_MS),
    ]);
    role.cleanUp?.();
    this.#stateFile.remove();
    this.#release();
  }

  #onTurn(state: Supervision, health: Health): void {
    const { role } = this.#parts;
    this.#viewer.note(health);
    this.#connections.follow(state);
    const { view } = this;
    role.publish(view, performance.now());
    this.#waitFile.update(view);
    if (!('pid' in state.child)) this.#onChildGone?.();
  }
}
