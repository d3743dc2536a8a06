import { readdirSync, readFileSync } from 'node:fs';

const MS_PER_TICK = 10;

export interface Usage {
  residentMiB: number;
  openFiles: number;
  /** With that of the queries that have ended. */
  cpuMs: number;
}

/** Of the supervisor and its query shell together. */
export function usageOf(pid: number | undefined): Usage {
  const read = (of: unknown, name: string): string => readFileSync(`/proc/${of}/${name}`, 'utf8');
  const children = read(pid, `task/${pid}/children`).split(' ').filter(Boolean);
  const shells = children.filter((child) => read(child, 'comm') === 'sh\n');
  const sum = (figure: (of: unknown) => number): number =>
    [pid, ...shells].reduce((all: number, of) => all + figure(of), 0);
  const ticks = (stat: string): number[] =>
    stat
      .slice(stat.lastIndexOf(')') + 2)
      .split(' ')
      .slice(11, 15)
      .map(Number);
  return {
    residentMiB: sum((of) => Number(/VmRSS:\s+(\d+)/.exec(read(of, 'status'))?.[1]) / 1024),
    openFiles: sum((of) => readdirSync(`/proc/${of}/fd`).length),
    cpuMs: sum((of) => ticks(read(of, 'stat')).reduce((all, count) => all + count, 0)) * MS_PER_TICK,
  };
}
