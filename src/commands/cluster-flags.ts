import { Option, type Command } from 'commander';
import type { ImpersonationFlags } from '../kube/impersonation.ts';

export interface ClusterFlags extends ImpersonationFlags {
  /** Declared on the root command. */
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  driverNamespace?: string;
  output?: 'text' | 'wide' | 'json';
}

/** As with kubectl, `pod NAME` is `pod/NAME`. */
export function targetOf(words: readonly string[]): string | undefined {
  return words.length > 0 ? words.join('/') : undefined;
}

/** For an option that does without a cluster to conflict with. A variable may set `--kubeconfig`, so it is not here. */
export const CLUSTER_FLAGS = ['namespace', 'context', 'as', 'asGroup', 'asUid', 'driverNamespace'];

/** The flags of the commands that read a cluster. With no `formats`, there is no `--output`. */
export function addClusterFlags(command: Command, formats: readonly string[] = ['text', 'json']): Command {
  command
    .option('-n, --namespace <name>', "the object's namespace (default: the context's)")
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--as <user>', 'act as this user or service account')
    .option('--as-group <group>', 'with --as: in this group; may be repeated', (group, earlier: string[] = []) => [
      ...earlier,
      group,
    ])
    .option('--as-uid <uid>', 'with --as: with this UID')
    .option('--driver-namespace <name>', 'look for cliques and daemon pods only here (default: everywhere)')
    .addHelpText('after', "\nThe cluster is that of --kubeconfig or KUBECONFIG, else the pod's, else ~/.kube/config.");
  const output = new Option('-o, --output <format>', 'the form of the result').choices(formats);
  return formats.length > 0 ? command.addOption(output) : command;
}
