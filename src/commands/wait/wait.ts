import { domainReadiness, notReady, type Readiness } from '../../domain/core/readiness.ts';
import { rolloutReadiness } from '../../domain/core/rollout.ts';
import { describeFailure, type Reader, type Reading } from '../../domain/lists.ts';
import { readDomains, type DomainQuery } from '../../domain/read-domains.ts';
import { readRollout, type RolloutQuery } from '../../domain/read-rollout.ts';
import { isReady, readUntilReady } from '../../domain/watched-lists.ts';
import { InputError } from '../../text/input-error.ts';
import { quoted } from '../../text/printable.ts';
import { jsonLines, printLines } from '../../text/terminal.ts';
import { connect } from '../connect.ts';
import type { WaitFlags } from './command.ts';
import { readRequest, type WaitRequest } from './request.ts';
import { Progress, progressLine, resultLines, type WaitResult } from './text.ts';

/** With the domain and the job that the target has led to. */
type Answer = Readiness & Partial<Pick<WaitResult, 'namespace' | 'name' | 'job'>>;

/** Resolves to the exit code. */
export async function wait(domain: string | undefined, flags: WaitFlags): Promise<number> {
  const request = readRequest(domain, flags);
  const { client, namespace } = await connect(flags);
  // The exit code is the result, whether or not anybody still reads the output.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  const { target } = request;
  const { driver, driverNamespace } = flags;
  const now = (): number => client.serverTime();
  const reader =
    target.kind === 'daemonset'
      ? rolloutReader({ namespace, name: target.name, driver }, request)
      : domainReader({ namespace, target, driverNamespace, withCliques: new Set(), now }, request);

  const progress = new Progress();
  const resultOf = (reading: Reading<Answer> | undefined): WaitResult => ({
    kind: target.kind === 'daemonset' ? 'DaemonSet' : 'ComputeDomain',
    namespace,
    name: target.kind === 'domain' || target.kind === 'daemonset' ? target.name : `${target.kind}/${target.name}`,
    job: null,
    ...withFailures(reading, request),
    waitedSeconds: Math.round(progress.elapsedMs) / 1000,
  });
  const last = await readUntilReady(client, reader, request.timeoutMs, (reading) =>
    progress.show(progressLine(resultOf(reading))),
  ).finally(() => progress.stop());
  const result = resultOf(last);
  printLines(process.stdout, flags.output === 'json' ? jsonLines(result) : resultLines(result));
  return result.ready ? 0 : 1;
}

function rolloutReader(query: RolloutQuery, { nodes }: WaitRequest): Reader<Answer> {
  return async (list) => {
    const reading = await readRollout(list, query);
    return { ...reading, value: rolloutReadiness(reading.value, nodes) };
  };
}

function domainReader(query: DomainQuery, request: WaitRequest): Reader<Answer> {
  return async (list) => {
    const reading = await readDomains(list, query);
    const { domains, whyNone = 'the domain does not exist' } = reading.value;
    const [domain] = domains;
    // What has not been read must not be taken for a size that nobody states, or for a right that is lacking.
    if (!domain || reading.failures.some(({ stale }) => !stale)) {
      return { ...reading, value: notReady(request.nodes, [{ node: null, reason: 'NotFound', message: whyNone }]) };
    }
    const { namespace, name, job } = domain;
    if (domain.daemonSetUid !== undefined && !domain.workloads) {
      throw new InputError(
        `static daemons serve ${quoted(name)}, so its nodes are those of its pods: ask to list pods in the namespace ${namespace}`,
      );
    }
    return { ...reading, value: { ...domainReadiness(domain, request), namespace, name, job: job?.name ?? null } };
  };
}

/** What has never been read must not be reported as absent. */
function withFailures(reading: Reading<Answer> | undefined, { nodes }: WaitRequest): Answer {
  const unreadable = (message: string): Answer['missing'][number] => ({ node: null, reason: 'Unreadable', message });
  if (!reading) return notReady(nodes, [unreadable('the API server has not answered in time')]);
  const { value, failures } = reading;
  const missing = failures.map(describeFailure).map(unreadable);
  const notes = [...value.notes, ...reading.notes];
  if (failures.some(({ stale }) => !stale)) return { ...notReady(nodes, missing), notes };
  const connectivity = failures.length > 0 && value.connectivity === 'Connected' ? 'Unknown' : value.connectivity;
  return { ...value, ready: isReady(reading), connectivity, missing: [...missing, ...value.missing], notes };
}
