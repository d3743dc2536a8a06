import { InputError } from '../../text/input-error.ts';
import { quoted } from '../../text/printable.ts';

const DEFAULT_PEER_PORT = 50_000;
const DEFAULT_COMMAND_PORT = 50_005;
const CERTIFICATE_KEYS = ['SERVER', 'CLIENT'].flatMap((side) =>
  ['KEY', 'CERT', 'CERT_AUTH'].map((part) => `IMEX_${side}_${part}`),
);
const SETTING_LINE = /^[ \t]*(\w+)[ \t]*=(.*)/gm;

export interface ConfigTemplate {
  /** For error messages. */
  path: string;
  text: string;
}

export interface ConfigValues {
  /** Where IMEX answers queries. Empty leaves that to the template. */
  address: string;
  nodesPath: string;
  overrides: ReadonlyMap<string, string>;
}

export interface ImexConfig {
  text: string;
  /** Overrides that the template has no line for: IMEX ignores a misspelt key. */
  addedKeys: string[];
  peerPort: number;
  command: { address: string; port: number };
  settings: ReadonlyMap<string, string>;
}

/** Fills in the template, lays the overrides over it, and forces what supervision needs. All else stays as it is. */
export function renderConfig(template: ConfigTemplate, { address, nodesPath, overrides }: ConfigValues): ImexConfig {
  const { path } = template;
  const plain = template.text.replace(/\r{1,2}\n|\r/g, '\n');
  const filled = fillPlaceholders(
    { path, text: plain },
    { IMEXCmdBindInterfaceIP: address, IMEXDaemonNodesConfigPath: nodesPath },
  );
  const given = readImexConfig(filled);
  const wanted = new Map([
    ['IMEX_CMD_PORT', given.get('IMEX_CMD_PORT') || String(DEFAULT_COMMAND_PORT)],
    ...overrides,
    ['DAEMONIZE', '0'],
    ['IMEX_CMD_ENABLED', '1'],
    ['IMEX_NODE_CONFIG_FILE', nodesPath],
  ]);
  if (address) wanted.set('IMEX_CMD_BIND_INTERFACE_IP', address);

  return {
    ...parseConfig({ path, text: withSettings(filled, wanted, given) }),
    addedKeys: [...overrides.keys()].filter((key) => !given.has(key)),
  };
}

/** Takes a config as it is. */
export function parseConfig({ path, text }: ConfigTemplate): ImexConfig {
  const settings = readImexConfig(text);
  const port = (key: string, fallback: number): number => {
    const value = settings.get(key) || String(fallback);
    if (/^\d+$/.test(value) && Number(value) >= 1 && Number(value) <= 65_535) return Number(value);
    throw new InputError(`${quoted(path)}: ${key} is ${quoted(value)}: use a port from 1 to 65535`);
  };
  return {
    text,
    addedKeys: [],
    peerPort: port('SERVER_PORT', DEFAULT_PEER_PORT),
    command: {
      address: settings.get('IMEX_CMD_BIND_INTERFACE_IP') || '127.0.0.1',
      port: port('IMEX_CMD_PORT', DEFAULT_COMMAND_PORT),
    },
    settings,
  };
}

/** The mTLS files that IMEX reads again on SIGUSR1. */
export function certificatePaths(
  { settings }: ImexConfig,
  environment: Readonly<Record<string, string | undefined>>,
): string[] {
  const source = settings.get('IMEX_AUTH_SOURCE');
  if (settings.get('IMEX_ENABLE_AUTH_ENCRYPTION') !== '1' || (source !== 'FILE' && source !== 'ENV_PATH')) return [];
  const values = CERTIFICATE_KEYS.map((key) => settings.get(key) ?? '');
  const paths = values.map((value) => (source === 'FILE' ? value : (environment[value] ?? '')));
  // A path can end up in the log, so a key that was put in its place is not one.
  return [...new Set(paths)].filter((path) => path !== '' && !holdsPem(path));
}

export function holdsPem(text: string): boolean {
  return text.includes('-----BEGIN');
}

function fillPlaceholders({ path, text }: ConfigTemplate, values: Record<string, string>): string {
  const known = new Map(Object.entries(values).map(([name, value]) => [`.${name}`, value]));
  const lines = text.split('\n').map((line, at) => {
    const commentAt = line.search(/(?:^|\s)#/);
    return line.replace(/\{\{(.*?)(\}\}|$)/gs, (placeholder, name: string, end: string, offset: number) => {
      const value = end ? known.get(name.trim()) : undefined;
      if (value !== undefined || (commentAt >= 0 && offset > commentAt)) return value ?? placeholder;
      const names = [...known.keys()].map((key) => `{{ ${key} }}`).join(' and ');
      throw new InputError(
        `${quoted(path)} line ${at + 1}: the placeholder ${quoted(placeholder)} is unknown: this release fills in only ${names}, so use a release that matches the driver`,
      );
    });
  });
  return lines.join('\n');
}

/** The last line for a key counts, up to any comment. All of IMEX's keys are in capitals. */
export function readImexConfig(text: string): Map<string, string> {
  const lines = [...text.matchAll(SETTING_LINE)];
  return new Map(lines.map(([, key = '', rest = '']) => [key.toUpperCase(), rest.replace(/\s#.*/, '').trim()]));
}

function withSettings(text: string, wanted: ReadonlyMap<string, string>, given: ReadonlyMap<string, string>): string {
  const replaced = text.replace(SETTING_LINE, (line, written: string, value: string) => {
    const key = written.toUpperCase();
    return wanted.has(key) || key !== written ? `${key}=${wanted.get(key) ?? value}` : line;
  });
  const added = [...wanted].filter(([key]) => !given.has(key)).map(([key, value]) => `${key}=${value}\n`);
  return added.length === 0 ? replaced : `${replaced.replace(/([^\n])$/, '$1\n')}${added.join('')}`;
}
