import type { Entry, StoredList } from './entry.ts';
import type { Opening } from './gate.ts';

/** The API server refuses a patch of more than 10,000 operations. A longer one tests the version instead. */
const MAX_OPERATIONS = 5000;

/** Gives another node's entry the index under which its IMEX runs. With no index, it removes the entry. */
export interface Move {
  entry: Entry;
  index: number | undefined;
}

/** A change to the member list. Entries are those of `list`, the version from which it was planned. */
export type ListWrite =
  | { kind: 'create'; entry: Entry; owner: boolean }
  /** Takes an index that the node does not hold yet. It can drop the node's stale entry, and a dead member's. */
  | {
      kind: 'join';
      list: StoredList;
      entry: Entry;
      owner: boolean;
      stale?: Entry;
      dead?: Entry;
      moves?: readonly Move[];
    }
  | { kind: 'repair'; list: StoredList; moves: readonly Move[] }
  /** Brings the node's entry up to date under the same index. */
  | { kind: 'take-over'; list: StoredList; entry: Entry; owner: boolean; old: Entry }
  | { kind: 'set-status'; list: StoredList; own: Entry; ready: boolean }
  /** The first Ready of an IMEX. `isFull` says that every slot of the clique is taken, so nobody can join it. */
  | { kind: 'release'; list: StoredList; own: Entry; opening: Opening; isFull: boolean }
  | { kind: 'leave'; list: StoredList; own: Entry }
  | { kind: 'mark-dead'; list: StoredList; dead: Entry }
  | { kind: 'remove-dead'; list: StoredList; dead: Entry };

export type Operation = { op: 'add' | 'test'; path: string; value: unknown } | { op: 'remove'; path: string };

export interface ListShape {
  path: '/daemons' | '/status/nodes';
  nameKey: 'nodeName' | 'name';
}

export const CLIQUE_SHAPE: ListShape = { path: '/daemons', nameKey: 'nodeName' };
export const STATUS_SHAPE: ListShape = { path: '/status/nodes', nameKey: 'name' };

const statusOf = (ready: boolean): string => (ready ? 'Ready' : 'NotReady');
const test = (path: string, value: unknown): Operation => ({ op: 'test', path, value });
const add = (path: string, value: unknown): Operation => ({ op: 'add', path, value });

export function storedEntry(entry: Entry, { nameKey }: ListShape): object {
  const { node, address, clique, index, ready } = entry;
  return { [nameKey]: node, ipAddress: address, cliqueID: clique, index, status: statusOf(ready) };
}

/** The JSON Patch for a write. Its tests pin what the write relies on and no more, so other changes do not refuse it. */
export function listPatch(write: Exclude<ListWrite, { kind: 'create' }>, shape: ListShape, owner: object): Operation[] {
  const { list } = write;
  const positions = new Map(list.entries.map((entry, position) => [entry, position]));
  const at = (entry: Entry): string => `${shape.path}/${positions.get(entry)}`;
  const end = `${shape.path}/${list.entries.length}`;
  const pinName = (entry: Entry): Operation => test(`${at(entry)}/${shape.nameKey}`, entry.node);
  const pinSlot = (entry: Entry): Operation[] => [
    pinName(entry),
    test(`${at(entry)}/cliqueID`, entry.clique),
    ...(entry.index === undefined ? [] : [test(`${at(entry)}/index`, entry.index)]),
  ];
  const pinAddress = (entry: Entry): Operation => test(`${at(entry)}/ipAddress`, entry.address);
  const pinState = (entry: Entry): Operation[] => [
    pinName(entry),
    pinAddress(entry),
    test(`${at(entry)}/status`, statusOf(entry.ready)),
  ];
  const remove = (entry: Entry): Operation => ({ op: 'remove', path: at(entry) });
  // JSON Patch cannot test a length, but a new entry lands at the end that we know only if nobody has appended.
  const append = (entry: Entry): Operation[] => [
    add(`${shape.path}/-`, storedEntry(entry, shape)),
    test(`${end}/${shape.nameKey}`, entry.node),
  ];
  const pinLength = (own: Entry): Operation[] => [...append(own), { op: 'remove', path: end }];
  const move = (moves: readonly Move[], ...dropped: (Entry | undefined)[]): Operation[] => {
    const removed = new Set([
      ...dropped,
      ...moves.filter(({ index }) => index === undefined).map(({ entry }) => entry),
    ]);
    return [
      ...moves.flatMap(({ entry, index }) =>
        index === undefined ? pinState(entry) : [pinAddress(entry), add(`${at(entry)}/index`, index)],
      ),
      ...list.entries
        .filter((entry) => removed.has(entry))
        .reverse()
        .map(remove),
    ];
  };

  const operations = (): Operation[] => {
    switch (write.kind) {
      case 'join': {
        const { entry, stale, dead, moves = [] } = write;
        if (list.entries.length === 0) return firstEntry(list, shape, storedEntry(entry, shape));
        return [
          ...list.entries.flatMap(pinSlot),
          ...(dead ? pinState(dead) : []),
          ...append(entry),
          ...move(moves, stale, dead),
        ];
      }
      case 'repair':
        return [test('/metadata/resourceVersion', list.version), ...move(write.moves)];
      case 'take-over':
        return [
          ...pinSlot(write.old),
          add(`${at(write.old)}/ipAddress`, write.entry.address),
          add(`${at(write.old)}/status`, statusOf(write.entry.ready)),
        ];
      case 'set-status':
        return [...pinSlot(write.own), pinAddress(write.own), add(`${at(write.own)}/status`, statusOf(write.ready))];
      case 'release': {
        const { own, opening, isFull } = write;
        const pinMember = (entry: Entry): Operation[] => [
          ...pinSlot(entry),
          ...(opening.unconnected.includes(entry.node) ? pinState(entry) : [pinAddress(entry)]),
        ];
        // Other cliques of a status matter only in that none of their places may have gone to a new member of ours.
        const pinOther = (entry: Entry): Operation[] => (isFull ? [] : [test(`${at(entry)}/cliqueID`, entry.clique)]);
        return [
          ...list.entries.flatMap((entry) => (entry.clique === own.clique ? pinMember(entry) : pinOther(entry))),
          ...(isFull ? [] : pinLength(own)),
          add(`${at(own)}/status`, statusOf(true)),
        ];
      }
      case 'leave':
        return [pinName(write.own), pinAddress(write.own), remove(write.own)];
      case 'mark-dead':
        return [...pinState(write.dead), add(`${at(write.dead)}/status`, statusOf(false))];
      case 'remove-dead':
        return [...pinState(write.dead), remove(write.dead)];
    }
  };
  const wanted = operations();
  const isShort = wanted.length <= MAX_OPERATIONS;
  const reliable = wanted.filter((operation) => operation.op !== 'test' || (isShort && survivesTest(operation.value)));
  return [
    test('/metadata/uid', list.uid),
    // The version pins all that cannot be pinned by value.
    ...(reliable.length < wanted.length ? [test('/metadata/resourceVersion', list.version)] : []),
    ...reliable,
    ...('owner' in write && write.owner ? own(list, owner) : []),
  ];
}

/**
 * The server compares JSON text. A test would fail for ever on a number that JavaScript has rounded, or on a
 * character that Go escapes and JavaScript does not, and so one odd entry would keep everybody out.
 */
function survivesTest(value: unknown): boolean {
  return typeof value === 'string' ? /^[\w.:-]*$/.test(value) : Number.isSafeInteger(value);
}

/** An empty list is absent, and absence cannot be tested, so the whole object's version is. */
function firstEntry(list: StoredList, shape: ListShape, entry: object): Operation[] {
  return [
    test('/metadata/resourceVersion', list.version),
    list.hasParent ? add(shape.path, [entry]) : add('/status', { nodes: [entry] }),
  ];
}

function own(list: StoredList, owner: object): Operation[] {
  return list.owners.length > 0
    ? [add('/metadata/ownerReferences/-', owner)]
    : [test('/metadata/resourceVersion', list.version), add('/metadata/ownerReferences', [owner])];
}

/** The entries as they will be after the moves. */
export function afterMoves(entries: readonly Entry[], moves: readonly Move[]): readonly Entry[] {
  if (moves.length === 0) return entries;
  return entries.flatMap((entry) => {
    const { index } = moves.find((move) => move.entry === entry) ?? entry;
    if (index === entry.index) return [entry];
    return index === undefined ? [] : [{ ...entry, index }];
  });
}
