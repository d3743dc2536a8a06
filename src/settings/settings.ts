import { canonicalAddress } from '../core/model/address.ts';
import type { PeerNaming } from '../core/model/names.ts';
import type { GivenSettings } from './catalogue.ts';
import { readMode, type Mode } from './gates.ts';
import { readImexSet } from './imex-set.ts';
import { SettingsReader } from './reader.ts';

const LABEL = '[a-z\\d](?:[a-z\\d-]*[a-z\\d])?';
const NAMESPACE = new RegExp(`^(?=.{1,63}$)${LABEL}$`);
const OBJECT_NAME = new RegExp(`^(?=.{1,253}$)${LABEL}(?:\\.${LABEL})*$`);
/** These are both a label's value and part of the clique's name. */
const NAME_PART = new RegExp(`^(?=.{1,63}$)${LABEL}(?:\\.${LABEL})*$`);
const OWN_ROUTES = ['/livez', '/readyz', '/status'];

export interface ClusterSettings extends Mode {
  kind: 'cluster';
  /** `clique` is empty on a node with no NVLink fabric. */
  domain: { uid: string; name: string; namespace: string; clique: string };
  node: string;
  pod: { name: string; namespace: string; uid: string | undefined; address: string };
  peerNames: PeerNaming;
  deadMemberTimeoutMs: number;
  kubeconfig: string | undefined;
}

export interface PlainHostSettings {
  kind: 'plain-host';
  peersFile: string;
  address: string | undefined;
  /** `named` is false for the default path, which need not exist. */
  hostImexConfig: { path: string; named: boolean };
}

export interface Settings {
  members: ClusterSettings | PlainHostSettings;
  slots: number;
  imexSet: ReadonlyMap<string, string>;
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
  };
}

function readCluster(reader: SettingsReader): ClusterSettings {
  if (!reader.text('domainUid')) {
    reader.refuse(
      'domainUid',
      "the driver passes it through CDI, so enable CDI in this node's container runtime; or set PEERS_FILE to run without Kubernetes",
    );
  }
  const from = (field: string): string => `set it to the pod's ${field}, as the driver's DaemonSet does`;
  const { clique, podUid, kubeconfig } = reader.given;
  return {
    kind: 'cluster',
    domain: {
      uid: reader.matching('domainUid', NAME_PART, "use the ComputeDomain's metadata.uid"),
      name: reader.matching(
        'domainName',
        OBJECT_NAME,
        "use the ComputeDomain's name, which the driver passes through CDI",
      ),
      namespace: reader.matching('domainNamespace', NAMESPACE, "use the name of the ComputeDomain's namespace"),
      clique: clique
        ? reader.matching('clique', NAME_PART, 'use <uuid>.<number> in lower case, or leave it empty')
        : '',
    },
    node: reader.matching('node', OBJECT_NAME, from('spec.nodeName')),
    pod: {
      name: reader.matching('podName', OBJECT_NAME, from('metadata.name')),
      namespace: reader.matching('podNamespace', NAMESPACE, from('metadata.namespace')),
      uid: podUid ? reader.matching('podUid', NAME_PART, from('metadata.uid')) : undefined,
      address: reader.address('podIp'),
    },
    ...readMode(reader),
    peerNames: reader.oneOf('peerNames', ['scoped', 'plain']),
    deadMemberTimeoutMs: reader.duration('deadMemberTimeout'),
    kubeconfig,
  };
}

function readPlainHost(reader: SettingsReader): PlainHostSettings {
  const { nodeAddress, hostImexConfig } = reader.given;
  return {
    kind: 'plain-host',
    peersFile: reader.path('peersFile'),
    address: nodeAddress ? reader.address('nodeAddress') : undefined,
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
