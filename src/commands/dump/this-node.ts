import { constants, existsSync } from 'node:fs';
import { open, readdir } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { readImexConfig } from '../../imex/core/config.ts';
import { runtimeFiles } from '../../supervisor/runtime-files.ts';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { shortened } from '../../text/printable.ts';
import { lookAtImex, lookAtSupervisor, type LocalStatus, type NodePaths } from '../local/look.ts';
import { imexLines, supervisorLines } from '../local/text.ts';
import { MAX_FILE_BYTES, textOfLines, type Archive } from './archive.ts';

const JOURNAL_FLAGS = ['--no-pager', '--output=short-iso-precise', '--lines=20000'];
const PROLOG_AND_EPILOG = ['--identifier=compute-domain-prolog', '--identifier=compute-domain-epilog'];
const GPU_DRIVER_VERSION = '/proc/driver/nvidia/version';
const CHANNELS = '/dev/nvidia-caps-imex-channels';

/** What `dump --local` collects, in a pod or on a plain host. It opens no key or certificate file. */
export async function collectThisNode(
  archive: Archive,
  given: GivenSettings,
  progress: (line: string) => void,
): Promise<void> {
  progress('Asking the supervisor and IMEX');
  const { supervisor, paths } = await lookAtSupervisor(given);
  const { imex } = await lookAtImex(paths, supervisor.view);
  const status: LocalStatus = { ...supervisor, imex };
  await archive.add('status.json', status);
  await archive.add(
    'status.txt',
    textOfLines([...supervisorLines(supervisor, Date.now()), ...imexLines(imex, supervisor.names)]),
  );
  if (supervisor.viewError) archive.miss("the supervisor's view", supervisor.viewError);
  if (imex.matrixError) archive.miss("IMEX's matrix", imex.matrixError);

  progress('Reading files and logs');
  await collectFiles(archive, status, paths);
  // In a pod there is no journal: the kubelet keeps the log.
  if (!supervisor.view?.domain) {
    await Promise.all([
      archive.collect('journal.log', (signal) => journal(['--unit=compute-domain-daemon.service'], signal)),
      archive.collect('prolog.log', (signal) => journal(PROLOG_AND_EPILOG, signal)),
      archive.collect('kernel.log', (signal) => journal(['--dmesg'], signal)),
    ]);
  }
}

async function collectFiles(archive: Archive, { view, imex }: LocalStatus, paths: NodePaths): Promise<void> {
  const { configPath } = imex;
  const config = configPath ? await archive.attempt('imexd.cfg', () => readEnd(configPath)) : undefined;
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
  await Promise.all(Object.entries(files).map(([name, path]) => path && archive.collect(name, () => readEnd(path))));
  if (ifThere(CHANNELS)) await archive.collect('imex-channels.txt', async () => textOfLines(await readdir(CHANNELS)));
}

async function journal(selection: string[], signal: AbortSignal): Promise<string> {
  const { failed, shortMessage, stdout, stderr } = await execa('journalctl', [...JOURNAL_FLAGS, ...selection], {
    // execa fails in a working folder that this user may not enter.
    cwd: '/',
    cancelSignal: signal,
    killSignal: 'SIGKILL',
    maxBuffer: 8 * MAX_FILE_BYTES,
    stdin: 'ignore',
    stripFinalNewline: false,
    reject: false,
  });
  if (failed) throw new Error(shortened(`${shortMessage} ${stderr ?? ''}`.trim(), 400));
  // If this user may not read the system's journal, journalctl says so on stderr and still succeeds.
  return stderr + stdout;
}

/** The end of a file. Some paths come from IMEX's config, and may name a pipe or a device. */
async function readEnd(path: string): Promise<string> {
  // This is more than is kept, so that the archive makes the cut at the start of a line, and notes it.
  const bytes = 2 * MAX_FILE_BYTES;
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error(`${path} is not a regular file`);
    const start = Math.max(0, stats.size - bytes);
    return await text(file.createReadStream({ start, end: start + bytes - 1, autoClose: false }));
  } finally {
    await file.close();
  }
}
