import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { SETTINGS_FILE } from '../../host/settings-file.ts';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { onHost } from '../../settings/host.ts';
import { SettingsReader } from '../../settings/reader.ts';
import { jsonLines, printLines } from '../../text/terminal.ts';
import { lookAtImex, lookAtSupervisor } from './look.ts';
import { imexLines, supervisorLines } from './text.ts';

/** Whether a bare `status` means this node: no cluster is configured, and the daemon runs or is set up here. */
export function isPlainHost(given: GivenSettings): boolean {
  const hasCluster =
    given.kubeconfig || process.env['KUBERNETES_SERVICE_HOST'] || existsSync(join(homedir(), '.kube', 'config'));
  const isSetUp = existsSync(SETTINGS_FILE) && existsSync(onHost('/etc/nvidia-imex'));
  return !hasCluster && (isSetUp || existsSync(new SettingsReader(given).path('runtimeDir')));
}

/** `status --local`. Resolves to the exit code, which is 1 if no supervisor answers. */
export async function localStatus(given: GivenSettings, json: boolean): Promise<number> {
  exitOnLostOutput();
  const { supervisor, paths } = await lookAtSupervisor(given);
  // IMEX may keep us waiting, so what is known comes first.
  if (!json) printLines(process.stdout, supervisorLines(supervisor, Date.now()));
  const { imex } = await lookAtImex(paths, supervisor.view);
  printLines(process.stdout, json ? jsonLines({ ...supervisor, imex }) : imexLines(imex, supervisor.names));
  return supervisor.view ? 0 : 1;
}

export function exitOnLostOutput(): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` may leave when it has seen enough.
    if (error.code === 'EPIPE') return;
    printLines(process.stderr, [`compute-domain-daemon: cannot write the output: ${error.message}`]);
    process.exit(1);
  });
}
