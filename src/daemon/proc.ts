// What /proc says of processes.
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';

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

/** `state` is `T` for one that is stopped. */
export function inspectProcess(pid: number): (ProcessId & { state: string; parent: number }) | undefined {
  const stat = text(`${pid}/stat`);
  const [state = '', parent, ...rest] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return stat ? { pid, state, parent: Number(parent), startTime: rest[17] ?? '' } : undefined;
}

export function isRunning({ pid, startTime }: ProcessId): boolean {
  const found = inspectProcess(pid);
  // If we are out of descriptors, the process can be seen and not read.
  if (!found) return existsSync(`/proc/${pid}`);
  return found.startTime === startTime && found.state !== 'Z';
}

/** Whether the process, or one that it has started, listens on this TCP port. */
export function listensOn(pid: number, port: number): boolean {
  const suffix = `:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const sockets = `${text(`${pid}/net/tcp`)}${text(`${pid}/net/tcp6`)}`
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(([, local, , state]) => state === '0A' && local?.endsWith(suffix))
    .map((fields) => `socket:[${fields[9]}]`);
  return family(pid).some((member) => names(`${member}/fd`).some((fd) => sockets.includes(link(`${member}/fd/${fd}`))));
}

function family(pid: number): number[] {
  const children = names(`${pid}/task`).flatMap((task) => text(`${pid}/task/${task}/children`).split(' '));
  return [pid, ...children.filter(Boolean).map(Number).flatMap(family)];
}

/** The process that runs `program -c configPath` on our very folder, and whose supervisor is gone. */
export function findOrphan(program: string, configPath: string): ProcessId | undefined {
  const words = (pid: number): string[] => text(`${pid}/cmdline`).split('\0').slice(0, -1);
  const folderOf = (pid: number | 'self'): string | undefined =>
    orElse(() => {
      const { dev, ino } = statSync(`/proc/${pid}/root${dirname(configPath)}`);
      return `${dev} ${ino}`;
    }, undefined);
  const matches = (pid: number): boolean => {
    const [name = '', flag, path] = words(pid).slice(-3);
    return path === configPath && flag === '-c' && basename(name) === program && folderOf(pid) === folderOf('self');
  };
  // Of a wrapper and what it has started, the wrapper is the one that was the child.
  const isOrphan = (parent: number): boolean =>
    !matches(parent) && !words(parent).some((word) => word.endsWith('/dist/main.cjs'));
  const found = names('')
    .map(Number)
    .filter((pid) => pid > 0 && matches(pid))
    .map(inspectProcess);
  const orphan = found.find((one) => one && isOrphan(one.parent));
  return orphan && { pid: orphan.pid, startTime: orphan.startTime };
}
