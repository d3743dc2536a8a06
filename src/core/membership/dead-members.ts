import { peerAddress } from '../model/address.ts';
import type { Entry, Self } from '../model/entry.ts';
import type { PodFacts } from '../model/pod.ts';
import type { Clock } from './pacing.ts';

export const PROBE_DEADLINE_MS = 2000;
const PROBE_PERIOD_MS = 2000;
/** A member that accepts is most likely waiting for the kubelet's next probe. */
const PROBE_PERIOD_ALIVE_MS = 5000;
const EVIDENCE_MS = 10_000;
/** Evidence with a longer gap in it starts again. */
const EVIDENCE_GAP_MS = 5000;
const MARK_TURN_MS = 1000;
const WITNESSES = 2;

export type PortState = 'accepted' | 'refused' | 'silent' | 'unknown';

export interface Probe {
  node: string;
  /** Tells a result for this suspicion from one for an earlier one. */
  key: string;
  address: string;
  startedAt: number;
  /** Set when the member may be removed: ask its HTTP port too, and these healthy members' peer ports. */
  witnesses: string[] | undefined;
}

export interface ProbeResult {
  peerPort: PortState;
  httpPort: PortState;
  /** A witness answered, or there is none. Otherwise the silence may be our own network's. */
  witnessed: boolean;
}

/** A member whose pod is unready or missing. */
interface Suspect {
  key: string;
  entry: Entry;
  pod: PodFacts | undefined;
  address: string;
  nextProbeAt: number;
  lastResultAt: number;
  unacceptingSince: number | undefined;
  silentSince: number | undefined;
  /** `pardoned`: it was marked NotReady and wrote Ready again, so it lives. */
  standing: 'doubted' | 'marked' | 'pardoned';
}

/** Whether this daemon is the replacement of the member that has this pod. */
export type Replaces = (node: string, pod: PodFacts, unreadySince: number) => boolean;

export interface Steps {
  probes: Probe[];
  mark: Entry | undefined;
  remove: Entry | undefined;
}

/** Gathers the evidence that a member of the clique is dead. */
export class DeadMembers {
  readonly #self: Self;
  readonly #timeoutMs: number;
  #suspects = new Map<string, Suspect>();
  #witnesses: string[] = [];
  #rank = 0;

  /** `timeoutMs` is 0 if no member is ever to be removed. */
  constructor(self: Self, timeoutMs: number) {
    this.#self = self;
    this.#timeoutMs = timeoutMs;
  }

  observe(entries: readonly Entry[], pods: readonly PodFacts[], ownIndex: number | undefined, now: number): void {
    const { node, clique } = this.#self;
    const cliquePods = pods
      .filter((pod) => pod.clique === clique)
      .sort((a, b) => a.createdAt.localeCompare(b.createdAt));
    const newestPods = new Map(cliquePods.map((pod) => [pod.node, pod]));
    const before = this.#suspects;
    this.#suspects = new Map();
    this.#witnesses = [];
    this.#rank = 0;
    for (const entry of entries) {
      if (entry.clique !== clique || entry.node === node) continue;
      const pod = newestPods.get(entry.node);
      const address = peerAddress(pod?.addresses[0] ?? entry.address);
      if (address === undefined) continue;
      if (pod?.ready) {
        this.#witnesses.push(address);
        if ((entry.index ?? 0) < (ownIndex ?? Infinity)) this.#rank += 1;
        continue;
      }
      const key = `${address} ${pod?.uid} ${pod?.readySince}`;
      const known = before.get(entry.node);
      this.#suspects.set(
        entry.node,
        known?.key === key ? follow(known, entry) : suspect(key, entry, pod, address, now),
      );
    }
  }

  record({ node, key, startedAt }: Probe, { peerPort, httpPort, witnessed }: ProbeResult, now: number): void {
    const member = this.#suspects.get(node);
    if (member?.key !== key) return;
    const unbroken = startedAt - member.lastResultAt <= EVIDENCE_GAP_MS;
    const extend = (since: number | undefined, holds: boolean): number | undefined =>
      holds ? ((unbroken ? since : undefined) ?? startedAt) : undefined;
    member.unacceptingSince = extend(member.unacceptingSince, peerPort === 'refused' || peerPort === 'silent');
    // A refused connection comes from a kernel that is running.
    member.silentSince = extend(member.silentSince, peerPort === 'silent' && httpPort === 'silent' && witnessed);
    member.lastResultAt = now;
    member.nextProbeAt = startedAt + (peerPort === 'accepted' ? PROBE_PERIOD_ALIVE_MS : PROBE_PERIOD_MS);
  }

  /** The probes that it returns count as begun. */
  judge(replaces: Replaces, clock: Clock, wallClock: number): Steps {
    const steps: Steps = { probes: [], mark: undefined, remove: undefined };
    const { now } = clock;
    for (const member of this.#suspects.values()) {
      const { entry, pod, key, address } = member;
      const since = pod && Date.parse(pod.readySince ?? pod.createdAt);
      const ours = this.#timeoutMs > 0 && pod && since !== undefined && replaces(entry.node, pod, since);
      const removableAt = ours ? now + (since + this.#timeoutMs - wallClock) : Infinity;
      const removing = clock.reached(removableAt - EVIDENCE_MS - PROBE_DEADLINE_MS);
      const marking = entry.ready && member.standing !== 'pardoned';

      if ((marking || removing) && clock.reached(member.nextProbeAt)) {
        member.nextProbeAt = Infinity;
        const witnesses = removing ? this.#witnesses.slice(0, WITNESSES) : undefined;
        steps.probes.push({ node: entry.node, key, address, startedAt: now, witnesses });
      }
      if (now - member.lastResultAt > EVIDENCE_GAP_MS) continue;
      const markAt = (member.unacceptingSince ?? Infinity) + EVIDENCE_MS + this.#rank * MARK_TURN_MS;
      if (marking && clock.reached(markAt)) steps.mark ??= entry;
      const removeAt = Math.max(removableAt, (member.silentSince ?? Infinity) + EVIDENCE_MS);
      if (!entry.ready && clock.reached(removeAt)) steps.remove ??= entry;
    }
    return steps;
  }
}

function suspect(key: string, entry: Entry, pod: PodFacts | undefined, address: string, now: number): Suspect {
  const evidence = { lastResultAt: -Infinity, unacceptingSince: undefined, silentSince: undefined };
  return { key, entry, pod, address, nextProbeAt: now + PROBE_PERIOD_MS, standing: 'doubted', ...evidence };
}

function follow(known: Suspect, entry: Entry): Suspect {
  if (entry.ready === known.entry.ready) return { ...known, entry };
  if (!entry.ready) {
    const marked = known.standing === 'doubted' && known.unacceptingSince !== undefined;
    return { ...known, entry, standing: marked ? 'marked' : known.standing };
  }
  const standing = known.standing === 'doubted' ? 'doubted' : 'pardoned';
  return { ...known, entry, standing, unacceptingSince: undefined, silentSince: undefined };
}
