/** A job's nodes `n0`, `n1` and so on. `broken` holds pairs such as '01', which lose all traffic between them. */
export interface World {
  size: number;
  /** These run no IMEX. */
  down?: number[];
  broken?: string[];
  /** What a connection over a broken pair meets. */
  port?: 'silent' | 'refused' | 'accepted';
}

/** What one node finds in that world. */
export function lookFrom(self: number, { size, down = [], broken = [], port = 'silent' }: World) {
  const all = Array.from({ length: size }, (_, at) => at);
  const isCut = (a, b) => broken.includes(`${a}${b}`) || broken.includes(`${b}${a}`);
  const rowOf = (at) => ({
    status: 'READY',
    connections: all.map((other) => (isCut(at, other) || down.includes(other) ? 'NEVER_CONNECTED' : 'CONNECTED')),
  });
  const nodes = all.map((at) => {
    if (isCut(self, at)) return { name: `n${at}`, port, row: undefined };
    return { name: `n${at}`, ...(down.includes(at) ? { port: 'refused' } : { port: 'accepted', row: rowOf(at) }) };
  });
  return { self, nodes, ownFault: down.includes(self) ? 'not ready' : undefined, noAnswer: undefined };
}
