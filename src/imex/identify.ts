// Which process is our IMEX, and what it was started with, by /proc alone: our own files may be gone.
import { createHash } from 'node:crypto';
import { basename, dirname } from 'node:path';
import type { Layout } from './core/layout.ts';
import {
  allPids,
  childrenOf,
  commandOf,
  inspectProcess,
  isAlive,
  seesOurs,
  variableOf,
  type ProcessId,
} from './proc.ts';
import { IMEX } from './programs.ts';

/** These are in the environment of each IMEX that we start. Release 0.1 did not set them. */
export const PLACE_VARIABLE = 'COMPUTE_DOMAIN_IMEX_PLACE';
export const START_VARIABLE = 'COMPUTE_DOMAIN_IMEX_START';

/** Stands for all that IMEX fixes at its start. */
export function placeDigest({ identity, nodes }: Layout): string {
  return createHash('sha256')
    .update([identity, ...nodes].join('\n'))
    .digest('hex');
}

function runsOn(pid: number, configPath: string): boolean {
  const words = commandOf(pid);
  const at = words.findIndex((word, next) => word === configPath && words[next - 1] === '-c');
  // A wrapper may start it under another name, and with more flags.
  return at > 0 && (basename(words[at - 2] ?? '') === IMEX || variableOf(pid, PLACE_VARIABLE) !== undefined);
}

/** The IMEX on our very folder whose supervisor is gone. `noted` is the one that the record names. */
export function findOrphan(configPath: string, noted: ProcessId | undefined): ProcessId | undefined {
  // A process has no command in the middle of an exec. One with another command has its pid from after a reboot.
  const command = noted && isAlive(noted) ? commandOf(noted.pid) : undefined;
  if (command?.length === 0 || command?.includes(configPath)) return noted;

  const matches = (pid: number): boolean => runsOn(pid, configPath) && seesOurs(pid, dirname(configPath));
  // Of a wrapper and what it has started, the wrapper is the one that was the child.
  const isOrphan = (parent: number): boolean =>
    !matches(parent) && !commandOf(parent).some((word) => word.endsWith('/dist/main.cjs'));
  const orphan = allPids()
    .filter(matches)
    .map(inspectProcess)
    .find((one) => one && isOrphan(one.parent));
  return orphan && { pid: orphan.pid, startTime: orphan.startTime };
}

/** IMEX itself, if `pid` is a wrapper that has stayed as its parent. A mere fork has the command of its parent. */
export function behindWrapper(pid: number, configPath: string): number | undefined {
  const own = String(commandOf(pid));
  const inner = childrenOf(pid).find((child) => runsOn(child, configPath) && String(commandOf(child)) !== own);
  return inner && (behindWrapper(inner, configPath) ?? inner);
}
