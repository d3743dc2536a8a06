import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingMessage } from 'node:http';
import { createServer as createHttpsServer, type ServerOptions } from 'node:https';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';

/** A company's proxy. Whatever it is asked for, its tunnels lead to one port on loopback. */
export interface Tunnels {
  port: number;
  /** Each `host:port` that it was asked for. */
  asked: string[];
  stop(): void;
}

/** Serves CONNECT. With a `login`, as `user:password`, it refuses anybody else. */
export function startHttpTunnels(
  target: number,
  options: { login?: string; tls?: ServerOptions } = {},
): Promise<Tunnels> {
  const asked: string[] = [];
  const server = options.tls ? createHttpsServer(options.tls) : createHttpServer();
  server.on('connect', ({ url = '', headers }: IncomingMessage, client: Socket) => {
    asked.push(url);
    client.on('error', () => client.destroy());
    const refused = options.login && headers['proxy-authorization'] !== `Basic ${btoa(options.login)}`;
    if (refused) client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    else join(client, target, Buffer.from('HTTP/1.1 200 OK\r\n\r\n'));
  });
  return listen(server, asked);
}

/** Serves SOCKS 5 without a login, as `ssh -D` does, for IPv4 addresses and names. */
export function startSocksTunnels(target: number): Promise<Tunnels> {
  const asked: string[] = [];
  const server = createServer((client) => {
    client.on('error', () => client.destroy());
    client.once('data', () => {
      client.write(Buffer.from([5, 0]));
      client.once('data', (request) => {
        const host = request[3] === 1 ? request.subarray(4, 8).join('.') : request.subarray(5, -2).toString();
        asked.push(`${host}:${request.readUInt16BE(request.length - 2)}`);
        join(client, target, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      });
    });
  });
  return listen(server, asked);
}

function join(client: Socket, port: number, greeting: Buffer): void {
  client.write(greeting);
  const server = connect(port, '127.0.0.1').on('error', () => client.destroy());
  client
    .on('close', () => server.destroy())
    .pipe(server)
    .pipe(client);
}

async function listen(server: Server, asked: string[]): Promise<Tunnels> {
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { port: (server.address() as AddressInfo).port, asked, stop: () => void server.close() };
}
