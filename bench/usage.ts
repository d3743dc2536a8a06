import { readdirSync, readFileSync } from 'node:fs';

const MS_PER_TICK = 10;

export interface Usage {
  residentMiB: number;
  openFiles: number;
  /** With that of the queries that have ended. */
  cpuMs: number;
}

export function usageOf(pid: number | undefined): Usage {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const ticks = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 15);
  return {
    residentMiB: Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024,
    openFiles: readdirSync(`/proc/${pid}/fd`).length,
    cpuMs: ticks.reduce((sum, count) => sum + Number(count), 0) * MS_PER_TICK,
  };
}
