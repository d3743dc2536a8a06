import type { PortState } from '../../imex/tcp-probe.ts';
import {
  MEMBER_PROBE_PERIOD_ALIVE_MS,
  MEMBER_PROBE_PERIOD_MS,
  PORT_EVIDENCE_GAP_MS,
  PORT_EVIDENCE_MS,
  type Clock,
} from './timing.ts';

export type { PortState };

export interface Probe {
  node: string;
  /** Tells a result for this period of unreadiness from one for an earlier period or pod. */
  key: string;
  address: string;
  startedAt: number;
  /** The addresses of the members whose pods are Ready. */
  witnesses: readonly string[];
}

export interface ProbeResult {
  peerPort: PortState;
  httpPort: PortState;
  /** False if no witness answers either, so that the silence may be our own network's. */
  witnessed: boolean;
}

/** A refused connection comes from a kernel that is running. */
export function isAnswer(state: PortState): boolean {
  return state === 'accepted' || state === 'refused';
}

/** What this daemon's own probes have shown of one member. */
export class PortEvidence {
  /** When a probe began that got an answer, or another sign of life came. */
  aliveAt = -Infinity;
  /** How often others have shown the member to be better than the probes say, and when they last did. */
  contradicted = { count: 0, at: -Infinity };
  /** When the first probe of the present silence ended. */
  firstSilentAt = Infinity;
  #nextProbeAt: number;
  #last: { peerPort: PortState; at: number } | undefined;
  #unacceptingSince = Infinity;
  #silentSince = Infinity;

  /** A pod that is starting is unready for a moment, which costs no probe. */
  constructor(now: number) {
    this.#nextProbeAt = now + MEMBER_PROBE_PERIOD_MS;
  }

  isProbeDue(clock: Clock): boolean {
    return clock.reached(this.#nextProbeAt);
  }

  probeBegan(): void {
    this.#nextProbeAt = Infinity;
  }

  probeSoon(now: number): void {
    if (this.#nextProbeAt < Infinity) this.#nextProbeAt = Math.min(this.#nextProbeAt, now);
  }

  record({ startedAt }: Probe, result: ProbeResult, now: number): void {
    const peerPort = result.witnessed ? result.peerPort : 'unknown';
    const last = this.#last;
    const unbroken = last !== undefined && startedAt - last.at <= PORT_EVIDENCE_GAP_MS;
    const extend = (since: number, holds: boolean): number =>
      holds ? Math.min(unbroken ? since : Infinity, startedAt) : Infinity;
    this.#unacceptingSince = extend(this.#unacceptingSince, peerPort === 'refused' || peerPort === 'silent');
    this.#silentSince = extend(this.#silentSince, peerPort === 'silent' && result.httpPort === 'silent');
    if (this.#silentSince === startedAt) this.firstSilentAt = now;
    if (isAnswer(peerPort) || isAnswer(result.httpPort)) this.aliveAt = Math.max(this.aliveAt, startedAt);
    // Something has changed over there, so what was said against the earlier probes is void.
    if (peerPort !== last?.peerPort) this.contradicted = { count: 0, at: -Infinity };
    this.#last = { peerPort, at: now };
    this.#nextProbeAt = startedAt + (peerPort === 'accepted' ? MEMBER_PROBE_PERIOD_ALIVE_MS : MEMBER_PROBE_PERIOD_MS);
  }

  contradict(now: number): void {
    if (this.#unacceptingSince < Infinity) this.contradicted = { count: this.contradicted.count + 1, at: now };
  }

  /** When the present silence of both ports began. Infinity if there is none. */
  silentSince(now: number): number {
    return this.#isFresh(now) ? this.#silentSince : Infinity;
  }

  /** When the peer port will have accepted nothing for long enough. */
  unacceptingAt(now: number): number {
    return this.#isFresh(now) ? this.#unacceptingSince + PORT_EVIDENCE_MS : Infinity;
  }

  #isFresh(now: number): boolean {
    return this.#last !== undefined && now - this.#last.at <= PORT_EVIDENCE_GAP_MS;
  }
}
