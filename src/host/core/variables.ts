// The grammar of /etc/default/compute-domain-daemon: what systemd takes, and what people write out of shell habit.
import { CATALOGUE } from '../../settings/catalogue.ts';

export const SYSTEM_PATH = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin'];
/** No name of ours is nearly as long. */
const MAX_NAME_LENGTH = 64;
const ASSIGNMENT = /^(?:export\s+)?([a-z_]\w*)\s*=(.*)$/is;
const QUOTED = /^(?:"((?:[^"\\]|\\.)*)"|'([^']*)')\s*(?:#.*)?$/s;

export const OWN_VARIABLES: readonly string[] = [
  ...Object.values(CATALOGUE).map(({ variable }) => variable),
  'PATH',
  'KEEP_SUPERVISOR',
];

export interface Assignments {
  /** The last one for a name counts. PATH is always among them. */
  values: Map<string, string>;
  /** Each completes a sentence that begins with the file's path. None quotes a line, which may hold a secret. */
  faults: string[];
}

export function parseAssignments(text: string): Assignments {
  const values = new Map([['PATH', SYSTEM_PATH.join(':')]]);
  const faults: string[] = [];
  const lines = text.split(/\r{0,2}\n|\r/);
  for (let at = 0; at < lines.length; at++) {
    const number = at + 1;
    let line = lines[at] ?? '';
    if (/^\s*(?:[#;]|$)/.test(line)) continue;
    while (lines[at]?.endsWith('\\')) line = line.slice(0, -1) + (lines[++at] ?? '');

    const [, key, rest = ''] = ASSIGNMENT.exec(line.trimStart()) ?? [];
    let value = unquoted(rest);
    if (value === undefined) {
      // A value in quotes, such as a certificate, may go on over several lines.
      const mark = rest.trim().charAt(0);
      let last = at + 1;
      while (lines[last]?.includes(mark) === false) last++;
      value = unquoted([rest, ...lines.slice(at + 1, last + 1)].join('\n'));
      if (value !== undefined) at = last;
    }
    if (key === undefined || value === undefined || /[^\P{Cc}\t\n]/u.test(value)) {
      faults.push(`line ${number} is not a setting: write NAME=value, with any quotes closed, or put # before it`);
      continue;
    }
    // Names that are not ours keep their case, as https_proxy must.
    const capitals = key.toUpperCase();
    const name = OWN_VARIABLES.includes(capitals) || capitals.startsWith('PROLOG_') ? capitals : key;
    values.set(name, name === 'PATH' ? searchPath(value, values.get('PATH') ?? '') : value);
  }
  return { values, faults };
}

function unquoted(text: string): string | undefined {
  if (!/^\s*["']/.test(text)) return text.split(/\s#/, 1)[0]?.trim().replace(/\\(.)/g, '$1');
  const [, inDouble, inSingle] = QUOTED.exec(text.trim()) ?? [];
  return inDouble?.replace(/\\(["\\`$])/g, '$1') ?? inSingle;
}

/** Expands $PATH. The system's folders stay on it, because IMEX and systemd's commands are there. */
function searchPath(value: string, earlier: string): string {
  const given = [...new Set(value.split(':'))];
  const folders = given.flatMap((folder) => (['$PATH', '${PATH}'].includes(folder) ? earlier.split(':') : folder));
  return [...new Set([...folders, ...SYSTEM_PATH])].filter(Boolean).join(':');
}

/** The same values, in the one form that systemd is sure to read back unchanged. */
export function formatAssignments(values: ReadonlyMap<string, string>): string {
  return [...values].map(([name, value]) => `${name}="${value.replace(/["\\`$]/g, '\\$&')}"\n`).join('');
}

/** The known name that an unknown one is, but for one letter that is wrong, missing, added or swapped. */
export function likelyMeant(name: string, known: readonly string[]): string | undefined {
  if (known.includes(name) || name.length > MAX_NAME_LENGTH) return undefined;
  const shortenings = (word: string): string[] => [
    word,
    ...[...word].map((_, at) => word.slice(0, at) + word.slice(at + 1)),
  ];
  const own = shortenings(name.toUpperCase());
  return known.find((candidate) => shortenings(candidate).some((word) => own.includes(word)));
}
