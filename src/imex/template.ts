import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readImexConfig, renderConfig, type ConfigTemplate, type ImexConfig } from './core/config.ts';
import { commandAddress, hostConfigWarnings } from '../host/core/host-config.ts';
import type { Settings } from '../settings/settings.ts';
import { InputError } from '../text/input-error.ts';
import type { Log } from '../text/log.ts';
import { messageOf, quoted } from '../text/printable.ts';
import { lacksIpv6 } from './interfaces.ts';
import { imexFilePaths } from './programs.ts';

const TEMPLATE_FILE = 'imexd.cfg.tmpl';

/** What rendering forces is added to this. */
const MINIMUM = `# Written by compute-domain-daemon. Change it through IMEX_SET.
LOG_LEVEL=4
LOG_FILE_NAME=
SERVER_PORT=50000
IMEX_CMD_PORT=50005
IMEX_WAIT_FOR_QUORUM=RECOVERY
IMEX_NODE_DISCONNECTED_GRACE_TIME=-1
`;

/** Renders IMEX's config from the template that the settings lead to, and warns of what may not be as meant. */
export function makeConfig({ members, configDir, imexSet, ignored }: Settings, log: Log): ImexConfig {
  const render = (template: ConfigTemplate, address: string): ImexConfig =>
    renderConfig(template, { address, nodesPath: imexFilePaths(configDir).nodesPath, overrides: imexSet });
  for (const sentence of ignored) log.warn('SettingIgnored', sentence);
  if (members.kind === 'plain-host') {
    const template = readHostTemplate(configDir, members.hostImexConfig);
    const keys = readImexConfig(template.text);
    const config = render(template, commandAddress(keys, members.address, !lacksIpv6()));
    for (const warning of hostConfigWarnings(template.path, keys, config, members.isListed)) log.warn(...warning);
    return config;
  }
  // Where no IMEX runs, a missing template is no fault.
  if (members.domain.clique === '' && !members.nodeLocalImex)
    return { ...render({ path: '', text: '' }, ''), addedKeys: [] };
  return render(readDriverTemplate(configDir), members.pod.address);
}

function readDriverTemplate(configDir: string): ConfigTemplate {
  const fix =
    "the driver's kubelet plugin puts it there, so check that its CDI mount is in place, or name the folder that has it";
  return read(join(configDir, TEMPLATE_FILE), 'CONFIG_DIR (--config-dir)', fix);
}

/** On a plain host: a template in the config folder, else the host's own IMEX config, else a built-in minimum. */
export function readHostTemplate(configDir: string, hostConfig: { path: string; named: boolean }): ConfigTemplate {
  const own = join(configDir, TEMPLATE_FILE);
  if (!hostConfig.named && existsSync(own))
    return read(own, 'CONFIG_DIR (--config-dir)', 'make it readable, or remove it');
  if (!hostConfig.named && !existsSync(hostConfig.path)) return { path: 'the built-in config', text: MINIMUM };
  return read(hostConfig.path, 'HOST_IMEX_CONFIG (--host-imex-config)', 'name an IMEX config that can be read');
}

function read(path: string, setting: string, fix: string): ConfigTemplate {
  try {
    return { path, text: readFileSync(path, 'utf8') };
  } catch (error) {
    throw new InputError(`${setting}: ${quoted(path)} cannot be read (${messageOf(error)}): ${fix}`);
  }
}
