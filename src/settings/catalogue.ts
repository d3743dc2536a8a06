import { Option, type Command } from 'commander';

export interface Definition {
  flag: string;
  variable: string;
  /** What `--help` calls the value. */
  value: string;
  help: string;
  /** Stands in for a value that is unset, or empty where empty means nothing. */
  fallback?: string;
}

function define(flag: string, variable: string, value: string, help: string, fallback?: string): Definition {
  return { flag: `--${flag}`, variable, value, help, fallback };
}

/** Every setting of `run`, in the order of `--help`. */
// prettier-ignore
export const CATALOGUE = {
  clique: define('cliqueid', 'CLIQUE_ID', 'id', "the node's NVLink clique; empty if it has no fabric"),
  domainUid: define('compute-domain-uuid', 'COMPUTE_DOMAIN_UUID', 'uid', "the ComputeDomain's UID"),
  domainName: define('compute-domain-name', 'COMPUTE_DOMAIN_NAME', 'name', "the ComputeDomain's name"),
  domainNamespace: define('compute-domain-namespace', 'COMPUTE_DOMAIN_NAMESPACE', 'name', "the ComputeDomain's namespace", 'default'),
  node: define('node-name', 'NODE_NAME', 'name', "this node's name"),
  podIp: define('pod-ip', 'POD_IP', 'address', "this pod's IPv4 or IPv6 address"),
  podUid: define('pod-uid', 'POD_UID', 'uid', "this pod's UID"),
  podName: define('pod-name', 'POD_NAME', 'name', "this pod's name"),
  podNamespace: define('pod-namespace', 'POD_NAMESPACE', 'name', "this pod's namespace"),
  slots: define('max-nodes-per-imex-domain', 'MAX_NODES_PER_IMEX_DOMAIN', 'count', 'slots in a clique; the same on all its nodes', '18'),
  gates: define('feature-gates', 'FEATURE_GATES', 'gates', "the driver's gates, as A=true,B=false"),
  peerNames: define('peer-names', 'PEER_NAMES', 'kind', 'scoped, or plain to share a clique with older Go daemons', 'scoped'),
  deadMemberTimeout: define('dead-member-timeout', 'DEAD_MEMBER_TIMEOUT', 'duration', 'how long a dead member keeps its slot from a replacement; 0 for ever', '60s'),
  unresponsiveTimeout: define('imex-unresponsive-timeout', 'IMEX_UNRESPONSIVE_TIMEOUT', 'duration', 'restart IMEX after this long without an answer; 0 for never', '0'),
  imexConfigOverrides: define('imex-config-overrides', 'IMEX_CONFIG_OVERRIDES', 'pairs', "the driver's KEY=VALUE pairs for IMEX's config; IMEX_SET wins over them"),
  imexSet: define('imex-set', 'IMEX_SET', 'pairs', "KEY=VALUE,KEY=VALUE, laid over IMEX's config"),
  peersFile: define('peers-file', 'PEERS_FILE', 'path', 'run without Kubernetes, with the peers in this file'),
  nodeAddress: define('node-address', 'NODE_ADDRESS', 'address', "with a peers file: this node's address, if its interfaces do not settle it"),
  hostImexConfig: define('host-imex-config', 'HOST_IMEX_CONFIG', 'path', "with a peers file: the host's IMEX config to start from (default: /etc/nvidia-imex/config.cfg)"),
  configDir: define('config-dir', 'CONFIG_DIR', 'path', "folder of IMEX's template and files (default: /imexd; with a peers file, the runtime folder)"),
  hostsFile: define('hosts-file', 'HOSTS_FILE', 'path', "where the slots' names are written", '/etc/hosts'),
  runtimeDir: define('runtime-dir', 'RUNTIME_DIR', 'path', 'folder of the state file that check reads', '/run/compute-domain-daemon'),
  kubeconfig: define('kubeconfig', 'KUBECONFIG', 'path', "kubeconfig (default: the pod's service account, then ~/.kube/config)"),
  httpEndpoint: define('http-endpoint', 'HTTP_ENDPOINT', 'host:port', 'where to serve probes, metrics and status; empty for none', ':8080'),
  metricsPath: define('metrics-path', 'METRICS_PATH', 'path', 'route of the metrics', '/metrics'),
  verbosity: define('v', 'LOG_VERBOSITY', 'level', '5 adds details, 6 every API request', '4'),
  logFormat: define('logging-format', 'LOGGING_FORMAT', 'format', 'text or json', 'text'),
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
