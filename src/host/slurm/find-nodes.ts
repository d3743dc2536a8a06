// Finds out whether this node needs an IMEX, and which of a job's nodes it must reach.
import { existsSync, readdirSync } from 'node:fs';
import { onHost } from '../../settings/host.ts';
import { quoted, someOf } from '../../text/printable.ts';
import type { Job } from '../core/jobs.ts';
import { blockOf, isRecentEnough, parseNodeRecords, parseRackFile, placeNodes, showsFabric } from '../core/rack.ts';
import type { JobNode, Learned, Rack } from '../core/rack.ts';
import { readListFile } from '../site-files.ts';
import { nodesOf, show } from './controller.ts';
import { run } from '../programs.ts';
import { PROLOG_DEFAULTS } from './settings.ts';
import { readLearned, readState, writeLearned } from './state.ts';

const NVIDIA_SMI_DEADLINE_MS = 30_000;
const PCI_DEVICES = onHost('/sys/bus/pci/devices');
/** Linux limits one argument of a program to 128 KiB. */
const NAMES_PER_REQUEST = 1000;

/** False if this node has no GPU on an NVLink fabric between nodes. Undefined if its GPUs do not say. */
export async function hasFabric(): Promise<boolean | undefined> {
  const { stdout, failure } = await run('nvidia-smi', ['-q', '-i', '0'], NVIDIA_SMI_DEADLINE_MS);
  if (!failure) return showsFabric(stdout);
  // nvidia-smi fails alike on a node with no GPU and on one whose driver is broken.
  const isNvidiaGpu = (device: string): boolean =>
    readState(`${PCI_DEVICES}/${device}/vendor`).startsWith('0x10de') &&
    readState(`${PCI_DEVICES}/${device}/class`).startsWith('0x03');
  return existsSync(PCI_DEVICES) && readdirSync(PCI_DEVICES).some(isNvidiaGpu) ? undefined : false;
}

/** Undefined if the site has none. */
export async function readRackFile(path: string): Promise<Rack | undefined> {
  // A file that the site has named must exist: a node whose shared disk is not mounted would get another list.
  if (path === PROLOG_DEFAULTS.PROLOG_RACK_FILE && !existsSync(path)) return undefined;
  const file = await readListFile(path);
  if ('fault' in file) throw new Error(`${path} (PROLOG_RACK_FILE) ${file.fault}`);
  return parseRackFile(file.text, path);
}

export function notListed(rackFile: string, node: string): string {
  return `${rackFile} does not list this node, ${quoted(node)}: add it under its name in Slurm`;
}

export interface JobNodes {
  /** Those in this node's rack, with this node among them. */
  nodes: JobNode[];
  /** The names of the others. */
  elsewhere: string[];
  usesGpus: boolean;
}

/**
 * The rack is the rack file's, or else this node's block of Slurm's topology. With neither, all the job's nodes form
 * one domain. Under a lasting domain the blocks do not matter, because the domain itself says who is in the rack.
 */
export async function findNodes(job: Job, rackFile: Rack | undefined, isLasting: boolean): Promise<JobNodes> {
  const all = await nodesOf(job);
  const kept = readLearned();
  const isKept = kept && isRecentEnough(kept, { nodes: all, run: job.run }, Date.now());
  const learned: Learned = isKept ? { ...kept } : { at: Date.now(), nodes: [] };

  const usesBlocks = !rackFile && !isLasting;
  if (usesBlocks && learned.block === undefined) {
    const { stdout, isMissing } = await show('topology');
    if (!isMissing) learned.block = blockOf(job.node, stdout) ?? null;
  }
  const block = usesBlocks ? learned.block : undefined;
  const rack = rackFile ?? (block && new Set(block));
  const isInRack = (name: string): boolean => !rack || rack.has(name.toLowerCase());
  const names = all.filter(isInRack);

  const own = job.node.toLowerCase();
  const records = new Map(learned.nodes);
  const unplaced = (block ?? names.map((name) => name.toLowerCase())).filter((name) => !rackFile?.get(name));
  const unknown = [...new Set(job.hasGpus ? unplaced : [...unplaced, own])].filter((name) => !records.has(name));
  for (let from = 0; from < unknown.length; from += NAMES_PER_REQUEST) {
    // A node that Slurm gives no record of goes by its name.
    const { stdout } = await show('node', unknown.slice(from, from + NAMES_PER_REQUEST).join());
    for (const [name, record] of parseNodeRecords(stdout)) records.set(name, record);
  }
  if (unknown.length > 0 || learned.block !== kept?.block) writeLearned({ ...learned, nodes: [...records] });

  return {
    nodes: placeNodes(names, (name) => rackFile?.get(name) ?? records.get(name)?.host),
    elsewhere: all.filter((name) => !isInRack(name)),
    // One component of a heterogeneous job may have no GPU while the others count on its node.
    usesGpus: job.hasGpus || job.leader !== undefined || !records.get(own)?.countsGpus,
  };
}

/** What to add to the verdict of a job that has nodes beyond this node's domain. */
export function describeElsewhere(names: readonly string[], isLasting: boolean): string {
  if (names.length === 0) return '';
  const fix = isLasting ? "add them to IMEX's list of nodes" : 'list the whole rack in PROLOG_RACK_FILE';
  return `; the job also has ${someOf(names)}, outside this node's IMEX domain (if they share its NVLink fabric, ${fix})`;
}
