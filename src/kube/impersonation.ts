import { InputError } from '../text/input-error.ts';
import { printable, quoted } from '../text/printable.ts';

/** Whom to act as, in the words of a kubeconfig's user. */
export interface Impersonation {
  as?: string | undefined;
  'as-uid'?: string | undefined;
  'as-groups'?: string[] | undefined;
  'as-user-extra'?: Record<string, string[]> | undefined;
}

export interface ImpersonationFlags {
  as?: string | undefined;
  asUid?: string | undefined;
  asGroup?: string[] | undefined;
}

/** As in kubectl, each flag replaces its own field of the kubeconfig, and leaves the others. */
export function impersonationHeaders(flags: ImpersonationFlags, user: Impersonation = {}): Record<string, string[]> {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  const given = [
    ['User', flags.as || user.as] as const,
    ['Uid', flags.asUid || user['as-uid']] as const,
    ['Group', flags.asGroup ?? user['as-groups']] as const,
    ...extras.map(([key, values]) => [`Extra-${encodeURIComponent(key)}`, values] as const),
  ].filter(([, values]) => values);
  if (given[0] && given[0][0] !== 'User') {
    throw new InputError('--as: a group, a UID or an extra to act with needs a user: add --as NAME');
  }
  return Object.fromEntries(given.map(([name, values]) => [`Impersonate-${name}`, [values].flat().map(headerValue)]));
}

/** The server reads a header as UTF-8, and Node writes one as Latin-1. */
function headerValue(value: unknown): string {
  if (typeof value === 'object')
    throw new InputError('--as: the kubeconfig names somebody to act as, but not in text: mend it');
  const text = String(value);
  if (printable(text) !== text) throw new InputError(`--as: ${quoted(text)} has a control character: remove it`);
  return Buffer.from(text).toString('latin1');
}
