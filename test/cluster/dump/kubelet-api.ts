import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { execa } from 'execa';
import { WebSocketServer } from 'ws';
import { tolerate } from '../../../sim/control-plane/api.ts';

/**
 * Stands in for the kubelets' logs and exec, behind the real API server. `containers` has, by pod name: `log` and
 * `previousLog`; `pod`, in whose environment commands run; `env`, to change that; and `hangs`.
 */
export async function startKubeletApi(plane, nodes, containers) {
  const programs = [];
  const parse = ({ url }) => {
    const { pathname, searchParams } = new URL(url, 'https://kubelet');
    const name = pathname.split('/')[3];
    return { container: containers[name], searchParams };
  };
  const [cert, key] = ['crt', 'key'].map((ending) => readFileSync(join(plane.folder, `apiserver.${ending}`)));
  const server = createServer({ cert, key }, (request, response) => {
    const { container, searchParams } = parse(request);
    const text =
      searchParams.get('previous') === 'true' ? container?.previousLog : (container?.log ?? container?.pod.log());
    if (text === undefined) response.writeHead(400).end('container is waiting to start');
    else if (container.hangs) response.write(text);
    else response.end(text);
  });

  const sockets = new WebSocketServer({ server }).on('connection', async (socket, request) => {
    const { container, searchParams } = parse(request);
    const [program, ...args] = searchParams.getAll('command');
    programs.push(program);
    if (container.hangs) return;
    const { env, configDir, hostsFile } = container.pod;
    const mounted = (word) => word.replace(/^\/imexd/, configDir).replace(/^\/etc\/hosts$/, hostsFile);
    const { stdout, stderr, exitCode } = await execa(program, args.map(mounted), {
      env: { ...env, ...container.env },
      extendEnv: false,
      encoding: 'buffer',
      stripFinalNewline: false,
      reject: false,
    });
    const status = JSON.stringify(
      exitCode === 0 ? { status: 'Success' } : { status: 'Failure', message: `exit ${exitCode}` },
    );
    for (const [at, bytes] of [stdout, stderr, status].entries()) {
      socket.send(Buffer.concat([Buffer.of(at + 1), Buffer.from(bytes)]));
    }
    socket.close();
  });

  await once(server.listen(0, '127.0.0.1'), 'listening');
  const status = {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: server.address().port } },
  };
  for (const name of nodes) {
    await plane.request('POST', '/api/v1/nodes', { metadata: { name } }).catch(tolerate(409));
    await plane.request('PATCH', `/api/v1/nodes/${name}/status`, { status });
  }
  return {
    programs,
    stop() {
      for (const socket of sockets.clients) socket.terminate();
      server.close().closeAllConnections();
    },
  };
}
