import { setTimeout as sleep } from 'node:timers/promises';
import { isRunning, parseQueue, QUEUE_FORMAT, type QueuedJob } from '../core/jobs.ts';
import { runProgram } from './programs.ts';

/** Slurm's commands give up by themselves, after MessageTimeout. */
const DEADLINE_MS = 120_000;
const GAPS_MS = [200, 1000];

/** Asks slurmctld. A busy one drops a request now and then, so each is made three times before it throws. */
async function ask(program: 'scontrol' | 'squeue', ...args: string[]): Promise<string> {
  for (let failures = 0; ; failures++) {
    const { stdout, failure } = await runProgram(program, args, DEADLINE_MS);
    if (!failure) return stdout;
    if (failures === GAPS_MS.length) throw new Error(failure);
    await sleep(GAPS_MS[failures]);
  }
}

export function show(...what: string[]): Promise<string> {
  return ask('scontrol', 'show', ...what);
}

/** In hidden partitions too. */
async function queue(...filter: string[]): Promise<QueuedJob[]> {
  return parseQueue(await ask('squeue', ...filter, '-h', '-a', '-t', 'all', '-o', QUEUE_FORMAT));
}

export async function jobsRunningOn(nodes: readonly string[]): Promise<QueuedJob[]> {
  return (await queue('-w', nodes.join())).filter(isRunning);
}

/** The components of a heterogeneous job, in one order for all. Slurm starts them in one step. */
export async function componentsOf(leader: number): Promise<QueuedJob[]> {
  return (await queue('-j', String(leader))).toSorted((a, b) => a.id - b.id);
}
