import type { Entry, StoredList } from '../model/entry.ts';
import type { ListWrite } from './list-write.ts';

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
  const at = (entry: Entry): string => `${shape.path}/${list.entries.indexOf(entry)}`;
  const pinName = (entry: Entry): Operation => test(`${at(entry)}/${shape.nameKey}`, entry.node);
  const pinSlot = (entry: Entry): Operation[] => [
    pinName(entry),
    test(`${at(entry)}/cliqueID`, entry.clique),
    ...(entry.index === undefined ? [] : [test(`${at(entry)}/index`, entry.index)]),
  ];
  const pinAddress = (entry: Entry): Operation => test(`${at(entry)}/ipAddress`, entry.address);
  const pinDead = (entry: Entry): Operation[] => [
    pinName(entry),
    pinAddress(entry),
    test(`${at(entry)}/status`, statusOf(entry.ready)),
  ];
  const remove = (entry: Entry): Operation => ({ op: 'remove', path: at(entry) });

  const operations = (): Operation[] => {
    switch (write.kind) {
      case 'join': {
        const { entry, stale, dead } = write;
        if (list.entries.length === 0) return firstEntry(list, shape, storedEntry(entry, shape));
        return [
          ...list.entries.flatMap(pinSlot),
          ...(dead ? pinDead(dead) : []),
          // JSON Patch cannot test a length, but ours lands at this position only if nobody has appended.
          add(`${shape.path}/-`, storedEntry(entry, shape)),
          test(`${shape.path}/${list.entries.length}/${shape.nameKey}`, entry.node),
          ...list.entries
            .filter((other) => other === stale || other === dead)
            .reverse()
            .map(remove),
        ];
      }
      case 'take-over':
        return [
          ...pinSlot(write.old),
          add(`${at(write.old)}/ipAddress`, write.entry.address),
          add(`${at(write.old)}/status`, statusOf(write.entry.ready)),
        ];
      case 'report':
        return [...pinSlot(write.own), pinAddress(write.own), add(`${at(write.own)}/status`, statusOf(write.ready))];
      case 'leave':
        return [pinName(write.own), pinAddress(write.own), remove(write.own)];
      case 'mark-dead':
        return [...pinDead(write.dead), add(`${at(write.dead)}/status`, statusOf(false))];
      case 'remove-dead':
        return [...pinDead(write.dead), remove(write.dead)];
    }
  };
  return [
    test('/metadata/uid', list.uid),
    ...operations(),
    ...('owner' in write && write.owner ? own(list, owner) : []),
  ];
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
