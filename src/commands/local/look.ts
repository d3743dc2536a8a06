import { existsSync } from 'node:fs';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { ControlCommand } from '../../imex/control.ts';
import { privateHostsPath } from '../../imex/private-hosts.ts';
import { IMEX_CTL, imexFilePaths } from '../../imex/programs.ts';
import { askSupervisor } from '../../supervisor/socket.ts';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { SettingsReader } from '../../settings/reader.ts';
import { messageOf, quoted } from '../../text/printable.ts';
import { stateCheck } from '../check/state.ts';
import { readMatrix, type Matrix } from '../../imex/core/matrix.ts';
import { readEnd } from './read-end.ts';

const QUERY_DEADLINE_MS = 10_000;
const LARGEST_HOSTS_FILE = 16 * 1024 * 1024;

/** The JSON of `status --local`. Beside each thing that is null stands why. */
export interface LocalStatus {
  view: NodeView | null;
  viewError: string | null;
  imex: ImexStatus;
}

export interface ImexStatus {
  configPath: string | null;
  state: string | null;
  stateError: string | null;
  matrix: Matrix | null;
  matrixError: string | null;
}

export interface NodePaths {
  runtimeDir: string;
  hostsFile: string;
  hostImexConfig: string;
  /** Where IMEX's config may be. The first that exists counts. */
  configs: string[];
}

export async function lookAtSupervisor(
  given: GivenSettings,
): Promise<{ supervisor: Omit<LocalStatus, 'imex'>; paths: NodePaths }> {
  const reader = new SettingsReader(given);
  const runtimeDir = reader.path('runtimeDir');
  const supervisor = await askSupervisor(runtimeDir).then(
    (view) => ({ view, viewError: null }),
    (error: unknown) => ({
      view: null,
      viewError: `${messageOf(error)}; by its state file, ${stateCheck(runtimeDir).why}`,
    }),
  );
  const { view } = supervisor;
  const hostImexConfig = reader.path('hostImexConfig', '/etc/nvidia-imex/config.cfg');
  // An operator's shell lacks the service's settings. With no supervisor, NVIDIA's own service may be the one that runs.
  const configs = view
    ? [imexFilePaths(view.configDir).configPath]
    : [...[reader.path('configDir', '/imexd'), runtimeDir].map((dir) => imexFilePaths(dir).configPath), hostImexConfig];
  const hostsFile = view?.hostsFile ?? [privateHostsPath(runtimeDir)].find(existsSync) ?? reader.path('hostsFile');
  return { supervisor, paths: { runtimeDir, hostsFile, hostImexConfig, configs } };
}

/** Asks IMEX itself, and not what the supervisor remembers of it. `domainReply` is its own text. */
export async function lookAtImex(
  { configs, hostsFile, runtimeDir }: NodePaths,
  view: NodeView | null,
): Promise<{ imex: ImexStatus; domainReply: string }> {
  const configPath = configs.find(existsSync);
  if (!configPath) {
    const why = `this user finds no config at ${configs.join(' or ')}`;
    return {
      imex: { configPath: null, state: null, stateError: why, matrix: null, matrixError: why },
      domainReply: '',
    };
  }
  const [local, domain, hostsText] = await Promise.all([
    askImex(configPath, ['-q']),
    askImex(configPath, ['-N', '-j'], runtimeDir),
    // Without it, rows keep the names that IMEX gives them.
    readEnd(hostsFile, LARGEST_HOSTS_FILE).catch(() => ''),
  ]);
  const state = /^[A-Z_]{1,40}$/m.exec(local.output)?.[0] ?? null;
  const matrix = readMatrix(domain.output, hostsText, view ? [view, ...view.peers] : []) ?? null;
  return {
    imex: {
      configPath,
      state,
      stateError: state ? null : local.ifUseless,
      matrix,
      matrixError: matrix ? null : domain.ifUseless,
    },
    domainReply: domain.output,
  };
}

/** One call of `nvidia-imex-ctl`, and what to say if its output is of no use. */
export async function askImex(
  configPath: string,
  flags: string[],
  runtimeDir?: string,
): Promise<{ output: string; ifUseless: string }> {
  const command = `${IMEX_CTL} ${flags.join(' ')}`;
  const result = await new ControlCommand(configPath, flags, runtimeDir).run(QUERY_DEADLINE_MS);
  switch (result.kind) {
    case 'unasked':
      return { output: '', ifUseless: result.detail };
    case 'timeout':
      return { output: '', ifUseless: `${command} gave no answer within ${QUERY_DEADLINE_MS / 1000} s` };
    case 'ended': {
      const said = (result.stderr || result.stdout).trim();
      return { output: result.stdout, ifUseless: `${command} printed ${said ? quoted(said) : 'nothing'}` };
    }
  }
}
