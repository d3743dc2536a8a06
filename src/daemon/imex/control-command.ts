import { messageOf } from '../../text/printable.ts';
import { spawnCall, type ControlCall, type ControlResult } from './control-call.ts';
import { IMEX_CTL } from './programs.ts';
import { QueryShell } from './query-shell.ts';

/** `routine` is the cheaper, but cannot say why a call has failed. */
export type CallManner = 'explained' | 'routine';

/**
 * One kind of `nvidia-imex-ctl` call. It has no timeout of its own, so it is killed at a deadline, and no call starts
 * before the last one is gone.
 */
export class ControlCommand {
  readonly #arguments: string[];
  readonly #deadlineMs: number;
  #shell: QueryShell | undefined;
  #lastGone: Promise<void> = Promise.resolve();
  #cancel: (() => void) | undefined;

  constructor(configPath: string, flags: string[], deadlineMs: number) {
    this.#arguments = ['-c', configPath, ...flags];
    this.#deadlineMs = deadlineMs;
  }

  run(manner: CallManner = 'explained'): Promise<ControlResult> {
    this.cancel();
    return new Promise((resolve) => {
      let call: ControlCall | undefined;
      let settled = false;
      const settle = (result: ControlResult): void => {
        if (settled) return;
        settled = true;
        clearTimeout(deadline);
        call?.kill();
        resolve(result);
      };
      // Through an immediate, so that after a freeze of our own an answer that is already waiting is read first.
      const deadline = setTimeout(() => setImmediate(settle, { kind: 'timeout' } as const), this.#deadlineMs);
      this.#cancel = () => settle({ kind: 'timeout' });
      const start = (): void => {
        if (settled) return;
        call = manner === 'routine' ? this.#liveShell().call(settle) : spawnCall(this.#arguments, settle);
        this.#lastGone = call.gone;
      };
      this.#lastGone
        .then(start)
        .catch((error: unknown) => settle({ kind: 'unasked', detail: `${IMEX_CTL}: ${messageOf(error)}` }));
    });
  }

  /** Ends the call in flight, which then resolves as a timeout. */
  cancel(): void {
    this.#cancel?.();
  }

  /** Cancels, and resolves when no process of this command is left. */
  async close(): Promise<void> {
    this.cancel();
    await Promise.all([this.#lastGone, this.#shell?.end()]);
  }

  #liveShell(): QueryShell {
    if (!this.#shell || this.#shell.spent) this.#shell = new QueryShell(this.#arguments);
    return this.#shell;
  }
}
