import { readFileSync } from 'node:fs';
import { isIP, isIPv6, SocketAddress } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { View } from '../records.ts';
import { meaningfulLines, readLines, type Config } from './config.ts';

function canonical(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: 'ipv6' }).address : address;
}

/** Through the hosts file alone, where the first line for a name wins. */
export function resolve(
  names: string[],
  hostsText = readFileSync(process.env.HOSTS_FILE ?? '/etc/hosts', 'utf8'),
): (string | null)[] {
  const addresses = new Map<string, string>();
  for (const line of meaningfulLines(hostsText).reverse()) {
    const [address = '', ...aliases] = line.toLowerCase().split(/\s+/);
    for (const alias of aliases) addresses.set(alias, address);
  }
  return names.map((name) => {
    const address = isIP(name) ? name : addresses.get(name.toLowerCase());
    return address ? canonical(address) : null;
  });
}

/** Simulated nodes share one host, so each is told which address is its own. */
function ownAddresses(config: Config): string[] {
  const given = process.env.SIM_IMEX_ADDRESS || config.BIND_INTERFACE_IP;
  if (given) return [canonical(given)];
  return Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
}

function tlsDigest(config: Config): string | undefined {
  if (config.IMEX_ENABLE_AUTH_ENCRYPTION !== '1' || config.IMEX_AUTH_SOURCE !== 'FILE') return undefined;
  // Loaded here, to keep it out of every other start.
  const hash = process.getBuiltinModule('node:crypto').createHash('sha256');
  for (const [key, file] of Object.entries(config)) {
    if (file && /^IMEX_(SERVER|CLIENT)_(KEY|CERT|CERT_AUTH)$/.test(key)) hash.update(readFileSync(file));
  }
  return hash.digest('hex');
}

export function firstView(config: Config): View {
  const names = readLines(config.IMEX_NODE_CONFIG_FILE ?? '');
  const addresses = resolve(names);
  const own = ownAddresses(config);
  const index = addresses.findIndex((address) => address !== null && own.includes(address));
  if (index < 0) throw new Error(`no entry of ${config.IMEX_NODE_CONFIG_FILE} is an address of this node`);
  return { index, names, addresses, tls: tlsDigest(config) };
}

/** The names and the identity stay as they were at the start. */
export function reloadedView(view: View, config: Config): View {
  return { ...view, addresses: resolve(view.names), tls: tlsDigest(config) };
}
