// Which process is our IMEX, what it was started with, and who looks after it. All of this comes from /proc, because
// our own files may be damaged, old or gone.
import { createHash } from 'node:crypto';
import { basename, dirname } from 'node:path';
import type { Layout } from './core/layout.ts';
import {
  allPids,
  childrenOf,
  commandOf,
  inspectProcess,
  isAlive,
  openFilesOf,
  seesOurs,
  variableOf,
  type ProcessId,
} from './proc.ts';
import { IMEX } from './programs.ts';

/** In the environment of each IMEX that we start. Release 0.2.0 set only the first two. */
const VARIABLES = {
  place: 'COMPUTE_DOMAIN_IMEX_PLACE',
  startedAt: 'COMPUTE_DOMAIN_IMEX_START',
  index: 'COMPUTE_DOMAIN_IMEX_INDEX',
  config: 'COMPUTE_DOMAIN_IMEX_CONFIG',
  /** The keeper exports this one itself, as its pid and a colon. */
  keeper: 'COMPUTE_DOMAIN_KEEPER',
} as const;

/** What IMEX fixes at its start. */
export type Place = Pick<Layout, 'identity' | 'nodes'>;

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

function placeDigest({ identity, nodes }: Place): string {
  return digestOf([identity, ...nodes].join('\n'));
}

export function startVariables(layout: Layout, config: string, startedAt: string): Record<string, string> {
  return {
    [VARIABLES.place]: placeDigest(layout),
    [VARIABLES.startedAt]: startedAt,
    [VARIABLES.index]: String(layout.self.index),
    [VARIABLES.config]: digestOf(config),
  };
}

/** True unless the environment shows otherwise. A wrapper may have emptied it, and a doubt must not end IMEX. */
export function hasPlace(pid: number, place: Place): boolean {
  return [undefined, placeDigest(place)].includes(variableOf(pid, VARIABLES.place));
}

/** True unless the environment shows otherwise. */
export function hasConfig(pid: number, config: string): boolean {
  return [undefined, digestOf(config)].includes(variableOf(pid, VARIABLES.config));
}

export function indexOf(pid: number): number | undefined {
  const index = variableOf(pid, VARIABLES.index) ?? '';
  return /^\d{1,5}$/.test(index) ? Number(index) : undefined;
}

export function startTimeOf(pid: number): string | undefined {
  return variableOf(pid, VARIABLES.startedAt);
}

/** The keeper under which this IMEX was started, if that still runs. A process that is younger has only reused its pid. */
export function keeperOf(imex: ProcessId): ProcessId | undefined {
  const keeper = inspectProcess(Number.parseInt(variableOf(imex.pid, VARIABLES.keeper) ?? '', 10));
  return keeper && isAlive(keeper) && Number(keeper.startTime) <= Number(imex.startTime) ? keeper : undefined;
}

function runsOn(pid: number, configPath: string): boolean {
  const words = commandOf(pid);
  const at = words.findIndex((word, next) => word === configPath && words[next - 1] === '-c');
  // A wrapper may start it under another name, and with more flags.
  return at > 0 && (basename(words[at - 2] ?? '') === IMEX || variableOf(pid, VARIABLES.place) !== undefined);
}

/** The IMEX that runs on our very config file. `hint` is the one that the record names. */
export function findImex(configPath: string, hint?: ProcessId): ProcessId | undefined {
  const matches = (pid: number): boolean => runsOn(pid, configPath) && seesOurs(pid, dirname(configPath));
  // Of a wrapper and what it has started, the wrapper is the one that was our child.
  const found = allPids()
    .filter(matches)
    .map(inspectProcess)
    .find((one) => one && !matches(one.parent));
  if (found) return { pid: found.pid, startTime: found.startTime };
  // The search misses a process in the middle of an exec, which has no command, and one whose root we may not see.
  const command = hint && isAlive(hint) ? commandOf(hint.pid) : undefined;
  return command?.length === 0 || command?.includes(configPath) ? hint : undefined;
}

/** Another supervisor that has started or adopted this IMEX. Either way, it has IMEX's output open. */
export function otherSupervisorOf(imex: ProcessId, configPath: string): number | undefined {
  const output = openFilesOf(imex.pid).get(1);
  const parent = inspectProcess(imex.pid)?.parent;
  const isSupervisor = (pid: number): boolean => {
    const words = commandOf(pid);
    return words.some((word) => word.endsWith('/dist/main.cjs')) && words.includes('run');
  };
  const readsOutput = (pid: number): boolean =>
    output !== undefined && output !== '/dev/null' && [...openFilesOf(pid).values()].includes(output);
  return allPids()
    .filter((pid) => pid !== process.pid && isSupervisor(pid))
    .find((pid) => pid === parent || (readsOutput(pid) && seesOurs(pid, dirname(configPath))));
}

/** IMEX itself, if `pid` is a wrapper that has stayed as its parent. A mere fork has the command of its parent. */
export function behindWrapper(pid: number, configPath: string): number | undefined {
  const own = String(commandOf(pid));
  const inner = childrenOf(pid).find((child) => runsOn(child, configPath) && String(commandOf(child)) !== own);
  return inner && (behindWrapper(inner, configPath) ?? inner);
}
