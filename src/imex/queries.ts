// The only place that runs `nvidia-imex-ctl`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import {
  describeFailure,
  matrixIn,
  stateIn,
  type Exit,
  type Failure,
  type MatrixAnswer,
  type StateAnswer,
} from './core/answers.ts';
import { MAX_MATRIX_BYTES } from './core/matrix.ts';
import { withSlotNames } from './private-hosts.ts';
import { CHILD_OPTIONS, IMEX_CTL, requireSpareDescriptors, whyNotStarted } from './programs.ts';

const MAX_STATE_BYTES = 2 ** 20;

type Command = [file: string, args: string[]];

/** The two questions that we ask IMEX. Neither rejects, and each cancels the last one of its kind. */
export class ImexQueries {
  readonly #state: Query;
  readonly #matrix: Query;

  /** With `runtimeDir`, `-N` can look up slot names that only IMEX sees. */
  constructor(configPath: string, runtimeDir?: string) {
    const matrixArgs = ['-c', configPath, '-N', '-j'];
    this.#state = new Query(() => [IMEX_CTL, ['-c', configPath, '-q']], MAX_STATE_BYTES);
    this.#matrix = new Query(
      () => (runtimeDir ? withSlotNames(runtimeDir, IMEX_CTL, matrixArgs) : [IMEX_CTL, matrixArgs]),
      MAX_MATRIX_BYTES,
    );
  }

  async state(deadlineMs: number): Promise<StateAnswer> {
    const result = await this.#state.ask(stateIn, deadlineMs);
    if ('state' in result) return { kind: 'answer', state: result.state };
    return { kind: result.kind, detail: `${IMEX_CTL} ${describeFailure(result)}` };
  }

  /** The command dials every line of the nodes file, and waits 20 s for one that drops packets. */
  async matrix(deadlineMs: number): Promise<MatrixAnswer> {
    const result = await this.#matrix.ask(matrixIn, deadlineMs);
    return 'matrix' in result ? result : { why: `${IMEX_CTL} -N ${describeFailure(result)}` };
  }

  /** Ends the calls in flight. Resolves when their processes are gone. */
  async cancel(): Promise<void> {
    await Promise.all([this.#state.cancel(), this.#matrix.cancel()]);
  }
}

/** One kind of call. No call starts before the last one's process is gone. */
class Query {
  readonly #command: () => Command;
  readonly #largestBytes: number;
  #lastGone: Promise<unknown> = Promise.resolve();
  #stop: ((failure: Failure) => void) | undefined;
  #lastFailure: Failure | undefined;

  constructor(command: () => Command, largestBytes: number) {
    this.#command = command;
    this.#largestBytes = largestBytes;
  }

  async ask<Answer extends object>(
    read: (exit: Exit) => Answer | Failure,
    deadlineMs: number,
  ): Promise<Answer | Failure> {
    const ending = await this.#call(deadlineMs);
    const result = ending.kind === 'exit' ? read(ending) : ending;
    if (!('what' in result)) {
      this.#lastFailure = undefined;
      return result;
    }
    // An error may have the time in it, and each new text would be logged and published. So the first one stands.
    if (result.what !== this.#lastFailure?.what) this.#lastFailure = result;
    return this.#lastFailure;
  }

  async cancel(): Promise<void> {
    this.#stop?.({ kind: 'timeout', what: 'was cancelled' });
    await this.#lastGone;
  }

  #call(deadlineMs: number): Promise<Exit | Failure> {
    const lastGone = this.cancel();
    return new Promise((resolve) => {
      const call = new Call(this.#largestBytes);
      const settle = (ending: Exit | Failure): void => {
        clearTimeout(deadline);
        call.end();
        resolve(ending);
      };
      const timeout: Failure = { kind: 'timeout', what: `gave no answer within ${Math.round(deadlineMs / 1000)} s` };
      // Through an immediate, so that after a pause of our own an answer that is already waiting is read first.
      const deadline = setTimeout(() => setImmediate(settle, timeout), deadlineMs);
      this.#stop = settle;
      this.#lastGone = lastGone
        .then(() => call.run(this.#command(), settle))
        .catch((error: NodeJS.ErrnoException) => settle({ kind: 'unasked', what: whyNotStarted(error.code) }));
    });
  }
}

/** One process, in a group of its own, so that a wrapper script's children end with it. */
class Call {
  #bytesLeft: number;
  readonly #tooLarge: Failure;
  #isEnded = false;
  #kill: (() => void) | undefined;

  constructor(largestBytes: number) {
    this.#bytesLeft = largestBytes;
    this.#tooLarge = { kind: 'failure', what: `printed more than ${largestBytes / 2 ** 20} MiB` };
  }

  /** Resolves when the process is gone. An idle daemon does little else, and execa would add a third to its CPU time. */
  async run([file, args]: Command, settle: (ending: Exit | Failure) => void): Promise<void> {
    if (this.#isEnded) return;
    requireSpareDescriptors();
    const { cwd, env } = CHILD_OPTIONS;
    const child = spawn(file, args, { cwd, env, stdio: ['ignore', 'pipe', 'pipe'], detached: true });
    const collect = (stream: Readable): Buffer[] => {
      const chunks: Buffer[] = [];
      stream.on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        this.#bytesLeft -= chunk.length;
        if (this.#bytesLeft < 0) settle(this.#tooLarge);
      });
      return chunks;
    };
    const [stdout, stderr] = [collect(child.stdout), collect(child.stderr)];
    this.#kill = () => {
      killGroup(child.pid);
      child.stdout.destroy();
      child.stderr.destroy();
    };
    // Once it has closed, the group's number may be a stranger's.
    const [code, signal] = await once(child, 'close').finally(() => (this.#kill = undefined));
    if (this.#isEnded) return;
    const text = (chunks: Buffer[]): string => Buffer.concat(chunks.splice(0)).toString();
    settle({
      kind: 'exit',
      code: code ?? undefined,
      signal: signal ?? undefined,
      stdout: text(stdout),
      stderr: text(stderr),
    });
  }

  end(): void {
    if (!this.#isEnded) this.#kill?.();
    this.#isEnded = true;
  }
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL');
  } catch {
    // All of its processes have ended.
  }
}
