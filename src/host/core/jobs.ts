// A Slurm job, as a prolog's variables and `squeue` describe it, and the note that we leave in its comment.
import { printable, quoted, shortened } from '../../text/printable.ts';
import { expandHostList } from './node-list.ts';

/** After this many times in a row, a job is held. Slurm's own MaxBatchRequeue has the same default. */
export const MAX_SEND_BACKS = 5;
/** Slurm refuses a longer comment. */
const MAX_COMMENT = 1024;
const MAX_CULPRITS = 8;

export interface Job {
  /** Each task of an array and each component of a heterogeneous job has its own. */
  id: number;
  /** The id of the first component, if the job is heterogeneous. */
  leader: number | undefined;
  nodes: string[];
  /** The node that runs this prolog, by its name in Slurm. */
  node: string;
  /** Also false at a site that has not told Slurm of its GPUs. */
  hasGpus: boolean;
  /** 0 at first, and one more after each requeue, whatever its cause. */
  run: number;
  comment: string;
}

type Variables = Readonly<Record<string, string | undefined>>;

export function jobFrom(variables: Variables): Job {
  const id = jobIdFrom('SLURM_JOB_ID', variables);
  const list = variables['SLURM_JOB_NODELIST'] || variables['SLURM_NODELIST'];
  if (!list) throw new Error('SLURM_JOB_NODELIST is not set: name this script as Prolog in slurm.conf');
  const nodes = expandHostList(list);
  const own = variables['SLURMD_NODENAME'] ?? '';
  const node = nodes.find((name) => name.toLowerCase() === own.toLowerCase());
  if (!node) throw new Error(`SLURMD_NODENAME is ${quoted(own)}, which is not among the job's nodes`);
  return {
    id,
    leader: variables['SLURM_HET_JOB_ID'] ? jobIdFrom('SLURM_HET_JOB_ID', variables) : undefined,
    nodes,
    node,
    hasGpus: Boolean(variables['SLURM_JOB_GPUS']),
    run: Number(variables['SLURM_JOB_RESTART_COUNT']) || 0,
    comment: variables['SLURM_JOB_COMMENT'] ?? '',
  };
}

export function jobIdFrom(name: string, variables: Variables): number {
  const value = variables[name] ?? '';
  if (/^[1-9]\d{0,9}$/.test(value)) return Number(value);
  throw new Error(
    `${name} is ${quoted(value)}, which is no job's id: name the script in slurm.conf, for slurmd to run`,
  );
}

export interface QueuedJob {
  id: number;
  state: string;
  /** Not expanded, since a long queue would make millions of names. Empty if the job has no nodes. */
  hostList: string;
  /**
   * How to name this job alone in a command, such as `12_7`. The last task of an array has the array's own id, and
   * Slurm applies a command for that id to every task.
   */
  label: string;
}

/** The format of `squeue` that `parseQueue` reads. */
export const QUEUE_FORMAT = '%A %T %N %i';

/** A state that is not known here counts as running, since the wrong guess would end a job's IMEX. */
const NOT_RUNNING =
  /^(?:PENDING|COMPLET(?:ING|ED)|CANCELLED|(?:BOOT_|NODE_)FAIL|FAILED|TIMEOUT|DEADLINE|PREEMPTED|OUT_OF_MEMORY|REQUEUE\w*|SPECIAL_EXIT|REVOKED)$/;

export function parseQueue(output: string): QueuedJob[] {
  const lines = output.split('\n').filter((line) => line.trim() !== '');
  return lines.map((line) => {
    // A pending job has no nodes, so its third field is empty.
    const [id = '', state = '', list = '', label = id] = line.trim().split(' ');
    if (!/^\d{1,10}$/.test(id) || !/^[A-Z_]+$/.test(state)) {
      throw new Error(`squeue printed ${quoted(line)}, which is not a job's id, state and nodes`);
    }
    return { id: Number(id), state, hostList: list.startsWith('(') ? '' : list, label };
  });
}

/** A suspended job counts: it will go on with the memory that it has mapped. */
export function isRunning({ state }: QueuedJob): boolean {
  return !NOT_RUNNING.test(state);
}

const NOTE_START = '[compute-domain: ';
const NOTE = /^\[compute-domain: sent back (\d{1,2}) of \d{1,2} times, in run (\d{1,9})(?:, at fault: ([^\s;]+))?;/;

function noteIn(comment: string): { times: number; run: number; culprits: string[] } | undefined {
  const [, times, run, culprits] = NOTE.exec(comment.slice(Math.max(0, comment.indexOf(NOTE_START)))) ?? [];
  return times ? { times: Number(times), run: Number(run), culprits: culprits?.split(',') ?? [] } : undefined;
}

/**
 * How often in a row the job has been sent back before this run. Slurm's count of restarts will not do, because it
 * also counts preemptions and the job's own requeues. A job that was held and then released starts again at 0.
 */
export function timesSentBack({ comment, run }: Job): number {
  const note = noteIn(comment);
  return note?.run === run - 1 && note.times < MAX_SEND_BACKS ? note.times : 0;
}

/** The owner's own comment, and after it why the job is sent back. */
export function commentFor(job: Job, why: string, culprits: readonly string[]): string {
  const [owners = ''] = job.comment.split(NOTE_START, 1);
  const fault = culprits.length > 0 ? `, at fault: ${culprits.slice(0, MAX_CULPRITS).join()}` : '';
  const count = `sent back ${timesSentBack(job) + 1} of ${MAX_SEND_BACKS} times, in run ${job.run}${fault}; `;
  const start = `${owners}${owners && !owners.endsWith(' ') ? ' ' : ''}${NOTE_START}${count}`;
  // The limit counts bytes, and one character takes up to three.
  const room = MAX_COMMENT - new TextEncoder().encode(start).length - 1;
  const text = printable(why);
  return `${start}${shortened(text, Math.max(3, /^[ -~]*$/.test(text) ? room : Math.floor(room / 3)))}]`;
}

/** The nodes that another node's prolog has found at fault in this run of the job. */
export function culpritsIn(comment: string, run: number): string[] {
  const note = noteIn(comment);
  return note?.run === run ? note.culprits : [];
}

/**
 * Two jobs that land on the same nodes together may each get some of them first, so that both are sent back. On their
 * next tries they wait for different numbers of turns, from 0 to 7, so that one is first on all nodes.
 */
export function turnsToWait(job: Job): number {
  const times = timesSentBack(job);
  return times === 0 ? 0 : Math.floor((job.leader ?? job.id) / 8 ** (times - 1)) % 8;
}
