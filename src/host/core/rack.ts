import { canonicalAddress } from '../../text/address.ts';
import { parsePeersFile } from './parse.ts';
import { counted, messageOf, quoted } from '../../text/printable.ts';
import { expandHostList } from './host-list.ts';

/** By each node's name in Slurm, in lower case: what IMEX is to call it, if that is not left to Slurm's NodeAddr. */
export type Rack = ReadonlyMap<string, string | undefined>;

/** Each line is a host list, and optionally as many addresses or host names. */
export function parseRackFile(text: string, path: string): Rack {
  if (text.includes('\0')) throw new Error(`${path} has NUL bytes, as UTF-16 does: save it as UTF-8 text`);
  const rack = new Map<string, string | undefined>();
  for (const [at, whole] of text.split(/\r{0,2}\n|\r/).entries()) {
    const line = whole.replace(/#.*/s, '').trim();
    try {
      for (const [name, host] of line ? parseLine(line) : []) {
        const earlier = rack.get(name);
        if (host && earlier && host !== earlier) throw new Error(`${name} is at ${earlier} further up: list it once`);
        rack.set(name, host ?? earlier);
      }
    } catch (error) {
      throw new Error(`${path} line ${at + 1}: ${messageOf(error)}`, { cause: error });
    }
  }
  return rack;
}

function parseLine(line: string): [string, string | undefined][] {
  const [nameList = '', hostList, ...rest] = line.toLowerCase().split(/\s+/);
  const form = "write a node's name in Slurm or a host list, then a space and its address if that is not its NodeAddr";
  if (rest.length > 0) throw new Error(`${quoted(line)} has more than two words: ${form}`);
  const names = expandHostList(nameList);
  if (names.some((name) => canonicalAddress(name)))
    throw new Error(`${quoted(line)} has an address for a name: ${form}`);
  const hosts = hostList === undefined ? undefined : expandHostList(hostList).map(checkedHost);
  if (hosts && hosts.length !== names.length) {
    throw new Error(
      `${quoted(line)} has ${counted(names.length, 'name')} but ${hosts.length} after them: give one address for each, or none`,
    );
  }
  return names.map((name, at) => [name, hosts?.[at]]);
}

/** In one spelling, because IMEX compares the nodes' lists letter by letter. */
function checkedHost(text: string): string {
  const parsed = parsePeersFile(text, 1);
  if ('fault' in parsed) throw new Error(parsed.fault.replace(/^line 1: /, ''));
  const [listed] = parsed.listed;
  if (!listed) throw new Error(`${quoted(text)} is not an address: leave it out to use the node's NodeAddr`);
  return listed.host;
}

/** The smallest block with this node, from `scontrol show topology`, which also lists blocks made of blocks. */
export function blockOf(node: string, topology: string): Rack | undefined {
  const [smallest] = [...topology.matchAll(/^BlockName=.*? Nodes=(\S+)/gm)]
    .map(([, list = '']) => (list === '(null)' ? [] : expandHostList(list.toLowerCase())))
    .filter((names) => names.includes(node.toLowerCase()))
    .toSorted((a, b) => a.length - b.length);
  return smallest && new Map(smallest.map((name) => [name, undefined]));
}

/** From `scontrol show node`, by name in lower case. The first NodeAddr counts: a drain's reason is free text. */
export function parseNodeAddresses(output: string): Map<string, string> {
  const records = output.matchAll(/^NodeName=(\S+)(?:(?!^NodeName=).)*?\sNodeAddr=(\S+)/gms);
  return new Map([...records].map(([, name = '', host = '']) => [name.toLowerCase(), host]));
}

export interface JobNode {
  /** In Slurm. */
  name: string;
  /** Its line in IMEX's nodes file. */
  host: string;
}

/** The job's nodes in this rack, in the job's order, which all of them share however each one's rack file is sorted. */
export function placeNodes(
  names: readonly string[],
  rack: Rack,
  nodeAddresses: ReadonlyMap<string, string>,
): JobNode[] {
  const owners = new Map<string, string>();
  return names.map((name) => {
    const key = name.toLowerCase();
    let host: string;
    try {
      host = rack.get(key) ?? checkedHost(nodeAddresses.get(key) ?? name);
    } catch (error) {
      throw new Error(`the NodeAddr of ${name}, ${messageOf(error)}`, { cause: error });
    }
    const other = owners.get(host);
    if (other)
      throw new Error(`${other} and ${name} are both at ${host}: give each its own, in NodeAddr or the rack file`);
    owners.set(host, name);
    return { name, host };
  });
}
