import { isSlotName, slotNames } from '../imex/core/names.ts';
import { loopbackNames, obstacleToPrivateHosts } from '../imex/private-hosts.ts';
import { imexFilePaths } from '../imex/programs.ts';
import { commandOf } from '../imex/proc.ts';
import { ensureFile } from '../imex/replace-file.ts';
import { KEEP_SLOT_NAMES, type PlainHostSettings } from '../settings/host.ts';
import type { Settings } from '../settings/settings.ts';
import type { MemberSource, SourceContext } from '../supervisor/source.ts';
import type { Log } from '../text/log.ts';
import { messageOf, quoted } from '../text/printable.ts';
import { PeersFollower, type FollowerOptions } from './core/follower.ts';
import { nodesFileOf, PACKAGED_NODES_FILE, readHostTemplate } from './imex-config.ts';
import { checkSiteFiles, isSameFile } from './site-files.ts';
import { PlainHostSource } from './source.ts';

export function openPlainHost(host: PlainHostSettings, context: SourceContext): MemberSource {
  const { settings, log, adopted, runningIndex, runningNodes } = context;
  const nodes = adopted?.nodes ?? runningNodes;
  const follower = new PeersFollower({
    path: nodes ? peersFileUnderImex(host, settings) : findPeersFile(host, settings, log),
    names: namesFor(host, nodes, context),
    nodeAddress: host.address,
    adopted,
    running: !adopted && nodes ? { index: runningIndex, nodes } : undefined,
  });
  return new PlainHostSource(follower, context);
}

/** Returns the file to follow. Throws an `InputError` if the daemon must not start with these files. */
export function findPeersFile(host: PlainHostSettings, settings: Settings, log: Pick<Log, 'warn'>): string {
  const template = readHostTemplate(host, settings.configDir);
  const nodesFile = nodesFileOf(template);
  const peersFile = host.peersFile ?? nodesFile;
  checkSiteFiles({ peersFile, nodesFile, imexConfig: host.hostImexConfig.path }, settings);
  // A site that leaves the package's default in IMEX's config, and sets PEERS_FILE, has made its choice.
  if (nodesFile !== PACKAGED_NODES_FILE && !isSameFile(nodesFile, peersFile)) {
    log.warn(
      'OtherNodesFile',
      `IMEX's config has IMEX_NODE_CONFIG_FILE=${quoted(nodesFile)}, but the peers come from ${quoted(peersFile)}: if the first is the site's list, set PEERS_FILE=auto`,
    );
  }
  return peersFile;
}

/** No fault in the site's files may stop the supervisor of a running IMEX. At worst, it follows that IMEX's own list. */
function peersFileUnderImex(host: PlainHostSettings, { configDir }: Settings): string {
  try {
    return host.peersFile ?? nodesFileOf(readHostTemplate(host, configDir));
  } catch {
    return imexFilePaths(configDir).nodesPath;
  }
}

/** An IMEX that runs has read its names, and its peers have the same, so they win over the settings. */
function namesFor(
  host: PlainHostSettings,
  runningNodes: readonly string[] | undefined,
  { settings, log }: SourceContext,
): FollowerOptions['names'] {
  const wanted = host.isListed ? 'listed' : slotNames(settings.slots, host.scope);
  if (!runningNodes) return wanted;
  const running = runningNodes.every(isSlotName) ? runningNodes : 'listed';
  if (running !== 'listed' && host.isListed && !host.hasChosenNames) keepSlotNames(log);
  else if (String(running) !== String(wanted)) {
    log.warn(
      'IMEXConfigChanged',
      'the running IMEX has another PEER_NAMES, PEER_SCOPE or MAX_NODES_PER_IMEX_DOMAIN, which stays until the service is restarted',
    );
  }
  return running;
}

/** Slot names were the default until 0.2.0. A node that lost them at its next restart would be split from its rack. */
function keepSlotNames(log: Log): void {
  try {
    ensureFile(KEEP_SLOT_NAMES, 'While this file exists, a host with no PEER_NAMES gives IMEX slot names.\n');
    log.info(
      'SlotNamesKept',
      `this host keeps its slot names until PEER_NAMES is set, or ${KEEP_SLOT_NAMES} is removed`,
    );
  } catch (error) {
    log.warn(
      'IMEXConfigChanged',
      `the running IMEX has slot names, which are no longer the default, and ${messageOf(error)}: set PEER_NAMES=scoped before the next restart`,
    );
  }
}

/** Whether a new IMEX may be given a hosts file that only it sees. */
export function keepsNamesPrivate(host: PlainHostSettings, { hostsFile }: Settings, log: Log): boolean {
  // A container's hosts file serves nobody else.
  const hasOwnContainer = commandOf(1).some((word) => word.includes('compute-domain-daemon'));
  if (host.sharesHostsFile || hasOwnContainer) return false;
  if (host.isListed) return loopbackNames().length > 0 && !obstacleToPrivateHosts();
  const obstacle = obstacleToPrivateHosts();
  if (obstacle) {
    log.warn(
      'SlotNamesShared',
      `IMEX cannot have a hosts file of its own (${obstacle}), so the slots' names go to ${hostsFile}, where they can change other programs' reverse look-ups: run as root with RestrictNamespaces=mnt, or set PEER_NAMES=listed`,
    );
  }
  return !obstacle;
}
