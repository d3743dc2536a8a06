import { setTimeout as sleep } from 'node:timers/promises';
import type { execa, Options } from 'execa';
import type { Layout } from './core/layout.ts';
import { inspectProcess, isAlive, runStateOf, type ProcessId } from './proc.ts';
import { behindWrapper, startVariables } from './identify.ts';
import { CHILD_OPTIONS, requireSpareDescriptors, whyNotStarted } from './programs.ts';

/** A process that is not our child sends no SIGCHLD. */
const ADOPTED_POLL_MS = 250;

/** An IMEX that we have spawned or adopted. */
export interface ImexProcess {
  /** Undefined if the start has failed. */
  readonly id: ProcessId | undefined;
  /** The pod's report ties its connections to this time, so every supervisor must give the same. */
  readonly startedAt: string;
  /** Completes the sentence "nvidia-imex ...". */
  readonly ended: Promise<string>;
  signal(signal: NodeJS.Signals): void;
}

/** Signals go through the child's handle. Node closes that at the exit, so no signal reaches a reused pid. */
export function spawnImex(
  run: typeof execa,
  [file, args]: [string, string[]],
  { layout, config }: { layout: Layout; config: string },
  output: number | 'ignore',
): ImexProcess {
  requireSpareDescriptors();
  const startedAt = new Date().toISOString();
  const child = run(file, args, {
    ...CHILD_OPTIONS,
    // execa's types know only the standard descriptors.
    stdio: ['ignore', output, output] as Options['stdio'],
    env: { ...CHILD_OPTIONS.env, ...startVariables(layout, config, startedAt) },
    // The loop decides when and how IMEX ends.
    cleanup: false,
    forceKillAfterDelay: false,
  });
  const { pid } = child;
  return {
    id: pid === undefined ? undefined : { pid, startTime: inspectProcess(pid)?.startTime ?? '' },
    startedAt,
    ended: child.then(({ exitCode, signal, code }) => {
      if (signal) return `exited on ${signal}`;
      return exitCode === undefined ? whyNotStarted(code) : `exited with code ${exitCode}`;
    }),
    // Without a pid, Node would signal our whole process group.
    signal: (signal) => void (pid !== undefined && child.kill(signal)),
  };
}

export function adoptImex(id: ProcessId, startedAt: string, onStopOrContinue: (stopped: boolean) => void): ImexProcess {
  const watch = async (): Promise<string> => {
    for (let stopped = false; ; await sleep(ADOPTED_POLL_MS)) {
      const state = runStateOf(id);
      if (state === 'gone') break;
      if (state !== 'unknown' && stopped !== (state === 'stopped')) onStopOrContinue((stopped = !stopped));
    }
    return 'exited (with a status that only its first supervisor could have read)';
  };
  return {
    id,
    startedAt,
    ended: watch(),
    signal: (signal) => void (isAlive(id) && signalPid(id.pid, signal)),
  };
}

/** A wrapper that does not pass a signal on would die of it, and IMEX would never get it. */
export function signalImex(imex: ImexProcess, configPath: string, signal: NodeJS.Signals): void {
  const inner = imex.id && isAlive(imex.id) ? behindWrapper(imex.id.pid, configPath) : undefined;
  if (inner) signalPid(inner, signal);
  if (!inner || signal === 'SIGCONT' || signal === 'SIGKILL') imex.signal(signal);
}

function signalPid(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has just ended.
  }
}
