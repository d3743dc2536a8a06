import { addAdmissionCommands } from './commands/admission/command.ts';
import { addSetupCommands } from './commands/setup.ts';
import { addBurnInCommand } from './commands/burn-in/command.ts';
import { addCheckCommand } from './commands/check/command.ts';
import { addDumpCommand } from './commands/dump/command.ts';
import { addRunCommand, runProgram } from './commands/program.ts';
import { addSlurmCommand } from './commands/slurm.ts';
import { addStatusCommand } from './commands/status/command.ts';
import { addSwapCommand } from './commands/swap/command.ts';
import { addWaitCommand } from './commands/wait/command.ts';

// In the order of --help.
runProgram([
  addStatusCommand,
  addWaitCommand,
  addDumpCommand,
  addCheckCommand,
  addRunCommand,
  addSwapCommand,
  addSlurmCommand,
  addAdmissionCommands,
  addSetupCommands,
  addBurnInCommand,
]);
