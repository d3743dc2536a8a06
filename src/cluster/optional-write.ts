import type { ApiError } from '../kube/client.ts';

/** A write that the daemon can do without, such as an Event. It is asked for in each turn until it has been made. */
export interface OptionalWrite {
  /** Writes about one subject go one at a time, and ever more slowly while they keep coming. */
  subject: string;
  /** Send it without waiting for the member list to be quiet. */
  soon?: boolean;
  send(): Promise<void>;
  failed(error: ApiError): void;
}

/** Whether asking again soon would get the same answer. */
export function isRefusal({ code }: ApiError): boolean {
  return code >= 400 && code < 500 && ![401, 408, 409, 410, 429].includes(code);
}
