import { readdirSync, readFileSync } from 'node:fs';
import { childrenOf } from '../sim/host/processes.ts';
import { readIfPresent } from '../sim/host/program.ts';

const MS_PER_TICK = 10;

export interface Usage {
  residentMiB: number;
  openFiles: number;
  /** With that of the queries that have ended. */
  cpuMs: number;
}

/** Of a keeper and all below it, but for IMEX and its queries. */
export function usageOf(pid: number | undefined): Usage {
  const parts = ours(pid).map(usageOfOne);
  const sum = (figure: keyof Usage): number => parts.reduce((all, part) => all + part[figure], 0);
  return { residentMiB: sum('residentMiB'), openFiles: sum('openFiles'), cpuMs: sum('cpuMs') };
}

function ours(pid: number | undefined): number[] {
  const command = readIfPresent(`/proc/${pid}/cmdline`);
  return pid && command && !command.includes('nvidia-imex') ? [pid, ...childrenOf(pid).flatMap(ours)] : [];
}

function usageOfOne(pid: number): Usage {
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
