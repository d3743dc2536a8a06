import type { Command } from 'commander';
import { addOperatorFlags, type OperatorFlags } from '../cluster/flags.ts';

export interface StatusFlags extends OperatorFlags {
  allNamespaces?: boolean;
  watch?: boolean;
}

export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .summary("show a domain's members and what is wrong, or list the domains")
    .description("Show a domain's members and what is wrong with them. Without a name, list the domains.")
    .argument('[domain]', 'the name of a ComputeDomain')
    .option('-A, --all-namespaces', 'list the domains of all namespaces')
    .option('-w, --watch', 'print again after each change');
  addOperatorFlags(command).action(async (domain: string | undefined) => {
    const { status } = await import('./status.ts');
    process.exitCode = await status(domain, command.optsWithGlobals<StatusFlags>());
  });
}
