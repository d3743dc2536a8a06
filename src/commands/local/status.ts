import type { GivenSettings } from '../../settings/catalogue.ts';
import { jsonLines, printLines } from '../../text/terminal.ts';
import { lookAtImex, lookAtSupervisor } from './look.ts';
import { imexLines, supervisorLines } from './text.ts';

/** `status --local`. Resolves to the exit code, which is 1 if no supervisor answers. */
export async function localStatus(given: GivenSettings, json: boolean): Promise<number> {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` may leave when it has seen enough.
    if (error.code === 'EPIPE') return;
    printLines(process.stderr, [`compute-domain-daemon: cannot write the output: ${error.message}`]);
    process.exit(1);
  });
  const { supervisor, paths } = await lookAtSupervisor(given);
  // IMEX may keep us waiting, so what is known comes first.
  if (!json) printLines(process.stdout, supervisorLines(supervisor, Date.now()));
  const { imex } = await lookAtImex(paths, supervisor.view);
  printLines(process.stdout, json ? jsonLines({ ...supervisor, imex }) : imexLines(imex));
  return supervisor.view ? 0 : 1;
}
