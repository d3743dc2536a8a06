import { slotNames } from '../../core/model/names.ts';
import { PeersFollower } from '../../core/peers-file/follower.ts';
import type { PlainHostSettings } from '../../settings/settings.ts';
import type { MemberSource, SourceContext } from '../source.ts';
import { checkSiteFiles } from './site-files.ts';
import { PlainHostSource } from './source.ts';

export function openPlainHost(host: PlainHostSettings, context: SourceContext): MemberSource {
  checkSiteFiles(host, context);
  const names = slotNames(context.settings.slots);
  return new PlainHostSource(new PeersFollower({ path: host.peersFile, names, nodeAddress: host.address }), context);
}
