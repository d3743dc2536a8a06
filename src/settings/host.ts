import type { SettingsReader } from './reader.ts';

/** What is left of the 63 characters that a host name may have. */
const SCOPE = /^[a-z\d](?:[a-z\d-]{0,34}[a-z\d])?$/;

export interface PlainHostSettings {
  kind: 'plain-host';
  peersFile: string;
  address: string | undefined;
  /** IMEX gets the list as written, and no slot names. */
  isListed: boolean;
  /** Part of the slots' names. */
  scope: string | undefined;
  /** HOSTS_FILE is set, so the slots' names go there for all to see. */
  sharesHostsFile: boolean;
  /** `named` is false for the default path, which need not exist. */
  hostImexConfig: { path: string; named: boolean };
}

export function readPlainHost(reader: SettingsReader): PlainHostSettings {
  const { nodeAddress, hostImexConfig, hostsFile, peerScope } = reader.given;
  const peerNames = reader.oneOf('peerNames', ['scoped', 'plain', 'listed']);
  const scopeFix = 'use up to 36 lower-case letters, digits and inner hyphens, such as rack-7';
  if (peerScope && peerNames !== 'scoped') reader.ignore('peerScope', `has no effect with PEER_NAMES=${peerNames}`);
  return {
    kind: 'plain-host',
    peersFile: reader.path('peersFile'),
    address: nodeAddress ? reader.address('nodeAddress') : undefined,
    isListed: peerNames === 'listed',
    scope: peerScope && peerNames === 'scoped' ? reader.matching('peerScope', SCOPE, scopeFix) : undefined,
    sharesHostsFile: Boolean(hostsFile),
    hostImexConfig: {
      path: reader.path('hostImexConfig', '/etc/nvidia-imex/config.cfg'),
      named: Boolean(hostImexConfig),
    },
  };
}
