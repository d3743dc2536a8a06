import type { Command } from 'commander';

export function addSlurmCommand(program: Command): void {
  const slurm = program
    .command('slurm')
    .summary("Slurm's prolog and epilog: one IMEX domain for each job")
    .description(
      'Give each Slurm job an IMEX domain of its own. slurmd runs these through the shipped scripts; their settings are in /etc/default/compute-domain-daemon. Exits 1 to have the node drained.',
    );
  const add = (name: 'prolog' | 'epilog', description: string): void => {
    slurm
      .command(name)
      .description(description)
      .action(async () => process.exit(await (await import('../host/slurm/step.ts')).runStep(name)));
  };
  add('prolog', "start a fresh IMEX among the job's nodes in this rack, and wait until they are connected");
  add('epilog', "end the job's IMEX, unless another job on this node still has it");
}
