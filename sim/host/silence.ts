import { once } from 'node:events';
import { connect } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

const LISTEN_AND_BLOCK = `
  const { parentPort, workerData: { host, ports } } = require('node:worker_threads');
  const listen = (port) => new Promise((done) => require('node:net').createServer().listen({ host, port, backlog: 1 }, done));
  Promise.all(ports.map(listen)).then(() => {
    parentPort.postMessage('listening');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  });`;

/**
 * Makes loopback ports behave like those of a machine without power, until the returned function is called.
 * A closed port would refuse at once, which shows a live machine, and a firewall rule needs root. But Linux also
 * drops connection attempts to a listener whose queue is full, so a thread listens and never accepts.
 */
export async function silence(host: string, ports: number[]): Promise<() => Promise<void>> {
  const listener = new Worker(LISTEN_AND_BLOCK, { eval: true, execArgv: [], workerData: { host, ports } });
  await once(listener, 'message');
  listener.unref();
  // A backlog of 1 holds two connections.
  const fillers = [...ports, ...ports].map((port) => connect(port, host));
  // On loopback the queue fills at once. Somebody else may get a place in it, so a filler may never connect.
  await setImmediate();
  for (const socket of fillers) socket.unref().on('error', () => socket.destroy());
  return async () => {
    for (const socket of fillers) socket.destroy();
    await listener.terminate();
  };
}
