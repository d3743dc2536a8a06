// How simulated IMEXes reach one another. The messages are our own: the real protocol is not public.
import { BlockList, connect, isIPv6, type Socket } from 'node:net';

/** The address of every empty slot. Nothing listens there, and a rack would dial it hundreds of times. */
export const EMPTY_SLOT = '127.0.0.2';

const WORD_SEPARATOR = '\x1f';
const QUESTION_END = '\x1e';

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
  const socket = connect({ host, port, timeout: deadlineMs, noDelay: true });
  return socket.on('error', () => socket.destroy()).on('timeout', () => socket.destroy());
}

export function send(socket: Socket, message: object): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

/** A line that is not JSON comes from a stranger, and ends the connection. */
export function receive<T>(socket: Socket, handle: (message: T) => void): void {
  onEach(socket, '\n', (line) => {
    let message: T;
    try {
      message = JSON.parse(line) as T;
    } catch {
      return void socket.destroy();
    }
    handle(message);
  });
}

/** Questions at the command port are not JSON, because bash must be able to write them. */
export function ask(socket: Socket, words: string[]): void {
  socket.write(words.join(WORD_SEPARATOR) + QUESTION_END);
}

export function receiveQuestions(socket: Socket, handle: (words: string[]) => void): void {
  onEach(socket, QUESTION_END, (question) => handle(question.split(WORD_SEPARATOR)));
}

function onEach(socket: Socket, end: string, handle: (text: string) => void): void {
  let rest = '';
  socket.setEncoding('utf8').on('data', (text: string) => {
    const parts = (rest + text).split(end);
    rest = parts.pop() ?? '';
    for (const part of parts) if (!socket.destroyed) handle(part);
  });
}
