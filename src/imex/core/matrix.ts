// The one parser of `nvidia-imex-ctl -N -j`, which prints what each IMEX of the domain says of its connections.
import { EMPTY_SLOT_ADDRESS } from '../../text/address.ts';
import { MIB, parseJsonOrUndefined } from '../../text/limits.ts';
import { shortened } from '../../text/printable.ts';

export const CONNECTED = 'CONNECTED';
/** The state of an IMEX that the command could not reach. */
export const UNAVAILABLE = 'UNAVAILABLE';

/** The text grows with the square of the slots: 72 take half a MiB, and 288 take 8. */
export const MAX_MATRIX_BYTES = 16 * MIB;
/** Parsing costs memory for each value, however short its text. A matrix of 288 slots has a third of a million. */
const MAX_VALUES = 800_000;
const MAX_ROWS = 1024;
const LONGEST_HOST = 253;

export interface MatrixRow {
  /** The line of the nodes file, from 0. */
  position: number;
  /** As the nodes file spells it. */
  host: string;
  address: string | null;
  /** The member's name, where the supervisor knows it. */
  node: string | null;
  /** IMEX's state there. If it is `UNAVAILABLE`, the row says nothing about connections. */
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

/** Has a row for every slot, and no names of members. Undefined if the output has no rows, or is past a limit. */
export function parseMatrix(output: string): Matrix | undefined {
  const reply = fieldsOf(parseObject(output));
  const nodes = byPosition(reply['nodes']);
  if (nodes.length === 0 || nodes.length > MAX_ROWS) return undefined;
  const rows = nodes.map(([position, value]) => parseRow(position, fieldsOf(value)));
  return { status: wordOf(reply['status']) ?? 'UNKNOWN', rows, emptySlots: 0 };
}

function parseRow(position: string, row: Record<string, unknown>): MatrixRow {
  const connections: MatrixRow['connections'] = {};
  for (const [other, connection] of byPosition(row['connections'])) {
    const word = wordOf(fieldsOf(connection)['status']);
    if (word && other !== position) connections[other] = word;
  }
  return {
    position: Number(position),
    host: typeof row['host'] === 'string' ? shortened(row['host'], LONGEST_HOST) : '',
    address: null,
    node: null,
    status: wordOf(row['status']) ?? 'UNKNOWN',
    version: wordOf(row['version']) ?? null,
    connections,
  };
}

/** The command may print other lines around the object. */
function parseObject(output: string): unknown {
  const text = output.slice(output.indexOf('{'), output.lastIndexOf('}') + 1);
  return parseJsonOrUndefined(text, { maxLength: MAX_MATRIX_BYTES, maxValues: MAX_VALUES });
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
}

function byPosition(value: unknown): [string, unknown][] {
  return Object.entries(fieldsOf(value)).filter(([key]) => /^(0|[1-9]\d{0,3})$/.test(key));
}

/** States and versions go into logs, labels and annotations, so nothing but a short word counts as one. */
function wordOf(value: unknown): string | undefined {
  return typeof value === 'string' && /^[\w.+-]{1,40}$/.test(value) ? value : undefined;
}

/** The row of an IMEX that the command has reached. */
export function rowAt({ rows }: Matrix, position: number): MatrixRow | undefined {
  return rows.find((row) => row.position === position && row.status !== UNAVAILABLE);
}

/** Whether IMEX has given up on a connection for good. Of these words, only VERSION_MISMATCH has been seen. */
export function isGivenUp(word: string | null | undefined): boolean {
  return /MISMATCH|AUTH\w{0,30}_(ERROR|FAIL)/.test(word ?? '');
}

/** Gives the rows the names and addresses of members, and leaves out empty slots. `addresses` is by host name. */
export function withMembers(
  matrix: Matrix,
  addresses: ReadonlyMap<string, string>,
  members: readonly { node: string; address: string | null }[],
): Matrix {
  const addressOf = ({ host }: MatrixRow): string => addresses.get(host.toLowerCase()) ?? host;
  // An IMEX that has not been signalled since a peer left still reaches that peer's row.
  const filled = matrix.rows.filter((row) => addressOf(row) !== EMPTY_SLOT_ADDRESS || row.status !== UNAVAILABLE);
  const positions = new Set(filled.map(({ position }) => String(position)));
  const rows = filled.map((row): MatrixRow => {
    const address = addressOf(row);
    const member = members.find((one) => one.address === address || one.node === row.host);
    return {
      ...row,
      address: member?.address ?? (address === row.host || address === EMPTY_SLOT_ADDRESS ? null : address),
      node: member?.node ?? null,
      connections: Object.fromEntries(Object.entries(row.connections).filter(([other]) => positions.has(other))),
    };
  });
  return { status: matrix.status, rows, emptySlots: matrix.rows.length - filled.length };
}

/** The address of each name in a hosts file. The first line for a name wins, as in the resolver. */
export function addressesIn(hostsText: string): Map<string, string> {
  const pairs = hostsText.split('\n').flatMap((line) => {
    const [address = '', ...names] = line.replace(/#.*/s, '').trim().toLowerCase().split(/\s+/);
    return names.map((name) => [name, address] as const);
  });
  return new Map(pairs.toReversed());
}
