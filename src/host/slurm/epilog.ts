import { messageOf } from '../../text/printable.ts';
import { jobsRunningOn } from './controller.ts';
import { readHolders, stopJobService, withNodeLock, writeHolders } from './job-service.ts';
import { jobIdFrom } from '../core/jobs.ts';

export async function epilog(warn: (text: string) => void): Promise<void> {
  if (readHolders().length > 0) await release(jobIdFrom('SLURM_JOB_ID', process.env['SLURM_JOB_ID']), warn);
}

/** Takes a job off this node's IMEX, and ends that if no running job is left on it. */
export function release(id: number, warn: (text: string) => void): Promise<void> {
  return withNodeLock(async () => {
    const holders = readHolders();
    if (!holders.includes(id)) return;
    const others = await stillRunning(
      holders.filter((holder) => holder !== id),
      warn,
    );
    if (others.length > 0) writeHolders(others);
    else await stopJobService();
  });
}

/** Leaves out the jobs whose epilog was missed. Without Slurm's word none is left out, since a running job comes first. */
export async function stillRunning(ids: readonly number[], warn: (text: string) => void): Promise<number[]> {
  if (ids.length === 0) return [];
  try {
    const running = await jobsRunningOn([process.env['SLURMD_NODENAME'] ?? '']);
    return ids.filter((id) => running.some((job) => job.id === id));
  } catch (error) {
    warn(`job ${ids.join(', ')} is taken to be running still, because ${messageOf(error)}`);
    return [...ids];
  }
}
