import { holdsPem } from '../imex/core/config.ts';
import { InputError } from '../text/input-error.ts';
import { printable, quoted } from '../text/printable.ts';
import type { SettingsReader } from './reader.ts';

const OWNED: Readonly<Record<string, string>> = {
  DAEMONIZE: 'IMEX must stay in the foreground',
  IMEX_CMD_ENABLED: 'readiness comes from queries',
  IMEX_CMD_BIND_INTERFACE_IP: "it follows this node's address",
  IMEX_NODE_CONFIG_FILE: 'it follows CONFIG_DIR',
};
const SAME_AS_OURS = ['DAEMONIZE=0', 'IMEX_CMD_ENABLED=1'];
const PORTS = ['SERVER_PORT', 'IMEX_CMD_PORT'];
const FORM = 'as KEY=VALUE, on one line, with no comma in the value';

/** The driver's overrides, with IMEX_SET laid over them. */
export function readImexSet(reader: SettingsReader): Map<string, string> {
  return new Map([...readDriverPairs(reader), ...readOwnPairs(reader)]);
}

/** The driver has accepted these and gives them to every daemon of the cluster, so none of them may stop one. */
function readDriverPairs(reader: SettingsReader): Map<string, string> {
  const pairs = new Map<string, string>();
  for (const [at, text] of pairsIn(reader.text('imexConfigOverrides')).entries()) {
    const pair = parsePair(text);
    // It may hold a private key, so the warning gives its place and not its text.
    const fix = pair ? objectionTo(pair) : `write it ${FORM}, and a key or certificate as its file's path`;
    if (pair && !fix) pairs.set(...pair);
    else if (!SAME_AS_OURS.includes(pair?.join('=') ?? '')) {
      reader.ignore('imexConfigOverrides', `pair ${at + 1} has no effect: ${fix}`);
    }
  }
  return pairs;
}

function readOwnPairs(reader: SettingsReader): Map<string, string> {
  if (holdsPem(reader.text('imexSet'))) {
    throw new InputError("IMEX_SET (--imex-set) holds a key or certificate, not shown here: give its file's path");
  }
  const pairs = new Map<string, string>();
  for (const text of pairsIn(reader.text('imexSet'))) {
    const pair = parsePair(text) ?? reader.refuse('imexSet', `write ${quoted(text)} ${FORM}`);
    const fix = pairs.has(pair[0]) ? `give ${pair[0]} once` : objectionTo(pair);
    if (fix) reader.refuse('imexSet', fix);
    pairs.set(...pair);
  }
  return pairs;
}

const pairsIn = (text: string): string[] => text.split(',').filter((pair) => pair.trim() !== '');

function parsePair(text: string): [key: string, value: string] | undefined {
  const [, key, value = ''] = /^([A-Za-z_]\w*)\s*=[ \t]*(.*)$/s.exec(text.trim()) ?? [];
  return key && printable(value) === value && !holdsPem(value) ? [key.toUpperCase(), value] : undefined;
}

function objectionTo([key, value]: [string, string]): string | undefined {
  if (OWNED[key]) return `leave out ${key}, which the supervisor sets because ${OWNED[key]}`;
  const isPort = /^[1-9]\d*$/.test(value) && Number(value) <= 65_535;
  return PORTS.includes(key) && !isPort ? `give ${key} a port from 1 to 65535` : undefined;
}
