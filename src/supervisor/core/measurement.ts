export type PeerChange = 'addition' | 'replacement' | 'swap';
export type SignalReason = PeerChange | 'certificates';
export type SkipReason = 'removal' | 'readiness' | 'fresh_process' | 'merged';
export type RestartReason = 'exited' | 'identity' | 'unresponsive';

/** Something that happened and is counted. */
export type Counted =
  | { kind: 'signal-sent'; reason: SignalReason }
  | { kind: 'signal-skipped'; reason: SkipReason }
  | { kind: 'restart'; reason: RestartReason }
  /** `code` is 0 when no answer came. */
  | { kind: 'api-request'; verb: string; code: number }
  | { kind: 'dead-member'; action: 'marked' | 'removed' | 'suspected' | 'refuted' | 'declared'; node?: string };

export type Measurement = Counted | { kind: 'query'; seconds: number };

export type Measure = (measurement: Measurement) => void;

export type Count<Kind = Counted['kind']> = Counted & { kind: Kind; count: number };

export const QUERY_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, Infinity];

/** Plain numbers, which a scrape reads. So the library that formats them is loaded only if somebody scrapes. */
export class Tally {
  /** For each of `QUERY_BUCKETS`, the queries that took no longer. */
  readonly queries = { atMost: QUERY_BUCKETS.map(() => 0), seconds: 0 };
  readonly #counts = new Map<string, Count>();

  /** `counts` are those of an earlier supervisor. */
  constructor(counts: readonly Count[] = []) {
    for (const count of counts) this.#add(count);
  }

  readonly measure: Measure = (measurement) => {
    if (measurement.kind !== 'query') return this.#add({ ...measurement, count: 1 });
    const { seconds } = measurement;
    this.queries.seconds += seconds;
    this.queries.atMost = this.queries.atMost.map((count, at) => count + Number(seconds <= (QUERY_BUCKETS[at] ?? 0)));
  };

  #add({ count, ...counted }: Count): void {
    const key = JSON.stringify(counted);
    this.#counts.set(key, { ...counted, count: count + (this.#counts.get(key)?.count ?? 0) });
  }

  of<Kind extends Counted['kind']>(...kinds: Kind[]): Count<Kind>[] {
    return [...this.#counts.values()].filter((count): count is Count<Kind> => kinds.includes(count.kind as Kind));
  }
}
