import { peerAddress } from '../../text/address.ts';
import { quoted } from '../../text/printable.ts';
import type { Action, Request } from './actions.ts';
import type { Facts, MembershipRules } from './entry-state.ts';
import { entriesOf, type Entry } from './entry.ts';
import type { Notice } from './fault-log.ts';
import { currentPod, type PodFacts } from './pod.ts';
import type { Probe, ProbeResult } from './port-evidence.ts';
import { slotHolders } from './slots.ts';
import { Suspect } from './suspect.ts';
import { parseSuspicion, SUSPICION_ANNOTATION, type SuspicionWrite } from './suspicion.ts';
import { OWN_POD_READS, type Clock } from './timing.ts';
import type { Ending } from './writer.ts';

/** After so many conflicts in a row, the watch of the pods may have stalled. */
const CONFLICTS_BEFORE_RELIST = 3;

/** Other members' entries that are to be made NotReady, and to be removed. */
export interface DeadEntries {
  mark?: Entry | undefined;
  remove?: Entry | undefined;
}

/** Finds out with the other daemons which members of the clique are dead, and objects when this one is suspected. */
export class DeadMembers {
  readonly #rules: MembershipRules;
  #suspects = new Map<string, Suspect>();
  #witnesses: string[] = [];
  #rank = 0;
  /** Declarations that may have been applied although the answer says otherwise, as when one was sent twice. */
  #unsure: SuspicionWrite[] = [];

  constructor(rules: MembershipRules) {
    this.#rules = rules;
  }

  observe({ list, cliquePods, inContact }: Facts, ownIndex: number | undefined, now: number): void {
    const { node, clique } = this.#rules.self;
    const before = this.#suspects;
    this.#suspects = new Map();
    this.#witnesses = [];
    this.#rank = 0;
    if (!cliquePods) return;
    for (const entry of slotHolders(entriesOf(list), clique, this.#rules.slots).values()) {
      if (entry.node === node) continue;
      const pod = currentPod(cliquePods.filter((other) => other.node === entry.node));
      const address = pod?.addresses[0] ?? peerAddress(entry.address);
      if (address === undefined) continue;
      if (pod?.ready) {
        this.#witnesses.push(address);
        if ((entry.index ?? 0) < (ownIndex ?? Infinity)) this.#rank += 1;
        continue;
      }
      const key = `${address} ${pod?.uid} ${pod?.readySince}`;
      const known = before.get(entry.node);
      const suspect = known?.key === key ? known : new Suspect(key, address, entry, now);
      suspect.observe(entry, pod, inContact, now);
      this.#suspects.set(entry.node, suspect);
    }
  }

  /** Tells of each declaration of ours that the pods show to have been applied after all. */
  takeLateNotices(): Action[] {
    const current = this.#unsure.flatMap((write) => {
      const { suspicion } = this.#suspects.get(write.pod.node) ?? {};
      return suspicion && suspicion.id === write.suspicion?.id ? [{ write, dead: suspicion.dead }] : [];
    });
    this.#unsure = current.filter(({ dead }) => !dead).map(({ write }) => write);
    const notices = current.flatMap(({ write, dead }) => (dead && noticeOf(write, this.#rules.self.node)) || []);
    return notices.map((notice) => ({ kind: 'notify', notice }));
  }

  beginProbes(clock: Clock): Probe[] {
    const due = [...this.#suspects.values()].filter(({ ports }) => ports.isProbeDue(clock));
    for (const { ports } of due) ports.probeBegan();
    const witnesses = this.#witnesses;
    return due.map(({ entry, key, address }) => ({ node: entry.node, key, address, startedAt: clock.now, witnesses }));
  }

  probeEnded(probe: Probe, result: ProbeResult, now: number): void {
    const suspect = this.#suspects.get(probe.node);
    if (suspect?.key === probe.key) suspect.ports.record(probe, result, now);
  }

  /** `replaces` says whether this daemon stands in for the member with that pod. */
  wanted(
    ownPod: PodFacts | undefined,
    replaces: (pod: PodFacts) => boolean,
    clock: Clock,
  ): DeadEntries & { requests: Request[] } {
    const observer = { node: this.#rules.self.node, rank: this.#rank, timeoutMs: this.#rules.deadMemberTimeoutMs };
    const suspects = [...this.#suspects.values()];
    const writes = suspects.flatMap((suspect) => suspect.nextWrite(observer, clock) ?? []);
    if (ownPod?.annotations[SUSPICION_ANNOTATION] !== undefined) writes.push({ kind: 'refute', pod: ownPod });
    const dead = ownPod && observer.timeoutMs > 0 ? this.#toReplace(ownPod.uid, replaces, clock) : undefined;
    const reserved = dead?.isFreshlyReserved(clock.now);
    if (dead?.pod && dead.suspicion && !reserved) {
      writes.push({ kind: 'reserve', pod: dead.pod, suspicion: { ...dead.suspicion, replacement: ownPod?.uid } });
    }
    return {
      requests: writes.map((write) => ({
        kind: 'write-suspicion',
        subject: `the suspicion on pod ${write.pod.name}`,
        write,
        deadlineMs: write.kind === 'refute' ? observer.timeoutMs / OWN_POD_READS : undefined,
      })),
      mark: suspects.find((suspect) => suspect.isToBeMarked(observer, clock))?.entry,
      remove: reserved ? dead?.entry : undefined,
    };
  }

  markApplied({ node }: Entry): void {
    const suspect = this.#suspects.get(node);
    if (suspect) suspect.wasMarked = true;
  }

  writeEnded(write: SuspicionWrite, { outcome, sentAt, failures }: Ending, now: number): Action[] {
    const applied = outcome.kind === 'applied';
    const suspect = this.#suspects.get(write.pod.node);
    if (suspect?.pod?.uid === write.pod.uid) suspect.settle(write, applied, sentAt, now);
    if (write.kind === 'declare') {
      this.#unsure = this.#unsure.filter(({ pod }) => pod.uid !== write.pod.uid);
      if (outcome.kind === 'failed' || outcome.kind === 'conflict') this.#unsure.push(write);
    }
    const notice = applied && noticeOf(write, this.#rules.self.node);
    if (notice) return [{ kind: 'notify', notice }];
    return outcome.kind === 'conflict' && failures === CONFLICTS_BEFORE_RELIST
      ? [{ kind: 'relist', watch: 'pods' }]
      : [];
  }

  /** One member at a time: the one that this pod has reserved, or else the first that is free. */
  #toReplace(podUid: string, replaces: (pod: PodFacts) => boolean, clock: Clock): Suspect | undefined {
    const ours = [...this.#suspects.values()].filter(({ pod }) => pod && replaces(pod));
    const reserved = ours.filter(({ suspicion }) => suspicion?.replacement === podUid);
    const free = ours.filter(({ suspicion }) => suspicion?.dead && !suspicion.replacement);
    const choices = [reserved, free, ours].find(({ length }) => length > 0);
    return choices?.find((suspect) => suspect.isRemovable(podUid, clock));
  }
}

function noticeOf({ kind, pod }: SuspicionWrite, ownNode: string): Notice | undefined {
  const about = pod.node;
  const node = quoted(pod.node);
  switch (kind) {
    case 'suspect': {
      const message = `${node} is suspected to be dead: its pod is unready, and its ports are silent to this node`;
      return { type: 'Warning', reason: 'MemberSuspected', message, about };
    }
    case 'declare': {
      const message = `${node} is dead: for DEAD_MEMBER_TIMEOUT, neither it nor any other daemon has refuted the suspicion`;
      return { type: 'Warning', reason: 'MemberDeclaredDead', message, about };
    }
    case 'refute': {
      const by = quoted(parseSuspicion(pod.annotations[SUSPICION_ANNOTATION])?.by ?? '');
      const message = `${pod.node === ownNode ? 'this node' : node} is alive, though ${by} could not reach it`;
      return { type: 'Normal', reason: 'SuspicionRefuted', message, about };
    }
    case 'confirm':
    case 'reserve':
      return undefined;
  }
}
