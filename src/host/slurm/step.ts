import { spawnSync } from 'node:child_process';
import { messageOf, printable } from '../../text/printable.ts';
import { epilog } from './epilog.ts';
import { prolog } from './prolog.ts';

const LOGGER_DEADLINE_MS = 5000;

/** Runs the prolog or the epilog, and returns its exit code. */
export async function runStep(step: 'prolog' | 'epilog'): Promise<number> {
  // slurmd drops the output of a script that passes, so each line goes to the system log too.
  const say = (level: 'warning' | 'err', text: string): void => {
    const line = printable(`job ${process.env['SLURM_JOB_ID'] || '?'}: ${text}`);
    console.error(`compute-domain ${step}: ${line}`);
    const flags = ['-t', `compute-domain-${step}`, '-p', `daemon.${level}`, '--size', '4096'];
    spawnSync('logger', [...flags, '--', line], { stdio: 'ignore', timeout: LOGGER_DEADLINE_MS });
  };
  process.umask(0o022);
  try {
    await { prolog, epilog }[step]((text) => say('warning', text));
    return 0;
  } catch (error) {
    say('err', messageOf(error));
    return 1;
  }
}
