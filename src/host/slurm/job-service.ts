import { spawnSync } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { replaceFile } from '../../imex/replace-file.ts';
import { messageOf } from '../../text/printable.ts';
import { runProgram } from './programs.ts';
import { onHost } from './settings.ts';

const UNIT = 'compute-domain-daemon.service';
/** systemd ends a start or a stop long before. */
const SYSTEMCTL_DEADLINE_MS = 900_000;
/** The unit reads `environment` from here, and the scripts of version 0.1 share `id`. */
const JOB_DIR = onHost('/run/compute-domain-job');
/** After an unclean end, an IMEX with the same nodes file would wait for the importers that are noted here. */
const RECOVERY_STATE = onHost('/var/run/nvidia-imex/persist.dat');

/** Slurm runs the prologs and epilogs of different jobs side by side. The lock ends with this process at the latest. */
export async function withNodeLock<T>(work: () => Promise<T>): Promise<T> {
  mkdirSync(dirname(JOB_DIR), { recursive: true });
  const file = openSync(`${JOB_DIR}.lock`, 'a', 0o600);
  try {
    const { status, error } = spawnSync('flock', ['3'], { stdio: ['ignore', 'ignore', 'inherit', file] });
    if (status !== 0)
      throw new Error(`flock, of util-linux, failed on ${JOB_DIR}.lock (${messageOf(error ?? status)})`);
    return await work();
  } finally {
    closeSync(file);
  }
}

/** The jobs that have this node's IMEX and whose epilog has not run, the oldest first. */
export function readHolders(): number[] {
  const path = `${JOB_DIR}/id`;
  return existsSync(path) ? (readFileSync(path, 'utf8').match(/\d+/g) ?? []).map(Number) : [];
}

export function writeHolders(ids: readonly number[]): void {
  replaceFile(`${JOB_DIR}/id`, ids.map((id) => `${id}\n`).join(''));
}

/** Ours or NVIDIA's, which a start of ours would end. */
export async function isImexServiceActive(): Promise<boolean> {
  const units = [UNIT, 'nvidia-imex.service'];
  const { stdout, failure } = await runProgram('systemctl', ['is-active', ...units], SYSTEMCTL_DEADLINE_MS);
  return !failure || /^(?:activating|reloading)$/m.test(stdout);
}

async function systemctl(verb: 'start' | 'stop'): Promise<void> {
  const { failure } = await runProgram('systemctl', [verb, UNIT], SYSTEMCTL_DEADLINE_MS);
  if (failure) throw new Error(`${failure}; see 'journalctl -u ${UNIT}'`);
}

/** Ends IMEX, and leaves nothing of its job for the next. */
export async function stopJobService(): Promise<void> {
  await systemctl('stop');
  rmSync(RECOVERY_STATE, { force: true });
  rmSync(JOB_DIR, { recursive: true, force: true });
}

export async function startJobService(id: number, hosts: readonly string[], port: number): Promise<void> {
  await stopJobService();
  writeHolders([id]);
  replaceFile(`${JOB_DIR}/peers`, hosts.map((host) => `${host}\n`).join(''));
  const variables = [
    `PEERS_FILE=${JOB_DIR}/peers`,
    'PEER_NAMES=listed',
    'PEER_SCOPE=',
    `IMEX_CONFIG_OVERRIDES=SERVER_PORT=${port}`,
  ];
  replaceFile(`${JOB_DIR}/environment`, `${variables.join('\n')}\n`);
  await systemctl('start');
}
