import { spawn } from 'node:child_process';
import { CHILD_ENVIRONMENT, IMEX_CTL, whyNotStarted } from './programs.ts';

export const LONGEST_OUTPUT = 16 * 1024 * 1024;

export type ControlResult =
  | { kind: 'ended'; code: number | null; stdout: string; stderr: string }
  | { kind: 'timeout' }
  | { kind: 'unasked'; detail: string };

/** One run of `nvidia-imex-ctl`. */
export interface ControlCall {
  /** Resolves when its process has ended. */
  gone: Promise<void>;
  /** Ends it and what it has started, if it still runs. Never throws. */
  kill(): void;
}

/** Runs it as our own child, which gives its stderr, or the reason why it cannot be started. */
export function spawnCall(args: readonly string[], settle: (result: ControlResult) => void): ControlCall {
  // In a process group of its own, so that a wrapper script's children end with it.
  const child = spawn(IMEX_CTL, args, { stdio: ['ignore', 'pipe', 'pipe'], env: CHILD_ENVIRONMENT, detached: true });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream]?.setEncoding('utf8').on('data', (chunk: string) => {
      if (output[stream].length < LONGEST_OUTPUT) output[stream] += chunk;
    });
  }
  child.on('error', ({ code }: NodeJS.ErrnoException) => {
    settle({ kind: 'unasked', detail: `${IMEX_CTL} ${whyNotStarted(code)}` });
  });
  let closed = false;
  child.on('close', (code) => {
    closed = true;
    settle({ kind: 'ended', code, ...output });
  });
  return {
    gone: new Promise((resolve) => child.on('exit', () => resolve()).on('error', () => resolve())),
    kill() {
      if (!closed) killGroup(child.pid);
      child.stdout?.destroy();
      child.stderr?.destroy();
    },
  };
}

export function killGroup(leader: number | undefined): void {
  try {
    if (leader !== undefined) process.kill(-leader, 'SIGKILL');
  } catch {
    // All of them have ended.
  }
}
