import { existsSync, readFileSync } from 'node:fs';
import { readIfPresent } from './program.ts';

export function childrenOf(pid: number | undefined): number[] {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
}

/** A zombie has ended. */
export function isAlive(pid: number | string): boolean {
  return existsSync(`/proc/${pid}`) && !/\) Z /.test(readIfPresent(`/proc/${pid}/stat`));
}
