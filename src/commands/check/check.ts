// `check`, where the launcher cannot answer from the state file: that file is stale, or the flags ask for more.
import { setTimeout as sleep } from 'node:timers/promises';
import { readListFile } from '../../host/site-files.ts';
import { CONNECTED } from '../../imex/core/matrix.ts';
import { findImex, keeperOf } from '../../imex/identify.ts';
import { isAlive, type ProcessId } from '../../imex/proc.ts';
import { imexFilePaths } from '../../imex/programs.ts';
import { ImexQueries } from '../../imex/queries.ts';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { SettingsReader } from '../../settings/reader.ts';
import type { NodeView, PeersFileState, PeerView } from '../../supervisor/core/node-view.ts';
import { probeFailures } from '../../supervisor/core/probes.ts';
import type { SupervisorRecord } from '../../supervisor/core/record.ts';
import { readRecord } from '../../supervisor/record-file.ts';
import { askMatrix, askSupervisor } from '../../supervisor/socket.ts';
import { formatDuration, parseDuration } from '../../text/duration.ts';
import { InputError } from '../../text/input-error.ts';
import { counted, messageOf, printable, quoted } from '../../text/printable.ts';
import { CHECK_QUERY_DEADLINE_MS } from '../../timing.ts';
import type { CheckFlags } from './command.ts';

const POLL_GAP_MS = { first: 20, longest: 250, longestWithPeers: 1000 };
const PEERS_FILE_DEADLINE_MS = 5000;
/** The last query may run over the end of `--wait`, because its answer is what names the peers. */
const SHORTEST_QUERY_MS = 3000;

interface CheckResult {
  passed: boolean;
  /** `<Reason>: <message>` */
  why: string;
}

const passed = (why: string): CheckResult => ({ passed: true, why });
const failed = (why: string): CheckResult => ({ passed: false, why });

/** Prints one line, and returns the exit code. */
export async function check(flags: CheckFlags, given: GivenSettings): Promise<number> {
  const settings = new SettingsReader(given);
  const result = flags.wait === undefined && !flags.peers ? await probe(settings, flags) : await wait(settings, flags);
  const word = flags.live ? 'Live' : 'Ready';
  process.stdout.write(`${result.passed ? '' : 'Not'}${word} ${printable(result.why)}\n`);
  return result.passed ? 0 : 1;
}

async function probe(settings: SettingsReader, flags: CheckFlags): Promise<CheckResult> {
  try {
    return judge(await askSupervisor(settings.text('runtimeDir')), flags);
  } catch (error) {
    return (await probeImex(settings, flags)) ?? noSupervisor(error);
  }
}

function judge(view: NodeView, { live, imexPeers, published }: CheckFlags): CheckResult {
  const failures = probeFailures(view);
  const failure = failures.plain ?? ((imexPeers && failures.imexPeers) || (published && failures.published));
  return failure && !live ? failed(failure) : passed(`${view.reason}: ${view.message}`);
}

function noSupervisor(error: unknown): CheckResult {
  // The launcher says here what it has found wrong with the state file.
  const causes = 'so the supervisor is still starting, is frozen or gone, or has another RUNTIME_DIR';
  return failed(`NoSupervisor: ${process.env['COMPUTE_DOMAIN_STATE_FAULT'] ?? `${messageOf(error)}, ${causes}`}`);
}

/** A failing liveness probe ends IMEX, so a supervisor that the keeper will replace must not fail it. */
async function probeImex(settings: SettingsReader, { live, published }: CheckFlags): Promise<CheckResult | undefined> {
  if (published) return undefined;
  const record = recordIfSound(settings.text('runtimeDir'));
  const configPath = record?.configPath ?? imexFilePaths(settings.path('configDir', '/imexd')).configPath;
  const imex = findImex(configPath, record?.imex?.id);
  if (!imex) return undefined;
  if (live) return passed(`NoSupervisor: nvidia-imex (pid ${imex.pid}) runs`);
  if (!hasKeeper(imex, record) || record?.imex?.child.foreign) return undefined;
  const answer = await new ImexQueries(configPath).state(CHECK_QUERY_DEADLINE_MS);
  if (answer.kind !== 'answer' || answer.state !== 'READY') return undefined;
  return passed('NoSupervisor: the keeper is replacing the supervisor, and nvidia-imex answers READY');
}

function hasKeeper(imex: ProcessId, record: SupervisorRecord | undefined): boolean {
  return keeperOf(imex) !== undefined || (record?.keeper !== undefined && isAlive(record.keeper));
}

function recordIfSound(runtimeDir: string): SupervisorRecord | undefined {
  try {
    return readRecord(runtimeDir);
  } catch {
    return undefined;
  }
}

async function wait(settings: SettingsReader, flags: CheckFlags): Promise<CheckResult> {
  const waitMs = parseDuration(flags.wait ?? '0');
  if (waitMs === undefined) {
    throw new InputError(
      `--wait: ${quoted(flags.wait ?? '')} is not a duration: write it as 60s or 5m, or 0 to look once`,
    );
  }
  const runtimeDir = settings.text('runtimeDir');
  const deadline = performance.now() + waitMs;
  const leftMs = (): number => deadline - performance.now();
  for (let gapMs = POLL_GAP_MS.first; ; gapMs *= 1.5) {
    const { view, result: local } = await checkSupervisor(runtimeDir, flags);
    const asksPeers = flags.peers && view && local.passed;
    const queryMs = waitMs > 0 ? Math.max(leftMs(), SHORTEST_QUERY_MS) : undefined;
    const result = asksPeers ? await checkPeers(runtimeDir, view, flags, queryMs) : local;
    if (result.passed || waitMs === 0) return result;
    if (leftMs() <= 0) return failed(`${result.why} (waited ${formatDuration(waitMs)})`);
    await sleep(Math.min(gapMs, asksPeers ? POLL_GAP_MS.longestWithPeers : POLL_GAP_MS.longest, leftMs()));
  }
}

async function checkSupervisor(
  runtimeDir: string,
  flags: CheckFlags,
): Promise<{ view?: NodeView; result: CheckResult }> {
  try {
    const view = await askSupervisor(runtimeDir);
    return { view, result: await checkCurrent(view, flags) };
  } catch (error) {
    return { result: noSupervisor(error) };
  }
}

/** Whether IMEX is ready and has been told of the peers as they are now. */
async function checkCurrent(view: NodeView, flags: CheckFlags): Promise<CheckResult> {
  const lag = view.peersFile && (await peersFileLag(view.peersFile));
  if (lag) return failed(`PeersFileNotInForce: ${lag}`);
  const result = judge(view, flags);
  if (!result.passed) return result;
  // The probes also pass while IMEX's files cannot be written.
  if (!view.ready && !view.imexReady) return failed(result.why);
  if (view.signalPending) return failed('SignalPending: nvidia-imex has not had the SIGUSR1 for the last change yet');
  return result;
}

async function peersFileLag({ path, digest, lag }: PeersFileState): Promise<string | null> {
  const content = await Promise.race([readListFile(path), sleep(PEERS_FILE_DEADLINE_MS, undefined, { ref: false })]);
  if (!content) return `${path} cannot be read, because its file system does not answer`;
  if (content.digest === digest) return lag;
  return `${path} ${'fault' in content ? content.fault : 'has changed, and the supervisor has not taken that in yet'}`;
}

/** Has the supervisor ask IMEX afresh, since what it knows of the links is some seconds old. */
async function checkPeers(
  runtimeDir: string,
  before: NodeView,
  flags: CheckFlags,
  deadlineMs: number | undefined,
): Promise<CheckResult> {
  if (before.peers.length === 0) return passed(`${before.reason}: ${before.message}; no peer is listed`);
  const unknown = (why: string): CheckResult =>
    failed(`PeerUnconnected: ${why}, so nothing is known of ${before.peers.map(nameOf).join(', ')}`);
  const fresh = await askMatrix(runtimeDir, deadlineMs).catch(messageOf);
  if (typeof fresh === 'string') return unknown(`nvidia-imex-ctl -N has not answered: ${fresh}`);
  const { view, matrixError } = fresh;
  const why = matrixError ?? view.connectionsUnknown;
  if (why) return unknown(why);

  const faults = view.peers.flatMap((peer) => linkFault(peer) ?? []);
  const all = counted(view.peers.length, 'peer');
  if (faults.length > 0)
    return failed(`PeerUnconnected: no connection to ${faults.length} of ${all}: ${faults.join(', ')}`);
  const result = await checkCurrent(view, flags);
  return result.passed ? passed(`${result.why}; connected to ${all}`) : result;
}

function linkFault(peer: PeerView): string | undefined {
  const { outbound, inbound } = peer.latest ?? {};
  if (outbound !== CONNECTED) return `${nameOf(peer)} is ${outbound ?? 'UNKNOWN'}`;
  return inbound && inbound !== CONNECTED ? `${nameOf(peer)} says that this node is ${inbound}` : undefined;
}

function nameOf({ node, address }: PeerView): string {
  return node === address ? address : `${node} (${address})`;
}
