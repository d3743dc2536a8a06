import { quoted } from '../../text/printable.ts';
import { expandHostList } from './host-list.ts';

export interface QueuedJob {
  /** Each array task and each component of a heterogeneous job has its own. */
  id: number;
  state: string;
  nodes: string[];
}

/** The format of `squeue` that `parseQueue` reads. */
export const QUEUE_FORMAT = '%A %T %N';

/** A state that is not known here counts as running, since the wrong guess would end a job's IMEX. */
const NOT_RUNNING =
  /^(?:PENDING|COMPLET(?:ING|ED)|CANCELLED|(?:BOOT_|NODE_)FAIL|FAILED|TIMEOUT|DEADLINE|PREEMPTED|OUT_OF_MEMORY|REQUEUE\w*|SPECIAL_EXIT|REVOKED)$/;

export function parseQueue(output: string): QueuedJob[] {
  return (output.match(/\S.*/g) ?? []).map((line) => {
    const [, id, state = '', list] = /^(\d+) ([A-Z_]+)(?: (\S+))?\s*$/.exec(line) ?? [];
    if (!id) throw new Error(`squeue printed ${quoted(line)}, which is not a job's id, state and nodes`);
    return { id: Number(id), state, nodes: list && !list.startsWith('(') ? expandHostList(list) : [] };
  });
}

/** A suspended job counts: it will go on with the memory that it has mapped. */
export function isRunning({ state }: QueuedJob): boolean {
  return !NOT_RUNNING.test(state);
}

export function jobIdFrom(variable: string, value = ''): number {
  if (/^[1-9]\d{0,9}$/.test(value)) return Number(value);
  throw new Error(
    `${variable} is ${quoted(value)}, which is no job's id: name the script in slurm.conf, for slurmd to run`,
  );
}
