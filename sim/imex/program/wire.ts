// How simulated IMEXes reach one another. The messages are our own: the real protocol is not public.
import { BlockList, connect, isIPv6, type Socket } from 'node:net';

/** The address of every empty slot. Nothing listens there, and a rack would dial it hundreds of times. */
const EMPTY_SLOT = '127.0.0.2';

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');

const testHosts = new BlockList();
for (const range of ['127.0.0.0/8', '::1', ...(process.env.SIM_IMEX_HOSTS?.match(/[^\s,]+/g) ?? [])]) {
  const [address = '', prefix] = range.split('/');
  if (prefix) testHosts.addSubnet(address, Number(prefix), familyOf(address));
  else testHosts.addAddress(address, familyOf(address));
}

/** Tests list made-up peers, whose addresses may be somebody's. So only loopback and SIM_IMEX_HOSTS are dialled. */
export function mayDial(address: string | null | undefined): address is string {
  return !!address && address !== EMPTY_SLOT && testHosts.check(address, familyOf(address));
}

/** Every way to end, silence past the deadline included, shows as `close`. */
export function dial(host: string, port: number, deadlineMs: number): Socket {
  const socket = connect({ host, port, timeout: deadlineMs });
  return socket.on('error', () => socket.destroy()).on('timeout', () => socket.destroy());
}

export function send(socket: Socket, message: object): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

/** A line that is not JSON comes from a stranger, and ends the connection. */
export function receive<T>(socket: Socket, handle: (message: T) => void): void {
  let rest = '';
  socket.setEncoding('utf8').on('data', (text: string) => {
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      let message: T;
      try {
        message = JSON.parse(line) as T;
      } catch {
        return void socket.destroy();
      }
      handle(message);
    }
  });
}
