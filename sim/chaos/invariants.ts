// The rules that hold at all times, judged from what IMEX and the API server saw. Each returns its violations.
import type { JournalEntry, View } from '../imex/records.ts';
import type { ListVersion } from './member-list.ts';

export const EMPTY_SLOT = '127.0.0.2';

const clock = (at: number): string => new Date(at).toISOString();

export function sharedIndices(versions: readonly ListVersion[]): string[] {
  return versions.flatMap(({ at, entries }) =>
    entries.flatMap((entry) => {
      const first = entries.find(({ cliqueID, index }) => cliqueID === entry.cliqueID && index === entry.index);
      return first === entry
        ? []
        : [`${first?.nodeName} and ${entry.nodeName} had index ${entry.index} at ${clock(at)}`];
    }),
  );
}

/** Each time since `since` that one of these addresses left the list, or moved to another index. */
export function lostSlots(versions: readonly ListVersion[], addresses: readonly string[], since: number): string[] {
  return versions.slice(1).flatMap(({ at, entries }, before) =>
    (at >= since ? (versions[before]?.entries ?? []) : [])
      .filter(({ ipAddress }) => addresses.includes(ipAddress))
      .filter((old) => !entries.some(({ ipAddress, index }) => ipAddress === old.ipAddress && index === old.index))
      .map(({ nodeName, index }) => `${nodeName} lost index ${index} at ${clock(at)}`),
  );
}

export interface Arrival {
  at: number;
  index: number;
  address: string;
}

/** Each time that a slot got an address which it did not have in the version before. */
export function arrivals(versions: readonly ListVersion[]): Arrival[] {
  return versions
    .slice(1)
    .flatMap(({ at, entries }, before) =>
      entries
        .filter(
          (entry) =>
            !versions[before]?.entries.some((old) => old.index === entry.index && old.ipAddress === entry.ipAddress),
        )
        .map(({ index, ipAddress }) => ({ at, index, address: ipAddress })),
    );
}

/**
 * A signal since `since` must show IMEX an address that it lacked. Failing that, it uses up one arrival of a peer:
 * IMEX may have read the hosts file just after that arrival, or the peer may have been out of the list for a while.
 */
export function needlessSignals(
  journal: readonly JournalEntry[],
  arrived: readonly Arrival[],
  since: number,
): string[] {
  const unused = [...arrived];
  let known: View | undefined;
  return journal.flatMap((entry) => {
    if (!('addresses' in entry)) return [];
    const before = known;
    known = entry;
    if (entry.event !== 'reload' || entry.at < since) return [];
    const isNew = entry.addresses.some(
      (address, at) => address && address !== EMPTY_SLOT && address !== before?.addresses[at],
    );
    if (isNew) return [];
    const excuse = unused.findIndex(
      ({ index, address }) => index !== entry.index && entry.addresses[index] === address,
    );
    if (excuse >= 0) unused.splice(excuse, 1);
    return excuse >= 0 ? [] : [`a SIGUSR1 at ${clock(entry.at)} brought no new address`];
  });
}

export function hastySignals(journal: readonly JournalEntry[]): string[] {
  const when = { dropped: 'within 5 s of the last', 'killed-early': 'before IMEX had its handler' };
  return journal.flatMap(({ event, at }) =>
    event === 'dropped' || event === 'killed-early' ? [`a SIGUSR1 at ${clock(at)} came ${when[event]}`] : [],
  );
}

/**
 * An IMEX may be followed by another only if it is among the `doomed`, or exited by itself. The end of its supervisor
 * is no excuse, and neither is a hang, since IMEX_UNRESPONSIVE_TIMEOUT is off, as by default.
 */
export function needlessRestarts(journal: readonly JournalEntry[], doomed: ReadonlySet<number>): string[] {
  const starts = journal.filter(({ event }) => event === 'start');
  return starts.slice(1).flatMap((next, at) => {
    const pid = starts[at]?.pid ?? 0;
    const exited = doomed.has(pid) || journal.some((entry) => entry.pid === pid && entry.event === 'failed');
    return exited ? [] : [`IMEX ${pid} was replaced at ${clock(next.at)} for no reason`];
  });
}

/** A second IMEX on a node finds the ports of the first one taken. */
export function doubledProcesses(journal: readonly JournalEntry[]): string[] {
  return journal.flatMap((entry) =>
    entry.event === 'failed' && entry.reason.includes('NV_ERR_IN_USE')
      ? [`IMEX ${entry.pid} was started beside another at ${clock(entry.at)}`]
      : [],
  );
}
