import { Option, type Command } from 'commander';

export interface OperatorFlags {
  /** Declared on the root command. */
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  driverNamespace?: string;
  output?: 'text' | 'json';
}

/** The flags that `wait` and `status` share. */
export function addOperatorFlags(command: Command): Command {
  return command
    .option('-n, --namespace <name>', "the object's namespace (default: the context's)")
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--driver-namespace <name>', 'look for cliques and daemon pods only here (default: everywhere)')
    .addOption(new Option('-o, --output <format>', 'the form of the result').choices(['text', 'json']))
    .addHelpText('after', "\nThe cluster is that of --kubeconfig or KUBECONFIG, else the pod's, else ~/.kube/config.");
}
