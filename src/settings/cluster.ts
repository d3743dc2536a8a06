import type { PeerNaming } from '../imex/core/names.ts';
import { parseBoolean, type SettingsReader } from './reader.ts';

const LABEL = '[a-z\\d](?:[a-z\\d-]*[a-z\\d])?';
const NAMESPACE = new RegExp(`^(?=.{1,63}$)${LABEL}$`);
const OBJECT_NAME = new RegExp(`^(?=.{1,253}$)${LABEL}(?:\\.${LABEL})*$`);
/** These are both a label's value and part of the clique's name. */
const NAME_PART = new RegExp(`^(?=.{1,63}$)${LABEL}(?:\\.${LABEL})*$`);

interface Mode {
  store: 'clique' | 'status';
  peersBy: 'names' | 'addresses';
}

export interface ClusterSettings extends Mode {
  kind: 'cluster';
  /** It belongs to a ComputeDomainDaemonSet and serves all domains. `domain` then has that UID, and no name. */
  isStatic: boolean;
  /** The node has no clique, and runs an IMEX of its own all the same. */
  nodeLocalImex: boolean;
  /** `clique` is empty on a node with no NVLink fabric. */
  domain: { uid: string; name: string; namespace: string; clique: string };
  node: string;
  pod: { name: string; namespace: string; uid: string | undefined; address: string };
  peerNames: PeerNaming;
  deadMemberTimeoutMs: number;
  meshGate: boolean;
  kubeconfig: string | undefined;
}

export function readCluster(reader: SettingsReader): ClusterSettings {
  const from = (field: string): string => `set it to the pod's ${field}, as the driver's DaemonSet does`;
  const { clique, daemonSetUid, podUid, kubeconfig } = reader.given;
  const isStatic = Boolean(daemonSetUid);
  const mode: Mode = isStatic ? { store: 'clique', peersBy: 'names' } : readMode(reader);
  if (reader.text('peerNames') === 'listed') reader.refuse('peerNames', 'use scoped or plain: listed needs PEERS_FILE');
  return {
    kind: 'cluster',
    isStatic,
    nodeLocalImex: !isStatic && !clique && reader.boolean('nodeLocalImex'),
    domain: {
      ...(isStatic ? readDaemonSet(reader) : readDomain(reader)),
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
    ...mode,
    peerNames: reader.oneOf('peerNames', ['scoped', 'plain']),
    deadMemberTimeoutMs: reader.duration('deadMemberTimeout'),
    meshGate: reader.boolean('meshGate'),
    kubeconfig,
  };
}

type Owner = Omit<ClusterSettings['domain'], 'clique'>;

function readDomain(reader: SettingsReader): Owner {
  if (!reader.text('domainUid')) {
    reader.refuse(
      'domainUid',
      "the driver passes it through CDI, so enable CDI in this node's container runtime; or set PEERS_FILE to run without Kubernetes",
    );
  }
  return {
    uid: reader.matching('domainUid', NAME_PART, "use the ComputeDomain's metadata.uid"),
    name: reader.matching(
      'domainName',
      OBJECT_NAME,
      "use the ComputeDomain's name, which the driver passes through CDI",
    ),
    namespace: reader.matching('domainNamespace', NAMESPACE, "use the name of the ComputeDomain's namespace"),
  };
}

function readDaemonSet(reader: SettingsReader): Owner {
  if (reader.text('domainUid')) {
    reader.refuse('daemonSetUid', 'COMPUTE_DOMAIN_UUID is set too, and a daemon is static or of one domain: set one');
  }
  const uid = reader.matching('daemonSetUid', NAME_PART, "use the ComputeDomainDaemonSet's metadata.uid");
  return { uid, name: '', namespace: '' };
}

/** The controller passes every gate of the driver. Two of them are ours. */
function readMode(reader: SettingsReader): Mode {
  const pairs = reader
    .text('gates')
    .split(',')
    .map((pair) => pair.split('=').map((part) => part.trim()));
  const gate = (name: string): boolean => {
    const pair = pairs.findLast(([key]) => key === name);
    if (!pair) return true;
    return parseBoolean(pair.slice(1).join('=')) ?? reader.refuse('gates', `write ${name}=true or ${name}=false`);
  };
  const cliques = gate('ComputeDomainCliques');
  const names = gate('IMEXDaemonsWithDNSNames');
  if (cliques && !names) {
    reader.refuse(
      'gates',
      'ComputeDomainCliques, which is on by default, needs IMEXDaemonsWithDNSNames: set ComputeDomainCliques=false or IMEXDaemonsWithDNSNames=true',
    );
  }
  return { store: cliques ? 'clique' : 'status', peersBy: names ? 'names' : 'addresses' };
}
