import { Option, type Command } from 'commander';

export interface RackFlags {
  job?: string;
  via?: 'ssh' | 'srun';
  output?: 'text' | 'json';
}

function addRackCommand(program: Command): void {
  program
    .command('rack')
    .summary('show the hosts of a rack or of a Slurm job, and what is wrong')
    .description(
      'Ask each host for its status through ssh or srun, and show the problems first. Exits 1 if there is one.',
    )
    .argument('[hosts...]', 'host lists, such as tray-[01-18]')
    .option('--job <id>', 'the hosts of this Slurm job, and why it was sent back')
    .addOption(
      new Option('--via <program>', 'how to reach them (default: srun in a running job, else ssh)').choices([
        'ssh',
        'srun',
      ]),
    )
    .addOption(new Option('-o, --output <format>', 'the form of the result').choices(['text', 'json']))
    .action(async (hosts: string[], flags: RackFlags) => {
      process.exitCode = await (await import('./local/rack.ts')).showRack(hosts, flags);
    });
}

export function addSlurmCommand(program: Command): void {
  addRackCommand(program);
  const slurm = program
    .command('slurm')
    .summary("Slurm's prolog and epilog: a job starts only on a whole IMEX mesh")
    .description(
      'slurmd runs these through the shipped scripts. Their settings are in /etc/default/compute-domain-daemon. Exits 1 to have the node drained.',
    );
  const add = (name: 'prolog' | 'epilog', description: string): void => {
    slurm
      .command(name)
      .description(description)
      .action(async () => process.exit(await (await import('../host/slurm/prolog.ts')).runStep(name)));
  };
  add('prolog', "wait until the job's nodes are connected, or else send the job back or drain this node");
  add('epilog', "end the job's own IMEX, unless another job on this node still uses it");
}
