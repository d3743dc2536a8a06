// Finds what is wrong with a host's set-up before it costs a job. Each problem is a sentence that ends with its fix.
import { CATALOGUE } from '../settings/catalogue.ts';
import { AUTOMATIC, type PlainHostSettings } from '../settings/host.ts';
import { readSettings, type Settings } from '../settings/settings.ts';
import { messageOf } from '../text/printable.ts';
import type { Variables } from './settings-file.ts';

/** The settings that the unit would start with. Throws an `InputError` if it would refuse them. */
function unitSettings(variables: Variables): Settings & { members: PlainHostSettings } {
  const given = Object.fromEntries(
    Object.entries(CATALOGUE).map(([name, { variable }]) => [name, variables[variable]]),
  );
  const settings = readSettings({ ...given, peersFile: variables['PEERS_FILE'] ?? AUTOMATIC });
  return { ...settings, members: settings.members as PlainHostSettings };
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
