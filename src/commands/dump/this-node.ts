import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { promisify } from 'node:util';
import { readImexConfig } from '../../imex/core/config.ts';
import { runtimeFiles } from '../../supervisor/runtime-files.ts';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { lookAtImex, lookAtSupervisor, type LocalStatus, type NodePaths } from '../local/look.ts';
import { readEnd } from '../local/read-end.ts';
import { imexLines, supervisorLines } from '../local/text.ts';
import { LARGEST_FILE, textOfLines, type Archive } from './archive.ts';

const JOURNAL_FLAGS = ['--no-pager', '--output=short-iso-precise', '--lines=20000'];
const GPU_DRIVER_VERSION = '/proc/driver/nvidia/version';
const CHANNELS = '/dev/nvidia-caps-imex-channels';

/** Reads more than is kept, so that the archive makes the cut, at a line's start, and notes it. */
const read = (path: string): Promise<string> => readEnd(path, 2 * LARGEST_FILE);

/** What `dump --local` collects, in a pod or on a plain host. It opens no key or certificate file. */
export async function collectThisNode(
  archive: Archive,
  given: GivenSettings,
  progress: (line: string) => void,
): Promise<void> {
  progress('Asking the supervisor and IMEX');
  const { supervisor, paths } = await lookAtSupervisor(given);
  const { imex, domainReply } = await lookAtImex(paths, supervisor.view);
  const status: LocalStatus = { ...supervisor, imex };
  await archive.add('status.json', status);
  await archive.add('status.txt', textOfLines([...supervisorLines(supervisor, Date.now()), ...imexLines(imex)]));
  if (supervisor.viewError) archive.miss("the supervisor's view", supervisor.viewError);
  if (imex.matrixError) archive.miss("IMEX's matrix", imex.matrixError);
  if (domainReply) await archive.add('nvidia-imex-ctl.txt', domainReply);

  progress('Reading files and logs');
  await collectFiles(archive, status, paths);
  // In a pod, the log is the kubelet's to give.
  if (!supervisor.view?.domain) {
    await Promise.all([
      archive.collect('journal.log', (signal) => journal('--unit=compute-domain-daemon.service', signal)),
      archive.collect('kernel.log', (signal) => journal('--dmesg', signal)),
    ]);
  }
}

async function collectFiles(archive: Archive, { view, imex }: LocalStatus, paths: NodePaths): Promise<void> {
  const { configPath } = imex;
  const config = configPath ? await archive.attempt('imexd.cfg', () => read(configPath)) : undefined;
  if (config !== undefined) await archive.add('imexd.cfg', config);
  const settings = readImexConfig(config ?? '');
  const ifThere = (path: string | undefined): string | undefined => (path && existsSync(path) ? path : undefined);
  const files = {
    'nodes.cfg': settings.get('IMEX_NODE_CONFIG_FILE'),
    hosts: paths.hostsFile,
    'peers-file': view?.peersFile?.path,
    'host-imex.cfg': ifThere(paths.hostImexConfig),
    'imex-output.log': ifThere(runtimeFiles(paths.runtimeDir).output),
    'imex.log': ifThere(settings.get('LOG_FILE_NAME')),
    'gpu-driver-version.txt': ifThere(GPU_DRIVER_VERSION),
  };
  await Promise.all(Object.entries(files).map(([name, path]) => path && archive.collect(name, () => read(path))));
  if (ifThere(CHANNELS)) await archive.collect('imex-channels.txt', async () => textOfLines(await readdir(CHANNELS)));
}

async function journal(selection: string, signal: AbortSignal): Promise<string> {
  const options = { signal, killSignal: 'SIGKILL', maxBuffer: 8 * LARGEST_FILE } as const;
  const { stdout, stderr } = await promisify(execFile)('journalctl', [...JOURNAL_FLAGS, selection], options);
  // It tells a user who may not read the system's journal so on stderr, and succeeds.
  return stderr + stdout;
}
