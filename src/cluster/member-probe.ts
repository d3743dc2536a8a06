import { isAnswer, type PortState, type Probe, type ProbeResult } from './core/port-evidence.ts';

export interface MemberPorts {
  peerPort: number;
  httpPort: number;
  connect: (address: string, port: number) => Promise<PortState>;
}

/** Witnesses are asked only after silence, and all but the first only if that one is silent too. */
export async function probeMember({ address, witnesses }: Probe, ports: MemberPorts): Promise<ProbeResult> {
  const [peerPort, httpPort] = await Promise.all([
    ports.connect(address, ports.peerPort),
    ports.connect(address, ports.httpPort),
  ]);
  const someAnswer = async (addresses: readonly string[]): Promise<boolean> =>
    (await Promise.all(addresses.map((witness) => ports.connect(witness, ports.peerPort)))).some(isAnswer);
  const witnessed =
    isAnswer(peerPort) ||
    isAnswer(httpPort) ||
    witnesses.length === 0 ||
    (await someAnswer(witnesses.slice(0, 1))) ||
    (await someAnswer(witnesses.slice(1)));
  return { peerPort, httpPort, witnessed };
}
