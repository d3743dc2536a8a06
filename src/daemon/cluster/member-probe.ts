import type { PortState, Probe, ProbeResult } from '../../core/membership/dead-members.ts';

export interface MemberPorts {
  peerPort: number;
  httpPort: number;
  connect: (address: string, port: number) => Promise<PortState>;
}

export async function probeMember({ address, witnesses }: Probe, ports: MemberPorts): Promise<ProbeResult> {
  const [peerPort, httpPort, ...others] = await Promise.all([
    ports.connect(address, ports.peerPort),
    witnesses ? ports.connect(address, ports.httpPort) : ('unknown' as const),
    ...(witnesses ?? []).map((witness) => ports.connect(witness, ports.peerPort)),
  ]);
  const witnessed = others.length === 0 || others.some((state) => state === 'accepted' || state === 'refused');
  return { peerPort, httpPort, witnessed };
}
