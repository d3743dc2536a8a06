// Runs a host's own programs: its resolver, and those of systemd and Slurm.
import { requireSpareDescriptors } from '../imex/programs.ts';
import { peerAddress } from '../text/address.ts';
import { formatSize, MIB } from '../text/limits.ts';
import { messageOf, shortened } from '../text/printable.ts';
import type { LookUpResult } from './core/host-names.ts';

/** Long enough for the resolver to give up on two name servers and ask a third. */
const LOOK_UP_DEADLINE_MS = 20_000;
const GETENT_NOT_FOUND = 2;
const MAX_OUTPUT_BYTES = MIB;
/** Slurm's records of 10,000 nodes take about 10 MiB. */
const MAX_COMMAND_OUTPUT_BYTES = 32 * MIB;

export interface Ending {
  /** It is there after a failure too. */
  stdout: string;
  stderr: string;
  exitCode?: number;
  timedOut?: boolean;
  isMissing?: boolean;
  /** Undefined after a success. */
  failure: string | undefined;
}

/** It never rejects. */
export async function runProgram(
  program: string,
  args: readonly string[],
  timeout: number,
  cancelSignal?: AbortSignal,
  maxBuffer = MAX_OUTPUT_BYTES,
): Promise<Ending> {
  try {
    // Loading execa at the start would delay the join of every pod.
    const { execa } = await import('execa');
    requireSpareDescriptors();
    const options = { cwd: '/', stdin: 'ignore', killSignal: 'SIGKILL', reject: false } as const;
    const result = await execa(program, args, { ...options, timeout, cancelSignal, maxBuffer });
    const { stdout = '', stderr = '', exitCode, code, signal, timedOut } = result;
    let failure = result.failed ? stderr.trim() || `${program} failed with ${code ?? exitCode ?? signal}` : undefined;
    if (code === 'ENOENT') failure = `${program} is not on PATH`;
    if (result.isMaxBuffer) failure = `${program} printed more than ${formatSize(maxBuffer)}`;
    if (timedOut) failure = `no answer within ${timeout / 1000} s`;
    return { stdout, stderr, exitCode, timedOut, isMissing: code === 'ENOENT', failure };
  } catch (error) {
    return { stdout: '', stderr: '', failure: messageOf(error) };
  }
}

/** `runProgram` for the prolog and the commands, which can afford more output. A failure names the command. */
export async function run(program: string, args: readonly string[], timeout: number): Promise<Ending> {
  const ending = await runProgram(program, args, timeout, undefined, MAX_COMMAND_OUTPUT_BYTES);
  if (!ending.failure) return ending;
  const failure = ending.isMissing
    ? `${ending.failure}: add its folder to PATH, which for the prolog is set in /etc/default/compute-domain-daemon`
    : `'${[program, ...args.slice(0, 2)].join(' ')}' failed: ${shortened(ending.failure, 200)}`;
  return { ...ending, failure };
}

/**
 * Asks the system's resolver, in a process that can be killed. Node's own `dns.lookup` cannot be cancelled: two that
 * hang hold up all others, and one holds up the exit. It never rejects.
 */
export async function lookUpName(name: string, cancel: AbortSignal): Promise<LookUpResult> {
  const { stdout, exitCode, failure } = await runProgram('getent', ['ahosts', name], LOOK_UP_DEADLINE_MS, cancel);
  if (failure && exitCode !== GETENT_NOT_FOUND) return { failure };
  const addresses = stdout.split('\n').flatMap((line) => peerAddress(line.split(/\s/, 1)[0] ?? '') ?? []);
  return addresses.length > 0
    ? { addresses: [...new Set(addresses)] }
    : { failure: 'the resolver has no address for it' };
}
