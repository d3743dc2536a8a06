export type Fault =
  /** Closes the connection unanswered, or resets it. Both also end the watches that are open. */
  | { kind: 'drop' | 'reset' }
  /** Holds each request back, and each event of a watch. */
  | { kind: 'delay'; ms: number }
  /** Holds each new request back, as a load balancer does while it has no server. */
  | { kind: 'hold'; until: Promise<unknown> }
  /**
   * The connection stays open and is silent for good, as when a load balancer has forgotten it. Open watches too.
   * If it applies to all requests, a new connection does not get through its handshake.
   */
  | { kind: 'stall' }
  | { kind: 'throttle'; retryAfterSeconds: number }
  | { kind: 'refuse'; code: number }
  /** The server carries the request out, and the client gets this code in place of the answer. */
  | { kind: 'misreport'; code: number }
  /** Ends watches, open ones too, with the event that says their version is too old. */
  | { kind: 'expire' };

export type Verb = 'read' | 'watch' | 'write';

export interface SeenRequest {
  verb: Verb;
  /** Whether it is about a member list, as opposed to pods. */
  list: boolean;
  url: string;
  body: string;
  token: string | undefined;
  /** On the wall clock, like the other records of the simulation. */
  at: number;
  fault: Fault['kind'] | undefined;
  /** What the client was told; undefined while it has had no answer. */
  code: number | undefined;
}

export type Match = (request: SeenRequest) => boolean;

export const isWrite: Match = ({ verb }) => verb === 'write';
export const isWatch: Match = ({ verb }) => verb === 'watch';
export const isListWrite: Match = (request) => request.list && isWrite(request);
export const isPodWrite: Match = (request) => isWrite(request) && /^[^?]*\/pods\//.test(request.url);
export const isListWatch: Match = (request) => request.list && isWatch(request);

/** The body of the API server's errors. */
export function failureStatus(code: number, message: string): object {
  return { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, message };
}
