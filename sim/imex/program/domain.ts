// The answer to `-N`, for which each line of a nodes file is asked for its row, at the command port.
import type { Socket } from 'node:net';
import { meaningfulLines } from './config.ts';
import { steering } from './control.ts';
import { isCut } from './link.ts';
import type { Member, Row } from './member.ts';
import { resolve } from './view.ts';
import { ask, dial, EMPTY_SLOT, mayDial, receive } from './wire.ts';

/** gRPC gives up on an address that drops packets after this long. */
const DROPPED_MS = 20_000;
/** For a node that accepts the connection and says nothing. The real time is not known. */
const MUTE_MS = 5000;

/** What `nvidia-imex-ctl` has read from its own config, and the files that it has read. */
export interface DomainQuery {
  json: boolean;
  commandAddress: string;
  port: number;
  nodesText: string;
  hostsText: string;
}

interface Node {
  status: string;
  host: string;
  version: string;
  connections: Record<number, { host: string; status: string }>;
}

/** Connections are used again, because a rack that dialled anew for each `-N` would spend most of its time on that. */
const idle = new Map<string, Caller>();

/** A connection to another node's command port, which carries one question at a time. */
class Caller {
  readonly #socket: Socket;
  readonly #key: string;
  #answered: ((row: Row | undefined) => void) | undefined;

  constructor(key: string, address: string, port: number) {
    this.#key = key;
    this.#socket = dial(address, port, steering().droppedMs ?? DROPPED_MS);
    this.#socket.once('connect', () => this.#socket.setTimeout(MUTE_MS));
    this.#socket.once('close', () => {
      if (idle.get(key) === this) idle.delete(key);
      this.#answered?.(undefined);
    });
    receive<Row>(this.#socket, (row) => this.#answered?.(row));
  }

  async askRow(from: string): Promise<Row | undefined> {
    if (!this.#socket.connecting) this.#socket.setTimeout(MUTE_MS);
    ask(this.#socket, ['row', from]);
    const row = await new Promise<Row | undefined>((answered) => (this.#answered = answered));
    this.#socket.setTimeout(0);
    if (row && !idle.has(this.#key)) idle.set(this.#key, this);
    else this.#socket.destroy();
    return row;
  }
}

async function askRow(address: string | null, port: number, member: Member | undefined): Promise<Row | undefined> {
  if (member && address === member.address) return steering().rowUnavailable ? undefined : member.row();
  if (!mayDial(address)) return undefined;
  if (isCut(address)) {
    const { cutDropsPackets, droppedMs = DROPPED_MS } = steering();
    return new Promise((done) => setTimeout(done, cutDropsPackets ? droppedMs : 0, undefined));
  }
  const key = `${address} ${port}`;
  const caller = idle.get(key) ?? new Caller(key, address, port);
  idle.delete(key);
  return caller.askRow(member?.address ?? '');
}

/** Fills in the rows of made-up peers, as if each ran an IMEX that is connected to every node. */
function withPretendedPeers(rows: (Row | undefined)[], addresses: (string | null)[], member: Member): typeof rows {
  const isFilled = addresses.map((address) => address !== null && address !== EMPTY_SLOT);
  const isPretended = addresses.map(
    (address, at) => isFilled[at] && !rows[at] && address !== member.address && !isCut(address ?? ''),
  );
  const connections = isFilled.map((filled) => (filled ? 'CONNECTED' : 'NEVER_CONNECTED'));
  const { version } = member.row();
  return rows.map((row, at) => {
    if (isPretended[at]) return { status: 'READY', version, connections };
    const pretend = (state: string, to: number): string =>
      isPretended[to] && !steering().connections?.[to] ? 'CONNECTED' : state;
    return row && { ...row, connections: row.connections.map(pretend) };
  });
}

function domainState(nodes: Node[]): string {
  const ready = nodes.filter(({ status }) => status === 'READY');
  const whole = ready.filter(({ connections }) => Object.values(connections).every((to) => to.status === 'CONNECTED'));
  if (ready.length === 0) return 'DOWN';
  return whole.length === nodes.length ? 'UP' : 'DEGRADED';
}

/** `member` is the IMEX that runs this for the command, if one does. */
export async function askDomain(query: DomainQuery, member?: Member): Promise<string> {
  const { json, commandAddress, port, nodesText, hostsText } = query;
  const names = meaningfulLines(nodesText);
  const addresses = resolve(names, hostsText);
  // From a loopback command address, the real command reaches no node.
  const isLoopback = ['127.0.0.1', '::1'].includes(commandAddress) && !addresses.includes(commandAddress);
  let rows = isLoopback ? [] : await Promise.all(addresses.map((address) => askRow(address, port, member)));
  if (member && steering().pretendPeers) rows = withPretendedPeers(rows, addresses, member);
  const nodes = names.map((host, index): Node => {
    const row = rows[index];
    const connections = names.map((to, at) => ({ host: to, status: row?.connections[at] ?? 'INVALID' }));
    return { status: row?.status ?? 'UNAVAILABLE', host, version: row?.version ?? '', connections: { ...connections } };
  });
  const status = domainState(nodes);
  return json ? JSON.stringify({ nodes: { ...nodes }, timestamp: new Date(), status }) : asText(nodes, status);
}

/** For people. Its layout is ours, so no program may read it. */
function asText(nodes: Node[], status: string): string {
  const lines = nodes.map((node, index) => {
    const letters = Object.values(node.connections).map((to) => to.status[0]);
    return `Node #${index} - ${node.host} - ${node.status} - ${letters.join(' ')}`;
  });
  return [...lines, `Domain State: ${status}`].join('\n');
}

/** Reads the words with which `nvidia-imex-ctl` asks for `-N`. */
export function readDomainQuery(words: string[]): DomainQuery {
  const [format, commandAddress = '', port, nodesText = '', hostsText = ''] = words;
  return { json: format === 'json', commandAddress, port: Number(port), nodesText, hostsText };
}
