import { printable } from '../text/printable.ts';
import type { AddCommand } from './program.ts';

export const addSetupCommands: AddCommand = (program) => {
  program
    .command('check-setup')
    .summary("on a host: name each problem of this node's set-up, with its fix")
    .description(
      "Check this host's settings, IMEX's config and list of nodes, the unit, and Slurm's part. It changes nothing. Exits 0 if it finds no problem, and 1 otherwise.",
    )
    .action(async () => {
      const problems = await (await import('../host/setup.ts')).findSetupProblems();
      for (const problem of problems) console.log(`Problem: ${printable(problem)}`);
      if (problems.length === 0) console.log("No problem found in this node's set-up");
      process.exitCode = problems.length > 0 ? 1 : 0;
    });

  // The unit runs this before each start, and the package when it upgrades a running service.
  program.command('prepare-service', { hidden: true }).action(async () => {
    const { saveSettings } = await import('../host/settings-file.ts');
    for (const problem of saveSettings()) console.error(`compute-domain-daemon: ${printable(problem)}`);
    await (await import('../host/unit.ts')).takeNvidiasName();
  });
};
