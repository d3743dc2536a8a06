// Runs in a guest. The API server reaches kubelets and pods through this HTTP CONNECT proxy, so that it never sends a
// packet for one of their addresses into the machine's real network.
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { RELAY_PORT } from './driver/names.ts';

createServer()
  .on('connect', ({ url }, client) => {
    const { hostname, port } = new URL(`tcp://${url}`);
    const target = connect(Number(port), hostname, () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    pipeline(client, target, client, () => [client, target].forEach((socket) => socket.destroy()));
  })
  .listen(RELAY_PORT);
