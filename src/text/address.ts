import ipaddr from 'ipaddr.js';

/** What an empty slot resolves to, so that no look-up reaches DNS. */
export const EMPTY_SLOT_ADDRESS = '127.0.0.2';

// ipaddr.js alone would accept `10.1`, hex and zone ids, and would read `010.0.0.1` as octal.
const OCTET = '(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)';
const DOTTED = `${OCTET}(?:\\.${OCTET}){3}`;
const IPV4 = new RegExp(`^${DOTTED}$`);
const DOTTED_TAIL = new RegExp(`(?<=:)${DOTTED}$`);
const IPV6 = /^(?:[\da-f]{1,4}(?::[\da-f]{1,4})*)?(?:::(?:[\da-f]{1,4}(?::[\da-f]{1,4})*)?)?$/i;

/** The one spelling of an address, or undefined if the text is not an address. */
export function canonicalAddress(text: string): string | undefined {
  if (IPV4.test(text)) return text;
  if (text.length > 45) return undefined;
  const hex = text.replace(DOTTED_TAIL, (tail) => {
    const [a = 0, b = 0, c = 0, d = 0] = tail.split('.').map(Number);
    return `${(a * 256 + b).toString(16)}:${(c * 256 + d).toString(16)}`;
  });
  if (!IPV6.test(hex) || hex.split(':').filter(Boolean).length > (hex.includes('::') ? 7 : 8)) return undefined;
  if (!ipaddr.IPv6.isValid(hex)) return undefined;
  const address = ipaddr.IPv6.parse(hex);
  return address.isIPv4MappedAddress() ? address.toIPv4Address().toString() : address.toRFC5952String();
}

/** Like `canonicalAddress`, but also refuses the addresses at which no peer can be. */
export function peerAddress(text: string): string | undefined {
  const address = canonicalAddress(text);
  return address === '0.0.0.0' || address === '::' || address === EMPTY_SLOT_ADDRESS ? undefined : address;
}

/** Orders canonical addresses by value, IPv4 first. */
export function compareAddresses(left: string, right: string): number {
  const a = ipaddr.parse(left).toByteArray();
  const b = ipaddr.parse(right).toByteArray();
  return a.length - b.length || (a.map((byte, at) => byte - (b[at] ?? 0)).find(Boolean) ?? 0);
}
