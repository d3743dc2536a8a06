import { Option, type Command } from 'commander';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { addClusterFlags, CLUSTER_FLAGS, targetOf, type ClusterFlags } from '../cluster-flags.ts';

export interface DumpFlags extends ClusterFlags {
  local?: boolean;
  file?: string;
  itemTimeout: string;
}

export function addDumpCommand(program: Command, givenSettings: () => GivenSettings): void {
  const command = program
    .command('dump')
    .summary('write one .tar.gz for a support ticket')
    .description(
      "Write one .tar.gz with a domain's objects, Events and logs, and each daemon's view and IMEX config. It changes nothing, holds no Secret, token or key, and lists what it could not get.",
    )
    .argument('[target]', 'the name of a ComputeDomain, or pod/NAME for the domain of that pod')
    .allowExcessArguments()
    .addOption(new Option('--local', 'this node alone, with no cluster').conflicts(CLUSTER_FLAGS))
    .option('-f, --file <path>', 'where to write; - for standard output (default: a new file in this folder)')
    .option('--item-timeout <duration>', 'give up on one list, log or daemon after this long', '30s');
  addClusterFlags(command, []).action(async () => {
    const { dump } = await import('./dump.ts');
    const code = await dump(targetOf(command.args), command.optsWithGlobals<DumpFlags>(), givenSettings());
    // A request that was given up on would keep the process alive.
    process.stdout.write('', () => process.stderr.write('', () => process.exit(code)));
  });
}
