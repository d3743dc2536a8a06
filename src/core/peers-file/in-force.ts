import type { ListedPeer, PeerList } from './parse.ts';
import { rosterOf, type Roster, type Surroundings } from './roster.ts';
import { quoted } from '../../text/printable.ts';

/** A change that ends IMEX can be a file that is half written, and cannot be taken back. */
export const HOLD_MS = 10_000;

export interface PeersInForce {
  /** The last good list. */
  good: { listed: readonly ListedPeer[]; roster: Roster } | undefined;
  /** A change that would move or unlist this node, and since when it has been the same. */
  held: { list: PeerList; place: string; since: number } | undefined;
  /** Why the file is not in force, or not all of it. It completes a sentence that begins with the file's path. */
  lag: string | undefined;
}

export const NO_PEERS: PeersInForce = { good: undefined, held: undefined, lag: undefined };

const placeOf = ({ self }: Roster): string => (self ? `index ${self.index} at ${self.address}` : '');

/** Takes in what the file says now. `list` is the same object for as long as the file has not been seen to change. */
export function afterList(
  { good, held }: PeersInForce,
  list: PeerList,
  around: Surroundings,
  { now, reloaded }: { now: number; reloaded: boolean },
): PeersInForce {
  const endsImex = (roster: Roster): boolean => !!good?.roster.self && placeOf(roster) !== placeOf(good.roster);
  const keep = (why: string, hold?: PeersInForce['held']): PeersInForce => {
    if (!good) return { ...NO_PEERS, lag: why };
    // The names of the list that stays are still followed.
    const roster = rosterOf(good.listed, around, good.roster);
    const kept = 'fault' in roster || endsImex(roster) ? good : { ...good, roster };
    return { good: kept, held: hold, lag: `${why}; the last good list stays in force` };
  };
  if ('fault' in list) return keep(list.fault);
  const roster = rosterOf(list.listed, around, good?.roster);
  if ('fault' in roster) return keep(roster.fault);

  if (endsImex(roster)) {
    const wasOther = ({ host }: ListedPeer): boolean => !!good?.roster.unresolved.some((old) => old.host === host);
    const maybeSelf = roster.self ? undefined : roster.unresolved.find((entry) => !wasOther(entry));
    if (maybeSelf) return keep(`${noAddress(maybeSelf)}, and may be this node`);
    const place = placeOf(roster);
    const hold = held?.list === list && held.place === place ? held : { list, place, since: now };
    if (!reloaded && now - hold.since < HOLD_MS) {
      const change = place ? `moves this node to ${place}, which restarts IMEX` : 'drops this node, which ends IMEX';
      return keep(`${change}, so it must stay the same for ${HOLD_MS / 1000} s, or be reloaded`, hold);
    }
  }
  const [unresolved] = roster.unresolved;
  const lag = unresolved && `${noAddress(unresolved)}, so its slot is empty: check the name, or write the address`;
  return { good: { listed: list.listed, roster }, held: undefined, lag };
}

function noAddress({ line, host }: ListedPeer): string {
  return `line ${line}: ${quoted(host)} has not resolved to a usable address`;
}
