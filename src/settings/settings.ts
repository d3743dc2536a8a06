import { canonicalAddress } from '../core/model/address.ts';
import type { GivenSettings } from './catalogue.ts';
import { readCluster, type ClusterSettings } from './cluster.ts';
import { readImexSet } from './imex-set.ts';
import { SettingsReader } from './reader.ts';

/** What is left of the 63 characters that a host name may have. */
const SCOPE = /^[a-z\d](?:[a-z\d-]{0,34}[a-z\d])?$/;
const OWN_ROUTES = ['/livez', '/readyz', '/status'];

export type { ClusterSettings };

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

export interface Settings {
  members: ClusterSettings | PlainHostSettings;
  slots: number;
  imexSet: ReadonlyMap<string, string>;
  /** One sentence for each setting, or part of one, that was given and has no effect. */
  ignored: readonly string[];
  unresponsiveTimeoutMs: number;
  configDir: string;
  hostsFile: string;
  runtimeDir: string;
  http: { host: string | undefined; port: number; metricsPath: string } | undefined;
  log: { verbosity: number; format: 'text' | 'json' };
}

export function readSettings(given: GivenSettings): Settings {
  const reader = new SettingsReader(given);
  const runtimeDir = reader.path('runtimeDir');
  return {
    members: given.peersFile ? readPlainHost(reader) : readCluster(reader),
    // A slot's name has four digits.
    slots: reader.integer('slots', 1, 10_000),
    imexSet: readImexSet(reader),
    unresponsiveTimeoutMs: reader.duration('unresponsiveTimeout'),
    configDir: reader.path('configDir', given.peersFile ? runtimeDir : '/imexd'),
    hostsFile: reader.path('hostsFile'),
    runtimeDir,
    http: readHttp(reader),
    log: { verbosity: reader.integer('verbosity', 0, 1000), format: reader.oneOf('logFormat', ['text', 'json']) },
    ignored: reader.ignored,
  };
}

function readPlainHost(reader: SettingsReader): PlainHostSettings {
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

function readHttp(reader: SettingsReader): Settings['http'] {
  if (reader.given.httpEndpoint === '') return undefined;
  const [, ipv6, name, port] = /^(?:\[(.+)\]|([\w.-]*)):(\d{1,5})$/.exec(reader.text('httpEndpoint')) ?? [];
  const badHost = ipv6 ? !canonicalAddress(ipv6) : /^[\d.]+$/.test(name ?? '') && !canonicalAddress(name ?? '');
  if (badHost || !(Number(port) >= 1 && Number(port) <= 65_535)) {
    reader.refuse('httpEndpoint', 'use :8080, 10.0.0.7:8080 or [fd00::7]:8080, or leave it empty for no server');
  }
  const metricsPath = reader.matching('metricsPath', /^\/[\w./~-]*$/, 'use a route such as /metrics');
  if (OWN_ROUTES.includes(metricsPath)) reader.refuse('metricsPath', 'use a route that is not taken, such as /metrics');
  return { host: ipv6 || name || undefined, port: Number(port), metricsPath };
}
