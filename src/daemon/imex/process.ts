import type { execa, Subprocess } from 'execa';
import { isStopped } from './proc.ts';
import { CHILD_ENVIRONMENT, IMEX, whyNotStarted } from './programs.ts';

/** The one child. Signals go through its handle, which the kernel's exit notice closes, so never to a stale pid. */
export class ImexProcess {
  readonly #configPath: string;
  #execa: typeof execa | undefined;
  #child: Pick<Subprocess, 'pid' | 'kill'> | undefined;

  constructor(configPath: string) {
    this.#configPath = configPath;
  }

  /** Needed before `spawn`. It is separate so that it can run while the join is on its way. */
  async load(): Promise<void> {
    this.#execa ??= (await import('execa')).execa;
  }

  /** There is no pid if the start has failed. Either way `ended` says how it ended. */
  spawn(): { pid: number | undefined; ended: Promise<string> } {
    if (!this.#execa || this.#child) throw new Error('spawn needs load first, and no running child');
    const child = this.#execa(IMEX, ['-c', this.#configPath], {
      // A pipe would let a frozen supervisor block IMEX at its next log line.
      stdio: ['ignore', 'inherit', 'inherit'],
      env: CHILD_ENVIRONMENT,
      extendEnv: false,
      reject: false,
      // The loop decides when and how IMEX ends.
      cleanup: false,
      forceKillAfterDelay: false,
    });
    this.#child = child;
    const ended = child.then(({ exitCode, signal, code }) => {
      this.#child = undefined;
      if (signal) return `exited on ${signal}`;
      return exitCode === undefined
        ? whyNotStarted(code)
        : `exited with code ${exitCode} (its output in this log says why)`;
    });
    return { pid: child.pid, ended };
  }

  signal(...signals: NodeJS.Signals[]): void {
    // Without a pid, Node would signal our whole process group.
    if (this.#child?.pid !== undefined) for (const signal of signals) this.#child.kill(signal);
  }

  isStopped(): boolean {
    return this.#child?.pid !== undefined && isStopped(this.#child.pid);
  }
}
