import { networkInterfaces } from 'node:os';
import { canonicalAddress } from '../text/address.ts';

export interface InterfaceAddress {
  /** Canonical. */
  address: string;
  prefixLength: number;
}

/** Lists the interfaces that are up and have a link. A sandbox that forbids netlink sockets shows none. */
export function readInterfaces(): ReturnType<typeof networkInterfaces> {
  try {
    return networkInterfaces();
  } catch {
    return {};
  }
}

export function interfaceAddresses(): InterfaceAddress[] {
  return Object.values(readInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .flatMap(({ address: text, cidr }) => {
      const address = canonicalAddress(text);
      const prefixLength = Number(cidr?.split('/')[1] ?? (text.includes(':') ? 128 : 32));
      return address ? [{ address, prefixLength }] : [];
    });
}

/** False also where the interfaces cannot be listed. */
export function lacksIpv6(): boolean {
  const addresses = interfaceAddresses().map(({ address }) => address);
  return addresses.includes('127.0.0.1') && !addresses.includes('::1');
}
