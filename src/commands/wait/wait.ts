import { domainReadiness, notReady, type Readiness } from '../../domain/core/readiness.ts';
import { rolloutReadiness } from '../../domain/core/rollout.ts';
import type { Target } from '../../domain/find-domains.ts';
import { describeFailure, type Reader, type Reading } from '../../domain/lists.ts';
import { readDomains, type DomainQuery } from '../../domain/read-domains.ts';
import { readRollout, type RolloutQuery } from '../../domain/read-rollout.ts';
import { isReady, readUntilReady } from '../../domain/watched-lists.ts';
import { parseDuration } from '../../text/duration.ts';
import { InputError } from '../../text/input-error.ts';
import { quoted } from '../../text/printable.ts';
import { jsonLines, printLines } from '../../text/terminal.ts';
import { checkName, connect, readTarget } from '../connect.ts';
import type { WaitFlags } from './command.ts';
import { Progress, progressLine, resultLines, type WaitResult } from './text.ts';

/** Node's timers end at 2^31 ms. */
const LONGEST_TIMEOUT_HOURS = 576;

interface WaitRequest {
  target: Target | { kind: 'daemonset'; name: string };
  connected: boolean;
  oneClique: boolean;
  nodes: number | undefined;
  timeoutMs: number;
}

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

export function readRequest(domain: string | undefined, flags: WaitFlags): WaitRequest {
  const { connected = false, oneClique = false, daemonset, driver, driverNamespace, nodes, timeout } = flags;
  const name = domain ?? daemonset;
  if (name === undefined) throw new InputError('wait: nothing to wait for: give a DOMAIN or --daemonset NAME');
  if (domain !== undefined && daemonset !== undefined) {
    throw new InputError(`--daemonset: ${quoted(daemonset)} cannot go with the domain ${quoted(domain)}: give one`);
  }
  if (driver !== undefined && daemonset === undefined) {
    throw new InputError(`--driver: ${quoted(driver)} applies only to a DaemonSet: use --daemonset NAME, or drop it`);
  }
  if (driverNamespace !== undefined && domain === undefined) {
    throw new InputError(
      `--driver-namespace: ${quoted(driverNamespace)} applies only to a domain: give the DaemonSet's with --namespace`,
    );
  }
  if ((connected || oneClique) && domain === undefined) {
    const flag = connected ? '--connected' : '--one-clique';
    throw new InputError(`${flag}: it applies only to a domain, not to the DaemonSet ${quoted(name)}: drop it`);
  }
  checkName('--daemonset', daemonset, 'name');
  const target = domain === undefined ? ({ kind: 'daemonset', name } as const) : readTarget(domain);
  checkName('--driver', driver, 'driver');
  if (nodes !== undefined && !(/^\d{1,9}$/.test(nodes) && Number(nodes) >= 1)) {
    throw new InputError(`--nodes: ${quoted(nodes)} is not a count of nodes: give a whole number of at least 1`);
  }
  const timeoutMs = parseDuration(timeout);
  if (timeoutMs === undefined || timeoutMs > LONGEST_TIMEOUT_HOURS * 3_600_000) {
    throw new InputError(
      `--timeout: ${quoted(timeout)} is not a duration of up to ${LONGEST_TIMEOUT_HOURS}h: write it as 90s or 5m, or 0 to ask once`,
    );
  }
  return {
    target,
    connected,
    oneClique,
    nodes: nodes === undefined ? undefined : Number(nodes),
    timeoutMs: Math.ceil(timeoutMs),
  };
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
