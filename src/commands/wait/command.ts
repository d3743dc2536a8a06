import type { Command } from 'commander';
import { addClusterFlags, targetOf, type ClusterFlags } from '../cluster-flags.ts';

export interface WaitFlags extends ClusterFlags {
  connected?: boolean;
  oneClique?: boolean;
  daemonset?: string;
  driver?: string;
  nodes?: string;
  timeout: string;
}

export function addWaitCommand(program: Command): void {
  const command = program
    .command('wait')
    .summary('wait until a job, a domain or a DaemonSet is ready')
    .description(
      'Wait until a job, a domain or a DaemonSet is ready. Exits 0 when ready, 1 on timeout, 2 on wrong usage.',
    )
    .argument('[domain]', 'a ComputeDomain, or the job of pod/NAME, job/NAME, jobset/NAME or mpijob/NAME')
    .allowExcessArguments()
    .option('--connected', 'also wait until every IMEX is connected to every other in its clique')
    .option('--one-clique', 'also wait until all the nodes are in one clique')
    .option('--daemonset <name>', 'wait for the rollout of this DaemonSet instead')
    .option('--driver <name>', 'with --daemonset: each node also needs a ResourceSlice of this driver')
    .option('--nodes <count>', 'at least this many nodes must be ready (default: the size that the owner states)')
    .option('--timeout <duration>', 'how long to wait; 0 looks once', '5m');
  addClusterFlags(command).action(async () => {
    const { wait } = await import('./wait.ts');
    process.exitCode = await wait(targetOf(command.args), command.optsWithGlobals<WaitFlags>());
    // A credential plugin that hangs must not hold the process beyond its timeout.
    process.stdout.write('', () => process.exit());
  });
}
