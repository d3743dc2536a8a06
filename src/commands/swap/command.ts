import type { Command } from 'commander';
import type { GivenSettings } from '../../settings/catalogue.ts';

export function addSwapCommand(program: Command, givenSettings: () => GivenSettings): void {
  program
    .command('swap-supervisor')
    .summary('put the installed version in place of the running supervisor, and keep IMEX')
    .description(
      'Put the installed version in place of the running supervisor, while IMEX runs on. It needs the keeper (KEEP_SUPERVISOR=true), and finds the supervisor through RUNTIME_DIR (--runtime-dir). Exits 0 when the new one answers, and 1 otherwise.',
    )
    .action(async () => (await import('./swap.ts')).swapSupervisor(givenSettings()));
}
