import ipaddr from 'ipaddr.js';
import { canonicalAddress } from '../model/address.ts';

/** The API server's limit. */
const MOST_ADDRESSES = 16;
const NO_HARDWARE = '00:00:00:00:00:00';

export interface NetworkData {
  interfaceName: string | undefined;
  ips: string[];
  hardwareAddress: string | undefined;
}

/** As `os.networkInterfaces()` gives them. */
export type Interfaces = Record<string, { cidr: string | null; mac: string }[] | undefined>;

interface Link {
  name: string;
  mac: string;
  address: string;
  bits: number;
}

/** Describes the interface that has the pod's first address: the one that IMEX uses. */
export function networkData(podAddresses: string[], interfaces: Interfaces): NetworkData {
  const links = Object.entries(interfaces).flatMap(([name, assigned = []]) =>
    assigned.flatMap(({ cidr, mac }): Link[] => {
      const [text = '', bits] = cidr?.split('/') ?? [];
      const address = canonicalAddress(text);
      return address ? [{ name, mac, address, bits: Number(bits) }] : [];
    }),
  );
  const linkOf = (address: string): Link | undefined =>
    links.find((link) => link.address === address) ?? links.find((link) => inSubnet(address, link));

  const given = podAddresses.flatMap((address) => canonicalAddress(address) ?? []);
  const own = given[0] === undefined ? undefined : linkOf(given[0]);
  // The kubelet may publish the other family's address late, or not at all.
  const further = links.filter(({ name, address }) => name === own?.name && reachesOtherHosts(address));
  const ips = [...new Set([...given, ...further.map(({ address }) => address)])]
    .slice(0, MOST_ADDRESSES)
    .map((address) => `${address}/${linkOf(address)?.bits ?? (address.includes(':') ? 128 : 32)}`);
  return { interfaceName: own?.name, ips, hardwareAddress: own?.mac === NO_HARDWARE ? undefined : own?.mac };
}

function inSubnet(address: string, link: Link): boolean {
  const [one, other] = [ipaddr.parse(address), ipaddr.parse(link.address)];
  return one.kind() === other.kind() && one.match(other, link.bits);
}

function reachesOtherHosts(address: string): boolean {
  return !['linkLocal', 'loopback'].includes(ipaddr.parse(address).range());
}
