import type { Entry } from './entry.ts';
import type { PodFacts } from './pod.ts';
import { suspicionOf, type Suspicion, type SuspicionWrite } from './suspicion.ts';
import { backoff } from '../../timing.ts';
import { PORT_EVIDENCE_MS, RESERVATION_FRESH_MS, RESERVATION_PATIENCE_MS, type Clock } from './timing.ts';
import { PortEvidence } from './port-evidence.ts';

/**
 * The timeout runs in parts. Each ends with a write that tests the suspicion and changes nothing, and the last ends with
 * the declaration. So time counts only while the server accepts the kind of write with which the member would object.
 */
const TIMEOUT_PARTS = 4;
/** Members act in the order of their indices, so that one write is usually enough. */
const SUSPICION_TURN_MS = 100;
const MARK_TURN_MS = 1000;
/** How long this daemon waits to act again after others have contradicted its probes. */
const SUSPECT_AGAIN = { firstMs: 2000, longestMs: 30_000 };
const MARK_AGAIN = { firstMs: 45_000, longestMs: 120_000 };

/** This daemon, as it judges a suspect. */
export interface Observer {
  node: string;
  /** How many members with a Ready pod have a lower index. */
  rank: number;
  /** 0 if nobody is ever to be declared dead. */
  timeoutMs: number;
}

/** A member whose pod is unready or missing, for as long as that lasts. All times are this daemon's own. */
export class Suspect {
  readonly key: string;
  readonly address: string;
  readonly ports: PortEvidence;
  entry: Entry;
  pod: PodFacts | undefined;
  suspicion: Suspicion | undefined;
  /** Our mark has been applied since the last `observe`. The member may undo it before we ever see it in the list. */
  wasMarked = false;
  #seenAt = Infinity;
  #elapsed = { parts: 0, at: Infinity };
  /** When the reservation last changed hands, and when the server last confirmed it as ours. */
  #reservation = { seenAt: Infinity, confirmedAt: -Infinity };

  constructor(key: string, address: string, entry: Entry, now: number) {
    this.key = key;
    this.address = address;
    this.entry = entry;
    this.ports = new PortEvidence(now);
  }

  observe(entry: Entry, pod: PodFacts | undefined, inContact: boolean, now: number): void {
    const before = this.suspicion;
    const suspicion = pod && suspicionOf(pod);
    // Only a member's own daemon writes Ready, so that is a sign of life, also from a Go daemon.
    const wroteReady = entry.ready && !this.entry.ready;
    if (wroteReady) this.ports.aliveAt = now;
    // A refutation speaks against silence only. A port that refuses still shows that no IMEX runs.
    const refuted = before && !suspicion && this.ports.silentSince(now) < Infinity;
    if (wroteReady || refuted || (this.wasMarked && entry.ready)) this.ports.contradict(now);
    this.wasMarked = false;
    if (suspicion && suspicion.id !== before?.id) {
      this.#seenAt = now;
      this.ports.probeSoon(now);
    }
    if (suspicion?.id !== before?.id || !inContact) this.#elapsed = { parts: 0, at: inContact ? now : Infinity };
    else if (this.#elapsed.at === Infinity) this.#elapsed = { parts: 0, at: now };
    if (suspicion?.id !== before?.id || suspicion?.replacement !== before?.replacement) {
      this.#reservation = { seenAt: now, confirmedAt: -Infinity };
    }
    this.entry = entry;
    this.pod = pod;
    this.suspicion = suspicion;
  }

  get #isUnrefuted(): boolean {
    return this.suspicion !== undefined && this.ports.aliveAt < this.#seenAt;
  }

  /** The suspicion's next step, if one is due. */
  nextWrite({ node, rank, timeoutMs }: Observer, clock: Clock): SuspicionWrite | undefined {
    const { pod, suspicion, ports } = this;
    if (!pod) return undefined;
    const turnMs = rank * SUSPICION_TURN_MS;
    if (suspicion && !this.#isUnrefuted) {
      return clock.reached(ports.aliveAt + turnMs) ? { kind: 'refute', pod } : undefined;
    }
    const silent = ports.silentSince(clock.now) < Infinity;
    if (timeoutMs === 0 || !silent || suspicion?.dead) return undefined;

    if (!suspicion) {
      const { count, at } = ports.contradicted;
      const due = Math.max(ports.firstSilentAt, at + backoff(count, SUSPECT_AGAIN)) + turnMs;
      const raised = { id: String(pod.version), by: node, unreadySince: pod.readySince ?? '', dead: false };
      return clock.reached(due) ? { kind: 'suspect', pod, suspicion: raised } : undefined;
    }
    const { parts, at } = this.#elapsed;
    if (!clock.reached(at + timeoutMs / TIMEOUT_PARTS + (parts === 0 ? turnMs : 0))) return undefined;
    const dead = parts + 1 >= TIMEOUT_PARTS;
    return { kind: dead ? 'declare' : 'confirm', pod, suspicion: { ...suspicion, dead } };
  }

  /** `sentAt` is when the write left. */
  settle(write: SuspicionWrite, applied: boolean, sentAt: number, now: number): void {
    if (!applied) this.#elapsed = { parts: 0, at: now };
    else if (write.kind === 'confirm' && sentAt >= this.#elapsed.at) {
      this.#elapsed = { parts: this.#elapsed.parts + 1, at: now };
    } else if (write.kind === 'reserve' && write.suspicion.id === this.suspicion?.id) {
      this.suspicion = write.suspicion;
      this.#reservation = { seenAt: now, confirmedAt: now };
    }
  }

  /** Whether its Ready entry is to be made NotReady. */
  isToBeMarked({ rank }: Observer, clock: Clock): boolean {
    if (!this.entry.ready) return false;
    const { count, at } = this.ports.contradicted;
    // A suspicion that nobody refutes outweighs earlier objections.
    const trustedAt = Math.min(
      at + backoff(count, MARK_AGAIN),
      this.#isUnrefuted ? this.#seenAt + PORT_EVIDENCE_MS : Infinity,
    );
    return clock.reached(Math.max(this.ports.unacceptingAt(clock.now), trustedAt) + rank * MARK_TURN_MS);
  }

  /** Whether the replacement with this pod may remove it, once it has reserved that. */
  isRemovable(podUid: string, clock: Clock): boolean {
    const { suspicion, ports } = this;
    if (!suspicion?.dead || this.entry.ready || !this.#isUnrefuted) return false;
    const reserved = (suspicion.replacement ?? podUid) !== podUid;
    const freeAt = reserved ? this.#reservation.seenAt + RESERVATION_PATIENCE_MS : -Infinity;
    return clock.reached(Math.max(ports.silentSince(clock.now) + PORT_EVIDENCE_MS, freeAt));
  }

  /** A write to the list cannot test the pod, so the server must have shown the declaration just before. */
  isFreshlyReserved(now: number): boolean {
    return now - this.#reservation.confirmedAt < RESERVATION_FRESH_MS;
  }
}
