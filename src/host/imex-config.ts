// IMEX's config on a host starts from the host's own, which the site's tools go on reading.
import { existsSync, lstatSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { readImexConfig, renderConfig, type ConfigTemplate, type ImexConfig } from '../imex/core/config.ts';
import { lacksIpv6 } from '../imex/interfaces.ts';
import { imexFilePaths } from '../imex/programs.ts';
import { readTemplate, TEMPLATE_FILE } from '../imex/template.ts';
import { onHost, type PlainHostSettings } from '../settings/host.ts';
import type { Settings } from '../settings/settings.ts';
import type { Log } from '../text/log.ts';
import { quoted } from '../text/printable.ts';
import type { Variables } from './settings-file.ts';

export const PACKAGED_NODES_FILE = onHost('/etc/nvidia-imex/nodes_config.cfg');
const BIND = 'IMEX_CMD_BIND_INTERFACE_IP';

/** For a host that has a PEERS_FILE and no IMEX config. Rendering adds the keys that it forces. */
const MINIMUM = `# Written by compute-domain-daemon. Change it through IMEX_SET.
LOG_LEVEL=4
LOG_FILE_NAME=
SERVER_PORT=50000
IMEX_CMD_PORT=50005
IMEX_WAIT_FOR_QUORUM=RECOVERY
IMEX_NODE_DISCONNECTED_GRACE_TIME=-1
`;

type Keys = ReadonlyMap<string, string>;
type ConfigPlace = Pick<PlainHostSettings, 'hostImexConfig' | 'peersFile'>;

/** Renders IMEX's config, and warns of what may not be as the site means it. */
export function hostConfig(host: PlainHostSettings, settings: Settings, log: Pick<Log, 'warn'>): ImexConfig {
  const template = readHostTemplate(host, settings.configDir);
  const keys = readImexConfig(template.text);
  const config = renderConfig(template, {
    address: commandAddress(keys, host.address, !lacksIpv6()),
    nodesPath: imexFilePaths(settings.configDir).nodesPath,
    overrides: settings.imexSet,
  });
  for (const warning of hostConfigWarnings(template.path, keys, config, host.isListed)) log.warn(...warning);
  return config;
}

/** HOST_IMEX_CONFIG, else a template in the config folder, else the host's own IMEX config, else the minimum. */
export function readHostTemplate({ hostImexConfig, peersFile }: ConfigPlace, configDir: string): ConfigTemplate {
  const { path, named } = hostImexConfig;
  const own = join(configDir, TEMPLATE_FILE);
  if (!named && !isAbsent(own)) return readTemplate(own, 'CONFIG_DIR (--config-dir)', 'mend it, or remove it');
  if (!named && peersFile && isAbsent(path)) return { path: 'the built-in config', text: MINIMUM };
  const fix = "install NVIDIA's IMEX package, mount the disk that has the file, or name another";
  return readTemplate(path, 'HOST_IMEX_CONFIG (--host-imex-config)', fix);
}

/** False behind a link that leads nowhere. Such a config is on a disk that is not mounted, and may demand mTLS. */
function isAbsent(path: string): boolean {
  try {
    lstatSync(path);
    return false;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code === 'ENOTDIR' || (code === 'ENOENT' && (existsSync(dirname(path)) || isAbsent(dirname(path))));
  }
}

/** The nodes file that a config names. Like NVIDIA's unit, ours takes a relative path from the root folder. */
export function nodesFileOf({ text }: ConfigTemplate): string {
  const named = readImexConfig(text).get('IMEX_NODE_CONFIG_FILE');
  return named && !named.includes('{{') ? resolve('/', named) : PACKAGED_NODES_FILE;
}

/** The nodes file that a plain `nvidia-imex-ctl -N` reads. It never throws. */
export function siteNodesFile({ HOST_IMEX_CONFIG }: Variables): string {
  try {
    return nodesFileOf(readTemplate(HOST_IMEX_CONFIG ?? onHost('/etc/nvidia-imex/config.cfg'), '', ''));
  } catch {
    return PACKAGED_NODES_FILE;
  }
}

const servesQueries = (host: Keys): boolean => host.get('IMEX_CMD_ENABLED') === '1' && !host.get(BIND)?.includes('{{');
const isLocalOnly = (address = ''): boolean => ['127.0.0.1', '::1', 'localhost'].includes(address);

/** Where IMEX is to answer queries. Empty leaves that as the host's config has it. */
export function commandAddress(host: Keys, nodeAddress: string | undefined, hasIpv6: boolean): string {
  const given = host.get(BIND);
  if (nodeAddress && (!servesQueries(host) || isLocalOnly(given))) return nodeAddress;
  // With no address, nvidia-imex-ctl dials [::].
  return hasIpv6 || (given && !given.includes('{{')) ? '' : '0.0.0.0';
}

/** Each warning is a reason and a message. */
export function hostConfigWarnings(path: string, host: Keys, ours: ImexConfig, isListed: boolean): [string, string][] {
  const { settings, command } = ours;
  const warnings: [string, string][] = [];
  if (host.size === 0)
    warnings.push(['EmptyIMEXConfig', `${quoted(path)} has no KEY=VALUE line, so IMEX runs with its defaults`]);
  const hostAddress = host.get(BIND) || '0.0.0.0';
  const hostPort = Number(host.get('IMEX_CMD_PORT') || command.port);
  if (servesQueries(host) && (hostAddress !== (settings.get(BIND) || '0.0.0.0') || hostPort !== command.port)) {
    warnings.push([
      'HostToolsCutOff',
      `IMEX answers queries at ${command.address} port ${command.port}, where nvidia-imex-ctl on ${quoted(path)} does not ask: set ${BIND} and IMEX_CMD_PORT in that file alone`,
    ]);
  }
  if (servesQueries(host) && isLocalOnly(host.get(BIND)) && host.get(BIND) === settings.get(BIND)) {
    warnings.push([
      'CommandPortLocal',
      `${quoted(path)} has ${BIND}=${command.address}, so nvidia-imex-ctl -N cannot ask the peers: leave it empty`,
    ]);
  }
  const checksNames = settings.get('IMEX_ENABLE_AUTH_ENCRYPTION') === '1';
  if (checksNames && !isListed && !settings.get('IMEX_SECURITY_TARGET_OVERRIDE')) {
    warnings.push([
      'SlotNamesAuthenticated',
      "IMEX checks a peer's certificate or principal against the name that it dials, which is a slot's: unless yours are for those names, set PEER_NAMES=listed, or IMEX_SECURITY_TARGET_OVERRIDE in IMEX's config",
    ]);
  }
  return warnings;
}
