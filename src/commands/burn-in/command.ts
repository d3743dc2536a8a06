import { addClusterFlags, type ClusterFlags } from '../cluster-flags.ts';
import type { AddCommand } from '../program.ts';

export interface BurnInFlags extends ClusterFlags {
  selector: string;
  sample?: string;
  image: string;
  pullSecret?: string[];
  timeout: string;
}

export const addBurnInCommand: AddCommand = (program) => {
  const command = program
    .command('burn-in')
    .summary('make a domain on some nodes, and prove that they connect')
    .description(
      "Make a domain on some nodes, wait until every IMEX is connected to every other, print each node's time and IMEX version, and clean up. This is what `helm test` runs. Exits 0 if they connect, 1 if not, 2 on wrong usage.",
    )
    .requiredOption('--selector <labels>', 'the nodes to use, as for kubectl; they may be cordoned or tainted')
    .option('--sample <count>', 'use only this many of them: idle, schedulable, and of one clique')
    .requiredOption('--image <image>', "the image of the domain's sleeping pods, such as this daemon's")
    .option('--pull-secret <name>', 'a Secret for that image; may be repeated', (name, earlier: string[] = []) => [
      ...earlier,
      name,
    ])
    .option('--timeout <duration>', 'how long to wait', '4m');
  addClusterFlags(command, []).action(async () => {
    process.exitCode = await (await import('./burn-in.ts')).burnIn(command.optsWithGlobals<BurnInFlags>());
  });
};
