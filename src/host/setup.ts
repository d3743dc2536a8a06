// Finds what is wrong with a host's set-up before it costs a job. Each problem is a sentence that ends with its fix.
import { setMaxListeners } from 'node:events';
import { isSlotName } from '../imex/core/names.ts';
import { interfaceAddresses } from '../imex/interfaces.ts';
import { isOnPath } from '../imex/private-hosts.ts';
import { IMEX, IMEX_CTL, imexFilePaths } from '../imex/programs.ts';
import { CATALOGUE } from '../settings/catalogue.ts';
import { AUTOMATIC, type PlainHostSettings } from '../settings/host.ts';
import { readSettings, type Settings } from '../settings/settings.ts';
import { askSupervisor } from '../supervisor/socket.ts';
import { messageOf } from '../text/printable.ts';
import { MOST_LOOK_UPS_AT_ONCE } from './core/host-names.ts';
import { afterList, NO_PEERS } from './core/in-force.ts';
import { notListed, parsePeersFile } from './core/peers.ts';
import { likelyMeant, OWN_VARIABLES } from './core/variables.ts';
import { hostConfig } from './imex-config.ts';
import { findPeersFile } from './open.ts';
import { readSettingsFile, SETTINGS_FILE, type Variables } from './settings-file.ts';
import { lookUpName } from './programs.ts';
import { readListFile } from './site-files.ts';
import { PROLOG_DEFAULTS } from './slurm/settings.ts';
import { slurmProblems } from './slurm/setup.ts';
import { answersToNvidiasName, isUnitActive, isUnitEnabled, NVIDIA_UNIT, UNIT } from './unit.ts';

/** For all the names of a list together, since the package's installation waits for this check. */
const LOOK_UPS_DEADLINE_MS = 20_000;

type HostSettings = Settings & { members: PlainHostSettings };

export async function findSetupProblems(): Promise<string[]> {
  const { variables, problems } = readSettingsFile();
  // Programs count only if the unit and the prolog would find them.
  process.env['PATH'] = variables['PATH'];
  const isEnabled = await isUnitEnabled();
  problems.push(...misspeltNames(variables), ...missingPrograms(), ...(await unitProblems()));
  try {
    // Under Slurm's prolog each job brings its own list, unless the rack has a lasting domain.
    await checkDaemon(unitSettings(variables), isEnabled || !isOnPath('slurmd'), problems);
  } catch (error) {
    problems.push(messageOf(error));
  }
  return [...new Set([...problems, ...(await slurmProblems(variables))])];
}

/** Why the unit would refuse to start on these settings, if it would. */
export function settingsProblems(variables: Variables): string[] {
  try {
    unitSettings(variables);
    return [];
  } catch (error) {
    return [messageOf(error)];
  }
}

/** The settings that the unit would start with. Throws an `InputError` if it would refuse them. */
function unitSettings(variables: Variables): HostSettings {
  const given = Object.entries(CATALOGUE).map(([name, { variable }]) => [name, variables[variable]]);
  return readSettings({
    ...Object.fromEntries(given),
    peersFile: variables['PEERS_FILE'] ?? AUTOMATIC,
  }) as HostSettings;
}

/** Other names are no problem, since the file may hold variables for IMEX or for Kerberos. */
function misspeltNames(variables: Variables): string[] {
  const known = [...OWN_VARIABLES, ...Object.keys(PROLOG_DEFAULTS)];
  return Object.keys(variables).flatMap((name) => {
    const meant = likelyMeant(name, known);
    if (meant) return `${SETTINGS_FILE} sets ${name}, which nothing reads: write ${meant}`;
    const isUnused = name.startsWith('PROLOG_') && !known.includes(name);
    return isUnused ? `${SETTINGS_FILE} sets ${name}, which this version does not use: remove the line` : [];
  });
}

function missingPrograms(): string[] {
  const missing = [IMEX, IMEX_CTL].filter((program) => !isOnPath(program));
  const fix = `install NVIDIA's IMEX package, or add its folder to PATH in ${SETTINGS_FILE}`;
  return missing.length > 0 ? [`the service's PATH has no ${missing.join(' and no ')}: ${fix}`] : [];
}

async function unitProblems(): Promise<string[]> {
  if (answersToNvidiasName() || !(await isUnitActive())) return [];
  return [
    `${UNIT} runs, but does not answer to the name ${NVIDIA_UNIT}, so a script may start a second IMEX: replace your copy of the unit with this version's, and restart it when no job runs`,
  ];
}

/** Goes through the daemon's own start, and writes nothing. Adds to `problems`, and throws what would end that start. */
async function checkDaemon(settings: HostSettings, needsList: boolean, problems: string[]): Promise<void> {
  const host = settings.members;
  const log = { warn: (_reason: string, message: string): void => void problems.push(message) };
  problems.push(...settings.ignored);
  for (const key of hostConfig(host, settings, log).addedKeys) {
    problems.push(`IMEX_SET has ${key}, which IMEX's config lacks: check the spelling, or add the key to that config`);
  }
  const peersFile = findPeersFile(host, settings, log);
  if (!needsList) return;
  const fault = await listFault(peersFile, settings);
  if (fault) problems.push(`${peersFile} ${fault}`);

  const view = await askSupervisor(settings.runtimeDir).catch(() => undefined);
  if (view?.pending) problems.push(view.pending);
  const running = view?.child && (await readListFile(imexFilePaths(view.configDir).nodesPath));
  if (running && 'text' in running && isSlotName(running.text.split('\n', 1)[0] ?? '') === host.isListed) {
    problems.push(
      `IMEX will ${host.isListed ? 'lose its' : 'get'} slot names at the next restart, which splits this node from peers that have not: restart the whole rack together, or put PEER_NAMES back`,
    );
  }
}

/** Completes a sentence that begins with the file's path. */
async function listFault(path: string, { members, slots }: HostSettings): Promise<string | undefined> {
  const content = await readListFile(path);
  const list = 'fault' in content ? content : parsePeersFile(content.text, members.isListed ? 'listed' : slots);
  if ('fault' in list) return list.fault;

  const answers = new Map<string, readonly string[]>();
  const names = list.listed.filter(({ isName }) => isName).map(({ host }) => host);
  const deadline = AbortSignal.timeout(LOOK_UPS_DEADLINE_MS);
  setMaxListeners(2 * MOST_LOOK_UPS_AT_ONCE, deadline);
  const lookUpRest = async (): Promise<void> => {
    for (let name = names.shift(); name && !deadline.aborted; name = names.shift()) {
      const result = await lookUpName(name, deadline);
      if ('addresses' in result) answers.set(name, result.addresses);
    }
  };
  await Promise.all(Array.from({ length: MOST_LOOK_UPS_AT_ONCE }, lookUpRest));

  const network = { nodeAddress: members.address, interfaces: interfaceAddresses(), answers };
  const { good, lag } = afterList(NO_PEERS, list, network, { reloaded: true, isListed: members.isListed });
  return lag ?? (good?.roster.self ? undefined : notListed(network));
}
