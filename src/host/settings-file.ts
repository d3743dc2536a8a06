import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { AUTOMATIC, onHost } from '../settings/host.ts';
import { KIB } from '../text/limits.ts';
import { messageOf } from '../text/printable.ts';
import { readTextFileSync } from '../text/read-file.ts';
import { formatAssignments, parseAssignments, SYSTEM_PATH } from './core/variables.ts';

const MAX_SETTINGS_BYTES = 64 * KIB;

export const SETTINGS_FILE = onHost('/etc/default/compute-domain-daemon');
/** The unit names this path too. */
const SAVED_SETTINGS = onHost('/run/compute-domain-daemon/environment');

/** The settings that have a value, by their variables' names. */
export type Variables = Readonly<Record<string, string | undefined>>;

function readAssignments(): { values: Map<string, string>; problems: string[] } {
  try {
    const { values, faults } = parseAssignments(readTextFileSync(SETTINGS_FILE, MAX_SETTINGS_BYTES));
    return { values, problems: faults.map((fault) => `${SETTINGS_FILE} ${fault}`) };
  } catch (error) {
    const isAbsent = (error as NodeJS.ErrnoException).code === 'ENOENT';
    return { values: parseAssignments('').values, problems: isAbsent ? [] : [messageOf(error)] };
  }
}

/** Reads the unit's settings. It never throws: what cannot be read is among the problems. */
export function readSettingsFile(): { variables: Variables; problems: string[] } {
  const { values, problems } = readAssignments();
  return { variables: Object.fromEntries([...values].filter(([, value]) => value !== '')), problems };
}

/** Writes the settings as an environment file for the unit, and returns the problems. */
export function saveSettings(): string[] {
  const { values, problems } = readAssignments();
  if (values.get('PEERS_FILE') === '') values.set('PEERS_FILE', AUTOMATIC);
  // A drop-in of the unit may set PATH too.
  if (values.get('PATH') === SYSTEM_PATH.join(':')) values.delete('PATH');
  mkdirSync(dirname(SAVED_SETTINGS), { recursive: true });
  // The settings may hold a private key for IMEX.
  writeFileSync(SAVED_SETTINGS, formatAssignments(values), { mode: 0o600 });
  return problems;
}
