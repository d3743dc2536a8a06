import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration, parseDuration } from '../../text/duration.ts';
import { InputError } from '../../text/input-error.ts';
import { printable, quoted } from '../../text/printable.ts';
import { SettingsReader } from '../../settings/reader.ts';
import type { GivenSettings } from '../../settings/catalogue.ts';
import type { CheckFlags } from './command.ts';
import { connectedCheck } from './connected.ts';
import { currentCheck } from './current.ts';
import { probe } from './probe.ts';
import type { CheckResult } from './state.ts';

const FIRST_LOOK_GAP_MS = 20;
const LONGEST_LOOK_GAP_MS = 250;
/** Each question about connections makes IMEX ask all its peers. */
const FIRST_QUERY_GAP_MS = 200;
const LONGEST_QUERY_GAP_MS = 2000;

/** Prints one line, and returns the exit code. */
export async function check({ wait, peers, imexPeers }: CheckFlags, given: GivenSettings): Promise<number> {
  const runtimeDir = new SettingsReader(given).text('runtimeDir');
  if (wait === undefined && !peers) return say(await probe(runtimeDir, imexPeers));
  const waitMs = parseDuration(wait ?? '0');
  if (waitMs === undefined) {
    throw new InputError(`--wait: ${quoted(wait ?? '')} is not a duration: write it as 60s or 5m, or 0 to look once`);
  }

  const deadline = performance.now() + waitMs;
  for (let looks = 0, queries = 0; ;) {
    const current = await currentCheck(runtimeDir, imexPeers);
    const view = peers ? current.view : undefined;
    const result = view ? await connectedCheck(runtimeDir, view, deadline - performance.now()) : current;
    const leftMs = deadline - performance.now();
    if (result.passed) return say(result);
    if (leftMs <= 0) return say(result, waitMs > 0 ? ` (waited ${formatDuration(waitMs)})` : '');
    const gap = view
      ? Math.min(FIRST_QUERY_GAP_MS * 1.5 ** queries++, LONGEST_QUERY_GAP_MS)
      : Math.min(FIRST_LOOK_GAP_MS * ++looks, LONGEST_LOOK_GAP_MS);
    await sleep(Math.min(gap, leftMs));
  }
}

function say({ passed, why }: CheckResult, suffix = ''): number {
  process.stdout.write(`${passed ? 'Ready' : 'NotReady'} ${printable(why)}${suffix}\n`);
  return passed ? 0 : 1;
}
