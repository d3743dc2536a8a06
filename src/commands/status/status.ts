import { isHealthy, rank, type FaultGroup } from '../../domain/core/ranking.ts';
import { summarizeDomain, type DomainSummary } from '../../domain/core/summary.ts';
import type { Target } from '../../domain/find-domains.ts';
import { describeFailure, freshLists, noteLines, refuseIfDenied, within, type Reading } from '../../domain/lists.ts';
import { readDomains, type DomainFacts, type DomainQuery, type DomainsSeen } from '../../domain/read-domains.ts';
import { WatchedLists } from '../../domain/watched-lists.ts';
import type { KubeClient } from '../../kube/client.ts';
import { InputError } from '../../text/input-error.ts';
import { counted, quoted, someOf } from '../../text/printable.ts';
import { jsonLines, printLines, type Line } from '../../text/terminal.ts';
import { connect, readTarget } from '../connect.ts';
import type { StatusFlags } from './command.ts';
import { domainLines, domainListLines, groupLines, type TextStyle } from './text.ts';

/** For a terminal that does not know its own. */
const USUAL_WIDTH = 100;

/** The JSON of `status`, with or without a name. */
interface StatusResult {
  domains: DomainSummary[];
  /** Only with `--by`. */
  groups?: FaultGroup[] | undefined;
  /** False while `--watch` has lost touch with the cluster. */
  current: boolean;
  notes: string[];
}

export async function status(name: string | undefined, flags: StatusFlags): Promise<void> {
  const target = name === undefined ? undefined : readTarget(name);
  if (name !== undefined && flags.allNamespaces) {
    throw new InputError(`--all-namespaces: it cannot go with the domain ${quoted(name)}: use --namespace`);
  }
  const { client, namespace } = await connect(flags);
  const query = queryFor(client, flags.allNamespaces ? undefined : namespace, target, flags);
  const outputClosed = new AbortController();
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    outputClosed.abort();
    // A reader such as `head` may leave when it has seen enough.
    if (error.code === 'EPIPE') return;
    printLines(process.stderr, [`compute-domain-daemon: cannot write the output: ${error.message}`]);
    process.exitCode = 1;
  });
  if (flags.watch) return follow(client, query, flags, outputClosed.signal);
  const reading = await readOnce(client, query);
  return printLines(process.stdout, outputOf(reading, query, flags, query.now()));
}

/** One domain as `status -o wide` and `status -o json` give it, with the facts behind them. */
export async function lookAtDomain(
  client: KubeClient,
  asked: { namespace: string; driverNamespace: string | undefined; target: string },
): Promise<{ facts: DomainFacts; text: string[]; json: unknown }> {
  const flags: StatusFlags = { output: 'wide', driverNamespace: asked.driverNamespace };
  const query = queryFor(client, asked.namespace, readTarget(asked.target), flags);
  const reading = await readOnce(client, query);
  const lines = outputOf(reading, query, flags, query.now());
  return {
    facts: reading.value.domains[0] as DomainFacts,
    text: Array.from(lines, (line) => (typeof line === 'string' ? line : line.text)),
    json: resultOf(reading, query, {}),
  };
}

function queryFor(
  client: KubeClient,
  namespace: string | undefined,
  target: Target | undefined,
  { driverNamespace, by, output = 'text' }: StatusFlags,
): DomainQuery {
  return {
    namespace,
    target,
    driverNamespace,
    withFaults: true,
    withNextImage: output === 'json' || (!by && (output === 'wide' || target !== undefined)),
    withAllNodes: by !== undefined,
    withCliques: new Set(),
    now: () => client.serverTime(),
  };
}

/** Throws if a domain was named and there is none. */
async function readOnce(client: KubeClient, query: DomainQuery): Promise<Reading<DomainsSeen>> {
  const reading = await readDomains(freshLists(client), query);
  refuseIfUnread(reading);
  if (!query.target || reading.value.domains.length > 0) return reading;
  throw new Error([absence(reading.value, query), ...reading.notes].join('; '));
}

async function follow(client: KubeClient, query: DomainQuery, flags: StatusFlags, until: AbortSignal): Promise<void> {
  const watched = new WatchedLists(client);
  try {
    for (let shown: string | undefined; ;) {
      const reading = await watched.next((list) => readDomains(list, query), until);
      if (!reading) return;
      if (shown === undefined) refuseIfUnread(reading);
      // Ages are left out of the comparison, by a clock that stands still.
      const content = JSON.stringify([...outputOf(reading, query, flags, 0)]);
      if (content === shown) continue;
      shown = content;
      const lines = outputOf(reading, query, flags, query.now());
      printLines(process.stdout, flags.output === 'json' ? lines : [`--- ${new Date().toISOString()}`, ...lines, '']);
    }
  } finally {
    watched.stop();
  }
}

function refuseIfUnread({ failures }: Reading<unknown>): void {
  refuseIfDenied(failures);
  const unread = failures.find(({ stale }) => !stale);
  if (unread) throw new Error(describeFailure(unread));
}

function resultOf(reading: Reading<DomainsSeen>, { target }: DomainQuery, { by, problems }: StatusFlags): StatusResult {
  const { value, failures, notes } = reading;
  const [outOfDate] = failures.map(describeFailure);
  const domains = value.domains.map((domain) => summarizeDomain(domain, outOfDate));
  const statics = value.statics && summarizeDomain(value.statics, outOfDate);
  const recorded = target ? domains.flatMap(({ faults }) => faults) : value.faults;
  const groups = by && rank({ domains, statics, recorded, nodeCliques: value.nodeCliques }, by);
  // Where only faults are shown, silence about a domain would vouch for it.
  const onlyFaults = by !== undefined || (problems && !target);
  const unsure = onlyFaults ? domains.filter((one) => isHealthy(one) && !one.idle && one.connectivityReason) : [];
  const names = someOf(unsure.map(({ namespace, name }) => `${namespace}/${name}`));
  return {
    domains: problems && !target ? domains.filter((domain) => !isHealthy(domain)) : domains,
    groups: groups?.filter(({ faults }) => !problems || faults.length > 0),
    current: failures.length === 0,
    notes: [
      ...failures.map((failure) => `out of date: ${describeFailure(failure)}`),
      ...notes,
      ...(names
        ? [`connectivity is Unknown in ${counted(unsure.length, 'domain')} with no known fault: ${names}`]
        : []),
    ],
  };
}

function outputOf(reading: Reading<DomainsSeen>, query: DomainQuery, flags: StatusFlags, now: number): Iterable<Line> {
  const result = resultOf(reading, query, flags);
  if (flags.output === 'json') return flags.watch ? [JSON.stringify(result)] : jsonLines(result);

  const { domains, groups = [], notes } = result;
  const wide = flags.output === 'wide';
  const width = process.stdout.isTTY && !wide ? process.stdout.columns || USUAL_WIDTH : undefined;
  const style: TextStyle = { width, wide, problemsOnly: flags.problems ?? false, now };
  const [first] = domains;
  if (reading.value.domains.length + groups.length === 0 && !reading.value.statics) {
    return [...noteLines(notes), absence(reading.value, query)];
  }
  if (first && query.target && !flags.by) return domainLines(first, notes, style);
  const lines = flags.by ? groupLines(groups, flags.by, style) : domainListLines(domains, !query.namespace, style);
  const none = flags.problems ? `No ${flags.by ?? 'domain'} has a known problem` : 'No node has joined a domain';
  return [...(lines.length > 0 ? lines : [none]), ...noteLines(notes)];
}

function absence({ whyNone }: DomainsSeen, { target, namespace }: DomainQuery): string {
  if (target && target.kind !== 'domain')
    return `There is no ComputeDomain for ${target.kind}/${target.name}: ${whyNone}`;
  const forPod = target ? `, and pod/${target.name} finds that of a pod` : '';
  const hint = namespace === undefined ? '' : `; \`status -A\` lists those of all namespaces${forPod}`;
  const where = within(namespace) || ' in any namespace';
  return `There is no ComputeDomain${target ? ` ${quoted(target.name)}` : ''}${where}${hint}`;
}
