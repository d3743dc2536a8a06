import type { KubeClient } from '../../kube/client.ts';
import { InputError } from '../../text/input-error.ts';
import { counted, quoted, someOf } from '../../text/printable.ts';
import { jsonLines, printLines, type Line } from '../../text/terminal.ts';
import { connect } from '../connect.ts';
import { readTarget } from '../../domain/find-domains.ts';
import {
  collectGarbageEarly,
  describeFailure,
  freshLists,
  noteLines,
  refuseIfDenied,
  within,
  type Reading,
} from '../../domain/lists.ts';
import { readDomains, type DomainFacts, type DomainQuery, type DomainsSeen } from '../../domain/read-domains.ts';
import { WatchedLists } from '../../domain/watched-lists.ts';
import type { StatusFlags } from './command.ts';
import { domainLines, type TextStyle } from './domain-text.ts';
import { groupFaults, isHealthy, type FaultGroup } from '../../domain/core/faults.ts';
import { domainListLines, groupLines } from './list-text.ts';
import { summarizeDomain, type DomainSummary } from '../../domain/core/summary.ts';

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
  collectGarbageEarly();
  const { client, namespace } = await connect(flags);
  const query = {
    ...queryFor(client, flags.allNamespaces ? undefined : namespace, target, flags.driverNamespace),
    allStatics: Boolean(flags.allNamespaces && flags.by),
  };
  const outputClosed = new AbortController();
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    outputClosed.abort();
    // A reader such as `head` may leave when it has seen enough.
    if (error.code === 'EPIPE') return;
    printLines(process.stderr, [`compute-domain-daemon: cannot write the output: ${error.message}`]);
    process.exitCode = 1;
  });
  if (flags.watch) return follow(client, query, flags, outputClosed.signal);
  const seen = await lookOnce(client, query);
  return printLines(process.stdout, outputOf(seen, query, flags, query.now()));
}

/** One domain as `status -o wide` and `status -o json` give it, with the facts behind them. */
export async function lookAtDomain(
  client: KubeClient,
  asked: { namespace: string; driverNamespace: string | undefined; target: string },
): Promise<{ facts: DomainFacts; text: string[]; json: unknown }> {
  const query = queryFor(client, asked.namespace, readTarget(asked.target), asked.driverNamespace);
  const seen = await lookOnce(client, query);
  const lines = outputOf(seen, query, { output: 'wide' }, query.now());
  return {
    facts: seen.value.domains[0] as DomainFacts,
    text: Array.from(lines, (line) => (typeof line === 'string' ? line : line.text)),
    json: resultOf(seen, query, {}),
  };
}

function queryFor(
  client: KubeClient,
  namespace: string | undefined,
  target: DomainQuery['target'],
  driverNamespace: string | undefined,
): DomainQuery {
  return { namespace, target, driverNamespace, explain: true, withCliques: new Set(), now: () => client.serverTime() };
}

/** Throws if a domain was named and there is none. */
async function lookOnce(client: KubeClient, query: DomainQuery): Promise<Reading<DomainsSeen>> {
  const seen = await readDomains(freshLists(client), query);
  refuseIfUnread(seen);
  if (query.target && seen.value.domains.length === 0) throw new Error(absence(seen.value, query));
  return seen;
}

async function follow(client: KubeClient, query: DomainQuery, flags: StatusFlags, until: AbortSignal): Promise<void> {
  const watched = new WatchedLists(client);
  try {
    for (let shown: string | undefined; ;) {
      const seen = await watched.next((list) => readDomains(list, query), until);
      if (!seen) return;
      if (shown === undefined) refuseIfUnread(seen);
      // Ages are left out of the comparison, by a clock that stands still.
      const content = JSON.stringify([...outputOf(seen, query, flags, 0)]);
      if (content === shown) continue;
      shown = content;
      const lines = outputOf(seen, query, flags, query.now());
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

function resultOf(seen: Reading<DomainsSeen>, query: DomainQuery, { by, problems }: StatusFlags): StatusResult {
  const { value, failures, notes } = seen;
  const [outOfDate] = [...failures, ...value.podFailures.filter(({ stale }) => stale)].map(describeFailure);
  const domains = value.domains.map((domain) => summarizeDomain(domain, outOfDate));
  const statics = value.statics && summarizeDomain(value.statics, outOfDate);
  // Where only faults are shown, silence about a domain would vouch for it.
  const onlyFaults = by !== undefined || (problems && !query.target);
  const unsure = onlyFaults ? domains.filter((one) => isHealthy(one) && !one.idle && one.connectivityReason) : [];
  const names = someOf(unsure.map(({ namespace, name }) => `${namespace}/${name}`));
  return {
    domains: problems && !query.target ? domains.filter((domain) => !isHealthy(domain)) : domains,
    groups: by && groupFaults(domains, by, statics).filter(({ faults }) => !problems || faults.length > 0),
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

function outputOf(seen: Reading<DomainsSeen>, query: DomainQuery, flags: StatusFlags, now: number): Iterable<Line> {
  const result = resultOf(seen, query, flags);
  if (flags.output === 'json') return flags.watch ? [JSON.stringify(result)] : jsonLines(result);

  const { domains, groups, notes } = result;
  const wide = flags.output === 'wide';
  const width = process.stdout.isTTY && !wide ? process.stdout.columns || USUAL_WIDTH : undefined;
  const style: TextStyle = { width, wide, problemsOnly: flags.problems ?? false, now };
  const [first] = domains;
  if (seen.value.domains.length === 0 && !seen.value.statics) return [...noteLines(notes), absence(seen.value, query)];
  if (first && query.target && !flags.by) return domainLines(first, notes, style);
  const lines =
    flags.by && groups ? groupLines(groups, flags.by, style) : domainListLines(domains, !query.namespace, style);
  const none = flags.problems ? `No ${flags.by ?? 'domain'} has a known problem` : 'No node has joined a domain';
  return [...(lines.length > 0 ? lines : [none]), ...noteLines(notes)];
}

function absence({ whyNone }: DomainsSeen, { target, namespace }: DomainQuery): string {
  if (target?.kind === 'pod') return `There is no ComputeDomain for pod/${target.name}: ${whyNone}`;
  const forPod = target ? `, and pod/${target.name} finds that of a pod` : '';
  const hint = namespace === undefined ? '' : `; \`status -A\` lists those of all namespaces${forPod}`;
  const where = within(namespace) || ' in any namespace';
  return `There is no ComputeDomain${target ? ` ${quoted(target.name)}` : ''}${where}${hint}`;
}
