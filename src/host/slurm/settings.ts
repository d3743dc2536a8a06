import { lstatSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CATALOGUE } from '../../settings/catalogue.ts';
import { onHost } from '../../settings/host.ts';
import { parseDuration } from '../../text/duration.ts';
import { quoted } from '../../text/printable.ts';
import { SETTINGS_FILE, type Variables } from '../settings-file.ts';

export const PROLOG_DEFAULTS = {
  PROLOG_RACK_FILE: onHost('/etc/nvidia-imex/rack_nodes'),
  PROLOG_FIRST_PORT: '61000',
  PROLOG_PORT_COUNT: '4000',
  PROLOG_WAIT: '60s',
};

const MAX_WAIT_MS = 3_600_000;

export interface PrologSettings {
  variables: Variables;
  rackFile: string;
  /** The port of the job with this id. */
  portFor(id: number): number;
  waitMs: number;
  runtimeDir: string;
  /** Each names a bad value, in place of which the default is used. */
  problems: string[];
}

export function prologSettings(variables: Variables): PrologSettings {
  const problems: string[] = [];
  const read = (
    name: keyof typeof PROLOG_DEFAULTS,
    parse: (text: string) => number | undefined,
    most: number,
    fix: string,
  ): number => {
    const text = variables[name] ?? PROLOG_DEFAULTS[name];
    const value = parse(text) ?? NaN;
    if (value >= 1 && value <= most) return value;
    problems.push(`${name} in ${SETTINGS_FILE} is ${quoted(text)}: ${fix}`);
    return Math.min(parse(PROLOG_DEFAULTS[name]) ?? most, most);
  };
  const whole = (text: string): number | undefined => (/^\d{1,5}$/.test(text) ? Number(text) : undefined);
  const first = read('PROLOG_FIRST_PORT', whole, 65_535, 'use a whole number from 1 to 65535');
  const most = 65_536 - first;
  const count = read('PROLOG_PORT_COUNT', whole, most, `use a whole number from 1 to ${most}, as ports end at 65535`);
  return {
    variables,
    rackFile: variables['PROLOG_RACK_FILE'] ?? PROLOG_DEFAULTS.PROLOG_RACK_FILE,
    portFor: (id) => first + (id % count),
    waitMs: read('PROLOG_WAIT', parseDuration, MAX_WAIT_MS, 'use a duration of at most 1h with its unit, such as 60s'),
    runtimeDir: variables['RUNTIME_DIR'] ?? CATALOGUE.runtimeDir.fallback ?? '',
    problems,
  };
}

/** The script's PATH and then the service's. A Slurm that is installed under one prefix has its commands beside its config. */
export function searchPath(variables: Variables): string {
  const { PATH, SLURM_CONF } = process.env;
  return [PATH, variables['PATH'], SLURM_CONF && join(dirname(SLURM_CONF), '../bin')].filter(Boolean).join(':');
}

/** Whether one of the files that IMEX's config starts from is there. A link to a disk that is not mounted counts. */
export function hasImexConfig({ HOST_IMEX_CONFIG, CONFIG_DIR }: Variables): boolean {
  const template = CONFIG_DIR && join(CONFIG_DIR, 'imexd.cfg.tmpl');
  const paths = [HOST_IMEX_CONFIG, template, onHost('/etc/nvidia-imex/config.cfg')];
  return paths.some((path) => path && lstatSync(path, { throwIfNoEntry: false }));
}
