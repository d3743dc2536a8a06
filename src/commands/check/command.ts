import { Option, type Command } from 'commander';
import type { GivenSettings } from '../../settings/catalogue.ts';

export interface CheckFlags {
  wait?: string;
  peers?: boolean;
  imexPeers?: boolean;
  live?: boolean;
  published?: boolean;
}

export function addCheckCommand(program: Command, givenSettings: () => GivenSettings): void {
  program
    .command('check')
    .summary("say whether this node's IMEX is ready")
    .description(
      "Say whether this node's IMEX is ready, and why. Exits 0 when ready, 1 when not, 2 on wrong usage. It finds the supervisor through RUNTIME_DIR (--runtime-dir).",
    )
    .option('--wait <duration>', 'wait this long for IMEX to be ready with the current peers; 0 looks once')
    .option('--peers', 'also require that IMEX is connected to every listed peer')
    .option(
      '--imex-peers',
      'also fail when IMEX has given up on a peer: a mismatch of version or node map, or an authentication error',
    )
    .option('--published', 'also fail while the cluster holds a report of this node that is false or cannot be renewed')
    .addOption(
      new Option('--live', 'pass for as long as IMEX exists or a supervisor is at work, ready or not').conflicts([
        'wait',
        'peers',
        'imexPeers',
        'published',
      ]),
    )
    .action(async (flags: CheckFlags) => {
      const code = await (await import('./check.ts')).check(flags, givenSettings());
      process.stdout.write('', () => process.exit(code));
    });
}
