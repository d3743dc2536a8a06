import { setTimeout as delay } from 'node:timers/promises';

export type Reporter = () => string | Promise<string>;

export interface WaitOptions {
  /** Default 60 s: a deadline is there to end a failed test, not to measure speed. */
  timeoutMs?: number;
  intervalMs?: number;
  /** More state to print if the wait fails. */
  describe?: Reporter;
}

/** Thrown by a condition that can no longer come true, to end the wait early. */
export class Hopeless extends Error {}

const reporters = new Set<Reporter>();

/** Adds to what every failed wait prints, until the returned function is called. */
export function reportOnFailure(reporter: Reporter): () => void {
  reporters.add(reporter);
  return () => void reporters.delete(reporter);
}

export async function describeState(...more: Reporter[]): Promise<string> {
  const reports = [...more, ...reporters].map(async (reporter) => {
    try {
      return await reporter();
    } catch (error) {
      return `(a report failed: ${String(error)})`;
    }
  });
  return (await Promise.all(reports)).filter(Boolean).join('\n');
}

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Resolves to the condition's first truthy value. A condition that throws counts as not met yet. */
export async function until<T>(
  condition: () => T | Promise<T>,
  what: string,
  { timeoutMs = 120_000, intervalMs = 50, describe }: WaitOptions = {},
): Promise<Truthy<T>> {
  const began = performance.now();
  for (;;) {
    let failure: unknown;
    try {
      const value = await condition();
      if (value) return value as Truthy<T>;
    } catch (error) {
      failure = error;
    }
    const waited = performance.now() - began;
    if (waited > timeoutMs || failure instanceof Hopeless) {
      const cause = failure instanceof Error ? `: ${failure.message}` : '';
      const state = await describeState(...(describe ? [describe] : []));
      throw new Error(`Gave up after ${(waited / 1000).toFixed(1)} s waiting for ${what}${cause}\n${state}`.trimEnd());
    }
    await delay(intervalMs);
  }
}
