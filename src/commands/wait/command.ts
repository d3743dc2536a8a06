import type { Command } from 'commander';
import { addClusterFlags, targetOf, type ClusterFlags } from '../cluster-flags.ts';

export interface WaitFlags extends ClusterFlags {
  connected?: boolean;
  daemonset?: string;
  driver?: string;
  nodes?: string;
  timeout: string;
}

export function addWaitCommand(program: Command): void {
  const command = program
    .command('wait')
    .summary('wait until a domain or a DaemonSet is ready')
    .description('Wait until a domain or a DaemonSet is ready. Exits 0 when ready, 1 on timeout, 2 on wrong usage.')
    .argument('[domain]', 'the name of a ComputeDomain, or pod/NAME for that of a pod; neither need exist yet')
    .allowExcessArguments()
    .option('--connected', 'also wait until every IMEX is connected to every other in its clique')
    .option('--daemonset <name>', 'wait for the rollout of this DaemonSet instead')
    .option('--driver <name>', 'with --daemonset: each node also needs a ResourceSlice of this driver')
    .option('--nodes <count>', 'how many nodes must be ready (default: spec.numNodes, or the usable nodes)')
    .option('--timeout <duration>', 'how long to wait; 0 looks once', '5m');
  addClusterFlags(command).action(async () => {
    const { wait } = await import('./wait.ts');
    process.exitCode = await wait(targetOf(command.args), command.optsWithGlobals<WaitFlags>());
    // A credential plugin that hangs must not hold the process beyond its timeout.
    process.stdout.write('', () => process.exit());
  });
}
