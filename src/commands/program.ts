import { constants, writeFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { addSettingFlags, type GivenSettings } from '../settings/catalogue.ts';
import { InputError } from '../text/input-error.ts';
import { messageOf, printable } from '../text/printable.ts';
import { VERSION } from '../version.ts';
import { formatRootHelp } from './help.ts';

const EXIT_FAILURE = 1;
const EXIT_USAGE = 2;

export type AddCommand = (program: Command, givenSettings: () => GivenSettings) => void;

export const addRunCommand: AddCommand = (program, givenSettings) => {
  program
    .command('run')
    .description('join the member list, run IMEX, and keep the entry true until SIGTERM')
    .configureHelp({ showGlobalOptions: true })
    .action(async () => (await import('./run.ts')).run(givenSettings()));
};

/** Runs the command that the arguments name. An error becomes one line on standard error, and an exit code. */
export function runProgram(commands: readonly AddCommand[]): void {
  // Without a listener, SIGUSR1 opens Node's debugger, and SIGUSR2 ends the process.
  for (const signal of ['SIGUSR1', 'SIGUSR2']) process.on(signal, () => {});

  // The launcher sets this variable when it is called as a plugin of kubectl.
  const program = new Command(process.env['COMPUTE_DOMAIN_COMMAND'] || 'compute-domain-daemon')
    .description(
      'Supervises nvidia-imex on each node of a ComputeDomain, and tells whether a job can run there, and if not, why.',
    )
    .version(VERSION, '--version', 'print the version')
    .configureHelp({ formatHelp: formatRootHelp })
    .configureOutput({ outputError: () => {} })
    .exitOverride();
  const givenSettings = addSettingFlags(program);
  for (const addCommand of commands) addCommand(program, givenSettings);
  program.parseAsync().catch(exitWithError);
}

function exitWithError(error: unknown): never {
  const isUsage = error instanceof CommanderError;
  // Commander has printed the help or the version.
  if (isUsage && /^commander\.(help|version)/.test(error.code)) process.exit(error.exitCode && EXIT_USAGE);
  const message = isUsage
    ? `${error.message.replace(/^error: |\.$/g, '').replace('\n(', ' (')}; see --help`
    : messageOf(error);
  const line = `compute-domain-daemon: ${printable(message)}`;
  console.error(line);
  if (process.argv.includes('run')) writeTerminationLog(line);
  process.exit(isUsage || error instanceof InputError ? EXIT_USAGE : EXIT_FAILURE);
}

/** The kubelet mounts this file, and shows its content in the pod's status. Elsewhere it must not be created. */
function writeTerminationLog(line: string): void {
  try {
    writeFileSync('/dev/termination-log', `${line}\n`, { flag: constants.O_WRONLY | constants.O_TRUNC } as object);
  } catch {
    // Not in a pod.
  }
}
