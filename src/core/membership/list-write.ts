import type { Entry, StoredList } from '../model/entry.ts';

/** A change to the member list. Entries are those of `list`, the copy from which it was planned. */
export type ListWrite =
  | { kind: 'create'; entry: Entry; owner: boolean }
  /** Takes an index that the node does not hold yet. It can drop the node's stale entry, and a dead member's. */
  | { kind: 'join'; list: StoredList; entry: Entry; owner: boolean; stale?: Entry; dead?: Entry }
  /** Brings the node's entry up to date under the same index. */
  | { kind: 'take-over'; list: StoredList; entry: Entry; owner: boolean; old: Entry }
  | { kind: 'report'; list: StoredList; own: Entry; ready: boolean }
  | { kind: 'leave'; list: StoredList; own: Entry }
  | { kind: 'mark-dead'; list: StoredList; dead: Entry }
  | { kind: 'remove-dead'; list: StoredList; dead: Entry };

export type WriteOutcome =
  | { kind: 'applied' }
  /** The list was not as the write expected. */
  | { kind: 'refused'; message: string }
  | { kind: 'forbidden'; message: string }
  /** The server has asked us to wait, and has applied nothing. */
  | { kind: 'throttled'; message: string; retryAfterMs: number }
  /** It may have been applied all the same. */
  | { kind: 'failed'; message: string; retryAfterMs: number };
