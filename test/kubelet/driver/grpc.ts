// Enough of gRPC for the kubelet's two plugin services, whose messages hold nothing but strings and other messages.
import { rmSync } from 'node:fs';
import { createServer } from 'node:http2';
import { buffer } from 'node:stream/consumers';

const varint = (value: number): number[] => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >> 7)]);

export function field(number: number, ...parts: (string | Buffer)[]) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([(number << 3) | 2, ...varint(body.length)]), body]);
}

export function fieldsOf(message: Buffer, number: number) {
  const found: Buffer[] = [];
  let at = 0;
  const readVarint = (): number =>
    message[at++] < 128 ? message[at - 1] : (message[at - 1] & 127) + 128 * readVarint();
  while (at < message.length) {
    const tag = readVarint();
    const length = readVarint();
    if (tag >> 3 === number) found.push(message.subarray(at, at + length));
    at += length;
  }
  return found;
}

type Method = (request: Buffer, cancelled: AbortSignal) => Promise<Buffer[]>;

export function serveGrpc(socket: string, methods: Record<string, Method>) {
  rmSync(socket, { force: true });
  const server = createServer().listen(socket);
  server.on('stream', async (stream, headers) => {
    const call = new AbortController();
    stream.on('error', () => call.abort()).on('close', () => call.abort());
    const method = methods[String(headers[':path']).split('/').at(-1)];
    try {
      const request = (await buffer(stream.iterator({ destroyOnReturn: false }))).subarray(5);
      const reply = Buffer.concat(method ? await method(request, call.signal) : []);
      const frame = Buffer.alloc(5);
      frame.writeUInt32BE(reply.length, 1);
      stream.respond({ 'content-type': 'application/grpc' }, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': method ? 0 : 12 }));
      stream.end(Buffer.concat([frame, reply]));
    } catch (error) {
      console.error(`${headers[':path']}: ${error.message}`);
      stream.destroy();
    }
  });
}
