// The supervisor's side of the keeper, which is in bin/compute-domain-daemon.
import { constants } from 'node:os';
import { HEARTBEAT_MS } from '../timing.ts';
import { inspectProcess, variableOf, type ProcessId } from '../imex/proc.ts';

/** On this signal the supervisor leaves all as it is and exits with that code, and the keeper starts the next. */
export const SWAP = { signal: 'SIGALRM', exitCode: 75 } as const;

export interface Keeper {
  id: ProcessId;
  restarts: number;
  /** Completes the sentence "the last supervisor ...", unless this is the first or the last one was swapped. */
  lastEnd: string | undefined;
  /** The keeper was told to stop while no supervisor could hear it. */
  stopping: boolean;
  heartbeat(now: number): void;
}

export function findKeeper({ env }: Pick<NodeJS.Process, 'env'> = process): Keeper | undefined {
  const pid = Number(env['SUPERVISOR_KEEPER_PID']);
  const found = pid === process.ppid ? inspectProcess(pid) : undefined;
  if (!found) return undefined;
  let beatAt = -Infinity;
  return {
    id: { pid, startTime: found.startTime },
    restarts: Number(env['SUPERVISOR_RESTARTS']) || 0,
    lastEnd: describeEnd(env['SUPERVISOR_LAST_END']),
    stopping: Boolean(env['SUPERVISOR_STOP']),
    heartbeat(now) {
      if (now - beatAt < HEARTBEAT_MS) return;
      beatAt = now;
      // The heartbeat is a signal, which needs no disk and no descriptor. SIGURG harms no process that does not expect it.
      if (process.ppid === pid) process.kill(pid, 'SIGURG');
    },
  };
}

/** The keeper of another supervisor, if it has one. */
export function keeperAbove(supervisorPid: number): ProcessId | undefined {
  const parent = inspectProcess(supervisorPid)?.parent;
  return Number(variableOf(supervisorPid, 'SUPERVISOR_KEEPER_PID')) === parent ? inspectProcess(parent) : undefined;
}

function describeEnd(end: string | undefined): string | undefined {
  if (!end) return undefined;
  if (end === 'frozen') return 'gave no heartbeat, and was killed';
  const [signal] = Object.entries(constants.signals).find(([, number]) => number + 128 === Number(end)) ?? [];
  return signal ? `ended on ${signal}` : `exited with code ${end}`;
}
