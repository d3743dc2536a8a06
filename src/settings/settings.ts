import { canonicalAddress } from '../text/address.ts';
import type { GivenSettings } from './catalogue.ts';
import { readCluster, type ClusterSettings } from './cluster.ts';
import { readPlainHost, type PlainHostSettings } from './host.ts';
import { readImexSet } from './imex-set.ts';
import { SettingsReader } from './reader.ts';

const OWN_ROUTES = ['/livez', '/readyz', '/status'];

export type { ClusterSettings, PlainHostSettings };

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
