// The kubelet plugin starts a node's workload, for good, when it first sees the node's entry Ready. A node is
// "released" once its entry has been Ready with its present IMEX. The gate decides when that may first happen:
//
// 1. A node is released only when its IMEX is connected, in both directions, to every released member.
// 2. It first waits a while for all other members too. After that, the largest connected part goes first.
// 3. A release is never taken back for a link.
// 4. A member holds nobody once it has been NotReady for a while, or when most other members have lost it too.
// 5. Where IMEX says nothing about a link, the peer's port decides, and the node is released "unproved".
import { blameLinks, isMismatch, type BrokenLink } from '../../imex/core/blame.ts';
import { CONNECTED } from '../../imex/core/matrix.ts';
import type { PortState } from '../../imex/tcp-probe.ts';
import type { Hold, NodeView, PeerView } from '../../supervisor/core/node-view.ts';
import { printable, someOf } from '../../text/printable.ts';
import type { PodReport } from './pod-report.ts';
import type { Probe } from './port-evidence.ts';
import { GATE, type Clock } from './timing.ts';
import type { Outcome } from './writer.ts';

const FIRST_WAIT: Hold = {
  peers: [],
  culprit: null,
  message: "waiting for IMEX to connect to the clique's other members",
};
const PROBE_KEY = 'gate';

/** Another member of the clique. One whose entry has been taken away under it is still a member. */
export interface GateMember {
  node: string;
  address: string;
  /** As far as the cluster shows, it is released and its IMEX is ready. */
  ready: boolean;
  /** Whether its own report has a broken link to that node. Undefined if it makes no reports, as a Go daemon. */
  reportsLost: (node: string) => boolean | undefined;
}

export interface GateInput {
  view: NodeView;
  /** Undefined until the list and the pods have been read. */
  members: readonly GateMember[] | undefined;
  /** More daemons are on their way into the clique. */
  expectsMore: boolean;
  inContact: boolean;
  entryIsReady: boolean;
  /** The report on the own pod. */
  report: PodReport | undefined;
}

/** Permission to write Ready, provided that the clique is unchanged and these nodes are still NotReady. */
export interface Opening {
  /** The start of the IMEX that is to be released. */
  imex: string;
  unconnected: string[];
  unproved: string | undefined;
}

/** What the gate remembers of a member while this node is not released. */
interface Watched {
  member: GateMember;
  /** When it stopped being ready. Infinity while it is ready, and -Infinity if we never saw it ready. */
  fellAt: number;
  /** Since when IMEX has not shown the link. */
  downSince: number;
  port: PortState | undefined;
  probeAt: number;
}

type Link = GateMember & Watched & { peer: PeerView | undefined; state: 'proved' | 'unproved' | 'missing' };

export class Gate {
  released = false;
  hold: Hold | undefined;
  opening: Opening | undefined;
  /** Why the node was released without proof. It is dropped once the proof has come. */
  unproved: string | undefined;
  /** Since when the node has had a ready IMEX and has not been released. */
  waitingSince = Infinity;
  /** Only daemons that are on their way keep the gate shut. */
  awaitsArrivals = false;
  readonly #enabled: boolean;
  #switchedOff = false;
  #imex: string | undefined;
  /** A new supervisor has yet to learn whether the IMEX that it has adopted is released. */
  #inherits: boolean;
  /** A write of Ready that got no answer, and may have been applied. */
  #unanswered: Opening | undefined;
  #watched = new Map<string, Watched>();
  #joinedAt = -Infinity;

  constructor(enabled: boolean, adopted: { wasHeld: boolean } | undefined) {
    this.#enabled = enabled;
    this.#inherits = adopted !== undefined;
    this.hold = enabled && adopted?.wasHeld ? FIRST_WAIT : undefined;
  }

  /** Updates the public fields, and returns the probes to begin. */
  step(input: GateInput, clock: Clock): Probe[] {
    const { view, members } = input;
    this.#followImex(input);
    if (!this.#enabled || this.#switchedOff) this.released ||= view.imexReady;
    this.opening = undefined;
    this.awaitsArrivals = false;
    if (this.released || !this.#enabled) {
      if (members && view.peers.every((peer) => peer.status !== 'Ready' || isProved(peer))) this.unproved = undefined;
      this.#stopWaiting();
      return [];
    }
    if (!members) return [];
    this.waitingSince = view.imexReady ? Math.min(this.waitingSince, clock.now) : Infinity;
    const links = this.#watch(members, input, clock);
    this.#decide(links, input, clock);
    const due = links.filter(({ state, probeAt }) => state !== 'proved' && clock.reached(probeAt));
    for (const link of due) this.#update(link, { probeAt: Infinity });
    return due.map(({ node, address }) => ({ node, key: PROBE_KEY, address, startedAt: clock.now, witnesses: [] }));
  }

  probeEnded(probe: Probe, port: PortState, now: number): void {
    if (probe.key === PROBE_KEY) this.#update(probe, { port, probeAt: now + GATE.probePeriodMs });
  }

  writeEnded(opening: Opening, { kind }: Outcome): void {
    if (opening.imex !== this.#imex) return;
    if (kind === 'applied') this.#release(opening.unproved);
    if (kind === 'failed') this.#unanswered = opening;
  }

  /** The ComputeDomain's annotation says so. It counts for the present IMEX. */
  switchOff(): void {
    this.#switchedOff = true;
  }

  /** Rule 3: the entry or the pod's report shows an earlier release. Only a new IMEX passes the gate again. */
  #followImex({ view, members, entryIsReady, report }: GateInput): void {
    const imex = view.child?.startedAt;
    if (imex !== this.#imex && this.#imex !== undefined) {
      this.released = this.#inherits = this.#switchedOff = false;
      this.unproved = this.#unanswered = undefined;
      this.#stopWaiting();
    }
    this.#imex = imex;
    if (this.#unanswered && entryIsReady) this.#release(this.#unanswered.unproved);
    if (!this.#inherits) return;
    const own = report?.imexStartedAt === imex ? report : undefined;
    // Release 0.2.0 has no gate, and does not write `released`.
    if (imex && (entryIsReady || (own?.released ?? own?.reason === 'IMEXReady'))) this.#release(own?.unproved);
    this.#inherits = !members;
  }

  #release(unproved: string | undefined): void {
    this.released = true;
    this.unproved = unproved;
    this.#unanswered = undefined;
    this.#stopWaiting();
  }

  #stopWaiting(): void {
    this.hold = undefined;
    this.waitingSince = Infinity;
    this.#watched.clear();
  }

  #update(member: { node: string; address: string }, change: Partial<Watched>): void {
    const watched = this.#watched.get(keyOf(member));
    if (watched) Object.assign(watched, change);
  }

  #watch(members: readonly GateMember[], { view, inContact }: GateInput, clock: Clock): Link[] {
    const { now } = clock;
    const before = this.#watched;
    const peers = new Map(view.peers.map((peer) => [keyOf(peer), peer]));
    // An entry that vanishes may be back in a moment, so a member without a link counts as NotReady for a while.
    const present = new Set(members.map(keyOf));
    const vanished = [...before]
      .filter(
        ([key, { downSince, fellAt }]) => !present.has(key) && downSince < Infinity && now < fellAt + GATE.notReadyMs,
      )
      .map(([, { member }]) => ({ ...member, ready: false }));
    this.#watched = new Map();
    return [...members, ...vanished].map((member) => {
      const key = keyOf(member);
      const peer = peers.get(key);
      const watched = before.get(key) ?? {
        member,
        fellAt: -Infinity,
        downSince: Infinity,
        port: undefined,
        probeAt: Infinity,
      };
      if (!before.has(key)) this.#joinedAt = now;
      this.#watched.set(key, watched);
      // Time counts against a member only while we would see it write Ready again.
      const mayReturn = !inContact && now < watched.fellAt + GATE.notReadyMs;
      watched.fellAt = member.ready ? Infinity : mayReturn ? now : Math.min(watched.fellAt, now);
      if (!view.imexReady || isProved(peer)) {
        Object.assign(watched, { downSince: Infinity, port: undefined, probeAt: Infinity });
      } else if (watched.downSince === Infinity) {
        Object.assign(watched, { downSince: now, probeAt: now + GATE.firstProbeMs });
      }
      return { ...member, ...watched, peer, state: stateOf(peer, watched, view, clock) };
    });
  }

  #decide(links: readonly Link[], { view, expectsMore }: GateInput, clock: Clock): void {
    const missing = links.filter(({ state }) => state === 'missing');
    this.awaitsArrivals = expectsMore && missing.length === 0;
    const waitsForAll = missing.length > 0 || expectsMore;
    if (!view.imexReady || (waitsForAll && !clock.reached(this.waitingSince + GATE.firstWaitMs))) {
      this.hold = waitsForAll ? FIRST_WAIT : undefined;
      return;
    }
    const holders = missing.filter(
      (link) => !clock.reached(link.fellAt + GATE.notReadyMs) && !isLostByMost(link, links),
    );
    if (holders.length > 0) {
      this.hold = holdBy(holders, links, view.node);
    } else if (waitsForAll && !clock.reached(this.#turnAt(links.length + 1, missing.length))) {
      this.hold ??= FIRST_WAIT;
    } else {
      // While the write can still lose to an unconnected member's, the node stays held.
      if (missing.length === 0) this.hold = undefined;
      const unconnected = missing.filter(({ ready }) => !ready).map(({ node }) => node);
      this.opening = { imex: this.#imex ?? '', unconnected, unproved: describeUnproved(links) };
    }
  }

  /** Rule 2. The wait is longer while members keep joining, and for a node that is connected to a minority. */
  #turnAt(size: number, missing: number): number {
    const since = Math.min(Math.max(this.waitingSince, this.#joinedAt), this.waitingSince + GATE.firstWaitMs);
    const share = missing / size;
    return since + GATE.firstWaitMs + (share < 0.5 ? 0 : share * GATE.minorityWaitMs);
  }
}

function keyOf({ node, address }: { node: string; address: string }): string {
  return `${node} ${address}`;
}

function isProved(peer: PeerView | undefined): boolean {
  return peer?.latest?.outbound === CONNECTED && peer.latest.inbound === CONNECTED;
}

/** IMEX's words against a link, a mismatch first. A mismatch still counts while IMEX does not answer. */
function wordsAgainst(peer: PeerView | undefined): string[] {
  const words = [peer?.connection, peer?.inbound, peer?.latest?.outbound, peer?.latest?.inbound];
  const against = words.flatMap((word) => (word && word !== CONNECTED ? word : []));
  return [...against.filter(isMismatch), ...against];
}

/** Rule 5. */
function stateOf(
  peer: PeerView | undefined,
  { port, downSince }: Watched,
  view: NodeView,
  clock: Clock,
): Link['state'] {
  if (isProved(peer)) return 'proved';
  const [word] = wordsAgainst(peer);
  if (port !== 'accepted' || (word && isMismatch(word))) return 'missing';
  const saysNothing = !word && (Boolean(peer?.latest) || view.connectionsUnknown !== null);
  return clock.reached(downSince + (saysNothing ? GATE.firstWaitMs : GATE.longestDoubtMs)) ? 'unproved' : 'missing';
}

/** The members, of those that we are connected to, that have lost `member` too. */
function witnessesOf(member: Link, links: readonly Link[]): Link[] {
  const lostBy = member.peer?.latest?.lostBy ?? [];
  return links.filter(
    ({ state, peer, reportsLost }) =>
      state === 'proved' && lostBy.includes(peer?.index ?? -1) && (reportsLost(member.node) ?? true),
  );
}

function isLostByMost(member: Link, links: readonly Link[]): boolean {
  const others = links.filter((link) => link.ready && link !== member);
  return 2 * witnessesOf(member, others).length > others.length;
}

/** A link that is only not yet known to work holds the node, and is nobody's fault. */
function holdBy(holders: readonly Link[], links: readonly Link[], self: string): Hold {
  const broken = holders.flatMap((holder): BrokenLink[] => {
    const status = whyBroken(holder);
    if (!status) return [];
    const losers = [self, ...witnessesOf(holder, links).map(({ node }) => node)];
    return losers.map((from) => ({ from, to: holder.node, status }));
  });
  const [finding] = blameLinks(broken);
  const culprit = finding?.culprit ?? null;
  const peers = holders.map(({ node }) => node);
  const why = finding?.message ?? 'nvidia-imex-ctl -N has not shown these links yet';
  const blame = culprit === null ? '' : `; the likely culprit is ${culprit}`;
  const message = `no workload starts here until IMEX is connected to ${someOf(peers)}: ${why}${blame}`;
  return { peers, culprit, message: printable(message) };
}

/** One slow answer of IMEX may date from before the link came up, so its word counts once it has lasted. */
function whyBroken({ peer, port }: Link): string | undefined {
  const [word] = wordsAgainst(peer);
  if (port === 'refused') return word ?? 'its IMEX port is closed';
  if (port !== undefined && port !== 'accepted') return word ?? 'no answer on its IMEX port';
  return [peer?.connection, peer?.inbound].some((shown) => shown && shown !== CONNECTED) ? word : undefined;
}

function describeUnproved(links: readonly Link[]): string | undefined {
  const nodes = links.filter(({ state }) => state === 'unproved').map(({ node }) => node);
  if (nodes.length === 0) return undefined;
  return printable(
    `released although IMEX has not shown a connection to ${someOf(nodes)}, because IMEX's port is open there`,
  );
}
