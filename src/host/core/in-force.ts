import { quoted, someOf } from '../../text/printable.ts';
import type { Layout } from '../../imex/core/layout.ts';
import { isSlotName } from '../../imex/core/names.ts';
import { parsePeersFile, type ListedPeer, type PeerList } from './parse.ts';
import { loopsBack, ownAddresses, rosterOf, type Roster, type Surroundings } from './roster.ts';

/** A change that ends IMEX can be a file that is half written, and cannot be taken back. */
export const ENDING_CHANGE_MS = 10_000;

interface GoodList {
  listed: readonly ListedPeer[];
  roster: Roster;
}

export interface PeersInForce {
  /** The last good list. */
  good: GoodList | undefined;
  /** A change that would end IMEX, and since when it has been the same. */
  held: { list: PeerList; place: string; since: number } | undefined;
  /** Why the file is not in force, or not all of it. It completes a sentence that begins with the file's path. */
  lag: string | undefined;
}

interface Occasion {
  now: number;
  reloaded: boolean;
  /** IMEX gets the list as written, and so must restart for any other. */
  isListed?: boolean;
}

export const NO_PEERS: PeersInForce = { good: undefined, held: undefined, lag: undefined };

/** The list that an earlier supervisor had in force. */
export function peersOfLayout({ self, peers, nodes }: Layout): PeersInForce {
  const hosts = new Map([self, ...peers].map(({ index, node }) => [index, node]));
  const entries = nodes.map((entry, index) => (isSlotName(entry) ? (hosts.get(index) ?? '-') : entry));
  const list = parsePeersFile(entries.join('\n'), entries.length);
  if ('fault' in list) return NO_PEERS;
  const unresolved = list.listed.filter(({ index }) => !hosts.has(index));
  return { ...NO_PEERS, good: { listed: list.listed, roster: { self, peers, unresolved } } };
}

/** Takes in what the file says now. `list` is the same object for as long as the file has not been seen to change. */
export function afterList(
  before: PeersInForce,
  list: PeerList,
  around: Surroundings,
  occasion: Occasion,
): PeersInForce {
  // A cache repeats one wrong answer for minutes. So while this node has its address, DNS alone does not take it.
  const self = before.good?.roster.self;
  const answer = self && around.answers.get(self.node);
  const keepsAddress = self && !occasion.reloaded && ownAddresses(around).includes(self.address);
  if (!keepsAddress || !answer || answer.includes(self.address) || loopsBack(answer)) {
    return afterAnswers(before, list, around, occasion);
  }
  const answers = new Map(around.answers).set(self.node, [self.address]);
  const after = afterAnswers(before, list, { ...around, answers }, occasion);
  const doubt = `lists this node as ${quoted(self.node)}, which now resolves to ${someOf(answer)} and not to ${self.address}: IMEX runs on, so mend the name, or reload if it is meant`;
  return { ...after, lag: after.lag ?? (after.good?.roster.self?.node === self.node ? doubt : undefined) };
}

function afterAnswers(
  { good, held }: PeersInForce,
  list: PeerList,
  around: Surroundings,
  { now, reloaded, isListed }: Occasion,
): PeersInForce {
  const entriesOf = ({ listed }: GoodList): string => (isListed ? listed.map(({ written }) => written).join() : '');
  const endsImex = (next: GoodList): boolean =>
    !!good?.roster.self && (placeOf(next) !== placeOf(good) || entriesOf(next) !== entriesOf(good));
  const keep = (why: string, hold?: PeersInForce['held']): PeersInForce => {
    if (!good) return { ...NO_PEERS, lag: why };
    // The names of the list that stays are still followed.
    const roster = rosterOf(good.listed, around, good.roster);
    const kept = 'fault' in roster || endsImex({ ...good, roster }) ? good : { ...good, roster };
    return { good: kept, held: hold, lag: `${why}; the last good list stays in force` };
  };
  if ('fault' in list) return keep(list.fault);
  const roster = rosterOf(list.listed, around, good?.roster);
  if ('fault' in roster) return keep(roster.fault);

  const next = { listed: list.listed, roster };
  if (good && endsImex(next)) {
    const wasOther = ({ host }: ListedPeer): boolean => good.roster.unresolved.some((old) => old.host === host);
    const maybeSelf = roster.self ? undefined : roster.unresolved.find((entry) => !wasOther(entry));
    if (maybeSelf) return keep(`${noAddress(maybeSelf)}, and may be this node`);
    const place = placeOf(next);
    const hold = held?.list === list && held.place === place ? held : { list, place, since: now };
    if (!reloaded && now - hold.since < ENDING_CHANGE_MS) {
      const change = place === placeOf(good) ? 'is another list' : `moves this node to ${place}`;
      const effect = place ? `${change}, which restarts IMEX` : 'drops this node, which ends IMEX';
      return keep(`${effect}, so it must stay the same for ${ENDING_CHANGE_MS / 1000} s, or be reloaded`, hold);
    }
  }
  const [unresolved] = roster.unresolved;
  const loss = isListed ? 'IMEX cannot reach it' : 'its slot is empty';
  const lag = unresolved && `${noAddress(unresolved)}, so ${loss}: check the name, or write the address`;
  return { good: next, held: undefined, lag };
}

function placeOf({ roster: { self } }: GoodList): string {
  return self ? `index ${self.index} at ${self.address}` : '';
}

function noAddress({ line, host }: ListedPeer): string {
  return `line ${line}: ${quoted(host)} has not resolved to a usable address`;
}
