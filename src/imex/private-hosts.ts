import { existsSync, mkdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execaSync } from 'execa';
import type { AddressMap, Layout } from './core/layout.ts';
import { mountsOf } from './proc.ts';
import { HostsFile, readHosts } from './hosts-file.ts';

// Any line in the host's own file would also answer the reverse look-up of its address, for every program. So the
// slots' names go into a copy, which is mounted over that file in a mount namespace that only IMEX has.

const COPY = 'imex-hosts';
const SYSTEM_HOSTS = '/etc/hosts';
const UNSHARE = ['--mount', '--propagation', 'slave'];
const MOUNT = `mount -n --bind "$0" ${SYSTEM_HOSTS}`;
/** nscd would answer from the host's file. */
const START = `${MOUNT} && { [ ! -d /run/nscd ] || mount -n -t tmpfs none /run/nscd; } && exec "$@"`;
/** Nothing can be mounted over a copy that has been deleted. */
const MOUNT_AGAIN = `${MOUNT} || { umount -nl ${SYSTEM_HOSTS} && ${MOUNT}; }`;
const DEADLINE_MS = 2000;

const isRoot = (): boolean => process.geteuid?.() === 0;
const isOnPath = (program: string): boolean =>
  (process.env['PATH'] ?? '').split(':').some((folder) => existsSync(join(folder, program)));

export function privateHostsPath(runtimeDir: string): string {
  return join(runtimeDir, COPY);
}

/** Of a running IMEX. The copy may have been deleted, or its mount lost. */
export function hasPrivateHosts(runtimeDir: string, imexPid: number): boolean {
  return existsSync(privateHostsPath(runtimeDir)) || mountsOf(imexPid).includes(`/${COPY}//deleted `);
}

/** The command that runs a program where the slots' names resolve, if root runs it. The program keeps the command's pid. */
export function withSlotNames(runtimeDir: string, program: string, args: readonly string[]): [string, string[]] {
  const path = privateHostsPath(runtimeDir);
  // A program that is missing gets a better explanation from its caller than from the shell.
  if (!isRoot() || !existsSync(path) || !isOnPath(program)) return [program, [...args]];
  return ['unshare', [...UNSHARE, 'sh', '-c', START, path, program, ...args]];
}

/** Why this process cannot give a child a hosts file of its own, if it cannot. */
export function obstacleToPrivateHosts(): string | undefined {
  return isRoot() ? failureOf('unshare', [...UNSHARE, 'sh', '-c', START, SYSTEM_HOSTS, 'true']) : 'this is not root';
}

/** The host's lines and the slots' names, in a file that IMEX alone sees. */
export class PrivateHosts {
  readonly path: string;
  readonly #copy: HostsFile;
  /** The host's lines when all was last made right. */
  #copied: string | undefined;

  constructor(runtimeDir: string) {
    this.path = privateHostsPath(runtimeDir);
    this.#copy = new HostsFile(this.path, SYSTEM_HOSTS);
  }

  follow({ nodes, hosts }: Layout, imexPid?: number): boolean {
    return hosts !== undefined && this.ensure(nodes, hosts, imexPid);
  }

  /** Returns whether the copy had to be written though the host's lines are the same. */
  ensure(names: readonly string[], addresses: AddressMap, imexPid?: number): boolean {
    const before = this.#copied;
    this.#copied = undefined;
    const lines = readHosts(SYSTEM_HOSTS);
    mkdirSync(dirname(this.path), { recursive: true });
    const written = this.#copy.ensure(names, addresses);
    if (this.#isLostTo(imexPid)) {
      const failure = failureOf('nsenter', ['--mount', '--target', `${imexPid}`, 'sh', '-c', MOUNT_AGAIN, this.path]);
      if (failure) throw new Error(`${this.path} cannot be mounted as IMEX's ${SYSTEM_HOSTS} again (${failure})`);
    }
    this.#copied = lines;
    return written && lines === before;
  }

  touched(imexPid?: number): boolean {
    if (this.#copied === undefined) return false;
    try {
      return this.#copy.touched() || readHosts(SYSTEM_HOSTS) !== this.#copied || this.#isLostTo(imexPid);
    } catch {
      return true;
    }
  }

  /** The kernel drops the mount when the host's file is replaced by a rename, as editors and cloud-init do. */
  #isLostTo(pid: number | undefined): boolean {
    if (pid === undefined) return false;
    try {
      const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8');
      // A mount in a namespace that is not IMEX's own, or not yet, would show on the host.
      if (command === '' || command.includes(START)) return false;
      if (readlinkSync(`/proc/${pid}/ns/mnt`) === readlinkSync('/proc/self/ns/mnt')) return false;
      const seen = statSync(`/proc/${pid}/root${realpathSync(SYSTEM_HOSTS)}`, { bigint: true });
      const copy = statSync(this.path, { bigint: true });
      return seen.dev !== copy.dev || seen.ino !== copy.ino;
    } catch {
      return false;
    }
  }
}

function failureOf(program: string, args: string[]): string | undefined {
  const options = { timeout: DEADLINE_MS, killSignal: 'SIGKILL', reject: false } as const;
  const { failed, stderr, code, exitCode, signal } = execaSync(program, args, options);
  return failed ? stderr?.split('\n', 1)[0] || `${program} failed with ${code ?? exitCode ?? signal}` : undefined;
}
