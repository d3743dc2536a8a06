import { once } from 'node:events';
import { connect, createServer } from 'node:http2';

/**
 * Stands between the API server and etcd, and can hold back the watch of one resource. Reads and writes go on, while
 * every cache of that resource in the API server falls behind.
 */
export function laggingEtcd(resource: string) {
  const server = createServer();
  let lag: Promise<void> | undefined;

  async function listen(etcd: string): Promise<string> {
    server.on('session', (session) => {
      const upstream = connect(etcd).on('error', () => session.destroy());
      session.on('close', () => upstream.destroy());
      session.on('stream', (stream, headers) => relay(stream, upstream.request(headers), headers[':path']));
    });
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    return `http://127.0.0.1:${server.address().port}`;
  }

  function relay(caller, callee, method) {
    let lags = false;
    let trailers = {};
    caller.on('data', (chunk) => (lags ||= method === '/etcdserverpb.Watch/Watch' && chunk.includes(`/${resource}/`)));
    caller.on('error', () => {}).on('close', () => callee.close());
    caller.on('wantTrailers', () => caller.sendTrailers(trailers)).pipe(callee);
    callee.on('error', () => caller.destroy()).on('trailers', (sent) => (trailers = sent));
    callee.on('response', async (headers) => {
      try {
        // gRPC may put a call's whole outcome into its headers.
        if (headers['grpc-status']) return caller.respond(headers, { endStream: true });
        caller.respond(headers, { waitForTrailers: true });
        for await (const chunk of callee) {
          if (lags) await lag;
          caller.write(chunk);
        }
        caller.end();
      } catch {
        caller.destroy();
      }
    });
  }

  /** Until the returned function is called. */
  function hold(): () => void {
    let release;
    lag = new Promise((resolve) => (release = resolve));
    return release;
  }

  return { listen, hold };
}
