// The one grammar for lists of nodes: the peers file, the rack file, and the host lists that Slurm prints.
import { isSlotName } from '../../imex/core/names.ts';
import { canonicalAddress, peerAddress } from '../../text/address.ts';
import { InputError } from '../../text/input-error.ts';
import { counted, quoted } from '../../text/printable.ts';

/** In one host list, and in one file. It is Slurm's own limit on a range. */
export const MAX_LISTED_NODES = 65_536;
/** Of a host name, with a final dot. */
const MAX_NAME_LENGTH = 254;

export const EMPTY_SLOT = '-';

const LABEL = /^[a-z\d_](?:[a-z\d_-]{0,61}[a-z\d_])?$/i;
/** A resolver would take `10.1` or `0xa.1` for some address, and would ask DNS about `10.0.0.999` or `10.0.0.l`. */
const MEANT_AS_ADDRESS = /(?:^|\.)(?:\d+|0x[\da-f]*)\.?$|^(?:\d+\.){3}[^.]*$|:/i;

export interface Host {
  /** A canonical address, a host name in lower case, or `EMPTY_SLOT`. */
  host: string;
  isName: boolean;
}

export interface ListedNode extends Host {
  /** From 1, as an editor counts. */
  line: number;
  /** The host as the file spells it. */
  written: string;
  /** The other names that its line gives this node, in lower case. */
  names: string[];
}

/** `fault` completes a sentence that begins with the file's path. */
export type NodeList = { nodes: ListedNode[] } | { fault: string };

/** Reads a file of nodes. One bad line spoils it all, because leaving a line out would move every node after it. */
export function parseNodeList(text: string): NodeList {
  const nodes: ListedNode[] = [];
  for (const [at, whole] of text.split(/\r{0,2}\n|\r/).entries()) {
    try {
      const content = whole.split('#', 1)[0] ?? '';
      for (const node of parseLine(content, MAX_LISTED_NODES - nodes.length)) nodes.push({ ...node, line: at + 1 });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { fault: `line ${at + 1}: ${error.message}` };
    }
  }
  return { nodes };
}

/**
 * Commas always separate nodes. So do spaces, except in two forms where the words describe the same nodes: a line of
 * /etc/hosts, and a list of names beside a list of as many addresses or other names.
 */
function parseLine(line: string, room: number): Omit<ListedNode, 'line'>[] {
  const items = line.split(/[,;]/).map((item) => item.trim());
  const words = items.filter(Boolean).join(',').match(/\S+/g) ?? [];
  const columns: string[][] = [];
  for (const word of words) {
    const column = expandHostList(word, room);
    room -= column.length;
    columns.push(column);
  }
  const node = (written: string, names: string[] = []): Omit<ListedNode, 'line'> => ({
    ...(written === EMPTY_SLOT && names.length === 0 ? { host: EMPTY_SLOT, isName: false } : parseHost(written)),
    written,
    names: names.map((name) => parseHost(name).host),
  });

  const all = columns.flat();
  const addresses = all.filter(isAddress).length;
  const [first = [], second = []] = columns;
  const hasTwoNamings = addresses === 0 && columns.length === 2 && patternOf(first) !== patternOf(second);
  const isMixed = addresses > 0 && all.some((item) => !isAddress(item) && item !== EMPTY_SLOT);
  if (columns.length < 2 || !(isMixed || hasTwoNamings)) return all.map((item) => node(item));

  const [lead = '', ...aliases] = all;
  if (all.length === columns.length && addresses === 1 && isAddress(lead)) return [node(lead, aliases)];
  const [names, hosts] = first.every(isAddress) ? [second, first] : [first, second];
  if (columns.length === 2 && names.length === hosts.length && !names.some(isAddress)) {
    return hosts.map((host, at) => node(host, names.slice(at, at + 1)));
  }
  if (!isMixed) return all.map((item) => node(item));
  throw new InputError(
    `${quoted(line.trim())} has ${counted(all.length - addresses, 'name')} and ${addresses} of their addresses: give one address for each name, or put commas between different nodes`,
  );
}

const isAddress = (item: string): boolean => MEANT_AS_ADDRESS.test(item);

/** `tray-1` and `tray-2` have one pattern, so they are two nodes. `tray-1` and `tray-1-nvl` are two names of one. */
const patternOf = ([name = '']: string[]): string => name.toLowerCase().replace(/\d+/g, '0');

/** Throws unless the word is an address that a peer can have, or a host name. */
export function parseHost(word: string): Host {
  const address = peerAddress(word);
  if (address) return { host: address, isName: false };
  const objection = objectionToName(word);
  if (objection) throw new InputError(`${quoted(word)} ${objection}`);
  return { host: word.toLowerCase(), isName: true };
}

function objectionToName(word: string): string | undefined {
  if (word.length > MAX_NAME_LENGTH) return `is longer than the ${MAX_NAME_LENGTH} characters of a host name`;
  if (canonicalAddress(word)) return "is an address that no peer can have: use the node's own";
  if (isAddress(word)) {
    return 'is not a valid address: write it as 10.0.0.7 or fd00::7, with no port, zone, prefix length or leading zeros';
  }
  if (isSlotName(word)) return "is the name of a slot: use the node's own name or address";
  const labels = word.replace(/\.$/, '').split('.');
  if (labels.every((label) => LABEL.test(label))) return undefined;
  return 'is neither an address nor a host name: write it as 10.0.0.7 or tray-7';
}

/** Expands a host list, such as `tray-[01-04,7],r[1-2]n[1-2]`, in the order of `scontrol show hostnames`. */
export function expandHostList(list: string, limit = MAX_LISTED_NODES): string[] {
  const refuse = (why: string): never => {
    throw new InputError(`${quoted(list)} ${why}: write it as 10.0.0.7, tray-7, tray-[01-18] or tray-[1-4,7],spare`);
  };
  const hosts: string[] = [];
  /** The names of the item that is being read, as far as it has been read. */
  let names = [''];
  const requireRoom = (endings: number): void => {
    if (hosts.length + names.length * endings > limit) refuse(`goes past the limit of ${MAX_LISTED_NODES} nodes`);
  };
  const expandRanges = (ranges: string): string[] => {
    const numbers: string[] = [];
    for (const range of ranges.split(',')) {
      const [, first = '', last = first] = /^(\d{1,15})(?:-(\d{1,15}))?$/.exec(range) ?? [];
      if (!first || Number(last) < Number(first)) refuse(`has the bad range ${quoted(range)}`);
      requireRoom(numbers.length + Number(last) - Number(first) + 1);
      for (let at = Number(first); at <= Number(last); at++) numbers.push(String(at).padStart(first.length, '0'));
    }
    return numbers;
  };

  for (const [token, ranges, text] of `${list},`.matchAll(/\[([\d,-]*)\]|([\w.:-]+)|./gs)) {
    if (token === ',') {
      if (names[0] === '') refuse('has a comma with no name beside it');
      requireRoom(1);
      for (const name of names) hosts.push(name);
      names = [''];
      continue;
    }
    if (ranges === undefined && text === undefined) refuse('is not an address, a host name or a host list');
    const endings = ranges === undefined ? [token] : expandRanges(ranges);
    names = names.flatMap((name) => endings.map((ending) => name + ending));
    if (names.some(({ length }) => length > MAX_NAME_LENGTH)) refuse(`has a name over ${MAX_NAME_LENGTH} characters`);
  }
  return hosts;
}
