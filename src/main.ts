import { Command, CommanderError } from 'commander';
import { addCheckCommand } from './commands/check/command.ts';
import { addDumpCommand } from './commands/dump/command.ts';
import { formatRootHelp } from './commands/help.ts';
import { addSlurmCommand } from './commands/slurm.ts';
import { addStatusCommand } from './commands/status/command.ts';
import { addSwapCommand } from './commands/swap/command.ts';
import { addWaitCommand } from './commands/wait/command.ts';
import { InputError } from './text/input-error.ts';
import { messageOf, printable } from './text/printable.ts';
import { writeTerminationLog } from './supervisor/termination-log.ts';
import { addSettingFlags } from './settings/catalogue.ts';
import { VERSION } from './version.ts';

const EXIT_FAILURE = 1;
const EXIT_USAGE = 2;

// Unheard, SIGUSR1 opens Node's debugger, and SIGUSR2 ends the process.
for (const signal of ['SIGUSR1', 'SIGUSR2']) process.on(signal, () => {});

// The launcher sets this when it is called as a plugin of kubectl.
const program = new Command(process.env['COMPUTE_DOMAIN_COMMAND'] || 'compute-domain-daemon')
  .description(
    'Supervises nvidia-imex on each node of a ComputeDomain, and tells whether a job can run there, and if not, why.',
  )
  .version(VERSION, '--version', 'print the version')
  .configureHelp({ formatHelp: formatRootHelp })
  .configureOutput({ outputError: () => {} })
  .exitOverride();
const givenSettings = addSettingFlags(program);

addStatusCommand(program, givenSettings);
addWaitCommand(program);
addDumpCommand(program, givenSettings);
addCheckCommand(program, givenSettings);
program
  .command('run')
  .description('join the member list, run IMEX, and keep the entry true until SIGTERM')
  .configureHelp({ showGlobalOptions: true })
  .action(async () => (await import('./commands/run.ts')).run(givenSettings()));
addSwapCommand(program, givenSettings);
addSlurmCommand(program);

program.parseAsync().catch((error: unknown) => {
  // Commander has printed the help or the version.
  if (error instanceof CommanderError && /^commander\.(help|version)/.test(error.code)) {
    process.exit(error.exitCode && EXIT_USAGE);
  }
  const usage = error instanceof CommanderError;
  const message = usage
    ? `${error.message.replace(/^error: |\.$/g, '').replace('\n(', ' (')}; see --help`
    : messageOf(error);
  const line = `compute-domain-daemon: ${printable(message)}`;
  console.error(line);
  if (process.argv.includes('run')) writeTerminationLog(line);
  process.exit(usage || error instanceof InputError ? EXIT_USAGE : EXIT_FAILURE);
});
