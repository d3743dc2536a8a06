// The entry of the bundle that has `run` alone, so that a supervisor loads no other command's code.
import { addRunCommand, runProgram } from './commands/program.ts';

runProgram([addRunCommand]);
