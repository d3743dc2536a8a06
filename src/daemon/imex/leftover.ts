import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../../text/log.ts';
import { TERMINATION_GRACE_MS } from '../../core/timing.ts';
import { findRunning } from './proc.ts';
import { IMEX } from './programs.ts';

const POLL_MS = 100;
const KILL_PATIENCE_MS = 2000;

/** Ends the IMEX of a supervisor that was killed. A container or a systemd unit takes its own with it. */
export async function endLeftoverImex(configPath: string, log: Log): Promise<void> {
  const send = (signal: NodeJS.Signals): void => {
    // Looked up afresh each time, because a process that is not our child can give its id to another.
    for (const pid of findRunning(IMEX, configPath)) {
      try {
        process.kill(pid, signal);
      } catch {
        // It has just ended.
      }
    }
  };
  const awaitEnd = async (ms: number): Promise<void> => {
    const deadline = performance.now() + ms;
    while (findRunning(IMEX, configPath).length > 0 && performance.now() < deadline) await sleep(POLL_MS);
  };

  const pids = findRunning(IMEX, configPath);
  if (pids.length === 0) return;
  log.warn('LeftoverIMEX', `ending the nvidia-imex (pid ${pids.join(', ')}) of a supervisor that was killed`);
  send('SIGCONT');
  send('SIGTERM');
  await awaitEnd(TERMINATION_GRACE_MS);
  send('SIGKILL');
  await awaitEnd(KILL_PATIENCE_MS);
}
