import { execa } from 'execa';
import { MIB } from '../../text/limits.ts';
import { quoted } from '../../text/printable.ts';
import { SETTINGS_FILE } from '../settings-file.ts';

/** The records of 10,000 nodes take about 10 MiB. */
const MAX_OUTPUT_BYTES = 32 * MIB;

export interface Ending {
  /** It is there after a failure too. */
  stdout: string;
  stderr: string;
  timedOut: boolean;
  isMissing: boolean;
  /** A clause that names the command and the cause. Undefined after a success. */
  failure: string | undefined;
}

/** Runs one of the host's programs. It never rejects. */
export async function run(program: string, args: readonly string[], timeout: number): Promise<Ending> {
  const options = { timeout, killSignal: 'SIGKILL', maxBuffer: MAX_OUTPUT_BYTES, stdin: 'ignore' } as const;
  const result = await execa(program, args, { ...options, reject: false });
  const { stdout = '', stderr = '', timedOut } = result;
  const isMissing = result.code === 'ENOENT';
  const command = `'${[program, ...args.slice(0, 2)].join(' ')}'`;
  let failure: string | undefined;
  if (isMissing) failure = `${program} is not on PATH: add its folder to PATH in ${SETTINGS_FILE}`;
  else if (timedOut) failure = `${command} gave no answer within ${timeout / 1000} s`;
  else if (result.isMaxBuffer) failure = `${command} printed more than ${MAX_OUTPUT_BYTES / MIB} MiB`;
  else if (result.failed) failure = `${command} failed: ${quoted((stderr || stdout).trim())}`;
  return { stdout, stderr, timedOut, isMissing, failure };
}
