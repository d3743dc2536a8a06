import { spawn, type ChildProcess } from 'node:child_process';
import { killGroup, LONGEST_OUTPUT, type ControlCall, type ControlResult } from './control-call.ts';
import { CHILD_ENVIRONMENT, IMEX_CTL } from './programs.ts';

/**
 * Runs its arguments once for each line that it reads, and prints `$0` and the exit code after the output. On SIGTERM
 * it reaps the call before it ends, since a container may have no init to do that.
 */
const SCRIPT = `trap '[ -z "$call" ] || { kill -KILL "$call"; wait "$call"; }; exit' TERM; call=
while read -r _; do "$@" & call=$!; wait "$call"; code=$? call=; echo "$0$code"; done`;

/**
 * A shell that stays, to make the same `nvidia-imex-ctl` call again and again: forking Node costs several times as
 * much as the call itself. It gives no stderr, and it ends when it is killed or when we are gone.
 */
export class QueryShell {
  /** It has been killed or has exited, and takes no more calls. */
  spent = false;
  readonly #shell: ChildProcess;
  readonly #exited: Promise<void>;
  readonly #mark = `query-${Math.random().toString(36).slice(2)}:`;
  #output = '';
  /** Set while a call runs. */
  #onEnd: ((result: ControlResult) => void) | undefined;

  constructor(args: readonly string[]) {
    const shell = (this.#shell = spawn('/bin/sh', ['-c', SCRIPT, this.#mark, IMEX_CTL, ...args], {
      stdio: ['pipe', 'pipe', 'ignore'],
      env: CHILD_ENVIRONMENT,
      detached: true,
    }));
    shell.stdin?.on('error', () => {});
    shell.stdout?.setEncoding('utf8').on('data', (chunk: string) => this.#take(chunk));
    const ended = new Promise((resolve) => shell.on('exit', resolve).on('error', resolve));
    this.#exited = ended.then(() => this.#afterExit());
  }

  /** One at a time. */
  call(settle: (result: ControlResult) => void): ControlCall {
    this.#output = '';
    const ended = new Promise<void>((resolve) => {
      this.#onEnd = (result) => {
        this.#onEnd = undefined;
        resolve();
        settle(result);
      };
    });
    this.#shell.stdin?.write('\n');
    return { gone: ended, kill: () => void (this.#onEnd && this.end()) };
  }

  end(): Promise<void> {
    this.spent = true;
    this.#shell.stdin?.destroy();
    // Without a pid, Node would signal our whole process group.
    if (this.#shell.pid !== undefined) for (const signal of ['SIGTERM', 'SIGCONT'] as const) this.#shell.kill(signal);
    return this.#exited;
  }

  #take(chunk: string): void {
    this.#output = (this.#output + chunk).slice(-LONGEST_OUTPUT);
    const at = this.#output.lastIndexOf(this.#mark);
    if (this.spent || at < 0 || !this.#output.includes('\n', at)) return;
    const code = Number.parseInt(this.#output.slice(at + this.#mark.length));
    this.#onEnd?.({ kind: 'ended', code, stdout: this.#output.slice(0, at), stderr: '' });
  }

  #afterExit(): void {
    this.spent = true;
    killGroup(this.#shell.pid);
    this.#shell.stdout?.destroy();
    this.#onEnd?.({ kind: 'unasked', detail: `the shell that runs ${IMEX_CTL} has ended` });
  }
}
