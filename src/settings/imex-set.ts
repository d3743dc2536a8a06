import { holdsPem } from '../core/model/imex-config.ts';
import { InputError } from '../text/input-error.ts';
import { printable, quoted } from '../text/printable.ts';
import { CATALOGUE } from './catalogue.ts';
import type { SettingsReader } from './reader.ts';

const OWNED: Readonly<Record<string, string>> = {
  DAEMONIZE: 'IMEX must stay in the foreground',
  IMEX_CMD_ENABLED: 'readiness comes from queries',
  IMEX_CMD_BIND_INTERFACE_IP: "it follows this node's address",
  IMEX_NODE_CONFIG_FILE: 'it follows CONFIG_DIR',
};
/** A chart that says what the supervisor says anyway works with the Go daemon, so it must work here. */
const HARMLESS_FROM_DRIVER = ['DAEMONIZE=0', 'IMEX_CMD_ENABLED=1'];
const PORTS = ['SERVER_PORT', 'IMEX_CMD_PORT'];

/** The driver's overrides, with IMEX_SET laid over them. */
export function readImexSet(reader: SettingsReader): Map<string, string> {
  return new Map([...readPairs(reader, 'imexConfigOverrides'), ...readPairs(reader, 'imexSet')]);
}

function readPairs(reader: SettingsReader, name: 'imexConfigOverrides' | 'imexSet'): Map<string, string> {
  if (holdsPem(reader.text(name))) {
    const { variable, flag } = CATALOGUE[name];
    throw new InputError(`${variable} (${flag}) holds a key or certificate, not shown here: give its file's path`);
  }
  const overrides = new Map<string, string>();
  const refuse = (fix: string): never => reader.refuse(name, fix);
  for (const pair of reader.text(name).split(',')) {
    if (pair.trim() === '') continue;
    const [, key = '', value = ''] = /^([A-Z][A-Z\d_]*)\s*=\s*(.*)$/.exec(pair.trim()) ?? [];
    if (!key || printable(value) !== value) {
      refuse(`write ${quoted(pair)} as KEY=VALUE, on one line, with the key in capitals and no comma in the value`);
    }
    if (name === 'imexConfigOverrides' && HARMLESS_FROM_DRIVER.includes(`${key}=${value}`)) continue;
    if (OWNED[key]) refuse(`leave out ${key}, which the supervisor sets because ${OWNED[key]}`);
    if (overrides.has(key)) refuse(`give ${key} once`);
    if (PORTS.includes(key) && !(/^[1-9]\d*$/.test(value) && Number(value) <= 65_535)) {
      refuse(`give ${key} a port from 1 to 65535`);
    }
    overrides.set(key, value);
  }
  return overrides;
}
