import { resolve } from 'node:path';
import { peerAddress } from '../text/address.ts';
import { parseDuration } from '../text/duration.ts';
import { InputError } from '../text/input-error.ts';
import { printable, quoted } from '../text/printable.ts';
import { CATALOGUE, type GivenSettings, type SettingName } from './catalogue.ts';

/** The spellings that Go takes. */
export function parseBoolean(text: string): boolean | undefined {
  return /^(1|t|true|0|f|false)$/i.test(text) ? /^[1t]/i.test(text) : undefined;
}

/** Reads given settings as typed values. Each error names the variable, the flag, the value and the fix. */
export class SettingsReader {
  readonly given: GivenSettings;
  readonly ignored: string[] = [];

  constructor(given: GivenSettings) {
    this.given = given;
  }

  text(name: SettingName): string {
    return this.given[name] || CATALOGUE[name].fallback || '';
  }

  refuse(name: SettingName, fix: string): never {
    const { variable, flag } = CATALOGUE[name];
    const value = this.given[name] ?? CATALOGUE[name].fallback;
    const state = value === undefined ? 'is not set' : `is ${quoted(value)}`;
    throw new InputError(`${variable} (${flag === '--v' ? '-v' : flag}) ${state}: ${fix}`);
  }

  /** Notes a mistake that must not stop the daemon, for a warning in its log. */
  ignore(name: SettingName, why: string): void {
    this.ignored.push(`${CATALOGUE[name].variable} ${why}`);
  }

  boolean(name: SettingName): boolean {
    return parseBoolean(this.text(name)) ?? this.refuse(name, 'use true or false');
  }

  matching(name: SettingName, pattern: RegExp, fix: string): string {
    return pattern.test(this.text(name)) ? this.text(name) : this.refuse(name, fix);
  }

  oneOf<const T extends string>(name: SettingName, choices: readonly T[]): T {
    return choices.find((choice) => choice === this.text(name)) ?? this.refuse(name, `use ${choices.join(' or ')}`);
  }

  integer(name: SettingName, least: number, most: number): number {
    const value = /^\d+$/.test(this.text(name)) ? Number(this.text(name)) : NaN;
    return value >= least && value <= most ? value : this.refuse(name, `use a whole number from ${least} to ${most}`);
  }

  duration(name: SettingName): number {
    return parseDuration(this.text(name)) ?? this.refuse(name, 'use a duration with a unit, such as 90s or 4m, or 0');
  }

  address(name: SettingName): string {
    const fix =
      'use an IPv4 or IPv6 address of this machine, such as 10.0.0.7 or fd00::7, with no zone or prefix length';
    return peerAddress(this.text(name)) ?? this.refuse(name, fix);
  }

  /** Absolute, because paths are written into IMEX's config. */
  path(name: SettingName, fallback = ''): string {
    const path = this.text(name) || fallback;
    return printable(path) === path ? resolve(path) : this.refuse(name, 'use a path with no control characters');
  }
}
