// All that the prolog asks of slurmctld. Slurm advises against any request from a prolog, so a usual job makes none.
import { setTimeout as sleep } from 'node:timers/promises';
import { printable, shortened } from '../../text/printable.ts';
import type { JobNews } from '../core/formation.ts';
import { commentFor, culpritsIn, isRunning, MAX_SEND_BACKS, parseQueue, QUEUE_FORMAT } from '../core/jobs.ts';
import { timesSentBack, type Job, type QueuedJob } from '../core/jobs.ts';
import { expandHostList } from '../core/node-list.ts';
import { run, type Ending } from '../programs.ts';

/** Slurm's commands give up by themselves, after MessageTimeout. */
const DEADLINE_MS = 300_000;
const LONGEST_GAP_MS = 15_000;
const LONGEST_REASON = 500;
/**
 * Only a command's words tell a silent controller from a refusal. Its exit code does not: that of `scontrol show topology`
 * is 0 even then. A change to a job calls any such silence an unexpected message.
 */
const NO_ANSWER =
  /timed out|Unable to contact|Zero Bytes|Connection (?:refused|reset)|Communication \w{1,12} failure|Unexpected message|standby mode|temporarily unavailable/i;
/** For `srun` and `salloc`, and for a batch job that may not be requeued. */
const NOT_REQUEUED = /Only batch jobs|presently disabled/;

type Command = [program: 'scontrol' | 'squeue' | 'scancel', ...args: string[]];
type Ask = (command: Command) => Promise<Ending>;

const once: Ask = ([program, ...args]) => run(program, args, DEADLINE_MS);

/**
 * Asks until slurmctld answers, however long that takes. It costs the job nothing: slurmd tries in the same way to
 * report the prolog's end, and the job cannot start before that.
 */
const patiently: Ask = async (command) => {
  for (let gapMs = 500; ; gapMs = Math.min(2 * gapMs, LONGEST_GAP_MS)) {
    const ending = await once(command);
    if (!ending.timedOut && !NO_ANSWER.test(ending.stderr)) return ending;
    await sleep(gapMs * (0.5 + Math.random() / 2));
  }
};

function outputOf({ stdout, failure }: Ending): string {
  if (failure) throw new Error(failure);
  return stdout;
}

export function show(...what: string[]): Promise<Ending> {
  return patiently(['scontrol', 'show', ...what]);
}

/** In hidden partitions too. */
async function queue(ask: Ask, ...filter: string[]): Promise<QueuedJob[]> {
  return parseQueue(outputOf(await ask(['squeue', ...filter, '-h', '-a', '-t', 'all', '-o', QUEUE_FORMAT])));
}

/** Undefined if Slurm does not say. */
export function jobsRunningOn(node: string): Promise<number[] | undefined> {
  const idsOf = (jobs: QueuedJob[]): number[] => jobs.filter(isRunning).map(({ id }) => id);
  return queue(once, '-w', node).then(idsOf, () => undefined);
}

/** The nodes of all components of a heterogeneous job, in one order for all of them. */
export async function nodesOf({ leader, nodes }: Job): Promise<string[]> {
  if (leader === undefined) return nodes;
  const components = (await queue(patiently, '-j', String(leader))).toSorted((a, b) => a.id - b.id);
  const lists = components.map(({ hostList }) => hostList).filter(Boolean);
  // A job that is cancelled at once has lost its nodes by now.
  return [...new Set([...(lists.length > 0 ? expandHostList(lists.join()) : []), ...nodes])];
}

async function stillRunning(ask: Ask, job: Job): Promise<QueuedJob | undefined> {
  const listed = await queue(ask, '-j', String(job.leader ?? job.id));
  return listed.find((one) => one.id === job.id && isRunning(one));
}

/** Undefined if Slurm does not say. */
export async function newsOf(job: Job): Promise<JobNews | undefined> {
  try {
    if (await stillRunning(once, job)) return { ended: false, culprits: [] };
  } catch {
    return undefined;
  }
  const { stdout } = await once(['squeue', '-j', String(job.id), '-h', '-a', '-t', 'all', '-o', '%k']);
  return { ended: true, culprits: stdout.split('\n').flatMap((comment) => culpritsIn(comment, job.run)) };
}

/**
 * Takes the job off its nodes without draining one, and tells its owner why. Returns what has become of the job, or
 * undefined if it had left already.
 */
export async function sendBack(job: Job, why: string, culprits: readonly string[] = []): Promise<string | undefined> {
  const queued = await stillRunning(patiently, job);
  if (!queued) return undefined;
  const label = String(job.leader ?? queued.label);
  const comment = `Comment=${commentFor(job, why, culprits)}`;
  const { failure: uncounted } = await patiently(['scontrol', 'update', `JobId=${label}`, comment]);
  const holds = (uncounted ? job.run : timesSentBack(job)) + 1 >= MAX_SEND_BACKS;
  // Without "Incomplete", a job that its owner has just cancelled would come back.
  const requeue = await patiently(['scontrol', holds ? 'requeuehold' : 'requeue', 'Incomplete', label]);
  if (!NOT_REQUEUED.test(requeue.stderr + requeue.stdout)) {
    outputOf(requeue);
    return holds ? `the job is held until 'scontrol release ${label}'` : 'the job is requeued';
  }
  // Slurm too cancels a job that it cannot requeue after a failed prolog.
  await patiently([
    'scontrol',
    'notify',
    String(job.leader ?? job.id),
    `compute-domain: this job cannot start: ${why}`,
  ]);
  outputOf(await patiently(['scancel', label]));
  return 'the job cannot be requeued, and is cancelled';
}

/** Slurm keeps the first reason that a node is given. Its own, after a failed prolog, is just "Prolog error". */
export async function drain(node: string, why: string): Promise<void> {
  const reason = `Reason=compute-domain: ${shortened(printable(why), LONGEST_REASON).replaceAll('"', "'")}`;
  outputOf(await patiently(['scontrol', 'update', `NodeName=${node}`, 'State=DRAIN', reason]));
}
