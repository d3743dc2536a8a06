// Starts and stops the unit for the jobs on this node.
import { closeSync, existsSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { execa } from 'execa';
import { replaceFile } from '../../imex/replace-file.ts';
import { onHost } from '../../settings/host.ts';
import { messageOf } from '../../text/printable.ts';
import type { Job } from '../core/jobs.ts';
import { siteNodesFile } from '../imex-config.ts';
import { isUnitEnabled, NVIDIA_UNIT, UNIT } from '../unit.ts';
import { jobsRunningOn } from './controller.ts';
import { run } from '../programs.ts';
import type { PrologSettings } from './settings.ts';
import { JOB_DIR, readHolders, readState, writeHolders } from './state.ts';

/** systemd ends a start or a stop long before. */
const SYSTEMCTL_DEADLINE_MS = 900_000;
const PROGRAM_DEADLINE_MS = 30_000;
const PEERS_FILE = `${JOB_DIR}/peers`;
/** Names the site's nodes file while the job's list is mounted over it. */
const MOUNT_NOTE = `${JOB_DIR}/mounted`;
/** After an unclean end, an IMEX with the same nodes file would wait for the importers that are noted here. */
const RECOVERY_STATE = onHost('/var/run/nvidia-imex/persist.dat');

export type Grant =
  /** The job is to be judged in the domain that runs now. */
  | { kind: 'domain' }
  /** Other jobs use an IMEX that does not have all of this job's nodes. */
  | { kind: 'taken'; by: string };

/** Gives the job an IMEX of its own, unless the rack has a lasting one or another job would lose its IMEX. */
export function acquire(
  job: Job,
  hosts: readonly string[],
  isLasting: boolean,
  settings: PrologSettings,
  warn: (text: string) => void,
): Promise<Grant> {
  return withNodeLock(async () => {
    if (isLasting && !existsSync(JOB_DIR)) {
      await systemctl('start');
      return { kind: 'domain' };
    }
    const holders = readHolders();
    const others = (await isImexActive()) ? await otherUsers(job.id, job.node, holders) : [];
    if (others?.length === 0) {
      await stop();
      // This fails where NVIDIA's package has no unit.
      await run('systemctl', ['stop', NVIDIA_UNIT], SYSTEMCTL_DEADLINE_MS);
      if (isLasting) await systemctl('start');
      else await start(job, hosts, settings, warn);
      return { kind: 'domain' };
    }
    if (holders.length > 0) writeHolders([...(others ?? []), job.id]);
    const listed = readState(PEERS_FILE).split('\n');
    if (hosts.every((host) => listed.includes(host))) return { kind: 'domain' };
    return { kind: 'taken', by: others ? `job ${others.join(', ')}` : 'a job that squeue does not name' };
  });
}

/** Takes a job off this node's IMEX, and ends that if no running job is left on it. */
export async function release(id: number, node: string): Promise<void> {
  if (!existsSync(JOB_DIR)) return;
  await withNodeLock(async () => {
    const holders = readHolders();
    if (!holders.includes(id)) return;
    const others = await otherUsers(id, node, holders);
    if (others?.length) return writeHolders(others);
    await stop();
    // The unit was enabled during the job.
    if (await isUnitEnabled()) await run('systemctl', ['start', UNIT], SYSTEMCTL_DEADLINE_MS);
  });
}

/**
 * The other jobs that would lose their IMEX by a stop. Slurm is asked because an epilog may have been missed, and
 * without its answer no holder is taken to have ended. With no holders, no prolog of ours has started this IMEX, so
 * any job on the node may be using it; the result is then undefined if Slurm does not say.
 */
async function otherUsers(own: number, node: string, holders: readonly number[]): Promise<number[] | undefined> {
  const others = holders.filter((id) => id !== own);
  if (holders.length > 0 && others.length === 0) return [];
  const running = (await jobsRunningOn(node))?.filter((id) => id !== own);
  return holders.length > 0 ? others.filter((id) => running?.includes(id) ?? true) : running;
}

/** Slurm runs the prologs and epilogs of different jobs side by side. The lock ends with this process at the latest. */
async function withNodeLock<T>(work: () => Promise<T>): Promise<T> {
  mkdirSync(dirname(JOB_DIR), { recursive: true });
  const file = openSync(`${JOB_DIR}.lock`, 'a', 0o600);
  try {
    // The lock belongs to the open file, which flock shares with us, so it outlasts that program.
    await execa('flock', ['0'], { stdin: file as 3 });
    return await work();
  } finally {
    closeSync(file);
  }
}

/** Ours or NVIDIA's. */
async function isImexActive(): Promise<boolean> {
  const { stdout, failure } = await run('systemctl', ['is-active', UNIT, NVIDIA_UNIT], SYSTEMCTL_DEADLINE_MS);
  return !failure || /^(?:activating|reloading)$/m.test(stdout);
}

async function systemctl(verb: 'start' | 'stop'): Promise<void> {
  const { failure } = await run('systemctl', [verb, UNIT], SYSTEMCTL_DEADLINE_MS);
  if (failure) throw new Error(`${failure}; see 'journalctl -u ${UNIT}'`);
}

/** The unit's last words, if it has ended with the exit code for a bad setting or config. */
export async function whyUnitRefused(): Promise<string | undefined> {
  const exit = await run('systemctl', ['show', '--value', '--property=ExecMainStatus', UNIT], PROGRAM_DEADLINE_MS);
  if (exit.stdout !== '2') return undefined;
  const args = ['--identifier=compute-domain-daemon', '--boot', '--lines=1', '--output=cat', '--quiet'];
  const { stdout } = await run('journalctl', args, PROGRAM_DEADLINE_MS);
  return stdout || `${UNIT} refuses its settings: run 'compute-domain-daemon check-setup'`;
}

/** Ends IMEX, and leaves nothing of its job for the next. */
async function stop(): Promise<void> {
  await systemctl('stop');
  const mounted = readState(MOUNT_NOTE);
  if (mounted) await run('umount', ['--lazy', mounted], PROGRAM_DEADLINE_MS);
  rmSync(RECOVERY_STATE, { force: true });
  rmSync(JOB_DIR, { recursive: true, force: true });
}

async function start(
  job: Job,
  hosts: readonly string[],
  settings: PrologSettings,
  warn: (text: string) => void,
): Promise<void> {
  writeHolders([job.id]);
  replaceFile(PEERS_FILE, hosts.map((host) => `${host}\n`).join(''));
  const variables = [
    `PEERS_FILE=${PEERS_FILE}`,
    'PEER_NAMES=listed',
    'PEER_SCOPE=',
    `IMEX_CONFIG_OVERRIDES=SERVER_PORT=${settings.portFor(job.leader ?? job.id)}`,
  ];
  replaceFile(`${JOB_DIR}/environment`, `${variables.join('\n')}\n`);
  await systemctl('start');
  await showPeersToTools(settings).catch((error: unknown) =>
    warn(`plain 'nvidia-imex-ctl -N' will not see this job's nodes: ${messageOf(error)}`),
  );
}

/**
 * `nvidia-imex-ctl -N` and DCGM dial the nodes in the file that IMEX's own config names. A mount gives them the job's
 * list on this node alone, even if that file is on a shared disk, and leaves the site's list as it is.
 */
async function showPeersToTools({ variables }: PrologSettings): Promise<void> {
  const target = siteNodesFile(variables);
  if (!existsSync(dirname(target))) return;
  if (!existsSync(target)) writeFileSync(target, '', { flag: 'a' });
  replaceFile(MOUNT_NOTE, target);
  const { failure } = await run('mount', ['--bind', '-o', 'ro', PEERS_FILE, target], PROGRAM_DEADLINE_MS);
  if (!failure) return;
  rmSync(MOUNT_NOTE);
  throw new Error(failure);
}
