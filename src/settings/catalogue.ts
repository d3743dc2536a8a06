import { Option, type Command } from 'commander';

export interface Definition {
  flag: string;
  variable: string;
  /** What `--help` calls the value. */
  value: string;
  help: string;
  /** Stands in for a value that is unset, or empty where empty means nothing. */
  fallback?: string;
  /** `site` is what an operator may choose for a daemon pod; `plain-host` has no meaning in one. */
  setBy: 'driver' | 'site' | 'plain-host';
}

const definer =
  (setBy: Definition['setBy']) =>
  (flag: string, variable: string, value: string, help: string, fallback?: string): Definition => ({
    flag: `--${flag}`,
    variable,
    value,
    help,
    fallback,
    setBy,
  });
const [driver, site, plainHost] = [definer('driver'), definer('site'), definer('plain-host')];

/** Every setting of `run`, in the order of `--help`. */
// prettier-ignore
export const CATALOGUE = {
  clique: driver('cliqueid', 'CLIQUE_ID', 'id', "the node's NVLink clique; empty if it has no fabric"),
  domainUid: driver('compute-domain-uuid', 'COMPUTE_DOMAIN_UUID', 'uid', "the ComputeDomain's UID"),
  domainName: driver('compute-domain-name', 'COMPUTE_DOMAIN_NAME', 'name', "the ComputeDomain's name"),
  domainNamespace: driver('compute-domain-namespace', 'COMPUTE_DOMAIN_NAMESPACE', 'name', "the ComputeDomain's namespace", 'default'),
  daemonSetUid: driver('compute-domain-daemonset-uid', 'COMPUTE_DOMAIN_DAEMONSET_UID', 'uid', "for a static daemon, in place of the three above: the ComputeDomainDaemonSet's UID"),
  nodeLocalImex: driver('node-local-fabric-ipc-enabled', 'NODE_LOCAL_FABRIC_IPC_ENABLED', 'boolean', 'on a node with no clique, run an IMEX of one node', 'false'),
  node: driver('node-name', 'NODE_NAME', 'name', "this node's name"),
  podIp: driver('pod-ip', 'POD_IP', 'address', "this pod's IPv4 or IPv6 address"),
  podUid: driver('pod-uid', 'POD_UID', 'uid', "this pod's UID"),
  podName: driver('pod-name', 'POD_NAME', 'name', "this pod's name"),
  podNamespace: driver('pod-namespace', 'POD_NAMESPACE', 'name', "this pod's namespace"),
  slots: driver('max-nodes-per-imex-domain', 'MAX_NODES_PER_IMEX_DOMAIN', 'count', 'slots in a clique; the same on all its nodes', '18'),
  gates: driver('feature-gates', 'FEATURE_GATES', 'gates', "the driver's gates, as A=true,B=false"),
  peerNames: site('peer-names', 'PEER_NAMES', 'kind', "scoped; plain to share a clique with older Go daemons; or listed, the default on a host without PEER_SCOPE, to give IMEX the list as written", 'scoped'),
  meshGate: site('mesh-gate', 'MESH_GATE', 'boolean', 'keep the node NotReady until its IMEX is connected to the Ready members', 'true'),
  deadMemberTimeout: site('dead-member-timeout', 'DEAD_MEMBER_TIMEOUT', 'duration', 'how long a member must be silent before it counts as dead; 0 for never', '60s'),
  unresponsiveTimeout: site('imex-unresponsive-timeout', 'IMEX_UNRESPONSIVE_TIMEOUT', 'duration', 'restart IMEX after this long without an answer; 0 for never', '0'),
  imexConfigOverrides: driver('imex-config-overrides', 'IMEX_CONFIG_OVERRIDES', 'pairs', "the driver's KEY=VALUE pairs for IMEX's config; IMEX_SET wins over them"),
  imexSet: site('imex-set', 'IMEX_SET', 'pairs', "KEY=VALUE,KEY=VALUE, laid over IMEX's config"),
  peersFile: plainHost('peers-file', 'PEERS_FILE', 'path', "run without Kubernetes, with the peers in this file; auto for the nodes file that IMEX's config names"),
  peerScope: plainHost('peer-scope', 'PEER_SCOPE', 'name', "with a peers file: give IMEX slot names, with this word in them to keep domains apart"),
  nodeAddress: plainHost('node-address', 'NODE_ADDRESS', 'address', "with a peers file: this node's address, if its interfaces do not settle it"),
  hostImexConfig: plainHost('host-imex-config', 'HOST_IMEX_CONFIG', 'path', "with a peers file: the host's IMEX config to start from (default: /etc/nvidia-imex/config.cfg)"),
  configDir: site('config-dir', 'CONFIG_DIR', 'path', "folder of IMEX's template and files (default: /imexd; with a peers file, the runtime folder)"),
  hostsFile: site('hosts-file', 'HOSTS_FILE', 'path', "where the slots' names are written; unset on a plain host, only IMEX sees them", '/etc/hosts'),
  runtimeDir: site('runtime-dir', 'RUNTIME_DIR', 'path', "folder of the supervisor's state and socket, where check finds it", '/run/compute-domain-daemon'),
  kubeconfig: site('kubeconfig', 'KUBECONFIG', 'path', "kubeconfig (default: the pod's service account, then ~/.kube/config)"),
  httpEndpoint: site('http-endpoint', 'HTTP_ENDPOINT', 'host:port', 'where to serve probes, metrics and status; empty for none', ':8080'),
  metricsPath: site('metrics-path', 'METRICS_PATH', 'path', 'route of the metrics', '/metrics'),
  verbosity: driver('v', 'LOG_VERBOSITY', 'level', '5 adds details, 6 every API request', '4'),
  logFormat: site('logging-format', 'LOGGING_FORMAT', 'format', 'text or json', 'text'),
} as const;

export type SettingName = keyof typeof CATALOGUE;

/** The settings as they were given. A flag has already won over its variable. */
export type GivenSettings = Partial<Record<SettingName, string>>;

function optionFor({ flag, variable, value, help, fallback }: Definition): Option {
  const description = fallback ? `${help} (default: ${fallback})` : help;
  if (flag !== '--v') return new Option(`${flag} <${value}>`, description).env(variable);
  // Go programs take `-v=4` too.
  return new Option(`-v, --v <${value}>`, description).env(variable).argParser((level) => level.replace(/^=/, ''));
}

/** Declares the settings on the root command, and returns a way to read them once it has parsed. */
export function addSettingFlags(program: Command): () => GivenSettings {
  const options = Object.entries(CATALOGUE).map(([name, definition]) => [name, optionFor(definition)] as const);
  for (const [, option] of options) program.addOption(option);
  for (const ignored of ['--vmodule', '--log-flush-frequency']) {
    program.addOption(new Option(`${ignored} <value>`).hideHelp());
  }
  return () =>
    Object.fromEntries(options.map(([name, option]) => [name, program.getOptionValue(option.attributeName())]));
}
