// What the prolog leaves on a node for later prologs and for `status`. All of it is under /run, and ends with the boot.
import { rmSync } from 'node:fs';
import { replaceFile } from '../../imex/replace-file.ts';
import { onHost } from '../../settings/host.ts';
import { MIB, parseJson } from '../../text/limits.ts';
import { readTextFileSync } from '../../text/read-file.ts';
import type { Outcome } from '../core/formation.ts';
import type { JobNode, Learned } from '../core/rack.ts';

/** The unit reads `environment` from here. The folder exists while a job has an IMEX of its own. */
export const JOB_DIR = onHost('/run/compute-domain-job');
const VERDICT_FILE = onHost('/run/compute-domain-prolog/verdict.json');
const LEARNED_FILE = onHost('/run/compute-domain-prolog/rack.json');
const MAX_STATE_BYTES = 8 * MIB;

export interface Verdict {
  at: string;
  job: number;
  outcome: Outcome['kind'];
  why: string;
  /** The job's nodes that share this node's domain. */
  nodes: JobNode[];
  /** Whether the job's epilog has run. */
  ended: boolean;
}

/** Empty if the file is missing or of no use. */
export function readState(path: string): string {
  try {
    return readTextFileSync(path, MAX_STATE_BYTES);
  } catch {
    return '';
  }
}

function readJson<T>(path: string, isWhole: (value: T) => boolean): T | undefined {
  try {
    const value = parseJson(readState(path), path, { maxLength: MAX_STATE_BYTES }) as T;
    return isWhole(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** These two files only save work and explain, so a full disk must not fail a job. */
function writeJson(path: string, value: object): void {
  try {
    replaceFile(path, `${JSON.stringify(value)}\n`);
  } catch {
    rmSync(path, { force: true });
  }
}

export function readVerdict(): Verdict | undefined {
  return readJson<Verdict>(
    VERDICT_FILE,
    ({ why, nodes }) => typeof why === 'string' && nodes.every(({ name }) => name),
  );
}

export function writeVerdict(verdict: Verdict): void {
  writeJson(VERDICT_FILE, verdict);
}

export function readLearned(): Learned | undefined {
  return readJson<Learned>(LEARNED_FILE, ({ nodes }) => nodes.every(([, { host }]) => typeof host === 'string'));
}

export function writeLearned(learned: Learned): void {
  writeJson(LEARNED_FILE, learned);
}

export function forgetLearned(): void {
  rmSync(LEARNED_FILE, { force: true });
}

/** The jobs that hold this node's IMEX and whose epilog has not run, the oldest first. */
export function readHolders(): number[] {
  return (readState(`${JOB_DIR}/id`).match(/\d+/g) ?? []).map(Number);
}

export function writeHolders(ids: readonly number[]): void {
  replaceFile(`${JOB_DIR}/id`, ids.map((id) => `${id}\n`).join(''));
}
