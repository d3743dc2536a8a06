import { spawn, type ChildProcess } from 'node:child_process';
import { messageOf } from '../text/printable.ts';
import { withSlotNames } from './private-hosts.ts';
import { CHILD_OPTIONS, IMEX_CTL, whyNotStarted } from './programs.ts';

/** The matrix of 72 nodes takes half a MiB, and that of 144 takes two. */
const LONGEST_OUTPUT = 4 * 1024 * 1024;

export type ControlResult =
  | { kind: 'ended'; code: number | null; stdout: string; stderr: string }
  | { kind: 'timeout' }
  | { kind: 'unasked'; detail: string };

/**
 * One kind of `nvidia-imex-ctl` call. It has no timeout of its own, so it is killed at a deadline, and no call starts
 * before the last one is gone.
 */
export class ControlCommand {
  readonly #command: () => [string, string[]];
  #lastGone: Promise<unknown> = Promise.resolve();
  #cancel: (() => void) | undefined;

  /** With `runtimeDir` the call can look up the slots' names, as -N does. */
  constructor(configPath: string, flags: string[], runtimeDir?: string) {
    const args = ['-c', configPath, ...flags];
    this.#command = () => (runtimeDir ? withSlotNames(runtimeDir, IMEX_CTL, args) : [IMEX_CTL, args]);
  }

  /** Never rejects. A call that is still in flight is cancelled. */
  run(deadlineMs: number): Promise<ControlResult> {
    this.#cancel?.();
    return new Promise((resolve) => {
      let child: ChildProcess | undefined;
      let settled = false;
      const settle = (result: ControlResult): void => {
        if (settled) return;
        settled = true;
        clearTimeout(deadline);
        if (child) end(child);
        resolve(result);
      };
      // Through an immediate, so that after a freeze of our own an answer that is already waiting is read first.
      const deadline = setTimeout(() => setImmediate(settle, { kind: 'timeout' } as const), deadlineMs);
      this.#cancel = () => settle({ kind: 'timeout' });
      this.#lastGone = this.#lastGone
        .then(() => {
          if (settled) return undefined;
          const started = (child = start(this.#command(), settle));
          return new Promise((gone) => started.on('exit', gone).on('error', gone));
        })
        .catch((error: unknown) => settle({ kind: 'unasked', detail: `${IMEX_CTL}: ${messageOf(error)}` }));
    });
  }

  /** Ends the call in flight, which then resolves as a timeout. Resolves when its process is gone. */
  async cancel(): Promise<void> {
    this.#cancel?.();
    await this.#lastGone;
  }
}

function start([file, args]: [string, string[]], settle: (result: ControlResult) => void): ChildProcess {
  // In a process group of its own, so that a wrapper script's children end with it.
  const child = spawn(file, args, { stdio: ['ignore', 'pipe', 'pipe'], env: CHILD_OPTIONS.env, detached: true });
  const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const text = (chunks: Buffer[]): string => Buffer.concat(chunks).toString();
  let size = 0;
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream]?.on('data', (chunk: Buffer) => {
      output[stream].push(chunk);
      if ((size += chunk.length) < LONGEST_OUTPUT) return;
      settle({ kind: 'ended', code: null, stdout: '', stderr: `more than ${LONGEST_OUTPUT / 2 ** 20} MiB` });
    });
  }
  child.on('error', ({ code }: NodeJS.ErrnoException) => {
    settle({ kind: 'unasked', detail: `${IMEX_CTL} ${whyNotStarted(code)}` });
  });
  return child.on('close', (code, signal) => {
    // Not by us, or this would be settled: so by the kernel, for want of memory.
    if (signal === 'SIGKILL') settle({ kind: 'unasked', detail: `${IMEX_CTL} was killed` });
    else if (size < LONGEST_OUTPUT)
      settle({ kind: 'ended', code, stdout: text(output.stdout), stderr: text(output.stderr) });
  });
}

function end({ pid, exitCode, signalCode, stdout, stderr }: ChildProcess): void {
  // Once it has been reaped and nothing holds its pipes, the group's number may be a stranger's.
  const gone = (exitCode ?? signalCode) !== null && stdout?.closed && stderr?.closed;
  try {
    if (pid !== undefined && !gone) process.kill(-pid, 'SIGKILL');
  } catch {
    // All of them have ended.
  }
  stdout?.destroy();
  stderr?.destroy();
}
