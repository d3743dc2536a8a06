import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { NVIDIA_API } from '../../cluster/core/entry.ts';
import { judge, KINDS } from '../../domain/core/findings.ts';
import { summarizeDomain, type DomainSummary } from '../../domain/core/summary.ts';
import { describeFailure, freshLists } from '../../domain/lists.ts';
import { readDomains, type DomainFacts } from '../../domain/read-domains.ts';
import { asApiError, type KubeClient } from '../../kube/client.ts';
import { listAll } from '../../kube/list.ts';
import { resourcePath, type KubeObject, type Pod } from '../../kube/objects.ts';
import { formatDuration, parseDuration } from '../../text/duration.ts';
import { InputError } from '../../text/input-error.ts';
import { counted, quoted, someOf } from '../../text/printable.ts';
import { printLines, table } from '../../text/terminal.ts';
import { connect } from '../connect.ts';
import type { BurnInFlags } from './command.ts';
import { chooseNodes, domainObject, podObject, readCandidate } from './objects.ts';

const POLL_MS = 1000;
const MAX_TIMEOUT_MS = 24 * 3_600_000;
const SPARE_SECONDS = 60;

interface Trial {
  client: KubeClient;
  namespace: string;
  driverNamespace: string | undefined;
  /** The domain's. */
  name: string;
  nodes: readonly string[];
}

interface Outcome {
  /** Empty if it has passed. */
  problems: string[];
  summary?: DomainSummary;
  /** For each node, the time from the creation of the pods to the start of its own. */
  startedMs: Map<string, number>;
}

/** Resolves to the exit code. */
export async function burnIn(flags: BurnInFlags): Promise<number> {
  const { timeoutMs, sample } = readNumbers(flags);
  const { client, namespace } = await connect(flags);
  const selection = { path: resourcePath('v1', 'nodes'), labelSelector: flags.selector };
  const nodes = chooseNodes(await listAll(client, selection, readCandidate), sample);
  const name = `burn-in-${randomBytes(4).toString('hex')}`;
  const trial = { client, namespace, driverNamespace: flags.driverNamespace, name, nodes };
  printLines(process.stdout, [`Making the domain ${namespace}/${name} on ${someOf(nodes)}`]);

  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort());
  setTimeout(() => stop.abort(), timeoutMs).unref();
  // The clean-up must happen whether or not anybody still reads the output.
  process.stdout.on('error', () => {});
  try {
    await create(trial, flags, Math.ceil(timeoutMs / 1000) + SPARE_SECONDS);
    const outcome = await follow(trial, stop.signal);
    printLines(process.stdout, resultLines(nodes, outcome));
    return outcome.problems.length === 0 ? 0 : 1;
  } finally {
    await cleanUp(trial);
  }
}

function readNumbers({ timeout, sample }: BurnInFlags): { timeoutMs: number; sample: number | undefined } {
  const timeoutMs = parseDuration(timeout);
  if (!timeoutMs || timeoutMs > MAX_TIMEOUT_MS) {
    throw new InputError(`--timeout: ${quoted(timeout)} is not a duration of up to 24h: write it as 90s or 4m`);
  }
  if (sample !== undefined && !/^[1-9]\d{0,2}$/.test(sample)) {
    throw new InputError(`--sample: ${quoted(sample)} is not a number of nodes: give one such as 2`);
  }
  return { timeoutMs, sample: sample === undefined ? undefined : Number(sample) };
}

async function create(
  { client, namespace, name, nodes }: Trial,
  flags: BurnInFlags,
  lifeSeconds: number,
): Promise<void> {
  const path = resourcePath(NVIDIA_API, 'computedomains', namespace);
  const { metadata } = await client.request<KubeObject>({ verb: 'create', path, body: domainObject(name) });
  // In a pod, our own user is one that the namespace allows.
  const user = (process.env['KUBERNETES_SERVICE_HOST'] && process.getuid?.()) || undefined;
  const options = { image: flags.image, pullSecrets: flags.pullSecret ?? [], lifeSeconds, user };
  for (const [at, node] of nodes.entries()) {
    const body = podObject({ name, uid: metadata?.uid ?? '' }, at, node, options);
    await client.request({ verb: 'create', path: resourcePath('v1', 'pods', namespace), body });
  }
}

/** Resolves once it has passed, or with the last state that was seen when `stop` is aborted. */
async function follow(trial: Trial, stop: AbortSignal): Promise<Outcome> {
  const { client, namespace, driverNamespace, name, nodes } = trial;
  const began = performance.now();
  const target = { kind: 'domain', name } as const;
  const query = { namespace, target, driverNamespace, withCliques: new Set<string>(), now: () => client.serverTime() };
  const outcome: Outcome = { problems: ['the API server has not answered'], startedMs: new Map() };
  while (outcome.problems.length > 0 && !stop.aborted) {
    // A list that fails is tried again in the next turn.
    for (const node of await runningNodes(trial, stop).catch(() => [])) {
      if (!outcome.startedMs.has(node)) outcome.startedMs.set(node, performance.now() - began);
    }
    const { value, failures } = await readDomains(freshLists(client, stop), query);
    if (stop.aborted) break;
    const [domain] = value.domains;
    outcome.summary = domain && summarizeDomain(domain);
    outcome.problems = [
      ...failures.map(describeFailure),
      ...(domain ? problemsOf(domain, nodes) : ['the domain is gone']),
    ];
    const waiting = nodes.filter((node) => !outcome.startedMs.has(node));
    if (waiting.length > 0) outcome.problems.push(`the pod has not started on ${someOf(waiting)}`);
    if (outcome.problems.length > 0) await sleep(POLL_MS, undefined, { signal: stop }).catch(() => {});
  }
  return outcome;
}

function runningNodes({ client, namespace, name }: Trial, signal: AbortSignal): Promise<string[]> {
  const selection = { path: resourcePath('v1', 'pods', namespace), fieldSelector: 'status.phase=Running' };
  const nodeOf = ({ metadata, spec }: Pod): string | undefined =>
    metadata?.ownerReferences?.[0]?.name === name ? spec?.nodeName : undefined;
  return listAll(client, selection, nodeOf, signal);
}

/** Stricter than `wait --connected`: any fault counts, and so does a node that NVLink joins to no other. */
function problemsOf(domain: DomainFacts, nodes: readonly string[]): string[] {
  const { findings, isolation, cliques, members } = judge(domain, { leastNodes: nodes.length });
  const faults = findings.filter(({ kind }) => kind !== 'NotOneClique' || cliques === 0);
  const silent = members.filter(({ entry, report }) => entry.ready && entry.clique && !report);
  return [
    ...faults.map(({ kind, message, remedy }) => (KINDS[kind].state === 'Ready' ? message : `${message}. ${remedy}`)),
    ...(isolation ? [isolation] : []),
    ...silent.map(({ entry }) => `the daemon on ${entry.node} gives no report, so it may be the driver's own`),
  ];
}

function resultLines(nodes: readonly string[], { problems, summary, startedMs }: Outcome): string[] {
  const members = summary?.cliques.flatMap((clique) =>
    clique.members.map((member) => ({ ...member, clique: clique.id })),
  );
  const rows = nodes.map((node) => {
    const member = members?.find((one) => one.node === node);
    const ms = startedMs.get(node);
    const peers = member && `${member.peersConnected ?? '?'}/${member.peersExpected}`;
    const cells = [
      ms === undefined ? '' : formatDuration(ms),
      peers,
      member?.imexVersion,
      member?.version,
      member?.clique,
    ];
    return [node, ...cells.map((cell) => cell || '-')];
  });
  const success =
    nodes.length > 1 ? `${counted(nodes.length, 'node')} are Connected` : 'one node is Ready, so no link was tried';
  return [
    ...table([['NODE', 'STARTED-AFTER', 'PEERS', 'IMEX', 'DAEMON', 'CLIQUE'], ...rows]),
    ...(problems.length === 0 ? [`Passed: ${success}`] : ['Failed:', ...problems.map((problem) => `  ${problem}`)]),
  ];
}

/** The pods go first, because the driver keeps a domain for as long as its claims are in use. */
async function cleanUp({ client, namespace, name, nodes }: Trial): Promise<void> {
  const pods = nodes.map((_, at) => resourcePath('v1', 'pods', namespace, `${name}-${at}`));
  for (const path of [...pods, resourcePath(NVIDIA_API, 'computedomains', namespace, name)]) {
    await client.request({ verb: 'delete', path }).catch((error: unknown) => {
      const { code, message } = asApiError(error);
      if (code !== 404) printLines(process.stderr, [`Could not delete ${path}: ${message}`]);
    });
  }
}
