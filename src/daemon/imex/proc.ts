import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';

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

export function isStopped(pid: number): boolean {
  const stat = text(`${pid}/stat`);
  return stat[stat.lastIndexOf(')') + 2] === 'T';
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

/** Processes that run `program -c configPath`, where that path means the same file as it does to us. */
export function findRunning(program: string, configPath: string): number[] {
  const sameFiles = (pid: string): boolean =>
    ['ns/mnt', 'root'].every((name) => link(`${pid}/${name}`) === link(`self/${name}`));
  const matches = (pid: string): boolean => {
    const words = text(`${pid}/cmdline`).split('\0').slice(0, -1);
    return words.at(-1) === configPath && words.at(-2) === '-c' && basename(words.at(-3) ?? '') === program;
  };
  return names('')
    .filter((pid) => /^\d+$/.test(pid) && matches(pid) && sameFiles(pid))
    .map(Number);
}
