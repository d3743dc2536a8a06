// The chart's webhook as plain processes, for an API server that has no nodes and no service network.
import { connect, createServer } from 'node:net';
import { createServer as createProxy } from 'node:http';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { DAEMON } from '../../sim/cluster/pod.ts';
import { DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { claimPort } from '../../sim/host/claims.ts';
import { Program, readIfPresent } from '../../sim/host/program.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { until } from '../../sim/until.ts';
import { APPS } from '../cluster/deploy/operator-shell.ts';
import { kubeconfigOf } from './driver.ts';

/** Has this server listen, and returns the flag that sends it the API server's connections to pods and services. */
export function egressThrough(server: ReturnType<typeof createServer>) {
  const folder = temporaryFolder('egress');
  // Over TCP, the API server would insist on TLS.
  const [file, udsName] = [join(folder, 'config.json'), join(folder, 'socket')];
  server.listen(udsName).unref();
  const connection = { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName } } };
  const egressSelections = [{ name: 'cluster', connection }];
  writeFileSync(
    file,
    JSON.stringify({ apiVersion: 'apiserver.k8s.io/v1beta1', kind: 'EgressSelectorConfiguration', egressSelections }),
  );
  return `--egress-selector-config-file=${file}`;
}

export class WebhookService {
  /** The newest one gets every connection. */
  readonly replicas = [];
  readonly apiServerFlag = egressThrough(
    createProxy().on('connect', (_, client) => {
      const replica = this.replicas.findLast(({ program }) => !program.exit);
      if (!replica) return client.destroy();
      const target = connect(replica.port, '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
      pipeline(client, target, client, () => [client, target].forEach((socket) => socket.destroy()));
    }),
  );

  /** Runs the command of the installed Deployment, under its account. */
  async startReplica(plane) {
    const { spec } = (await plane.request('GET', `${APPS}/deployments/compute-domain-daemon-webhook`)).spec.template;
    const port = await claimPort();
    const log = join(plane.folder, `webhook-${port}.log`);
    const env = { ...process.env, KUBECONFIG: await kubeconfigOf(plane, spec.serviceAccountName, DRIVER_NAMESPACE) };
    const args = [...spec.containers[0].command.slice(1), '--listen-host=127.0.0.1', `--listen-port=${port}`];
    const program = new Program(DAEMON, args, log, env);
    const describe = () => readIfPresent(log);
    await until(() => describe().includes('Serving'), 'the webhook to serve', { describe });
    this.replicas.push({ port, program });
    return this.replicas.at(-1);
  }

  async stop() {
    await Promise.all(this.replicas.splice(0).map(({ program }) => program.kill()));
  }
}
