// What /proc says of processes.
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';

/** A process can end between any two reads, so a failed read is an empty one. */
function orElse<T>(read: () => T, fallback: T): T {
  try {
    return read();
  } catch {
    return fallback;
  }
}

const text = (path: string): string => orElse(() => readFileSync(`/proc/${path}`, 'utf8'), '');
const names = (path: string): string[] => orElse(() => readdirSync(`/proc/${path}`), []);
const link = (path: string): string => orElse(() => readlinkSync(`/proc/${path}`), '');

/** With its start time, a pid names one process for good. */
export interface ProcessId {
  pid: number;
  startTime: string;
}

export function inspectProcess(pid: number): (ProcessId & { state: string; parent: number }) | undefined {
  const stat = text(`${pid}/stat`);
  const [state = '', parent, ...rest] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return stat ? { pid, state, parent: Number(parent), startTime: rest[17] ?? '' } : undefined;
}

export function runStateOf({ pid, startTime }: ProcessId): 'running' | 'stopped' | 'gone' | 'unknown' {
  const found = inspectProcess(pid);
  // If we are out of descriptors, the process can be seen and not read.
  if (!found) return existsSync(`/proc/${pid}`) ? 'unknown' : 'gone';
  if (found.startTime !== startTime || found.state === 'Z') return 'gone';
  return found.state === 'T' ? 'stopped' : 'running';
}

export function isAlive(id: ProcessId): boolean {
  return runStateOf(id) !== 'gone';
}

/** Whether the process, or one that it has started, listens on this TCP port. */
export function listensOn(pid: number, port: number): boolean {
  const suffix = `:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const sockets = `${text(`${pid}/net/tcp`)}${text(`${pid}/net/tcp6`)}`
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(([, local, , state]) => state === '0A' && local?.endsWith(suffix))
    .map((fields) => `socket:[${fields[9]}]`);
  return family(pid).some((member) => [...openFilesOf(member).values()].some((file) => sockets.includes(file)));
}

function family(pid: number): number[] {
  return [pid, ...childrenOf(pid).flatMap(family)];
}

export function childrenOf(pid: number): number[] {
  const children = names(`${pid}/task`).flatMap((task) => text(`${pid}/task/${task}/children`).split(' '));
  return children.filter(Boolean).map(Number);
}

export function allPids(): number[] {
  return names('').map(Number).filter(Boolean);
}

export function commandOf(pid: number): string[] {
  return text(`${pid}/cmdline`).split('\0').slice(0, -1);
}

/** From the environment that it was started with. */
export function variableOf(pid: number, name: string): string | undefined {
  const variables = text(`${pid}/environ`).split('\0');
  return variables.find((variable) => variable.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** False for a process in another container, which has a folder of its own at that path. */
export function seesOurs(pid: number, path: string): boolean {
  const inodeFor = (viewer: number | 'self'): string | undefined =>
    orElse(() => {
      const { dev, ino } = statSync(`/proc/${viewer}/root${path}`);
      return `${dev} ${ino}`;
    }, undefined);
  return inodeFor(pid) === inodeFor('self');
}

/** What each of its descriptors leads to. */
export function openFilesOf(pid: number): Map<number, string> {
  return new Map(names(`${pid}/fd`).map((fd) => [Number(fd), link(`${pid}/fd/${fd}`)]));
}

/** A way to the file that it has open under this path, which also leads there once the file has been deleted. */
export function openFileOf(pid: number, path: string): string | undefined {
  const [fd] = [...openFilesOf(pid)].find(([, file]) => file === path || file === `${path} (deleted)`) ?? [];
  return fd === undefined ? undefined : `/proc/${pid}/fd/${fd}`;
}

export function mountsOf(pid: number): string {
  return text(`${pid}/mountinfo`);
}
