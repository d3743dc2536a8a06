import { summarizeDomain, type DomainSummary } from './summary.ts';
import { InputError } from '../../text/input-error.ts';
import { quoted } from '../../text/printable.ts';
import { WatchedLists } from '../cluster/watched-lists.ts';
import type { DomainFacts } from '../cluster/members.ts';
import { readDomains, type DomainQuery } from '../cluster/read-domains.ts';
import { describeFailure, freshLists, refuseIfDenied, type Look } from '../cluster/lists.ts';
import { domainLines, domainListLines, noteLines } from './text.ts';
import { jsonLines, printLines } from '../../text/terminal.ts';
import { checkName, connect } from '../cluster/connect.ts';
import type { StatusFlags } from './command.ts';

/** The JSON of `status`, with or without a name. */
interface StatusResult {
  domains: DomainSummary[];
  /** False while `--watch` has lost touch with the cluster. */
  current: boolean;
  notes: string[];
}

/** Resolves to the exit code. */
export async function status(name: string | undefined, flags: StatusFlags): Promise<number> {
  checkName('DOMAIN', name, 'name');
  if (name !== undefined && flags.allNamespaces) {
    throw new InputError(`--all-namespaces: it cannot go with the domain ${quoted(name)}: use --namespace`);
  }
  const { client, namespace } = await connect(flags);
  const query: DomainQuery = {
    namespace: flags.allNamespaces ? undefined : namespace,
    name,
    driverNamespace: flags.driverNamespace,
    withPods: true,
    withCliques: new Set(),
  };
  const outputClosed = new AbortController();
  let exitCode = 0;
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` may leave when it has seen enough.
    if (error.code !== 'EPIPE') process.exitCode = exitCode = fail(`cannot write the output: ${error.message}`);
    outputClosed.abort();
  });

  const look: Look<DomainFacts[]> = (list) => readDomains(list, query);
  const watched = new WatchedLists(client);
  try {
    let shown: string | undefined;
    do {
      const seen = await (flags.watch ? watched.next(look, outputClosed.signal) : look(freshLists(client)));
      if (!seen) break;
      if (shown === undefined) {
        refuseIfDenied(seen.failures);
        const unread = seen.failures.find(({ stale }) => !stale);
        if (unread) return fail(describeFailure(unread));
        if (name !== undefined && seen.value.length === 0 && !flags.watch) return fail(absence(query));
      }
      const result: StatusResult = {
        domains: seen.value.map(summarizeDomain),
        current: seen.failures.length === 0,
        notes: [...seen.failures.map((failure) => `out of date: ${describeFailure(failure)}`), ...seen.notes],
      };
      const content = JSON.stringify(name === undefined && flags.output !== 'json' ? textOf(result, query, 0) : result);
      if (content !== shown) print(result, query, flags);
      shown = content;
    } while (flags.watch);
    return exitCode;
  } finally {
    watched.stop();
  }
}

function print(result: StatusResult, query: DomainQuery, { output, watch }: StatusFlags): void {
  if (output === 'json') return printLines(process.stdout, jsonLines(result, watch ? 'one line' : 'indented'));
  const now = new Date();
  const lines = textOf(result, query, now.getTime());
  printLines(process.stdout, watch ? [`--- ${now.toISOString()}`, ...lines, ''] : lines);
}

function textOf({ domains, notes }: StatusResult, query: DomainQuery, now: number): string[] {
  const [first] = domains;
  if (!first) return [...noteLines(notes), absence(query)];
  if (query.name !== undefined) return domainLines(first, notes, now);
  return [...domainListLines(domains, query.namespace === undefined, now), ...noteLines(notes)];
}

function absence({ name, namespace }: DomainQuery): string {
  const where = namespace === undefined ? 'in any namespace' : `in the namespace ${namespace}`;
  const hint = namespace === undefined ? '' : '; `status -A` lists those of all namespaces';
  return `There is no ComputeDomain ${name === undefined ? '' : `${quoted(name)} `}${where}${hint}`;
}

function fail(message: string): number {
  printLines(process.stderr, [`compute-domain-daemon: ${message}`]);
  return 1;
}
