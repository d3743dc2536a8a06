// The prolog and the epilog. Slurm drains a node whose script exits with anything but 0.
import { setTimeout as sleep } from 'node:timers/promises';
import { canonicalAddress } from '../../text/address.ts';
import { messageOf, printable } from '../../text/printable.ts';
import type { Outcome } from '../core/formation.ts';
import { jobFrom, jobIdFrom, turnsToWait, type Job } from '../core/jobs.ts';
import type { JobNode } from '../core/rack.ts';
import { lookUpName, run } from '../programs.ts';
import { readSettingsFile } from '../settings-file.ts';
import { settingsProblems } from '../setup.ts';
import { isUnitEnabled } from '../unit.ts';
import { awaitMesh, findPeerWithImex } from './await-mesh.ts';
import { drain, sendBack } from './controller.ts';
import { describeElsewhere, findNodes, hasFabric, notListed, readRackFile } from './find-nodes.ts';
import { acquire, release, whyUnitRefused } from './job-service.ts';
import { hasImexConfig, prologSettings, searchPath, type PrologSettings } from './settings.ts';
import { forgetLearned, readVerdict, writeVerdict } from './state.ts';

const LOGGER_DEADLINE_MS = 5000;
const LOOK_UPS_AT_ONCE = 32;
const LEVELS = { pass: 'info', gone: 'warning', 'send-back': 'warning', drain: 'err' } as const;

type Say = (level: 'info' | 'warning' | 'err', text: string) => void;
type Judgement = Outcome & { nodes?: JobNode[] };

/** Runs the prolog or the epilog, and returns its exit code. */
export async function runStep(step: 'prolog' | 'epilog'): Promise<number> {
  process.umask(0o022);
  const { variables, problems } = readSettingsFile();
  process.env['PATH'] = searchPath(variables);
  let logged: Promise<unknown> = Promise.resolve();
  // slurmd drops the output of a script that passes, so each line goes to the system log too.
  const say: Say = (level, text) => {
    const line = printable(`job ${process.env['SLURM_JOB_ID'] || '?'}: ${text}`);
    if (level !== 'info') console.error(`compute-domain ${step}: ${line}`);
    const args = ['-t', `compute-domain-${step}`, '-p', `daemon.${level}`, '--size', '4096', '--', line];
    logged = logged.then(() => run('logger', args, LOGGER_DEADLINE_MS));
  };
  try {
    if (step === 'epilog') return await epilog();
    const settings = prologSettings(variables);
    return await prolog({ ...settings, problems: [...problems, ...settings.problems] }, say);
  } catch (error) {
    say('err', messageOf(error));
    return 1;
  } finally {
    await logged;
  }
}

async function epilog(): Promise<number> {
  const id = jobIdFrom('SLURM_JOB_ID', process.env);
  const verdict = readVerdict();
  if (verdict?.job === id) writeVerdict({ ...verdict, ended: true });
  await release(id, process.env['SLURMD_NODENAME'] ?? '');
  return 0;
}

async function prolog(settings: PrologSettings, say: Say): Promise<number> {
  const job = jobFrom(process.env);
  // Whatever has not been shown to be this node's own fault sends the job back.
  const judged = await judge(job, settings, say).catch((error: unknown): Judgement => ({
    kind: 'send-back',
    why: `on ${job.node}, ${messageOf(error)}`,
  }));
  if (!judged) return 0;
  const { kind, why, nodes = [], culprits, lacksPeer } = judged;
  const record = (outcome: Outcome['kind'], text: string): void => {
    writeVerdict({ at: new Date().toISOString(), job: job.id, outcome, why: text, nodes, ended: false });
    say(LEVELS[outcome], `${outcome}: ${text}`);
  };
  // Slurm may keep us waiting, so the cause goes on record first.
  record(kind, why);
  if (kind === 'pass') return 0;
  // What this node has learned of the rack may be the cause.
  forgetLearned();
  if (kind === 'gone') return 0;
  if (kind === 'drain') return drainThisNode(job, why, say);
  try {
    const fate = await sendBack(job, why, culprits);
    if (fate) record(kind, `${why}; ${fate}`);
    return 0;
  } catch (error) {
    // Only a failed prolog can stop the job now. A peer that has no IMEX will fail its own.
    record(lacksPeer ? 'pass' : 'drain', `${why}; the job cannot be sent back: ${messageOf(error)}`);
    return lacksPeer ? 0 : 1;
  }
}

/** Returns the prolog's exit code. */
async function drainThisNode(job: Job, why: string, say: Say): Promise<number> {
  try {
    await drain(job.node, why);
    // After a failed prolog Slurm holds the job, unless it has been requeued already. It also brings back a job that
    // its owner has cancelled, so the prolog fails only for a job that was still here.
    return (await sendBack(job, why, [job.node])) ? 1 : 0;
  } catch (error) {
    say('err', messageOf(error));
    return 1;
  }
}

/** Undefined on a node that has nothing to do with IMEX. */
async function judge(job: Job, settings: PrologSettings, say: Say): Promise<Judgement | undefined> {
  const rackFile = readRackFile(settings.rackFile);
  const isListed = await rackFile.then(
    (rack) => rack?.has(job.node.toLowerCase()),
    () => false,
  );
  // A site that lists a node means it to run IMEX, whatever else the node has or lacks.
  const fabric = isListed || (await hasFabric());
  if (fabric === false) return undefined;
  if (!isListed && !hasImexConfig(settings.variables)) return fabric ? judgeWithoutImex(job, settings) : undefined;
  for (const problem of settings.problems) say('warning', problem);
  const rack = await rackFile;
  if (rack && !isListed) throw new Error(notListed(settings.rackFile, job.node));

  const isLasting = await isUnitEnabled();
  const { nodes, elsewhere, usesGpus } = await findNodes(job, rack, isLasting);
  if (!usesGpus) return { kind: 'pass', why: 'the job has no GPU here, and needs no IMEX' };
  if (!isLasting) await sleep((turnsToWait(job) * settings.waitMs) / 60);

  const hosts = nodes.map(({ host }) => host);
  let grant;
  try {
    grant = await acquire(job, hosts, isLasting, settings, (text) => say('warning', text));
  } catch (error) {
    // A mistake in the settings is likely to be on every node.
    const mistake = settingsProblems(settings.variables)[0] ?? (await whyUnitRefused());
    if (mistake) throw new Error(mistake, { cause: error });
    return { kind: 'drain', why: `IMEX cannot be started on ${job.node}: ${messageOf(error)}`, nodes };
  }
  if (grant.kind === 'taken') {
    const taken = `the IMEX of ${job.node} is in use by ${grant.by}`;
    if (nodes.length === 1) return { kind: 'pass', why: `${taken}, and this job needs no mesh`, nodes };
    return { kind: 'send-back', why: `${taken}: ask for whole nodes (--exclusive)`, nodes };
  }

  const { outside, ...outcome } = await awaitMesh(
    job,
    isLasting ? await withAddresses(nodes) : nodes,
    isLasting,
    settings,
  );
  const why = outcome.why + describeElsewhere([...elsewhere, ...outside], isLasting);
  return { ...outcome, why, nodes: nodes.filter(({ name }) => !outside.includes(name)) };
}

/** A node on a fabric may lack IMEX because its site uses none. It is at fault if the job's other nodes have one. */
async function judgeWithoutImex(job: Job, settings: PrologSettings): Promise<Judgement | undefined> {
  if (job.nodes.length === 1 && job.leader === undefined) return undefined;
  const { nodes } = await findNodes(job, undefined, false);
  const peers = nodes.filter(({ name }) => name !== job.node);
  const peer = await findPeerWithImex(peers, settings.portFor(job.leader ?? job.id), settings.waitMs);
  if (!peer) return undefined;
  const why = `${job.node} is on an NVLink fabric and has no /etc/nvidia-imex/config.cfg, while ${peer.name} runs IMEX: install NVIDIA's IMEX package`;
  return { kind: 'drain', why, nodes };
}

/** A lasting domain may list by address a node that Slurm knows by name. */
async function withAddresses(nodes: readonly JobNode[]): Promise<JobNode[]> {
  const lookUp = async (node: JobNode): Promise<JobNode> =>
    canonicalAddress(node.host) ? node : { ...node, ...(await lookUpName(node.host, new AbortController().signal)) };
  const found: JobNode[] = [];
  for (let from = 0; from < nodes.length; from += LOOK_UPS_AT_ONCE) {
    found.push(...(await Promise.all(nodes.slice(from, from + LOOK_UPS_AT_ONCE).map(lookUp))));
  }
  return found;
}
