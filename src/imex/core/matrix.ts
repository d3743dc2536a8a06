import { EMPTY_SLOT_ADDRESS } from '../../text/address.ts';
import { shortened } from '../../text/printable.ts';

const LONGEST_WORD = 253;

export interface MatrixRow {
  /** The line of the nodes file, from 0. */
  position: number;
  /** As the nodes file spells it. */
  host: string;
  address: string | null;
  /** The member's name, where the supervisor knows it. */
  node: string | null;
  /** IMEX's state there. `UNAVAILABLE` if the command did not reach it. */
  status: string;
  version: string | null;
  /** From this node, by the other's position. */
  connections: Record<string, string>;
}

export interface Matrix {
  /** IMEX's word for the domain. Empty slots alone make it `DEGRADED`. */
  status: string;
  rows: MatrixRow[];
  /** How many rows and columns are left out because they stand for no node. */
  emptySlots: number;
}

/** Reads what `nvidia-imex-ctl -N -j` printed, and gives its rows the names of members. Undefined if it has no rows. */
export function readMatrix(
  output: string,
  hostsText: string,
  members: readonly { node: string; address: string | null }[],
): Matrix | undefined {
  const reply = fieldsOf(parseObject(output));
  const addresses = addressesIn(hostsText);
  const all = Object.entries(fieldsOf(reply['nodes']))
    .filter(([position]) => /^\d{1,5}$/.test(position))
    .map(([position, value]) => {
      const row = fieldsOf(value);
      const host = wordOf(row['host']) ?? '';
      const address = addresses.get(host.toLowerCase()) ?? host;
      const member = members.find((one) => one.address === address || one.node === host);
      const status = wordOf(row['status']) ?? 'UNKNOWN';
      return { position, row, host, address, member, status };
    });
  if (all.length === 0) return undefined;

  // An IMEX that has not been signalled since a peer left still reaches that peer's row.
  const filled = all.filter(({ address, status }) => address !== EMPTY_SLOT_ADDRESS || status !== 'UNAVAILABLE');
  const rows = filled.map(({ position, row, host, address, member, status }): MatrixRow => {
    const given = fieldsOf(row['connections']);
    const connections = filled.flatMap((other) => {
      const word = other.position === position ? undefined : wordOf(fieldsOf(given[other.position])['status']);
      return word ? [[other.position, word] as const] : [];
    });
    return {
      position: Number(position),
      host,
      address: member?.address ?? (address === host || address === EMPTY_SLOT_ADDRESS ? null : address),
      node: member?.node ?? null,
      status,
      version: wordOf(row['version']) ?? null,
      connections: Object.fromEntries(connections),
    };
  });
  return { status: wordOf(reply['status']) ?? 'UNKNOWN', rows, emptySlots: all.length - filled.length };
}

/** The command may print other lines around the object. */
function parseObject(output: string): unknown {
  try {
    return JSON.parse(output.slice(output.indexOf('{'), output.lastIndexOf('}') + 1));
  } catch {
    return undefined;
  }
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
}

function wordOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? shortened(value, LONGEST_WORD) : undefined;
}

/** The first line for a name wins, as in the resolver. */
function addressesIn(hostsText: string): Map<string, string> {
  const pairs = hostsText.split('\n').flatMap((line) => {
    const [address = '', ...names] = line.replace(/#.*/s, '').trim().toLowerCase().split(/\s+/);
    return names.map((name) => [name, address] as const);
  });
  return new Map(pairs.reverse());
}
