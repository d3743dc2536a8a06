import { domainGate } from './domain-gate.ts';
import { closedGate, type Gate } from './gate.ts';
import { rolloutGate } from './rollout-gate.ts';
import { readDomains } from '../cluster/read-domains.ts';
import { readRollout } from './read-rollout.ts';
import { describeFailure, type Look, type Reading } from '../cluster/lists.ts';
import { Progress, progressLine, resultLines, type WaitResult } from './text.ts';
import { jsonLines, printLines } from '../../text/terminal.ts';
import { connect } from '../cluster/connect.ts';
import type { WaitFlags } from './command.ts';
import { followGate, passes, type GateLooks } from './follow-gate.ts';
import { readRequest, type WaitRequest } from './request.ts';

/** Resolves to the exit code. */
export async function wait(domain: string | undefined, flags: WaitFlags): Promise<number> {
  const request = readRequest(domain, flags);
  const { client, namespace } = await connect(flags);
  // The exit code is the result, whether or not anybody still reads the output.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  const progress = new Progress();
  const resultOf = (seen: Reading<Gate> | undefined): WaitResult => {
    const { expected, readyNodes, missing, excluded } = honestGate(seen);
    return {
      kind: request.kind,
      namespace,
      name: request.name,
      ready: passes(seen),
      expected,
      readyNodes,
      waitedSeconds: Math.round(progress.elapsedMs) / 1000,
      missing,
      excluded,
      notes: seen?.notes ?? [],
    };
  };
  const last = await followGate(client, looksFor(request, namespace, flags), request.timeoutMs, (seen) =>
    progress.show(progressLine(resultOf(seen))),
  ).finally(() => progress.stop());
  const result = resultOf(last);
  printLines(process.stdout, flags.output === 'json' ? jsonLines(result) : resultLines(result));
  return result.ready ? 0 : 1;
}

function looksFor({ kind, name, nodes }: WaitRequest, namespace: string, flags: WaitFlags): GateLooks {
  const { driver, driverNamespace } = flags;
  const rollout: Look<Gate> = async (list) => {
    const seen = await readRollout(list, { namespace, name, driver });
    return { ...seen, value: rolloutGate(seen.value, nodes) };
  };
  if (kind === 'DaemonSet') return { deciding: rollout, explaining: rollout };

  const query = { namespace, name, driverNamespace, withCliques: new Set<string>() };
  const domain =
    (withPods: boolean): Look<Gate> =>
    async (list) => {
      const seen = await readDomains(list, { ...query, withPods });
      return { ...seen, value: domainGate(seen.value[0], nodes) };
    };
  return { deciding: domain(false), explaining: domain(true) };
}

/** What has never been read must not be reported as absent. */
function honestGate(seen: Reading<Gate> | undefined): Gate {
  if (!seen) return closedGate(null, 'Unreadable', 'the API server has not answered in time');
  const { value: gate, failures } = seen;
  const unreadable = failures.map((failure) => ({
    node: null,
    reason: 'Unreadable',
    message: describeFailure(failure),
  }));
  if (failures.every(({ stale }) => stale)) return { ...gate, missing: [...unreadable, ...gate.missing] };
  const expected = gate.expected?.source === '--nodes' ? gate.expected : null;
  return { open: false, expected, readyNodes: 0, missing: unreadable, excluded: [] };
}
