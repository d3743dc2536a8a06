import { isSlotName, slotNames } from '../imex/core/names.ts';
import { PeersFollower, type FollowerOptions } from './core/follower.ts';
import type { PlainHostSettings } from '../settings/settings.ts';
import type { MemberSource, SourceContext } from '../supervisor/source.ts';
import { checkSiteFiles } from './site-files.ts';
import { PlainHostSource } from './source.ts';

export function openPlainHost(host: PlainHostSettings, context: SourceContext): MemberSource {
  checkSiteFiles(host, context);
  const names = namesFor(host, context);
  const follower = new PeersFollower({
    path: host.peersFile,
    names,
    nodeAddress: host.address,
    adopted: context.adopted,
  });
  return new PlainHostSource(follower, context);
}

/** An IMEX that runs has read its names, and its peers have the same, so they win over the settings. */
function namesFor(host: PlainHostSettings, { settings, adopted, log }: SourceContext): FollowerOptions['names'] {
  const wanted = host.isListed ? 'listed' : slotNames(settings.slots, host.scope);
  if (!adopted) return wanted;
  const running = adopted.nodes.every(isSlotName) ? adopted.nodes : 'listed';
  if (String(running) !== String(wanted)) {
    log.warn(
      'IMEXConfigChanged',
      'the running IMEX has another PEER_NAMES, PEER_SCOPE or MAX_NODES_PER_IMEX_DOMAIN, which stays until the service is restarted',
    );
  }
  return running;
}
