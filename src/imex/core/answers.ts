// What a call of `nvidia-imex-ctl` has come to. Whatever it prints when it fails is quoted, and decides nothing.
import { quoted } from '../../text/printable.ts';
import { parseMatrix, UNAVAILABLE, type Matrix } from './matrix.ts';

/** How a shell or the loader says that a program could not be run. */
const NOT_RUN_CODES = [126, 127];

/** Why a call gave no answer. */
export interface Failure {
  /** `unasked` is trouble of our own, such as a missing program, and says nothing about IMEX. */
  kind: 'failure' | 'unasked' | 'timeout';
  /** In our own words, which stay the same for as long as the cause does. */
  what: string;
  /** The first line that the program printed, if it ran. */
  said?: string;
}

export interface Exit {
  kind: 'exit';
  code: number | undefined;
  signal: string | undefined;
  stdout: string;
  stderr: string;
}

/** To `-q`. */
export type StateAnswer = { kind: 'answer'; state: string } | { kind: Failure['kind']; detail: string };

/** To `-N -j`. */
export type MatrixAnswer = { matrix: Matrix } | { why: string };

export function stateIn(exit: Exit): { state: string } | Failure {
  const text = exit.stdout.trimEnd();
  const state = text.slice(text.lastIndexOf('\n') + 1).trim();
  const isState = exit.code === 0 && /^[A-Z][A-Z_]{1,39}$/.test(state) && state !== UNAVAILABLE;
  return isState ? { state } : failureOf(exit, 'printed no state of IMEX');
}

/** The exit code of a domain that is not `UP` is not known, so a matrix counts whatever the code. */
export function matrixIn(exit: Exit): { matrix: Matrix } | Failure {
  const matrix = parseMatrix(exit.stdout);
  return matrix ? { matrix } : failureOf(exit, 'printed no matrix');
}

function failureOf({ code, signal, stdout, stderr }: Exit, ifSuccessful: string): Failure {
  const [said = ''] = (stderr.trim() || stdout.trim()).split('\n', 1);
  // We do not read a call that we have killed, so this was the kernel, for want of memory.
  if (signal === 'SIGKILL') return { kind: 'unasked', what: 'was killed' };
  if (code === undefined) return { kind: 'failure', what: `ended on ${signal}`, said };
  if (code === 0) return { kind: 'failure', what: ifSuccessful, said };
  return { kind: NOT_RUN_CODES.includes(code) ? 'unasked' : 'failure', what: `exited with code ${code}`, said };
}

/** Completes the sentence "nvidia-imex-ctl ...". */
export function describeFailure({ what, said }: Failure): string {
  return said === undefined ? what : `${what} and said ${said ? quoted(said) : 'nothing'}`;
}
