import { Option, type Command } from 'commander';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { InputError } from '../../text/input-error.ts';
import { quoted } from '../../text/printable.ts';
import { addClusterFlags, CLUSTER_FLAGS, targetOf, type ClusterFlags } from '../cluster-flags.ts';

export interface StatusFlags extends ClusterFlags {
  allNamespaces?: boolean;
  by?: 'node' | 'clique';
  problems?: boolean;
  watch?: boolean;
  local?: boolean;
}

export function addStatusCommand(program: Command, givenSettings: () => GivenSettings): void {
  const ofCluster = ['allNamespaces', 'by', 'problems', 'watch', ...CLUSTER_FLAGS];
  const command = program
    .command('status')
    .summary("show a domain's members and what is wrong, or list the domains")
    .description(
      "Show a domain's members and what is wrong with them. Without a name, list the domains, or on a host with no Kubernetes, show its own.",
    )
    .argument('[domain]', 'a ComputeDomain, or the job of pod/NAME, job/NAME, jobset/NAME or mpijob/NAME')
    .allowExcessArguments()
    .option('-A, --all-namespaces', 'list the domains of all namespaces')
    .addOption(new Option('--by <what>', 'one row for each node or clique, across domains').choices(['node', 'clique']))
    .option('--problems', 'hide what is healthy')
    .option('-w, --watch', 'print again after each change')
    .addOption(new Option('--local', "show this node's view and IMEX's matrix, with no cluster").conflicts(ofCluster));
  addClusterFlags(command, ['text', 'wide', 'json']).action(async () => {
    const domain = targetOf(command.args);
    const flags = command.optsWithGlobals<StatusFlags>();
    const namesCluster = domain !== undefined || [...ofCluster, 'kubeconfig'].some((flag) => flag in flags);
    const isLocal = flags.local || (!namesCluster && (await import('../local/status.ts')).isPlainHost(givenSettings()));
    if (!isLocal) return (await import('./status.ts')).status(domain, flags);
    if (domain !== undefined) throw new InputError(`--local: it cannot go with the domain ${quoted(domain)}: give one`);
    const { localStatus } = await import('../local/status.ts');
    process.exitCode = await localStatus(givenSettings(), flags.output === 'json');
  });
}
