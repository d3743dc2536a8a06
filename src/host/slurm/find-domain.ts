import { existsSync, readFileSync } from 'node:fs';
import { messageOf, quoted } from '../../text/printable.ts';
import { componentsOf, show } from './controller.ts';
import { expandHostList } from '../core/host-list.ts';
import { jobIdFrom } from '../core/jobs.ts';
import { blockOf, parseNodeAddresses, parseRackFile, placeNodes, type JobNode, type Rack } from '../core/rack.ts';
import { PROLOG_DEFAULTS } from './settings.ts';

export interface Job {
  id: number;
  /** A heterogeneous job is one domain, known by the id of its first component. */
  domainId: number;
  /** Of all components. */
  ids: number[];
  nodes: string[];
}

export async function findJob(environment: NodeJS.ProcessEnv): Promise<Job> {
  const id = jobIdFrom('SLURM_JOB_ID', environment['SLURM_JOB_ID']);
  const list = environment['SLURM_JOB_NODELIST'] || environment['SLURM_NODELIST'];
  if (!list) throw new Error('SLURM_JOB_NODELIST is not set: run this as Prolog in slurm.conf');
  if (!environment['SLURM_HET_JOB_ID']) return { id, domainId: id, ids: [id], nodes: expandHostList(list) };

  const domainId = jobIdFrom('SLURM_HET_JOB_ID', environment['SLURM_HET_JOB_ID']);
  const components = await componentsOf(domainId);
  // A job that is cancelled at once has lost its nodes by now.
  const nodes = [...components.flatMap((component) => component.nodes), ...expandHostList(list)];
  return { id, domainId, ids: components.map((component) => component.id), nodes: [...new Set(nodes)] };
}

export function readRackFile(path: string): Rack {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    throw new Error(`${path} (PROLOG_RACK_FILE) cannot be read: ${messageOf(error)}`, { cause: error });
  }
  return parseRackFile(text, path);
}

export async function findRack(node: string, rackFile: string): Promise<Rack> {
  if (existsSync(rackFile)) {
    const rack = readRackFile(rackFile);
    if (rack.has(node.toLowerCase())) return rack;
    throw new Error(`${rackFile} does not list this node, ${quoted(node)}: add it under its name in Slurm`);
  }
  const noFile = `there is no ${rackFile} (PROLOG_RACK_FILE)`;
  // Falling back on one node alone, whose shared disk is not mounted, would give it another list than its peers.
  if (rackFile !== PROLOG_DEFAULTS.PROLOG_RACK_FILE) throw new Error(`${noFile}: list this rack's nodes there`);
  let why = `no block of Slurm's topology has ${quoted(node)}`;
  try {
    const block = blockOf(node, await show('topology'));
    if (block) return block;
  } catch (error) {
    why = messageOf(error);
  }
  throw new Error(
    `this node's rack is not known: ${noFile}, and ${why}. List the rack's nodes in that file, such as tray-[01-18], or set TopologyPlugin=topology/block with one block for each rack`,
  );
}

export async function findJobNodes(job: Job, rack: Rack, warn: (text: string) => void): Promise<JobNode[]> {
  const names = job.nodes.filter((name) => rack.has(name.toLowerCase()));
  const unplaced = names.filter((name) => !rack.get(name.toLowerCase()));
  let nodeAddresses = new Map<string, string>();
  try {
    if (unplaced.length > 0) nodeAddresses = parseNodeAddresses(await show('node', unplaced.join()));
  } catch (error) {
    warn(`IMEX gets the nodes' names in place of their NodeAddr, because ${messageOf(error)}`);
  }
  return placeNodes(names, rack, nodeAddresses);
}
