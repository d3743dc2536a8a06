import type { Reading } from './cluster-reader.ts';

export interface ReadFailure {
  /** Such as `nodes` or `pods in the namespace gpu`. */
  what: string;
  code: number;
  message: string;
  /** It has been read before, so there is an old copy. */
  stale: boolean;
}

/** The result of a look, with what stands between it and the truth. */
export interface Sighting<T> {
  value: T;
  /** While there is one, `value` is partial or out of date. */
  failures: ReadFailure[];
  /** What the answer had to do without. */
  notes: string[];
}

export function failureOf(what: string, { error, listed }: Reading<unknown>): ReadFailure[] {
  if (!error) return [];
  const message = error.code === 404 ? 'the cluster does not serve this resource type' : error.message;
  return [{ what, code: error.code, message, stale: listed }];
}

export function describeFailure({ what, message, stale }: ReadFailure): string {
  return `${stale ? 'cannot keep up with' : 'cannot read'} ${what}: ${message}`;
}

/** Whether the very first list was answered with this code. */
export function refusedWith(code: number, { error, listed }: Reading<unknown>): boolean {
  return !listed && error?.code === code;
}
