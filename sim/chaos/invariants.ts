// The rules that hold at all times, judged from what IMEX and the API server saw. Each returns its violations.
import type { JournalEntry, LinkChange, View } from '../imex/records.ts';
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

/** What the IMEXes of one pod recorded. */
export interface ImexHistory {
  address: string;
  journal: readonly JournalEntry[];
  links: readonly LinkChange[];
}

/**
 * Each time since `since` that a node turned Ready for the first time with its present IMEX, beside a Ready member
 * whose present IMEX it had never been connected to. Members at the `excused` addresses hold nobody.
 */
export function blindReleases(
  versions: readonly ListVersion[],
  histories: readonly ImexHistory[],
  excused: ReadonlySet<string>,
  since: number,
): string[] {
  const released = new Set<number>();
  const historyOf = (address: string): ImexHistory | undefined => histories.find((one) => one.address === address);
  const imexAt = (address: string, at: number): JournalEntry | undefined =>
    historyOf(address)?.journal.findLast((entry) => entry.event === 'serving' && entry.at <= at);
  return versions.flatMap(({ at, entries }, nth) => {
    const ready = entries.filter(({ status }) => status === 'Ready');
    const wasReady = (address: string): boolean =>
      versions[nth - 1]?.entries.some((old) => old.ipAddress === address && old.status === 'Ready') ?? false;
    return ready.flatMap(({ nodeName, ipAddress }) => {
      const own = imexAt(ipAddress, at);
      if (wasReady(ipAddress) || !own || released.has(own.pid)) return [];
      released.add(own.pid);
      const links = historyOf(ipAddress)?.links ?? [];
      const connected = links.filter((link) => link.pid === own.pid && link.state === 'CONNECTED' && link.at <= at);
      const unmet = ready.filter((peer) => {
        const theirs = imexAt(peer.ipAddress, at);
        if (peer.ipAddress === ipAddress || excused.has(peer.ipAddress) || !theirs) return false;
        return !connected.some((link) => link.index === peer.index && link.at >= theirs.at);
      });
      return at < since
        ? []
        : unmet.map((peer) => `${nodeName} was released at ${clock(at)} with no link to ${peer.nodeName}`);
    });
  });
}

/** Each time since `since` that one of these addresses was listed as NotReady, having last been listed as Ready. */
export function withdrawnReleases(
  versions: readonly ListVersion[],
  addresses: readonly string[],
  since: number,
): string[] {
  const wasReady = new Map<string, boolean>();
  return versions.flatMap(({ at, entries }) =>
    entries.flatMap(({ nodeName, ipAddress, status }) => {
      const isWithdrawn = wasReady.get(ipAddress) && status !== 'Ready';
      wasReady.set(ipAddress, status === 'Ready');
      return isWithdrawn && at >= since && addresses.includes(ipAddress)
        ? [`${nodeName} turned NotReady at ${clock(at)}`]
        : [];
    }),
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
