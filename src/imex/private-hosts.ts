import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Layout } from './core/layout.ts';
import { isSlotName } from './core/names.ts';
import { mountsOf } from './proc.ts';
import { HostsFile, readHosts } from './hosts-file.ts';

// Any line in the host's own file would also answer the reverse look-up of its address, for every program. So the
// slots' names go into a copy, which is mounted over that file in a mount namespace that only IMEX has.
// The copy also mends a host's own name: Debian gives that a loopback address, by which IMEX would not find itself.

const COPY = 'imex-hosts';
const SYSTEM_HOSTS = '/etc/hosts';
const UNSHARE = ['--mount', '--propagation', 'slave'];
const MOUNT = `mount -n --bind "$0" ${SYSTEM_HOSTS}`;
/** nscd would answer from the host's file. */
const START = `${MOUNT} && { [ ! -d /run/nscd ] || mount -n -t tmpfs none /run/nscd; } && exec "$@"`;
/** Nothing can be mounted over a copy that has been deleted. */
const MOUNT_AGAIN = `${MOUNT} || { umount -nl ${SYSTEM_HOSTS} && ${MOUNT}; }`;
const DEADLINE_MS = 2000;
/** The addresses that hosts files give the host's own name. */
const OWN_NAME_LINE = /^[ \t]*(?:127\.0\.[01]\.1|::1)[ \t][^#\n]*/gm;

const isRoot = (): boolean => process.geteuid?.() === 0;

export function isOnPath(program: string): boolean {
  return (process.env['PATH'] ?? '').split(':').some((folder) => existsSync(join(folder, program)));
}

export function privateHostsPath(runtimeDir: string): string {
  return join(runtimeDir, COPY);
}

/** Whether a running IMEX was given the copy. The copy may have been deleted, or its mount lost. */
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

/** The names, in lower case, that the host's file gives a loopback address, but for the standard ones. */
export function loopbackNames(hosts = readHosts(SYSTEM_HOSTS)): string[] {
  const names = (hosts.toLowerCase().match(OWN_NAME_LINE) ?? []).flatMap((line) => line.trim().split(/\s+/).slice(1));
  return names.filter((name) => !/^(?:localhost|ip6-)/.test(name));
}

/** The host's lines and the names of a layout, in a file that IMEX alone sees. */
export class PrivateHosts {
  readonly path: string;
  readonly #copy: HostsFile;
  /** The host's lines when the copy was last made right. */
  #copied: string | undefined;
  /** Those lines as IMEX is to see them. */
  #forImex = '';

  constructor(runtimeDir: string) {
    this.path = privateHostsPath(runtimeDir);
    this.#copy = new HostsFile(this.path, () => this.#forImex);
  }

  /** Makes the copy right, if the layout needs one. Returns whether somebody else had changed it. */
  follow({ nodes, hosts = new Map(), self }: Layout, imexPid?: number): boolean {
    const before = this.#copied;
    this.#copied = undefined;
    const lines = readHosts(SYSTEM_HOSTS);
    const ownName = nodes[self.position]?.toLowerCase() ?? '';
    const mendsOwnName = loopbackNames(lines).includes(ownName);
    const slots = nodes.every(isSlotName) ? nodes : [];
    if (slots.length === 0 && !mendsOwnName && !existsSync(this.path)) return false;

    this.#forImex = mendsOwnName ? withOwnAddress(lines, ownName, self.address) : lines;
    mkdirSync(dirname(this.path), { recursive: true });
    const written = this.#copy.ensure(slots, hosts);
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

function withOwnAddress(hosts: string, name: string, address: string): string {
  const others = hosts.replace(OWN_NAME_LINE, (line) =>
    line.replace(/\S+/g, (word) => (word.toLowerCase() === name ? '' : word)),
  );
  return `${address}\t${name}\n${others}`;
}

/** It does without execa, because its callers cannot wait for an import, and loading that at the start slows every pod. */
function failureOf(program: string, args: string[]): string | undefined {
  const options = { cwd: '/', timeout: DEADLINE_MS, killSignal: 'SIGKILL', encoding: 'utf8' } as const;
  const { status, signal, error, stderr } = spawnSync(program, args, options);
  if (error) return error.message;
  return status === 0 ? undefined : stderr.split('\n', 1)[0] || `${program} ended with ${status ?? signal}`;
}
