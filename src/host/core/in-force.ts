// Decides which list is in force when the peers file, a name's address or an interface changes.
import type { Layout } from '../../imex/core/layout.ts';
import { isSlotName } from '../../imex/core/names.ts';
import { quoted, someOf } from '../../text/printable.ts';
import { EMPTY_SLOT } from './node-list.ts';
import { loopsBack, ownAddresses, parsePeersFile, rosterOf } from './peers.ts';
import type { ListedPeer, Network, PeerList, Roster } from './peers.ts';

interface GoodList {
  listed: readonly ListedPeer[];
  roster: Roster;
}

export interface PeersInForce {
  /** The last good list. */
  good: GoodList | undefined;
  /** Why the file is not in force, or not all of it. It completes a sentence that begins with the file's path. */
  lag: string | undefined;
  /** The file is sound, but would end IMEX, and so waits for a reload. */
  isPending?: boolean;
}

interface Rules {
  reloaded: boolean;
  /** IMEX gets the list as written, and so must restart for any other. */
  isListed: boolean;
}

export const NO_PEERS: PeersInForce = { good: undefined, lag: undefined };

/** The list that an earlier supervisor had in force. */
export function peersOfLayout({ self, peers, nodes }: Layout): PeersInForce {
  const hosts = new Map([self, ...peers].map(({ index, node }) => [index, node]));
  const entries = nodes.map((entry, index) => (isSlotName(entry) ? (hosts.get(index) ?? EMPTY_SLOT) : entry));
  const list = parsePeersFile(entries.join('\n'), entries.length);
  if ('fault' in list) return NO_PEERS;
  const unresolved = list.listed.filter(({ index }) => !hosts.has(index));
  return { good: { listed: list.listed, roster: { self, peers, unresolved } }, lag: undefined };
}

/** Takes in what the file says now. */
export function afterList(before: PeersInForce, list: PeerList, network: Network, rules: Rules): PeersInForce {
  // A DNS cache repeats a wrong answer for minutes. So while this node has its address, DNS alone cannot change it.
  const self = before.good?.roster.self;
  const answer = self && network.answers.get(self.node);
  const keepsAddress = self && !rules.reloaded && ownAddresses(network).includes(self.address);
  if (!keepsAddress || !answer || answer.includes(self.address) || loopsBack(answer)) {
    return decide(before.good, list, network, rules);
  }
  const answers = new Map(network.answers).set(self.node, [self.address]);
  const after = decide(before.good, list, { ...network, answers }, rules);
  const doubt = `lists this node as ${quoted(self.node)}, which now resolves to ${someOf(answer)} and not to ${self.address}: IMEX runs on, so mend the name, or reload if it is meant`;
  return { ...after, lag: after.lag ?? (after.good?.roster.self?.node === self.node ? doubt : undefined) };
}

function decide(good: GoodList | undefined, list: PeerList, network: Network, rules: Rules): PeersInForce {
  const { reloaded, isListed } = rules;
  const entriesOf = ({ listed }: GoodList): string => (isListed ? listed.map(({ written }) => written).join() : '');
  const endsImex = (next: GoodList): boolean =>
    !!good?.roster.self && (placeOf(next) !== placeOf(good) || entriesOf(next) !== entriesOf(good));
  const keepLastGood = (why: string): PeersInForce => {
    if (!good) return { good, lag: why };
    // The names of the list that stays are still followed.
    const roster = rosterOf(good.listed, network, good.roster);
    const kept = 'fault' in roster || endsImex({ ...good, roster }) ? good : { ...good, roster };
    return { good: kept, lag: `${why}; the last good list stays in force` };
  };
  if ('fault' in list) return keepLastGood(list.fault);
  const roster = rosterOf(list.listed, network, good?.roster);
  if ('fault' in roster) return keepLastGood(roster.fault);

  const next = { listed: list.listed, roster };
  if (good && endsImex(next)) {
    const wasOther = ({ host }: ListedPeer): boolean => good.roster.unresolved.some((old) => old.host === host);
    const maybeSelf = roster.self ? undefined : roster.unresolved.find((entry) => !wasOther(entry));
    if (maybeSelf) return keepLastGood(`${noAddress(maybeSelf)}, and may be this node`);
    if (!reloaded) {
      const place = placeOf(next);
      const change = place === placeOf(good) ? 'is another list' : `moves this node to ${place}`;
      const effect = place ? `${change}, which restarts IMEX` : 'drops this node, which ends IMEX';
      return {
        ...keepLastGood(`${effect}, so it waits for 'systemctl reload compute-domain-daemon'`),
        isPending: true,
      };
    }
  }
  const [unresolved] = roster.unresolved;
  const loss = isListed ? 'IMEX cannot reach it' : 'its slot is empty';
  return {
    good: next,
    lag: unresolved && `${noAddress(unresolved)}, so ${loss}: check the name, or write the address`,
  };
}

function placeOf({ roster: { self } }: GoodList): string {
  return self ? `index ${self.index} at ${self.address}` : '';
}

function noAddress({ line, host }: ListedPeer): string {
  return `line ${line}: ${quoted(host)} has not resolved to a usable address`;
}
