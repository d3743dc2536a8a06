import { execFile } from 'node:child_process';
import { quoted } from '../../text/printable.ts';
import { SETTINGS_FILE } from './settings.ts';

/** `stdout` is there after a failure too. */
export interface Outcome {
  stdout: string;
  failure: string | undefined;
}

/** Runs a program of Slurm or systemd. It never rejects. */
export function runProgram(program: string, args: readonly string[], timeout: number): Promise<Outcome> {
  return new Promise((resolve) => {
    execFile(program, args, { timeout, killSignal: 'SIGKILL', maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      const command = `'${[program, ...args.slice(0, 2)].join(' ')}'`;
      let failure: string | undefined;
      if (error?.code === 'ENOENT') failure = `${program} is not on PATH: add its folder to PATH in ${SETTINGS_FILE}`;
      else if (error?.killed) failure = `${command} gave no answer within ${timeout / 1000} s`;
      else if (error) failure = `${command} failed: ${quoted((stderr || stdout).trim())}`;
      resolve({ stdout, failure });
    });
  });
}
