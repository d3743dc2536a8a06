import { formatDuration } from '../../text/duration.ts';
import { assignBlame, whyAbsent, type DomainLook } from './blame.ts';

/** IMEX gets this long to connect to a peer that has just come, or half of the wait if that is less. */
const SETTLE_MS = 20_000;
/** Most connections are made by then, with no signal. */
const FIRST_SIGNAL_MS = 2000;
/** IMEX drops a second SIGUSR1 within 5 s. */
const SIGNAL_GAP_MS = 5500;
const REPEAT_SIGNAL_MS = 15_000;

/** What Slurm says of the job. */
export interface JobNews {
  ended: boolean;
  /** Its other nodes on which another job runs too. */
  sharedNodes: readonly string[];
}

export type Decision = { passes: true; warning?: string } | { passes: false; why: string };

/** Follows a job's domain as it forms, and decides when this node's prolog passes or fails. Times are from its start. */
export class Formation {
  readonly #waitMs: number;
  readonly #settleMs: number;
  #latest: DomainLook | undefined;
  /** Which nodes are there, and since when. */
  #attendance = '';
  #changedAt = 0;
  #signalledAt = -Infinity;
  #notedAt = 0;
  /** In all, so that one missed answer is no fault, and an IMEX that keeps ending is one. */
  #unreadyMs = 0;
  /** The first failure makes Slurm end the job's IMEX on other nodes, which must not shift the blame. */
  #fullest: { look: DomainLook; present: number } | undefined;

  constructor(waitMs: number) {
    this.#waitMs = waitMs;
    this.#settleMs = Math.min(SETTLE_MS, waitMs / 2);
  }

  note(look: DomainLook, now: number): void {
    const marks = look.nodes.map(({ port }, position) => (whyAbsent(look, position) ? 'absent' : port));
    const attendance = [Boolean(look.ownFault), ...marks].join();
    if (attendance !== this.#attendance) [this.#attendance, this.#changedAt] = [attendance, now];
    if (look.ownFault && (!this.#latest || this.#latest.ownFault)) this.#unreadyMs += now - this.#notedAt;
    [this.#latest, this.#notedAt] = [look, now];
    const present = marks.filter((mark) => mark !== 'absent').length;
    if (this.isSettled(now) && !look.ownFault && present >= (this.#fullest?.present ?? 0)) {
      this.#fullest = { look, present };
    }
  }

  /** Whether no node has come or gone for so long that those which can connect have done so. */
  isSettled(now: number): boolean {
    return now - this.#changedAt >= this.#settleMs;
  }

  /** Left alone, IMEX may take two minutes to dial a late peer again. True once for each SIGUSR1 that is to be sent. */
  takeSignal(now: number): boolean {
    if (!this.#latest || this.#latest.ownFault) return false;
    const { nodes, self } = this.#latest;
    const ownRow = nodes[self]?.row;
    const waiting = nodes.some(
      ({ port }, at) => at !== self && port === 'accepted' && ownRow && ownRow.connections[at] !== 'CONNECTED',
    );
    const gapMs = this.#signalledAt < this.#changedAt ? SIGNAL_GAP_MS : REPEAT_SIGNAL_MS;
    if (!waiting || now - this.#changedAt < FIRST_SIGNAL_MS || now - this.#signalledAt < gapMs) return false;
    this.#signalledAt = now;
    return true;
  }

  /** Undefined means to look again. `news` is undefined while Slurm has not been asked, or cannot be. */
  decide(now: number, news: JobNews | undefined): Decision | undefined {
    if (!this.#latest) return undefined;
    const isPast = (waits: number): boolean => now >= waits * this.#waitMs;
    const fail = (why: string): Decision => ({ passes: false, why: `${why} (waited ${formatDuration(now)})` });

    const current = assignBlame(this.#latest);
    if (current.on === 'nobody') return { passes: true };
    if (current.on === 'own IMEX')
      return isPast(this.#unreadyMs >= this.#settleMs ? 1 : 3) ? fail(current.why) : undefined;
    // A peer that keeps coming and going must not hold the prolog for ever.
    if (!this.isSettled(now) && !isPast(3)) return undefined;

    const look = this.#fullest?.look ?? this.#latest;
    const shared = look.nodes.filter(({ name }, at) => news?.sharedNodes.includes(name) && whyAbsent(look, at));
    const names = shared.map(({ name }) => name);
    const blame = assignBlame(look, names);
    if (blame.on === 'nobody') {
      return { passes: true, warning: `its IMEX domain lacks ${names.join(', ')}, where another job is running` };
    }
    const pass: Decision = { passes: true, warning: `${blame.why}; this node is not found at fault, and passes` };
    if (blame.on === 'others' && news?.ended) return pass;
    if (!isPast(1)) return undefined;
    switch (blame.on) {
      case 'own IMEX':
      case 'own links':
        return fail(blame.why);
      case 'unclear':
        if (news?.ended) return pass;
        return !news || isPast(1.5) ? fail(blame.why) : undefined;
      case 'others':
        if (!blame.witness || !news) return pass;
        if (!isPast(2)) return undefined;
        return fail(
          `${blame.why}; no other node has failed the job, so this one does: check there that the prolog runs in time, with an IMEX config, the same rack and ports, and no firewall in between`,
        );
    }
  }
}
