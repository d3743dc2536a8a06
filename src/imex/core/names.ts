import { EMPTY_SLOT_ADDRESS } from '../../text/address.ts';
import type { AddressMap } from './layout.ts';

export type PeerNaming = 'scoped' | 'plain';

const SCOPE_ALPHABET = '456789bcdf';
const SLOT_NAME = /^compute-domain-daemon-(?:[a-z\d-]{1,36}-)?\d{4}$/i;

/** The 32-bit FNV-1a hash of the domain's UID, spelled as the driver spells it. */
export function domainScope(domainUid: string): string {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(domainUid)) hash = Math.imul(hash ^ byte, 0x01000193);
  return String(hash >>> 0).replace(/\d/g, (digit) => SCOPE_ALPHABET.charAt(Number(digit)));
}

/** One name for each slot, in index order. Without a scope, the names are the plain ones. */
export function slotNames(slots: number, scope?: string): string[] {
  const prefix = scope ? `compute-domain-daemon-${scope}` : 'compute-domain-daemon';
  return Array.from({ length: slots }, (_, index) => `${prefix}-${String(index).padStart(4, '0')}`);
}

/** True for a slot's name in any scope, so that an earlier domain's lines count as ours too. */
export function isSlotName(name: string): boolean {
  return SLOT_NAME.test(name);
}

/** The hosts file with exactly one line for each of `names`, at its end, and everybody else's lines as they were. */
export function withSlotLines(hosts: string, names: readonly string[], addresses: AddressMap): string {
  const others = hosts
    .split(/(?<=\n)/)
    .map(withoutSlotNames)
    .join('');
  if (names.length === 0) return others;
  const ours = names.map((name) => `${addresses.get(name) ?? EMPTY_SLOT_ADDRESS}\t${name}\n`);
  return `${others.replace(/([^\n])$/, '$1\n')}${ours.join('')}`;
}

function withoutSlotNames(line: string): string {
  const [, fields = '', rest = ''] = /^([^#\r\n]*)(.*)$/s.exec(line) ?? [];
  const [address, ...names] = fields.split(/[ \t]+/).filter(Boolean);
  if (!names.some(isSlotName)) return line;
  const kept = names.filter((name) => !isSlotName(name));
  return kept.length === 0 ? '' : `${address}\t${kept.join(' ')}${rest.startsWith('#') ? ' ' : ''}${rest}`;
}
