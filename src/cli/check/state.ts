import { existsSync, readFileSync } from 'node:fs';
import { uptimeSeconds } from '../../daemon/state-file.ts';

/** A deadline further ahead was written before a reboot. */
const FURTHEST_DEADLINE_SECONDS = 60;

export interface CheckResult {
  passed: boolean;
  /** `<Reason>: <message>` */
  why: string;
}

export const failed = (why: string): CheckResult => ({ passed: false, why });

/** The same verdict, in the same words, as `check` in bin/compute-domain-daemon. */
export function stateCheck(runtimeDir: string): CheckResult {
  const path = `${runtimeDir}/state`;
  if (!existsSync(path)) {
    return failed(`NoSupervisor: there is no ${path}; the supervisor is not running, or has another RUNTIME_DIR`);
  }
  let line = '';
  try {
    line = readFileSync(path, 'utf8').split('\n', 1)[0] ?? '';
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EACCES') return failed(`NoSupervisor: ${path} may not be read by this user`);
  }
  const [, deadline, verdict, why = ''] =
    /^[ \t]*(\d{1,11})(?![^ \t])[ \t]*([^ \t]*)[ \t]*(.*?)[ \t]*$/s.exec(line) ?? [];
  if (!deadline) return failed(`NoSupervisor: ${path} is not a state file; check RUNTIME_DIR`);
  const left = Number(deadline) - uptimeSeconds();
  if (left <= 0 || left > FURTHEST_DEADLINE_SECONDS) {
    return failed(`NoSupervisor: ${path} is out of date, so the supervisor is frozen or gone; it last said ${why}`);
  }
  return { passed: verdict === 'pass', why };
}
