import { accessSync, constants, existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { uptimeSeconds } from '../../supervisor/state-file.ts';

/** A deadline further ahead was written before a reboot. */
const FURTHEST_DEADLINE_SECONDS = 60;

export interface CheckResult {
  passed: boolean;
  /** `<Reason>: <message>` */
  why: string;
}

export const failed = (why: string): CheckResult => ({ passed: false, why });

/**
 * The same result, in the same words, as `check` in bin/compute-domain-daemon. With `imexPeers` it also fails on a
 * peer that IMEX has given up on.
 */
export function stateCheck(runtimeDir: string, imexPeers = false): CheckResult {
  const path = `${runtimeDir}/state`;
  if (!existsSync(path)) return failed(`NoSupervisor: ${whyMissing(path)}`);
  if (!may(path, constants.R_OK)) return failed(`NoSupervisor: ${path} may not be read by this user`);
  const [line = '', peersLine = ''] = readLines(path);
  const [, deadline, verdict, why = ''] =
    /^[ \t]*(\d{1,11})(?![^ \t])[ \t]*([^ \t]*)[ \t]*(.*?)[ \t]*$/s.exec(line) ?? [];
  if (!deadline) return failed(`NoSupervisor: ${path} is not a state file; check RUNTIME_DIR`);
  const left = Number(deadline) - uptimeSeconds();
  if (left <= 0 || left > FURTHEST_DEADLINE_SECONDS) {
    return failed(`NoSupervisor: ${path} is out of date, so the supervisor is frozen or gone; it last said ${why}`);
  }
  if (verdict === 'pass' && imexPeers && peersLine.startsWith('fail ')) return failed(peersLine.slice(5));
  return { passed: verdict === 'pass', why };
}

function readLines(path: string): string[] {
  try {
    return readFileSync(path, 'utf8').split('\n', 2);
  } catch {
    return [];
  }
}

function whyMissing(path: string): string {
  let folder = dirname(path);
  while (!existsSync(folder)) folder = dirname(folder);
  if (!may(folder, constants.X_OK)) return `${folder} may not be read by this user`;
  const unwritable = may(folder, constants.W_OK)
    ? ''
    : `; this user has no permission to write to ${folder}, or it is read-only`;
  return `there is no ${path}; the supervisor is still starting, is not running, or has another RUNTIME_DIR${unwritable}`;
}

function may(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}
