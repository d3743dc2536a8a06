import { domainGate, type DomainDemand } from '../../domain/core/domain-gate.ts';
import { closedGate, type Gate } from '../../domain/core/gate.ts';
import { rolloutGate } from '../../domain/core/rollout-gate.ts';
import { readDomains, type DomainFacts, type DomainQuery } from '../../domain/read-domains.ts';
import { readRollout, type RolloutQuery } from '../../domain/read-rollout.ts';
import { collectGarbageEarly, describeFailure, type Look, type Reading } from '../../domain/lists.ts';
import { Progress, progressLine, resultLines, type WaitResult } from './text.ts';
import { jsonLines, printLines } from '../../text/terminal.ts';
import { connect } from '../connect.ts';
import type { WaitFlags } from './command.ts';
import { followGate, passes, type GateLooks } from './follow-gate.ts';
import { readRequest, type WaitRequest } from './request.ts';

/** Resolves to the exit code. */
export async function wait(domain: string | undefined, flags: WaitFlags): Promise<number> {
  const request = readRequest(domain, flags);
  collectGarbageEarly();
  const { client, namespace } = await connect(flags);
  // The exit code is the result, whether or not anybody still reads the output.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  const { target } = request;
  let subject = { namespace, name: target.kind === 'pod' ? `pod/${target.name}` : target.name };
  const { driver, driverNamespace } = flags;
  const looks =
    target.kind === 'daemonset'
      ? rolloutLooks({ namespace, name: target.name, driver }, request)
      : domainLooks(
          { namespace, target, driverNamespace, withCliques: new Set(), now: () => client.serverTime() },
          request,
          (found) => (subject = found),
        );

  const progress = new Progress();
  const resultOf = (seen: Reading<Gate> | undefined): WaitResult => {
    const { expected, readyNodes, connectivity, missing, excluded } = honestGate(seen);
    return {
      kind: target.kind === 'daemonset' ? 'DaemonSet' : 'ComputeDomain',
      namespace: subject.namespace,
      name: subject.name,
      ready: passes(seen),
      expected,
      readyNodes,
      connectivity,
      waitedSeconds: Math.round(progress.elapsedMs) / 1000,
      missing,
      excluded,
      notes: seen?.notes ?? [],
    };
  };
  const last = await followGate(client, looks, request.timeoutMs, (seen) =>
    progress.show(progressLine(resultOf(seen))),
  ).finally(() => progress.stop());
  const result = resultOf(last);
  printLines(process.stdout, flags.output === 'json' ? jsonLines(result) : resultLines(result));
  return result.ready ? 0 : 1;
}

function rolloutLooks(query: RolloutQuery, { nodes }: WaitRequest): GateLooks {
  const look: Look<Gate> = async (list) => {
    const seen = await readRollout(list, query);
    return { ...seen, value: rolloutGate(seen.value, nodes) };
  };
  return { deciding: look, explaining: look };
}

function domainLooks(
  query: Omit<DomainQuery, 'explain'>,
  demand: DomainDemand,
  onFound: (domain: DomainFacts) => void,
): GateLooks {
  const look =
    (explain: boolean): Look<Gate> =>
    async (list) => {
      const { value, failures, notes } = await readDomains(list, { ...query, explain });
      const [domain] = value.domains;
      if (domain) onFound(domain);
      return { value: domainGate(domain, demand, value.whyNone), failures: [...failures, ...value.podFailures], notes };
    };
  return { deciding: look(false), explaining: look(true) };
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
  const connectivity = failures.length > 0 && gate.connectivity === 'Connected' ? 'Unknown' : gate.connectivity;
  if (failures.every(({ stale }) => stale)) return { ...gate, connectivity, missing: [...unreadable, ...gate.missing] };
  const expected = gate.expected?.source === '--nodes' ? gate.expected : null;
  return { open: false, expected, readyNodes: 0, connectivity, missing: unreadable, excluded: [] };
}
