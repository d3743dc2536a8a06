import { isWrite } from '../proxy/faults.ts';
import { until } from '../until.ts';
import { untilAgreed } from './agreement.ts';
import type { Fleet, Member } from './fleet.ts';
import {
  arrivals,
  blindReleases,
  doubledProcesses,
  hastySignals,
  lostSlots,
  needlessRestarts,
  needlessSignals,
  sharedIndices,
  withdrawnReleases,
} from './invariants.ts';
import { recordList, type ListVersion } from './member-list.ts';

/** Twice what the slowest recovery takes, that from a silent watch. */
const AGREEMENT_DEADLINE_MS = 180_000;
const QUIET_DEADLINE_MS = 90_000;

export const RULES = {
  index: 'no index is shared',
  slot: 'no living member loses its slot',
  replacement: 'every replacement gets a slot',
  gate: 'no node is released before it is connected to each sound member that is Ready',
  release: 'no sound member turns NotReady again',
  liveness: 'no liveness probe fails',
  signal: 'no signal without a new address',
  window: 'no signal inside the window',
  restart: 'no restart without a reason, and no second IMEX',
  fault: 'every fault runs its course, and the keeper replaces each supervisor that it has lost',
  supervisor: 'no supervisor ends unasked or logs an InternalError',
  agreement: 'after the faults, the list, each hosts file and each IMEX agree',
  quiet: 'after the faults, writes stop',
} as const;

export type Rule = keyof typeof RULES;

async function viewOf({ pod }: Member): Promise<{ signalPending: boolean; supervisorRestarts: number }> {
  return JSON.parse((await pod.get('/status')).body);
}

/** The keeper would hide a crash, but for its count. */
function unaskedEnds(member: Member): Promise<string[]> {
  const { supervisorsEnded } = member;
  return viewOf(member).then(
    ({ supervisorRestarts }) =>
      supervisorRestarts === supervisorsEnded ? [] : [`${supervisorRestarts} restarts, for ${supervisorsEnded} ends`],
    (error: Error) => [`no supervisor answers (${error.message})`],
  );
}

/** Checks the rules, and keeps the violations. */
export class Referee {
  readonly violations = new Map<Rule, string[]>();
  /** The rules that have been judged at least once. */
  readonly judged = new Set<Rule>();
  readonly versions: ListVersion[];
  readonly #fleet: Fleet;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    this.versions = recordList(fleet.domain);
  }

  async faults(courses: Promise<void>[]): Promise<void> {
    await Promise.all(courses.map((course) => this.#await('fault', course)));
  }

  /** Returns whether every member came to have an entry. */
  slots(): Promise<boolean> {
    const { domain, members } = this.#fleet;
    const allListed = async (): Promise<true> => {
      const listed = (await domain.entries()).map(({ ipAddress }) => ipAddress);
      const waiting = members.find(({ pod }) => !listed.includes(pod.address));
      if (waiting) throw new Error(`${waiting.pod.nodeName} has none`);
      return true;
    };
    return this.#await('replacement', until(allListed, 'slots', { timeoutMs: AGREEMENT_DEADLINE_MS, intervalMs: 200 }));
  }

  /** Returns whether they came to agree. */
  agreement(): Promise<boolean> {
    const { domain, members, dead } = this.#fleet;
    const pods = members.map(({ pod }) => pod);
    return this.#await('agreement', untilAgreed(domain, pods, AGREEMENT_DEADLINE_MS, dead));
  }

  /** Returns whether there came a stretch of `ms` with no write and no signal pending. */
  quiet(ms: number): Promise<boolean> {
    const began = Date.now();
    const { members } = this.#fleet;
    const isQuiet = async (): Promise<boolean> => {
      const since = Date.now() - ms;
      if (since < began) return false;
      const [write] = members.flatMap(({ proxy }) => proxy.seen(isWrite, since));
      if (write) throw new Error(`the last was to ${write.url}: ${write.body}`);
      return (await Promise.all(members.map(viewOf))).every(({ signalPending }) => !signalPending);
    };
    return this.#await(
      'quiet',
      until(isQuiet, `${ms / 1000} s without a write`, { timeoutMs: QUIET_DEADLINE_MS, intervalMs: 250 }),
    );
  }

  judgeGate(since: number): void {
    const { everyone, members, dead, disabled } = this.#fleet;
    const histories = everyone.map(({ pod: { address, imex } }) => ({
      address,
      journal: imex.journal(),
      links: imex.linkChanges(),
    }));
    const excused = new Set([...disabled, ...dead.map(({ address }) => address)]);
    const sound = members.map(({ pod }) => pod.address).filter((address) => !excused.has(address));
    disabled.clear();
    this.#note('gate', blindReleases(this.versions, histories, excused, since));
    this.#note('release', withdrawnReleases(this.versions, sound, since));
  }

  /** `returnsCount` is false where all entries went at once and came back unhindered, which calls for no signal. */
  async judge(roundBegan: number, returnsCount: boolean): Promise<void> {
    const { everyone, members, doomed, unlisted } = this.#fleet;
    const arrived = returnsCount ? arrivals(this.versions).filter(({ at }) => at >= roundBegan) : [];
    const untouched = members.map(({ pod }) => pod.address).filter((address) => !unlisted.has(address));
    unlisted.clear();
    this.#note('index', sharedIndices(this.versions));
    this.#note('slot', lostSlots(this.versions, untouched, roundBegan));
    this.judgeGate(roundBegan);

    for (const member of everyone) {
      const { pod } = member;
      const journal = pod.imex.journal();
      const note = (rule: Rule, violations: string[]): void =>
        this.#note(
          rule,
          violations.map((violation) => `${pod.nodeName}: ${violation}`),
        );
      note('signal', needlessSignals(journal, arrived, roundBegan));
      note('liveness', pod.kubelet.livenessFailures.splice(0));
      note('window', hastySignals(journal));
      note('restart', [...needlessRestarts(journal, doomed), ...doubledProcesses(journal)]);
      note('supervisor', pod.log().match(/^.*InternalError.*$/gm) ?? []);
      if (members.includes(member)) note('supervisor', await unaskedEnds(member));
    }
  }

  async #await(rule: Rule, wait: Promise<unknown>): Promise<boolean> {
    // The first line alone: the state is printed once, at the end.
    const failures = await wait.then(
      () => [],
      (error: Error) => error.message.split('\n', 1),
    );
    this.#note(rule, failures);
    return failures.length === 0;
  }

  #note(rule: Rule, violations: string[]): void {
    this.judged.add(rule);
    if (violations.length > 0) this.violations.set(rule, [...(this.violations.get(rule) ?? []), ...violations]);
  }
}
