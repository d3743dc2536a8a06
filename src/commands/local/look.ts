// What `status --local` and `dump --local` find out about this node.
import { existsSync } from 'node:fs';
import { readSettingsFile } from '../../host/settings-file.ts';
import { readRackFile } from '../../host/slurm/find-nodes.ts';
import { run } from '../../host/programs.ts';
import { prologSettings } from '../../host/slurm/settings.ts';
import { readHolders, readLearned, readState, readVerdict, type Verdict } from '../../host/slurm/state.ts';
import { addressesIn, withMembers, type Matrix } from '../../imex/core/matrix.ts';
import { privateHostsPath } from '../../imex/private-hosts.ts';
import { imexFilePaths } from '../../imex/programs.ts';
import { ImexQueries } from '../../imex/queries.ts';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { SettingsReader } from '../../settings/reader.ts';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { askMatrix, askSupervisor } from '../../supervisor/socket.ts';
import { messageOf } from '../../text/printable.ts';
import { MATRIX_DEADLINE_MS } from '../../timing.ts';

const STATE_DEADLINE_MS = 10_000;
const NAMES_DEADLINE_MS = 3000;

/** The JSON of `status --local`. Where `view`, `state` or `matrix` is null, the field after it says why. */
export interface LocalStatus {
  view: NodeView | null;
  viewError: string | null;
  /** On a plain host, the names of the domain's addresses, as far as they are known. */
  names: Record<string, string>;
  /** Null if no prolog has run here since the boot. */
  slurm: { jobs: number[]; lastVerdict: Verdict | null } | null;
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
  const { view, viewError } = await askSupervisor(runtimeDir).then(
    (answer) => ({ view: answer, viewError: null }),
    (error: unknown) => ({ view: null, viewError: messageOf(error) }),
  );
  const slurm = lookAtSlurm();
  const names = view?.peersFile ? await namesOf(view, slurm?.lastVerdict) : {};

  const hostImexConfig = reader.path('hostImexConfig', '/etc/nvidia-imex/config.cfg');
  // A shell lacks the service's settings. With no supervisor, NVIDIA's own service may be the one that runs.
  const configs = view
    ? [imexFilePaths(view.configDir).configPath]
    : [...[reader.path('configDir', '/imexd'), runtimeDir].map((dir) => imexFilePaths(dir).configPath), hostImexConfig];
  const hostsFile = view?.hostsFile ?? [privateHostsPath(runtimeDir)].find(existsSync) ?? reader.path('hostsFile');
  return { supervisor: { view, viewError, names, slurm }, paths: { runtimeDir, hostsFile, hostImexConfig, configs } };
}

function lookAtSlurm(): LocalStatus['slurm'] {
  const lastVerdict = readVerdict() ?? null;
  const last = lastVerdict?.outcome === 'pass' && !lastVerdict.ended ? [lastVerdict.job] : [];
  const jobs = [...new Set([...readHolders(), ...last])];
  return lastVerdict || jobs.length > 0 ? { jobs, lastVerdict } : null;
}

/** Slurm's names where the prolog knows them, and otherwise the resolver's. */
async function namesOf(view: NodeView, verdict: Verdict | null | undefined): Promise<Record<string, string>> {
  const rack = await readRackFile(prologSettings(readSettingsFile().variables).rackFile).catch(() => undefined);
  const known = new Map([
    ...(view.address ? [[view.address, view.node] as const] : []),
    ...(readLearned()?.nodes ?? []).map(([name, { host }]) => [host, name] as const),
    ...[...(rack ?? [])].flatMap(([name, host]) => (host ? [[host, name] as const] : [])),
    ...(verdict?.nodes ?? []).map(({ name, host }) => [host, name] as const),
  ]);
  const unnamed = view.peers.flatMap(({ node, address }) => (node === address && !known.has(address) ? address : []));
  if (unnamed.length > 0) {
    const { stdout } = await run('getent', ['hosts', ...unnamed], NAMES_DEADLINE_MS);
    for (const [address = '', name] of stdout.split('\n').map((line) => line.split(/\s+/))) {
      if (name) known.set(address, name);
    }
  }
  const named = [view, ...view.peers].flatMap(({ node, address }) => {
    const name = address && (known.get(address) ?? known.get(node) ?? node);
    return name && name !== address ? [[address, name] as const] : [];
  });
  return Object.fromEntries(named);
}

/** Has the supervisor ask IMEX now. Only where no supervisor answers does this command ask IMEX itself. */
export async function lookAtImex(paths: NodePaths, view: NodeView | null): Promise<{ imex: ImexStatus }> {
  return { imex: view ? await askThroughSupervisor(paths, view) : await askDirectly(paths) };
}

async function askThroughSupervisor({ configs, runtimeDir }: NodePaths, earlier: NodeView): Promise<ImexStatus> {
  const { view, matrix, matrixError } = await askMatrix(runtimeDir).catch((error: unknown) => ({
    view: earlier,
    matrix: null,
    matrixError: messageOf(error),
  }));
  const state = view.child?.state ?? null;
  return { configPath: configs[0] ?? null, state, stateError: state ? null : view.message, matrix, matrixError };
}

async function askDirectly({ configs, hostsFile, runtimeDir }: NodePaths): Promise<ImexStatus> {
  const configPath = configs.find(existsSync);
  if (!configPath) {
    const why = `this user finds no config at ${configs.join(' or ')}`;
    return { configPath: null, state: null, stateError: why, matrix: null, matrixError: why };
  }
  const queries = new ImexQueries(configPath, runtimeDir);
  const [local, domain] = await Promise.all([queries.state(STATE_DEADLINE_MS), queries.matrix(MATRIX_DEADLINE_MS)]);
  return {
    configPath,
    state: local.kind === 'answer' ? local.state : null,
    stateError: local.kind === 'answer' ? null : local.detail,
    matrix: 'matrix' in domain ? withMembers(domain.matrix, addressesIn(readState(hostsFile)), []) : null,
    matrixError: 'why' in domain ? domain.why : null,
  };
}
