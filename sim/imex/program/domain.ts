// The answer to `-N`, for which every node is asked at its command port.
import { steering } from './control.ts';
import { isCut } from './link.ts';
import type { Member, Row } from './member.ts';
import { dial, mayDial, receive } from './wire.ts';

const ROW_DEADLINE_MS = 2000;

export interface Domain {
  nodes: Record<number, Node>;
  timestamp: string;
  status: string;
}

interface Node {
  status: string;
  host: string;
  version: string;
  connections: Record<number, { host: string; status: string }>;
}

/** `reachesOut` is false for a loopback address, from which no node's own address can be reached. */
export interface CommandService {
  port: number;
  reachesOut: boolean;
}

function askRow(member: Member, index: number, port: number): Promise<Row | undefined> | undefined {
  const address = member.addressOf(index);
  if (!mayDial(address) || isCut(address)) return undefined;
  return new Promise((resolve) => {
    const socket = dial(address, port, ROW_DEADLINE_MS).once('close', () => resolve(undefined));
    socket.write(`row ${member.address}\n`);
    receive(socket, resolve);
  });
}

function verdict(nodes: Node[]): string {
  const ready = nodes.filter(({ status }) => status === 'READY');
  const whole = ready.filter(({ connections }) => Object.values(connections).every((to) => to.status === 'CONNECTED'));
  if (ready.length === 0) return 'DOWN';
  return whole.length === nodes.length ? 'UP' : 'DEGRADED';
}

export async function askDomain(member: Member, { port, reachesOut }: CommandService): Promise<Domain> {
  const { names } = member;
  const rows = reachesOut ? await Promise.all(names.map((_, index) => askRow(member, index, port))) : [];
  if (reachesOut && !steering().rowUnavailable) rows[member.index] = member.row();
  const nodes = names.map((host, index): Node => {
    const row = rows[index];
    const connections = names.map((to, at) => ({ host: to, status: row?.connections[at] ?? 'INVALID' }));
    return { status: row?.status ?? 'UNAVAILABLE', host, version: row?.version ?? '', connections: { ...connections } };
  });
  return { nodes: { ...nodes }, timestamp: new Date().toISOString(), status: verdict(nodes) };
}

/** For people. Its layout is ours, so no program may read it. */
export function domainText({ nodes, status }: Domain): string {
  const lines = Object.entries(nodes).map(([index, node]) => {
    const letters = Object.values(node.connections).map((to) => to.status[0]);
    return `Node #${index} - ${node.host} - ${node.status} - ${letters.join(' ')}`;
  });
  return [...lines, `Domain State: ${status}`].join('\n');
}
