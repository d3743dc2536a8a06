import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CATALOGUE } from '../../settings/catalogue.ts';
import { parseDuration } from '../../text/duration.ts';
import { quoted } from '../../text/printable.ts';

/** Tests put the fixed paths under a folder of their own. Slurm passes none of a user's variables to these scripts. */
export function onHost(path: string): string {
  return join(process.env['COMPUTE_DOMAIN_ROOT'] || '/', path);
}

export const SETTINGS_FILE = onHost('/etc/default/compute-domain-daemon');

export const PROLOG_DEFAULTS = {
  PROLOG_RACK_FILE: onHost('/etc/nvidia-imex/rack_nodes'),
  PROLOG_FIRST_PORT: '61000',
  PROLOG_PORT_COUNT: '4000',
  PROLOG_WAIT: '60s',
  PROLOG_ON_SHARED_NODE: 'pass',
};

/** The variables of the unit's environment file. Empty ones are left out. */
export type Variables = Readonly<Record<string, string | undefined>> & typeof PROLOG_DEFAULTS;

export interface PrologSettings {
  /** The port of the job with this id. */
  portFor(id: number): number;
  waitMs: number;
  failOnSharedNode: boolean;
  runtimeDir: string;
}

/** As systemd reads it: the last assignment wins, quotes around a value are dropped, and nothing is expanded. */
export function parseVariables(text: string): Variables {
  const lines = text.matchAll(/^[ \t\ufeff]*(\w+)[ \t]*=[ \t]*(["']?)(.*?)\2[ \t]*$/gm);
  const last = new Map([...lines].map(([, name = '', , value = '']) => [name, value]));
  return { ...PROLOG_DEFAULTS, ...Object.fromEntries([...last].filter(([, value]) => value !== '')) };
}

export function readVariables(): Variables {
  return parseVariables(existsSync(SETTINGS_FILE) ? readFileSync(SETTINGS_FILE, 'utf8') : '');
}

/** Whether one of the files that IMEX's config starts from is there. */
export function hasImexConfig({ HOST_IMEX_CONFIG, CONFIG_DIR }: Variables): boolean {
  const template = CONFIG_DIR && join(CONFIG_DIR, 'imexd.cfg.tmpl');
  return [HOST_IMEX_CONFIG, template, onHost('/etc/nvidia-imex/config.cfg')].some((path) => path && existsSync(path));
}

export function prologSettings(variables: Variables): PrologSettings {
  const refuse = (name: string, fix: string): never => {
    throw new Error(`${name} in ${SETTINGS_FILE} is ${quoted(variables[name] ?? '')}: ${fix}`);
  };
  const number = (name: 'PROLOG_FIRST_PORT' | 'PROLOG_PORT_COUNT'): number =>
    /^[1-9]\d{0,4}$/.test(variables[name])
      ? Number(variables[name])
      : refuse(name, 'use a whole number from 1 to 65535');
  const [first, count] = [number('PROLOG_FIRST_PORT'), number('PROLOG_PORT_COUNT')];
  if (first + count > 65_536) refuse('PROLOG_PORT_COUNT', `${count} ports from ${first} go past 65535: lower it`);
  if (/(?:^|,)\s*SERVER_PORT\s*=/.test(variables['IMEX_SET'] ?? '')) {
    refuse('IMEX_SET', 'its SERVER_PORT would give all jobs one port: take that out');
  }
  if (!['pass', 'fail'].includes(variables.PROLOG_ON_SHARED_NODE)) refuse('PROLOG_ON_SHARED_NODE', 'use pass or fail');
  return {
    portFor: (id) => first + (id % count),
    waitMs: parseDuration(variables.PROLOG_WAIT) ?? refuse('PROLOG_WAIT', 'use a duration with a unit, such as 60s'),
    failOnSharedNode: variables.PROLOG_ON_SHARED_NODE === 'fail',
    runtimeDir: variables['RUNTIME_DIR'] ?? CATALOGUE.runtimeDir.fallback ?? '',
  };
}
