import { quoted } from '../../text/printable.ts';
import { awaitDomain } from './await-domain.ts';
import { missingChannel } from './channel.ts';
import { jobsRunningOn } from './controller.ts';
import { release, stillRunning } from './epilog.ts';
import { findJob, findJobNodes, findRack, readRackFile } from './find-domain.ts';
import { isImexServiceActive, readHolders, startJobService, withNodeLock, writeHolders } from './job-service.ts';
import { hasImexConfig, prologSettings, readVariables, type Variables } from './settings.ts';

/** Throws to fail, for which Slurm drains the node. */
export async function prolog(warn: (text: string) => void): Promise<void> {
  const node = process.env['SLURMD_NODENAME'] ?? '';
  const variables = readVariables();
  if (!hasImexConfig(variables) && !isInRackFile(node, variables)) return;

  const settings = prologSettings(variables);
  const job = await findJob(process.env);
  const nodes = await findJobNodes(job, await findRack(node, variables.PROLOG_RACK_FILE), warn);
  const names = nodes.map(({ name }) => name);
  const self = names.findIndex((name) => name.toLowerCase() === node.toLowerCase());
  if (self < 0) throw new Error(`SLURMD_NODENAME is ${quoted(node)}, which is not among the job's nodes`);
  const port = settings.portFor(job.domainId);

  const holders = await withNodeLock(async () => {
    const running = await jobsWithImex(node, job.id, warn);
    if (running.length > 0) writeHolders([...running, job.id]);
    else
      await startJobService(
        job.id,
        nodes.map(({ host }) => host),
        port,
      );
    return running;
  });
  const noChannel = await missingChannel();
  if (noChannel) warn(noChannel);

  if (holders.length > 0) {
    // Another component of this job has started the domain, and waits for it.
    if (holders.some((id) => job.ids.includes(id))) return;
    const shared = `job ${holders.join(', ')} is running on ${node} and keeps its IMEX, so this job gets none of its own there: allocate whole nodes (--exclusive) for NVLink between nodes`;
    if (!settings.failOnSharedNode || nodes.length === 1) return warn(shared);
    await release(job.id, warn);
    throw new Error(shared);
  }

  const decision = await awaitDomain({ ids: job.ids, names, self, port }, settings);
  if (decision.passes) return decision.warning ? warn(decision.warning) : undefined;
  // The reason matters more than a stop that fails too, and the epilog tries that again.
  await release(job.id, warn).catch(() => {});
  throw new Error(decision.why);
}

/** A site that lists a node means it to have an IMEX, and the daemon has a config of its own for that. */
function isInRackFile(node: string, variables: Variables): boolean {
  try {
    return readRackFile(variables.PROLOG_RACK_FILE).has(node.toLowerCase());
  } catch {
    return false;
  }
}

/** The other jobs that would lose their IMEX by a fresh start. An earlier run of this very job is over. */
async function jobsWithImex(node: string, own: number, warn: (text: string) => void): Promise<number[]> {
  if (!(await isImexServiceActive())) return [];
  const holders = readHolders();
  if (holders.length > 0)
    return stillRunning(
      holders.filter((id) => id !== own),
      warn,
    );
  // No prolog of ours has started this IMEX, so any job on the node may be using it.
  const running = await jobsRunningOn([node]).catch(() => []);
  return running.map(({ id }) => id).filter((id) => id !== own);
}
