import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { SettingsReader } from './reader.ts';

/** What is left of the 63 characters that a host name may have. */
const SCOPE = /^[a-z\d](?:[a-z\d-]{0,34}[a-z\d])?$/;

/** The value of PEERS_FILE that stands for the nodes file that IMEX's own config names. */
export const AUTOMATIC = 'auto';

/** Tests put a host's fixed paths under a folder of their own. Slurm passes none of a user's variables to a prolog. */
export function onHost(path: string): string {
  return join(process.env['COMPUTE_DOMAIN_ROOT'] || '/', path);
}

/** An upgrade leaves this file on a host that ran on slot names while they were the default. */
export const KEEP_SLOT_NAMES = onHost('/etc/compute-domain-daemon/keep-slot-names');

export interface PlainHostSettings {
  kind: 'plain-host';
  /** Undefined for the file that IMEX's config names. */
  peersFile: string | undefined;
  address: string | undefined;
  /** IMEX gets the list as written, and no slot names. */
  isListed: boolean;
  /** PEER_NAMES or PEER_SCOPE is set. */
  hasChosenNames: boolean;
  /** Part of the slots' names. */
  scope: string | undefined;
  /** HOSTS_FILE is set, so the slots' names go there for all to see. */
  sharesHostsFile: boolean;
  /** `named` is false for the default path. */
  hostImexConfig: { path: string; named: boolean };
}

export function readPlainHost(reader: SettingsReader): PlainHostSettings {
  const { peersFile, nodeAddress, hostImexConfig, hostsFile, peerNames, peerScope } = reader.given;
  const byDefault = peerScope || existsSync(KEEP_SLOT_NAMES) ? 'scoped' : 'listed';
  const naming = peerNames ? reader.oneOf('peerNames', ['scoped', 'plain', 'listed']) : byDefault;
  const scopeFix = 'use up to 36 lower-case letters, digits and inner hyphens, such as rack-7';
  if (peerScope && naming !== 'scoped') reader.ignore('peerScope', `has no effect with PEER_NAMES=${naming}`);
  return {
    kind: 'plain-host',
    peersFile: peersFile === AUTOMATIC ? undefined : reader.path('peersFile'),
    address: nodeAddress ? reader.address('nodeAddress') : undefined,
    isListed: naming === 'listed',
    hasChosenNames: Boolean(peerNames || peerScope),
    scope: peerScope && naming === 'scoped' ? reader.matching('peerScope', SCOPE, scopeFix) : undefined,
    sharesHostsFile: Boolean(hostsFile),
    hostImexConfig: {
      path: reader.path('hostImexConfig', onHost('/etc/nvidia-imex/config.cfg')),
      named: Boolean(hostImexConfig),
    },
  };
}
