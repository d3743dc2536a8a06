// Which nodes share this node's rack, and what IMEX is to call them.
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { messageOf, quoted } from '../../text/printable.ts';
import { expandHostList, parseHost, parseNodeList } from './node-list.ts';

/** By each node's name in Slurm, in lower case: what IMEX is to dial, if that is not left to Slurm's NodeAddr. */
export type Rack = ReadonlyMap<string, string | undefined>;

export function parseRackFile(text: string, path: string): Rack {
  const list = parseNodeList(text);
  if ('fault' in list) throw new Error(`${path} ${list.fault}`);
  const rack = new Map<string, string | undefined>();
  for (const { line, host, isName, names, written } of list.nodes) {
    const refuse = (why: string): Error => new Error(`${path} line ${line}: ${why}`);
    if (names.length === 0 && !isName) throw refuse(`${quoted(written)} has no name: put its name in Slurm beside it`);
    if (names.length === 0) rack.set(host, rack.get(host));
    for (const name of names) {
      const earlier = rack.get(name);
      if (earlier && earlier !== host) throw refuse(`${name} is at ${earlier} further up: list it once`);
      rack.set(name, host);
    }
  }
  return rack;
}

/** Over all blocks. Each level of blocks names every node once. */
const MAX_TOPOLOGY_NAMES = 500_000;

/** The smallest block with this node, from `scontrol show topology`, which also lists blocks made of blocks. */
export function blockOf(node: string, topology: string): string[] | undefined {
  let smallest: string[] | undefined;
  let total = 0;
  for (const line of topology.split('\n')) {
    const list = line.startsWith('BlockName=') ? fieldOf(line, 'Nodes') : undefined;
    const names = list && list !== '(null)' ? expandHostList(list.toLowerCase()) : [];
    total += names.length;
    if (total > MAX_TOPOLOGY_NAMES) {
      throw new Error(`Slurm's blocks have over ${MAX_TOPOLOGY_NAMES} names: list this rack in PROLOG_RACK_FILE`);
    }
    if (names.length < (smallest?.length ?? Infinity) && names.includes(node.toLowerCase())) smallest = names;
  }
  return smallest;
}

/** The first one counts, because a drain's reason comes later in a record and is free text. */
function fieldOf(record: string, key: string): string | undefined {
  return new RegExp(`(?:^|\\s)${key}=(\\S+)`).exec(record)?.[1];
}

export interface NodeRecord {
  /** Its NodeAddr, which may be a name. */
  host: string;
  /** Slurm hands out this node's GPUs, so a job that was given none does not use them. */
  countsGpus: boolean;
}

/** Reads `scontrol show node`. The keys are names in lower case. */
export function parseNodeRecords(output: string): Map<string, NodeRecord> {
  const records = new Map<string, NodeRecord>();
  for (const record of output.split(/^(?=NodeName=)/m)) {
    const [name, host] = [fieldOf(record, 'NodeName'), fieldOf(record, 'NodeAddr')];
    const countsGpus = /(?:^|,)gpu\b/.test(fieldOf(record, 'Gres') ?? '');
    if (name && host) records.set(name.toLowerCase(), { host, countsGpus });
  }
  return records;
}

export interface JobNode {
  /** In Slurm. */
  name: string;
  /** Its line in IMEX's nodes file. */
  host: string;
  /** What `host` resolves to, where that has been looked up. */
  addresses?: readonly string[];
}

/** Keeps the job's order, which all its nodes share, and gives each host one spelling, since IMEX compares letters. */
export function placeNodes(names: readonly string[], hostOf: (name: string) => string | undefined): JobNode[] {
  const owners = new Map<string, string>();
  return names.map((name) => {
    let host: string;
    try {
      host = parseHost(hostOf(name.toLowerCase()) ?? name).host;
    } catch (error) {
      throw new Error(`the NodeAddr of ${name} is of no use: ${messageOf(error)}`, { cause: error });
    }
    const other = owners.get(host);
    if (other) throw new Error(`${other} and ${name} are both at ${host}: give each its own NodeAddr`);
    owners.set(host, name);
    return { name, host };
  });
}

/** The other nodes of a job, by what this node's IMEX knows of them. */
export interface JobPeers {
  peers: { name: string; position: number; address: string }[];
  /** IMEX should know these, and does not. */
  missing: string[];
  /** These are in another rack, or in none. */
  outside: string[];
}

export function matchPeers(
  nodes: readonly JobNode[],
  self: string,
  view: Pick<NodeView, 'address' | 'peers'>,
  isLasting: boolean,
): JobPeers {
  const isAt = ({ host, addresses }: JobNode, address: string | null): boolean =>
    host === address || Boolean(address && addresses?.includes(address));
  const result: JobPeers = { peers: [], missing: [], outside: [] };
  const others = nodes.filter(({ name }) => name !== self);
  for (const node of others) {
    const peer = view.peers.find(
      (one) => isAt(node, one.address) || [node.host, node.name.toLowerCase()].includes(one.node),
    );
    if (peer) result.peers.push({ name: node.name, position: peer.position, address: peer.address });
    else result[isLasting ? 'outside' : 'missing'].push(node.name);
  }
  const isRecognised = result.peers.length > 0 || nodes.some((node) => isAt(node, view.address));
  if (!isLasting || isRecognised || others.length === 0) return result;
  // IMEX runs on a network that Slurm does not know, so any of its peers may be the job's.
  const peers = view.peers.map(({ node, position, address }) => ({ name: node, position, address }));
  return { peers, missing: [], outside: [] };
}

/** What a node has learned from slurmctld. */
export interface Learned {
  /** In milliseconds since 1970. */
  at: number;
  /** Null if no block has this node. Undefined if Slurm was not asked. */
  block?: string[] | null;
  nodes: [string, NodeRecord][];
}

const RELEARN_MS = 10 * 60_000;

/**
 * Whether what was learned will do for a job. A node whose job does not pass forgets all of it. But a block that has
 * grown would split a job with no fault to show for it, so a job that reaches beyond the block needs recent facts.
 */
export function isRecentEnough(learned: Learned, job: { nodes: readonly string[]; run: number }, now: number): boolean {
  const { block, at } = learned;
  if (!block || job.nodes.every((name) => block.includes(name.toLowerCase()))) return true;
  return job.run === 0 && Math.abs(now - at) < RELEARN_MS;
}

/** Whether `nvidia-smi -q` shows a GPU on an NVLink fabric between nodes, or one that has failed to join it. */
export function showsFabric(report: string): boolean {
  const lines = report.split('\n').map((line) => line.trim());
  const start = lines.indexOf('Fabric');
  if (start < 0) return false;
  const section = lines.slice(start + 1, start + 5).map((line) => line.split(':').map((part) => part.trim()));
  const valueOf = (key: string): string => section.find(([name]) => name === key)?.[1] ?? 'N/A';
  if (['N/A', 'Not Supported'].includes(valueOf('State'))) return false;
  // A server with NVSwitches of its own, such as an HGX H100, completes with a cluster id of zeros.
  const isAlone = valueOf('State') === 'Completed' && valueOf('Status') === 'Success';
  return !isAlone || /[1-9a-f]/.test(valueOf('ClusterUUID'));
}
